"""The `torch` axis. PyTorch is in volumes that all cells share, and a small layer links to its files."""

from dataclasses import replace

from cudamatrix.fetch import pytorch
from cudamatrix.fetch.pytorch import TorchRelease
from cudamatrix.model.errors import ImpossibleCellError
from cudamatrix.provision import generations
from cudamatrix.provision.request import RecipeRequest
from cudamatrix.recipe import Install, Layer, Recipe, Step, VolumeSpec

_TORCH = "/opt/torch/python/site-packages"
_NVIDIA = "/opt/torch/nvidia/site-packages"
_GB = 10**9


def add(recipe: Recipe, request: RecipeRequest) -> Recipe:
    if not request.job.torch:
        return recipe
    release = _resolve(recipe, request)
    # The image that pip runs in is no part of a volume's key, so the arguments say all that matters of it.
    arch = request.platform.arch
    torch = Step(
        f"install PyTorch {release.version} for Python {recipe.python}",
        script="torch.sh",
        arguments=(_TORCH, f"{arch} {recipe.python}", pin(release.version), *release.others),
        online=True,
        size=3 * _GB,
        room=lambda: 5 * _GB,
    )
    generation = generations.shared(request.downloads, torch.key)  # its dependencies are not pinned
    volumes = [VolumeSpec(torch, (_TORCH,), runs_in=recipe, generation=generation)]
    if release.nvidia:  # the larger half, and the same for every Python
        nvidia = Step(
            f"install the CUDA {release.cuda} wheels that PyTorch needs",
            script="torch.sh",
            arguments=(_NVIDIA, arch, "", *release.nvidia),
            online=True,
            size=4 * _GB,
            room=lambda: 8 * _GB,
        )
        volumes.append(VolumeSpec(nvidia, (_NVIDIA,), runs_in=recipe))
        recipe = replace(recipe, installs=(*recipe.installs, _as_toolkit(release)))
    for volume in volumes:
        recipe = recipe.with_volume(volume, linked=True)

    directories = tuple(volume.directories[0] for volume in volumes)
    link = Step(f"link PyTorch {release.version}", script="link-packages.py", arguments=directories)
    recipe = recipe.with_layer(Layer(link, slot=release.version))
    return recipe.with_resolved(torch=release.version, torch_cuda=release.cuda)


def pin(version: str) -> str:
    """`==2.8.0` also accepts 2.8.0+cpu, and pip prefers that (PEP 440, "Version matching")."""
    return f"torch==={version}"


def _resolve(recipe: Recipe, request: RecipeRequest) -> TorchRelease:
    written, python = str(request.job.torch), str(recipe.python)
    series = request.job.toolkit.series or None
    release = pytorch.resolve(request.downloads, written, series, python, request.platform.arch)
    if release:
        return release
    wanted = f"for CUDA {series}" if written == "matching" and series else written
    raise ImpossibleCellError(f"the package index has no PyTorch {wanted} on Python {python}")


def _as_toolkit(release: TorchRelease) -> Install:
    """So that `found` can name these wheels, which are a partial toolkit of their own."""
    directory = f"{_NVIDIA}/nvidia"
    name = f"torch-{release.version}-wheels"
    return Install(name, "torch", release.cuda, "vendor", directory, directory, (directory,))
