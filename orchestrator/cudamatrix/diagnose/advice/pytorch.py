"""Chooses a build of PyTorch that suits the reporter's GPU, driver and Python, from the catalogue."""

from collections.abc import Mapping
from dataclasses import dataclass

from cudamatrix.catalogue.pytorch import release_of, releases
from cudamatrix.diagnose import history
from cudamatrix.diagnose.advice.case import Case, major
from cudamatrix.diagnose.history import is_before
from cudamatrix.versions import numbers

_INDEX = "https://download.pytorch.org/whl"
_USUAL_CUDA = "12.8"  # runs on the most GPUs and drivers
_LAST_FOR_OLD_GPUS = "12.6"  # later builds drop Maxwell and Pascal, and from 2.11 Volta too


@dataclass(frozen=True)
class Build:
    version: str
    cuda: str
    companions: Mapping[str, str]


def series(version: str) -> str:
    return ".".join(version.split(".")[:2])


def label(cuda: str) -> str:
    return "cu" + cuda.replace(".", "")


def cuda_of(case: Case) -> str | None:
    """What the reporter's PyTorch was built for, if the report says or only one build fits."""
    if case.facts.torch_cuda or not case.facts.torch:
        return case.facts.torch_cuda
    is_from_index = not (
        case.windows or case.in_conda or case.shows("cpu-torch") or case.facts.arch == "aarch64"
    )
    release = release_of(case.facts.torch)
    return release.default if release and is_from_index else None


def has_code_for(cuda: str, capability: str | None) -> bool:
    """A GPU runs the code of an earlier one with the same major version."""
    if not capability:
        return True
    if is_before(capability, "7.5"):
        return not is_before(capability, "5.0") and not is_before(_LAST_FOR_OLD_GPUS, cuda)
    # A GB10 runs the code for 12.0, but PyTorch compiles some kernels for it with its own NVRTC.
    first_of_family = capability if is_before("10.0", capability) else f"{major(capability)}.0"
    return not is_before(cuda, history.added_in("sm_" + first_of_family.replace(".", "")))


def lacks_gpu(case: Case) -> bool | None:
    """Whether the reporter's PyTorch has no code for their GPU. None if the report does not tell."""
    if case.shows("torch-lacks-gpu"):
        return True
    if not case.capability:
        return None
    if cuda := cuda_of(case):
        return not has_code_for(cuda, case.capability)
    for release in releases():
        is_own_or_later = case.facts.torch and not is_before(release.series, series(case.facts.torch))
        if is_own_or_later and is_before("7.5", case.capability):
            return True if not any(has_code_for(each, case.capability) for each in release.cuda) else None
    return None


def choose(case: Case, near: str | None = None) -> Build | None:
    """The build that changes least. With `near`, it has that major version of CUDA."""
    fitting = []
    for release in releases():
        oldest, newest = release.python
        if is_before(case.facts.python, oldest) or is_before(newest, case.facts.python):
            continue
        for cuda in release.cuda:
            if _suits(case, cuda, near):
                fitting.append(Build(release.version, cuda, release.companions))
    return min(fitting, key=lambda build: _change(case, build, near), default=None)


def _suits(case: Case, cuda: str, near: str | None) -> bool:
    if near and major(cuda) != major(near):
        return False
    if case.driver_cuda and is_before(major(case.driver_cuda), cuda):
        return False
    return has_code_for(cuda, case.capability)


def _change(case: Case, build: Build, near: str | None) -> tuple[int, ...]:
    """Another release of PyTorch may break the reporter's other packages, so it counts for most."""
    own = case.facts.torch or _likely_release_for(case.facts.torch_cuda)
    release_steps = abs(_ordinal(build.version) - _ordinal(own)) if own else 0
    wanted = near or case.facts.toolkit or _USUAL_CUDA
    if is_before(case.driver_cuda, wanted) and not near:
        wanted = case.driver_cuda or wanted
    if not own and major(wanted) == "11":  # the builds for an earlier one are too old for most projects
        wanted = "11.8"
    cuda_steps = abs(_ordinal(build.cuda) - _ordinal(wanted))
    return release_steps, cuda_steps, -len(build.companions), -_ordinal(build.version)


def _likely_release_for(cuda: str | None) -> str | None:
    """A guess at a PyTorch of which the report gives only the CUDA version: the last to be made for it."""
    as_default = [release for release in releases() if cuda == release.default]
    matching = as_default or [release for release in releases() if cuda in release.cuda]
    if matching:
        return matching[-1].version
    return releases()[0].version if is_before(cuda, "11.7") else None


def _ordinal(version: str) -> int:
    first, second, *_ = (*numbers(version), 99)
    return first * 100 + second


def install(case: Case, build: Build) -> str:
    """An instruction. The label in each pin makes the installer replace another build of the same version."""
    if case.shows("jetson"):
        return "install the PyTorch that NVIDIA builds for your JetPack release"
    index = index_of(build.cuda)
    if case.facts.arch == "aarch64":  # where the companions' versions have no label
        return f"run {case.install('torch', 'torchvision', index_url=index)} in a new environment"
    versions = {"torch": build.version, **build.companions}
    pins = [f"{name}=={version}+{label(build.cuda)}" for name, version in versions.items()]
    command = case.install(*pins, index_url=index)
    if case.facts.torch and series(case.facts.torch) == series(build.version):
        return f"run {command}{unless_condas(case)}"
    # Another release would break the packages that were built for the installed one.
    place = "in a new environment" + ("" if case.facts.torch else " unless you have that release")
    return f"run {command} (or the release that the project pins), {place}"


def unless_condas(case: Case) -> str:
    """pip would write over the files of conda's PyTorch, and leave its CUDA libraries."""
    return ", in a new environment if your PyTorch is from conda" if case.in_conda else ""


def own_pin(case: Case) -> str:
    version = case.facts.torch or "X.Y.Z"
    return f"torch=={version}" if version.count(".") > 1 else f"torch=={version}.*"


def reinstall(case: Case) -> str:
    """An instruction. Without a version, the command would bring the newest PyTorch."""
    # On Windows, the package index has only the build without CUDA.
    index = index_of(case.facts.torch_cuda or ("XYZ" if case.windows else None))
    command = case.install(own_pin(case), reinstall=True, index_url=index)
    remark = ", with the version that you have" if "X.Y" in command or "XYZ" in command else ""
    return f"reinstall PyTorch and its dependencies with {command}{remark}{unless_condas(case)}"


def index_of(cuda: str | None) -> str | None:
    return f"{_INDEX}/{label(cuda)}" if cuda else None
