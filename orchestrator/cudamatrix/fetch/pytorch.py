"""Which PyTorch release a cell gets, and what that release brings with it."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from cudamatrix.catalogue import pytorch as catalogue
from cudamatrix.fetch import index, metadata, pypi, pytorch_index
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.index import Distribution
from cudamatrix.model.axes import LATEST, NIGHTLY
from cudamatrix.model.errors import InfrastructureError, InputError
from cudamatrix.versions import numbers

_RUNTIME = re.compile(r"cuda-toolkit|nvidia-cuda-runtime(-cu\d+)?")
# Until 2.2, torch.utils.cpp_extension imports pkg_resources.packaging, which setuptools 70 removed.
# So old a setuptools takes bdist_wheel from wheel, which dropped it in 0.46.0 and now has it as deprecated.
_FIRST_WITHOUT_PKG_RESOURCES, _OLD_BUILD_TOOLS = (2, 2), ("setuptools<70", "wheel<0.46")


@dataclass(frozen=True)
class TorchRelease:
    version: str
    cuda: str | None  # the series that it was built for; None for a CPU or ROCm build
    nvidia: tuple[str, ...]  # its requirements on NVIDIA's wheels
    others: tuple[str, ...]
    size: int | None  # of its own wheel, in bytes
    channel: str | None = None  # its directory on PyTorch's own index; None for the package index
    circular: tuple[str, ...] = ()  # its requirements that require PyTorch in turn
    unlisted: tuple[str, ...] = ()  # what those require besides, and what PyTorch imports and does not list
    newer: str | None = None  # for "latest" and "nightly", the newest release, if this Python lacks it


def resolve(
    downloads: DownloadCache, written: str, series: str | None, python: str, arch: str
) -> TorchRelease | None:
    """The release for a value of the axis and a toolkit's series. None if this Python has none."""

    def ask_index() -> dict[str, Any] | None:
        release = _choose(downloads, written, series, python, arch)
        return asdict(release) if release else None

    pin = downloads.pinned(("PyTorch", written, series, python, arch), ask_index)
    if pin is None:
        return None
    fields: dict[str, Any] = {key: tuple(each) if type(each) is list else each for key, each in pin.items()}
    return TorchRelease(**fields)


def is_nightly(written: str) -> bool:
    return written.startswith(NIGHTLY) or ".dev" in written


def versions(written: str, series: str | None, pythons: Sequence[str], arch: str) -> list[Version]:
    """All that the index of that value has for any of these Pythons, oldest first. Always asks the index."""
    _, listed = _listing(written, series)
    any_version = SpecifierSet(prereleases=is_nightly(written))
    found: set[Version] = set()
    for python in pythons:
        found.update(wheel.version for wheel in pypi.best_wheels(listed, any_version, python, arch))
    return sorted(found)


def _listing(written: str, series: str | None) -> tuple[str | None, list[Distribution]]:
    """The channel that a value is taken from, and its wheels for any Python."""
    name, _, label = written.partition("+")
    if label:
        channel = f"{NIGHTLY}/{label}" if is_nightly(name) else label
        return channel, pytorch_index.wheels(channel)
    if is_nightly(name):
        return _nightlies_for(name, series)
    listed = list(index.distributions("torch", lambda wheel: bool(wheel.tags), complete=True))
    if not listed:
        raise InfrastructureError(
            f"the package index ({pypi.places()}) lists no PyTorch", "Check pip's settings, and the mirror."
        )
    return None, listed


def _nightlies_for(name: str, series: str | None) -> tuple[str | None, list[Distribution]]:
    """Those of other major versions of CUDA show whether the toolkit's are still made."""
    usual = numbers(catalogue.releases()[-1].default)[0]
    builds = pytorch_index.cuda_builds(f"{NIGHTLY}/", [usual, usual + 1, *numbers(series or "")[:1]])
    if name == NIGHTLY:
        candidates = pytorch_index.still_made(builds)
    else:
        _require_nightly(name, f"{NIGHTLY}/", [wheel for each in builds.values() for wheel in each])
        candidates = [cuda for cuda, each in builds.items() if name in {one.version.public for one in each}]
    cuda = pytorch_index.nearest(candidates, series)
    return (f"{NIGHTLY}/{pytorch_index.label_of(cuda)}", builds[cuda]) if cuda else (None, [])


def _require_nightly(name: str, channel: str, listed: Sequence[Distribution]) -> None:
    kept = sorted({Version(wheel.version.public) for wheel in listed})
    if Version(name) not in kept:
        raise InfrastructureError(
            f"{pytorch_index.address(channel)} does not have the nightly PyTorch {name}",
            f"The index lists a nightly for about 60 days. It has {kept[0]} to {kept[-1]}.",
        )


