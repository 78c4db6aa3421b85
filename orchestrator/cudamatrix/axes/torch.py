"""`torch`: PyTorch is in volumes that all cells share, and a small layer links to its files."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from cudamatrix import kinds
from cudamatrix.axes.protocol import MachineAxis, MachineRequest, SweepRequest, not_on_windows
from cudamatrix.fetch import conda_pytorch
from cudamatrix.model.axes import LATEST, NIGHTLY
from cudamatrix.model.cell import Cell, Toolkit
from cudamatrix.model.errors import ImpossibleCellError
from cudamatrix.model.forms import Form
from cudamatrix.recipe import Install, Layer, Recipe, Step, VolumeSpec

if TYPE_CHECKING:
    from cudamatrix.fetch.pytorch import TorchRelease

_TORCH = "/opt/torch/python/site-packages"
_LAID_OVER = "/opt/torch/own"
_OTHERS = "/opt/torch/others/site-packages"
_NVIDIA = "/opt/torch/nvidia/site-packages"
_CIRCULAR = "/opt/torch/circular/site-packages"
_UNLISTED = "/opt/torch/unlisted/site-packages"
_CONDA = "conda"
_GB = 10**9
_NUMBER = r"(0|[1-9][0-9]?)"
_RELEASE = rf"[1-9](\.{_NUMBER}){{1,2}}"
_DATED_NIGHTLY = rf"[1-9](\.{_NUMBER}){{2}}\.dev20[0-9]{{6}}"


def _releases(request: SweepRequest) -> list[str]:
    """The newest patch of each series, of the cell's own build. A nightly's cell adds the newest nightly."""
    from cudamatrix.axes.python import published  # which imports this module
    from cudamatrix.fetch import pytorch

    written = request.values["torch"] or ""
    label = "".join(written.partition("+")[1:])
    python = request.values["python"] or request.platform.python
    pythons = published(request.downloads) if python == LATEST else [python]  # it follows each release
    cell = (request.toolkit.series or None, pythons, request.platform.arch)
    names = {}
    if request.nightlies or pytorch.is_nightly(written):
        nightlies = pytorch.versions(NIGHTLY + label, *cell)
        names = {version: str(version) for version in (nightlies if request.nightlies else nightlies[-1:])}
    # A CUDA gets nightlies months before it gets a release, so its releases are those of the package index.
    label = "" if pytorch.is_nightly(written) else label
    last_patches = {version.release[:2]: version for version in pytorch.versions(LATEST + label, *cell)}
    names |= {version: version.public + label for version in last_patches.values()}
    return [names[version] for version in sorted(names)]


def exists_for(request: MachineRequest, python: str) -> bool:
    """Whether that Python has the cell's PyTorch. An older release than "latest" means does not count."""
    if request.values["torch"] == _CONDA:
        builds = conda_pytorch.builds(request.downloads, request.toolkit.series)
        return any(build.python == python for build in builds)
    release = _resolve(request, python)
    return release is not None and not release.newer


def _resolve(request: MachineRequest, python: str) -> "TorchRelease | None":
    from cudamatrix.fetch import pytorch

    written, series = str(request.values["torch"]), request.toolkit.series or None
    return pytorch.resolve(request.downloads, written, series, python, request.platform.arch)


def _add(recipe: Recipe, request: MachineRequest) -> Recipe:
    written, python = request.values["torch"], str(recipe.python)
    if not written:
        return recipe
    if written == _CONDA:  # which the toolkit's environment holds already
        build = conda_pytorch.choose(request.downloads, request.toolkit.series, python)
        return recipe.with_resolved(
            torch=conda_pytorch.version(request.downloads, build), torch_cuda=build.cuda
        )

    release = _resolve(request, python)
    if not release:
        raise ImpossibleCellError(_absence(written, request.toolkit.series, python))
    if release.newer:
        recipe = recipe.with_note(
            f"PyTorch is {release.version}, since {release.newer} has no build for Python {python}."
        )

    # Each night's volumes and layers take the place of the last night's.
    group = f"{release.channel} {request.platform.arch}" if written.startswith(NIGHTLY) else None
    volumes = [
        *_own_volumes(request, release, python, group),
        *_dependencies(recipe, request, release, group),
    ]
    for volume in volumes:
        recipe = recipe.with_volume(volume, linked=True)
    if release.nvidia:
        recipe = replace(recipe, installs=(*recipe.installs, _as_toolkit(release.version, release.cuda)))

    directories = tuple(volume.directories[0] for volume in volumes if not volume.laid_over)
    link = Step(f"link PyTorch {release.version}", script="link-packages.py", arguments=directories)
    recipe = recipe.with_layer(Layer(link, eviction_group=group or release.version))
    return recipe.with_resolved(torch=release.version, torch_cuda=release.cuda)


