"""Which PyTorch release a cell gets, and what that release brings with it."""

import re
from dataclasses import asdict, dataclass
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from cudamatrix.fetch import metadata, pypi
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.index import Distribution
from cudamatrix.model.errors import InputError
from cudamatrix.versions import numbers

_RUNTIME = re.compile(r"cuda-toolkit|nvidia-cuda-runtime(-cu\d+)?")


@dataclass(frozen=True)
class TorchRelease:
    version: str
    cuda: str | None  # the series that it was built for; None for a CPU or ROCm build
    nvidia: tuple[str, ...]  # its requirements on NVIDIA's wheels
    others: tuple[str, ...]
    size: int | None  # of its own wheel, in bytes


def resolve(
    downloads: DownloadCache, written: str, series: str | None, python: str, arch: str
) -> TorchRelease | None:
    """The release for "matching", "2.8" or "2.8.0" and a toolkit's series; None if this Python has none."""

    def ask_index() -> dict[str, Any] | None:
        release = _choose(downloads, written, series, python, arch)
        return asdict(release) if release else None

    pin = downloads.pinned(("torch", written, series, python, arch), ask_index)
    if pin is None:
        return None
    return TorchRelease(pin["version"], pin["cuda"], tuple(pin["nvidia"]), tuple(pin["others"]), pin["size"])


def _choose(
    downloads: DownloadCache, written: str, series: str | None, python: str, arch: str
) -> TorchRelease | None:
    wheels = pypi.matching_wheels("torch", _specifier(written), python, arch)
    if not wheels:
        return None
    if series is None:
        return _release(downloads, wheels[0], python, arch)
    if written != "matching":
        # PyTorch's own index has several builds of one version, such as 2.8.0+cu126 and 2.8.0+cu128.
        wheels = [wheel for wheel in wheels if wheel.version.public == wheels[0].version.public]

    def built_for(wheel: Distribution) -> str | None:
        """The same for every Python, and reading a wheel's metadata can take seconds."""
        key = ("torch's CUDA", str(wheel.version), arch)
        return downloads.pinned(key, lambda: _release(downloads, wheel, python, arch).cuda)

    same_major = None
    for wheel in wheels:
        cuda = built_for(wheel)
        if cuda == series:
            return _release(downloads, wheel, python, arch)
        if not same_major and cuda and numbers(cuda)[0] == numbers(series)[0]:
            same_major = wheel
    if written == "matching" and not same_major:
        return None
    return _release(downloads, same_major or wheels[0], python, arch)


def _specifier(written: str) -> SpecifierSet:
    if written == "matching":
        return SpecifierSet()
    any_patch = ".*" if re.fullmatch(r"\d+(\.\d+)?", written) else ""
    try:
        return SpecifierSet(f"=={written}{any_patch}")
    except InvalidSpecifier:
        advice = 'Write "matching", or a version such as "2.8" or "2.8.0".'
        raise InputError(f"{written!r} is not a version of PyTorch", advice) from None


def _release(downloads: DownloadCache, wheel: Distribution, python: str, arch: str) -> TorchRelease:
    requirements = metadata.requirements(downloads, wheel, python, arch)
    nvidia = {str(each) for each in requirements if _is_nvidia(each)}
    others = {str(each) for each in requirements} - nvidia
    cuda = _series(wheel.version, requirements)
    return TorchRelease(str(wheel.version), cuda, tuple(sorted(nvidia)), tuple(sorted(others)), wheel.size)


def _is_nvidia(requirement: Requirement) -> bool:
    name = canonicalize_name(requirement.name)
    return name.startswith("nvidia-") or name == "cuda-toolkit"


def _series(version: Version, requirements: list[Requirement]) -> str | None:
    if label := re.match(r"cu(\d+)(\d)", version.local or ""):
        return f"{label[1]}.{label[2]}"
    for requirement in requirements:
        pin = re.search(r"[=~>]=(\d+\.\d+)", str(requirement.specifier))
        if pin and _RUNTIME.fullmatch(canonicalize_name(requirement.name)):
            return pin[1]
    return None