def _choose(
    downloads: DownloadCache, written: str, series: str | None, python: str, arch: str
) -> TorchRelease | None:
    name = written.partition("+")[0]
    specifier = _specifier(name)
    channel, listed = _listing(written, series)
    if channel and ".dev" in name:
        _require_nightly(name, channel, listed)
    wheels = pypi.best_wheels(listed, specifier, python, arch)
    if wheels and name != "matching":
        # pip's index may have several builds of one version, such as 2.8.0+cu126 and 2.8.0+cu128.
        wheels = [wheel for wheel in wheels if wheel.version.public == wheels[0].version.public]
    wheel = _built_for(downloads, wheels, series, python, arch)
    if not wheel and name != "matching":
        wheel = next(iter(wheels), None)
    if not wheel:
        return None
    release = _release(downloads, wheel, channel, python, arch)
    if name in (LATEST, NIGHTLY):
        offered = {Version(each.version.public) for each in listed if not each.yanked}
        newest = max(specifier.filter(offered))
        release = replace(release, newer=str(newest) if newest > wheel.version else None)
    return release


def _built_for(
    downloads: DownloadCache, wheels: Sequence[Distribution], series: str | None, python: str, arch: str
) -> Distribution | None:
    """The first for that series, or else for its major version."""
    if series is None:
        return next(iter(wheels), None)

    def cuda_of(wheel: Distribution) -> str | None:
        """The same for every Python, and reading a wheel's metadata can take seconds."""
        key = ("torch's CUDA", str(wheel.version), arch)
        return downloads.pinned(key, lambda: cuda_series(downloads, wheel, python, arch))

    same_major = None
    for wheel in wheels:
        cuda = cuda_of(wheel)
        if cuda == series:
            return wheel
        if not same_major and cuda and numbers(cuda)[0] == numbers(series)[0]:
            same_major = wheel
    return same_major


def _specifier(name: str) -> SpecifierSet:
    if name in ("matching", LATEST, NIGHTLY):
        return SpecifierSet(prereleases=name == NIGHTLY)
    any_patch = ".*" if re.fullmatch(r"\d+(\.\d+)?", name) else ""
    try:
        return SpecifierSet(f"=={name}{any_patch}")
    except InvalidSpecifier:
        advice = 'Write "matching", or a version such as "2.8" or "2.8.0".'
        raise InputError(f"{name!r} is not a version of PyTorch", advice) from None


def _release(
    downloads: DownloadCache, wheel: Distribution, channel: str | None, python: str, arch: str
) -> TorchRelease:
    requirements = metadata.requirements(downloads, wheel, python, arch)
    listed = {"torch", *map(_name, requirements)}
    nvidia, others, circular = set(), set(), set()
    unlisted: set[str] = set()
    for requirement in requirements:
        if _name(requirement).startswith("nvidia-") or _name(requirement) == "cuda-toolkit":
            nvidia.add(str(requirement))
            continue
        its_own = _requirements_of(downloads, requirement, channel, python, arch)
        if "torch" in map(_name, its_own):  # as Triton 2.0 does
            circular.add(str(requirement))
            unlisted.update(str(each) for each in its_own if _name(each) not in listed)
        else:
            others.add(str(requirement))
    if wheel.version.release < _FIRST_WITHOUT_PKG_RESOURCES:
        unlisted.update(_OLD_BUILD_TOOLS)
    return TorchRelease(
        str(wheel.version),
        cuda_series(downloads, wheel, python, arch),
        tuple(sorted(nvidia)),
        tuple(sorted(others)),
        wheel.size,
        channel,
        tuple(sorted(circular)),
        tuple(sorted(unlisted)),
    )


def _requirements_of(
    downloads: DownloadCache, requirement: Requirement, channel: str | None, python: str, arch: str
) -> list[Requirement]:
    """Only of one that is pinned, and so is released together with PyTorch."""
    if not pypi.is_exact(requirement.specifier):
        return []
    wheels = pypi.matching_wheels(requirement.name, requirement.specifier, python, arch, channel)
    return metadata.requirements(downloads, wheels[0], python, arch) if wheels else []


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def cuda_series(downloads: DownloadCache, wheel: Distribution, python: str, arch: str) -> str | None:
    """What a wheel of PyTorch was built for, by its label or else by the runtime that it requires."""
    if series := pytorch_index.series_of(wheel.version.local):
        return series
    for requirement in metadata.requirements(downloads, wheel, python, arch):
        pin = re.search(r"[=~>]=(\d+\.\d+)", str(requirement.specifier))
        if pin and _RUNTIME.fullmatch(_name(requirement)):
            return pin[1]
    return None
