"""`device`: a simulated GPU, whose driver is a stand-in. Without one, a build may ask for NVIDIA's stub."""

from dataclasses import replace
from functools import partial

from cudamatrix.axes.protocol import MachineAxis, MachineRequest, not_on_windows
from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Platform
from cudamatrix.fetch import condaforge
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.errors import ImpossibleCellError
from cudamatrix.model.forms import Form
from cudamatrix.recipe import INPUT, Recipe, Step, VolumeSpec, shipped_files
from cudamatrix.tarball import Entry
from cudamatrix.versions import numbers

_SIMULATED = "/cudamatrix/device"
_OLDEST_SERIES = "13.0"  # its driver runs every CUDA 13 program
_DRIVER_STUB = "/cudamatrix/driver-stub"
_DRIVER_PACKAGE = "cuda-driver-dev_linux-64"
# A stand-in needs only the names of their functions, so the x86-64 files serve Arm too.
_STUBS = {_DRIVER_PACKAGE: "libcuda.so", "cuda-nvml-dev": "libnvidia-ml.so"}


def _add(recipe: Recipe, request: MachineRequest) -> Recipe:
    architecture = request.values["device"]
    if not architecture:
        return _with_driver_stub(recipe, request) if request.driver_stub else recipe
    newest = max((install.release or "0" for install in recipe.installs), key=numbers)
    recipe = recipe.with_volume(volume(request.downloads, request.platform, architecture, newest))
    return replace(recipe.with_env(variables(architecture)), systems=(*recipe.systems, _SIMULATED))


def volume(downloads: DownloadCache, platform: Platform, architecture: str, toolkit: str = "0") -> VolumeSpec:
    """The driver of a GPU such as "sm_86", for cells of this Linux platform."""
    libraries = platform.library_directory.removeprefix("/")
    step = Step(
        f"build the driver of a simulated {architecture} GPU",
        files=partial(_files, downloads, _newest(downloads, *_STUBS), shipped_files("device")),
        script="device.sh",
        arguments=(_SIMULATED, architecture, libraries, *driver_for(architecture, toolkit)),
    )
    return VolumeSpec(step, (_SIMULATED,), tables.native_platform(platform.arch).name)


def driver_for(architecture: str, toolkit: str) -> tuple[str, str]:
    """Its version and its CUDA series: as new as the GPU and the toolkit need.

    A series that is newer than the catalogue gets the number of the newest driver known.
    """
    table = tables.rows("compatibility")
    for_gpu = table["first_series"].get(_capability(architecture), "0")
    series = max(_OLDEST_SERIES, for_gpu, ".".join(toolkit.split(".")[:2]), key=numbers)
    drivers = table["own_driver"] | table["seen_driver"]
    nearest = max((name for name in drivers if numbers(name) <= numbers(series)), key=numbers)
    return drivers[nearest], series


def _capability(architecture: str) -> str:
    major, minor = divmod(int(architecture.removeprefix("sm_").rstrip("af")), 10)
    return f"{major}.{minor}"


def variables(architecture: str) -> dict[str, str]:
    """For the tools that would ask cudart, which accepts only a real driver."""
    return {"PYTORCH_NVML_BASED_CUDA_CHECK": "1", "TORCH_CUDA_ARCH_LIST": _capability(architecture)}


def _files(downloads: DownloadCache, packages: list[condaforge.Package], sources: list[Entry]) -> list[Entry]:
    entries = list(sources)
    for package in packages:
        entries += _stub(downloads, package, f"{INPUT}/stubs/{_STUBS[package['name']]}")
    return entries


def _with_driver_stub(recipe: Recipe, request: MachineRequest) -> Recipe:
    """Not every install has a stub, so each cell gets the newest, as it would get a new driver."""
    if (request.platform.system, request.platform.arch) != ("linux", "x86_64"):
        raise ImpossibleCellError("driver_stub is for x86-64 Linux only")
    (package,) = _newest(request.downloads, _DRIVER_PACKAGE)
    files = partial(_stub, request.downloads, package, f"{_DRIVER_STUB}/usr/lib/libcuda.so.1")
    stub = VolumeSpec(Step("unpack the driver's stub", files=files), (_DRIVER_STUB,))
    return replace(recipe.with_volume(stub), check_systems=(_DRIVER_STUB,))


def _newest(downloads: DownloadCache, *names: str) -> list[condaforge.Package]:
    solved = condaforge.solve(downloads, list(names), "linux-64")
    return [package for package in solved if package["name"] in names]


def _stub(downloads: DownloadCache, package: condaforge.Package, destination: str) -> list[Entry]:
    with downloads.scratch() as directory:
        condaforge.extract(condaforge.download(downloads, package), directory)
        stub = next(directory.glob(f"targets/*/lib/stubs/{_STUBS[package['name']]}"))
        return [Entry(destination, stub.read_bytes())]


AXIS = MachineAxis(
    name="device",
    title="device",
    wording="with a simulated {}",
    absent="without a GPU",
    description='Simulated GPUs, such as "sm_86", where "-" is none.',
    form=Form(r"-|sm_[1-9][0-9]{1,2}", "a GPU's architecture, such as 'sm_86', or '-' for no GPU"),
    takes_string=True,
    rank=50,
    add=_add,
    obstacle=not_on_windows("{platform} has no simulated GPU"),
)
