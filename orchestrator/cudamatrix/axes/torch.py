"""`torch`: PyTorch is in volumes that all cells share, and a small layer links to its files."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from cudamatrix.axes.protocol import MachineAxis, MachineRequest, not_on_windows
from cudamatrix.catalogue.tables import Platform
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.errors import ImpossibleCellError
from cudamatrix.model.forms import Form
from cudamatrix.recipe import Install, Layer, Recipe, Step, VolumeSpec

if TYPE_CHECKING:
    from cudamatrix.fetch.pytorch import TorchRelease

_TORCH = "/opt/torch/python/site-packages"
_LAID_OVER = "/opt/torch/own"
_OTHERS = "/opt/torch/others/site-packages"
_NVIDIA = "/opt/torch/nvidia/site-packages"
_GB = 10**9
_NUMBER = r"(0|[1-9][0-9]?)"
_RELEASE = rf"[1-9](\.{_NUMBER}){{1,2}}"
_DATED_NIGHTLY = rf"[1-9](\.{_NUMBER}){{2}}\.dev20[0-9]{{6}}"


def _releases(downloads: DownloadCache, platform: Platform, python: str) -> list[str]:
    """The newest patch of each series."""
    from packaging.specifiers import SpecifierSet

    from cudamatrix.fetch import pypi

    wheels = pypi.matching_wheels("torch", SpecifierSet(), python, platform.arch)
    versions = sorted(wheel.version for wheel in wheels)
    return list({version.release[:2]: version.public for version in versions}.values())


def _add(recipe: Recipe, request: MachineRequest) -> Recipe:
    written = request.values["torch"]
    if not written:
        return recipe
    from cudamatrix.fetch import pytorch

    series, arch = request.toolkit.series or None, request.platform.arch
    release = pytorch.resolve(request.downloads, written, series, str(recipe.python), arch)
    if not release:
        wanted = f"for CUDA {series}" if written == "matching" and series else written
        raise ImpossibleCellError(f"the package index has no PyTorch {wanted} on Python {recipe.python}")

    volumes = _volumes(recipe, request, release)
    for volume in volumes:
        recipe = recipe.with_volume(volume, linked=True)
    if release.nvidia:
        recipe = replace(recipe, installs=(*recipe.installs, _as_toolkit(release.version, release.cuda)))

    directories = tuple(volume.directories[0] for volume in volumes if not volume.laid_over)
    link = Step(f"link PyTorch {release.version}", script="link-packages.py", arguments=directories)
    recipe = recipe.with_layer(Layer(link, eviction_group=release.version))
    return recipe.with_resolved(torch=release.version, torch_cuda=release.cuda)


def _volumes(recipe: Recipe, request: MachineRequest, release: "TorchRelease") -> list[VolumeSpec]:
    """A further Python adds the files of PyTorch that differ, and the dependencies that are not NVIDIA's."""
    from cudamatrix.fetch import split_wheel

    downloads, arch, python = request.downloads, request.platform.arch, str(recipe.python)
    wheel = (downloads, "torch", release.version)
    varying = split_wheel.varying_files(*wheel, python, arch)
    common = partial(split_wheel.common_files, *wheel, arch, varying, _TORCH)
    own = partial(split_wheel.own_files, *wheel, python, arch, varying, _LAID_OVER)
    title = f"PyTorch {release.version}"
    volumes = [
        VolumeSpec(Step(f"fetch {title}", common, size=_GB), (_TORCH,)),
        VolumeSpec(
            Step(f"fetch {title} for Python {python}", own, size=_GB),
            (_LAID_OVER,),
            laid_over=_TORCH,
        ),
    ]
    # The image that pip runs in is no part of a volume's key, so the arguments say all that matters of it.
    if release.others:
        arguments = (_OTHERS, f"{arch} {python}", *release.others)
        others = Step(
            f"install what {title} needs", script="torch.sh", arguments=arguments, online=True, size=_GB
        )
        cache_bust = request.cache_bust(others.key)  # they are not pinned
        volumes.append(VolumeSpec(others, (_OTHERS,), runs_in=recipe, cache_bust=cache_bust))
    if release.nvidia:
        nvidia = Step(
            f"install the CUDA {release.cuda} wheels that PyTorch needs",
            script="torch.sh",
            arguments=(_NVIDIA, arch, *release.nvidia),
            online=True,
            size=4 * _GB,
            room=lambda: 8 * _GB,
        )
        volumes.append(VolumeSpec(nvidia, (_NVIDIA,), runs_in=recipe))
    return volumes


def pin(version: str) -> str:
    """`==2.8.0` also accepts 2.8.0+cpu, and pip prefers that (PEP 440, "Version matching")."""
    return f"torch==={version}"


def _as_toolkit(version: str, cuda: str | None) -> Install:
    """So that `found` can name these wheels, which are a partial toolkit of their own."""
    directory = f"{_NVIDIA}/nvidia"
    return Install(f"torch-{version}-wheels", "torch", cuda, "vendor", directory, directory, (directory,))


AXIS = MachineAxis(
    name="torch",
    title="PyTorch",
    wording="with PyTorch {}",
    absent="without PyTorch",
    description=(
        'PyTorch releases, such as "2.8" or "2.13.0+cu126", "matching" for the toolkit\'s newest, "latest", '
        '"nightly", "conda" for conda-forge\'s, or "-" for none.'
    ),
    form=Form(
        rf"-|matching|conda|(latest|nightly|{_RELEASE}|{_DATED_NIGHTLY})(\+(cpu|cu[1-9][0-9]{{2}}))?",
        "a release such as '2.8', '2.8.0', '2.13.0+cu126' or '2.14.0.dev20260724', 'matching', 'latest', "
        "'nightly', 'conda', or '-' for no PyTorch",
    ),
    versioned=True,
    rank=40,
    add=_add,
    obstacle=not_on_windows("{platform} has no PyTorch"),
    releases=_releases,
)