def _absence(written: str, series: str, python: str) -> str:
    from cudamatrix.fetch import pytorch

    has_label, is_nightly = "+" in written, pytorch.is_nightly(written)
    wanted = [] if written == "matching" else [written]
    if series and (written == "matching" or (is_nightly and not has_label)):
        wanted.append(f"for CUDA {series}")
    index = "PyTorch's own index" if has_label or is_nightly else "the package index"
    return " ".join([f"{index} has no PyTorch", *wanted, f"on Python {python}"])


def _own_volumes(
    request: MachineRequest, release: "TorchRelease", python: str, group: str | None
) -> list[VolumeSpec]:
    """A further Python adds only the files of PyTorch that differ."""
    from cudamatrix.fetch import split_wheel

    arch, title = request.platform.arch, f"PyTorch {release.version}"
    wheel = (request.downloads, "torch", release.version)
    channel = [release.channel] if release.channel else []
    varying = split_wheel.varying_files(*wheel, python, arch, *channel)
    common = partial(split_wheel.common_files, *wheel, arch, varying, _TORCH, *channel)
    own = partial(split_wheel.own_files, *wheel, python, arch, varying, _LAID_OVER, *channel)
    return [
        VolumeSpec(Step(f"fetch {title}", common, size=_GB), (_TORCH,), eviction_group=group),
        VolumeSpec(
            Step(f"fetch {title} for Python {python}", own, size=_GB),
            (_LAID_OVER,),
            eviction_group=group and f"{group} {python}",
            laid_over=_TORCH,
        ),
    ]


def _dependencies(
    recipe: Recipe, request: MachineRequest, release: "TorchRelease", group: str | None
) -> Iterator[VolumeSpec]:
    """In the order in which they are linked. A later one's package replaces an earlier one's."""
    title, arch = f"PyTorch {release.version}", request.platform.arch
    # The image that pip runs in is no part of a volume's key, so the arguments say all that matters of it.
    interpreter = f"{arch} {recipe.python}"

    def volume(step: Step, directory: str, suits: str, *, pinned: bool) -> VolumeSpec:
        cache_bust = "" if pinned else request.cache_bust(step.key)
        evicts = group and f"{group} {directory} {suits}"
        return VolumeSpec(step, (directory,), runs_in=recipe, cache_bust=cache_bust, eviction_group=evicts)

    if release.others:
        step = _pip(f"install what {title} needs", release.channel, _OTHERS, interpreter, *release.others)
        yield volume(replace(step, size=_GB), _OTHERS, interpreter, pinned=False)
    if release.nvidia:
        what = f"install the CUDA {release.cuda} wheels that PyTorch needs"
        step = _pip(what, release.channel, _NVIDIA, arch, *release.nvidia)
        yield volume(replace(step, size=4 * _GB, room=lambda: 8 * _GB), _NVIDIA, arch, pinned=True)
    if release.circular:  # for which pip would download one PyTorch after another
        what = f"install {', '.join(release.circular)}"
        step = _pip(what, release.channel, _CIRCULAR, interpreter, "--no-deps", *release.circular)
        yield volume(step, _CIRCULAR, interpreter, pinned=True)
    if release.unlisted:  # PyTorch's own index has only some releases of these
        step = _pip(f"install {', '.join(release.unlisted)}", None, _UNLISTED, interpreter, *release.unlisted)
        yield volume(step, _UNLISTED, interpreter, pinned=False)


def _pip(title: str, channel: str | None, *arguments: str) -> Step:
    if channel:
        return Step(title, None, "torch-index.sh", (channel, *arguments), sourced=("torch.sh",), online=True)
    return Step(title, script="torch.sh", arguments=arguments, online=True)


def _obstacle(value: str, cell: Cell, toolkit: Toolkit) -> str | None:
    if value == _CONDA and kinds.get(toolkit.kind).manager != _CONDA:
        return "conda-forge's PyTorch comes only with a conda toolkit"
    return not_on_windows("{platform} has no PyTorch")(value, cell, toolkit)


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
    obstacle=_obstacle,
    releases=_releases,
)
