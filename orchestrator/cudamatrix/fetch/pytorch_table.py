"""The table of PyTorch's releases, from its wheels' metadata, for scripts/refresh_catalogue.py."""

import re
from collections.abc import Iterable
from typing import Any

from packaging.version import Version

from cudamatrix.fetch import index, metadata, pypi, pytorch, pytorch_index
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.index import Distribution
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.versions import numbers

OLDEST = {"torch": Version("1.12"), "torchvision": Version("0.13"), "torchaudio": Version("0.12")}
_ARCH = "x86_64"
Wheels = dict[str, Distribution]  # of one release, by Python


def table(old: dict[str, Any], downloads: DownloadCache, *, own_index: bool) -> dict[str, Any]:
    """Only PyTorch's own index knows of its builds for other CUDAs. Without it, those of `old` stay."""
    torches = _last_patches(_published("torch"))
    companions = {name: _by_torch(downloads, name) for name in ("torchvision", "torchaudio")}
    defaults = {version: _default_cuda(downloads, wheels) for version, wheels in torches.items()}
    majors = [numbers(series)[0] for series in defaults.values()]
    listed = pytorch_index.cuda_builds("", range(min(majors), max(majors) + 2)) if own_index else {}
    earlier = {numbers(version)[:2]: row["cuda"] for version, row in old.items()}

    rows = {}
    for version, wheels in torches.items():
        builds = {defaults[version]}
        if own_index:
            builds.update(cuda for cuda, each in listed.items() if _has(each, version))
        else:
            builds.update(earlier.get(version.release[:2], ()))
        series = version.release[:2]
        own = {name: by_torch[series] for name, by_torch in companions.items() if series in by_torch}
        pythons = sorted(set(wheels).intersection(*own.values()), key=numbers)
        rows[str(version)] = {
            "default": defaults[version],
            "cuda": sorted(builds, key=numbers),
            "python": [pythons[0], pythons[-1]],
            "companions": {name: str(_any(each)[1].version) for name, each in own.items()},
        }
    return rows


def _published(project: str) -> dict[Version, Wheels]:
    """Oldest first."""
    releases: dict[Version, Wheels] = {}
    for wheel in index.distributions(project, lambda each: not each.yanked, complete=True):
        if wheel.version >= OLDEST[project] and not wheel.version.is_prerelease:
            for python in _pythons(wheel):
                releases.setdefault(wheel.version, {})[python] = wheel
    if not releases:
        raise InfrastructureError(f"the package index ({pypi.places()}) lists no {project}")
    return dict(sorted(releases.items()))


def _pythons(wheel: Distribution) -> list[str]:
    linux = [tag for tag in wheel.tags if "linux" in tag.platform and tag.platform.endswith(_ARCH)]
    return [f"3.{tag.interpreter[3:]}" for tag in linux if re.fullmatch(r"cp3\d+m?", tag.abi)]


def _last_patches(releases: dict[Version, Wheels]) -> dict[Version, Wheels]:
    last = {version.release[:2]: version for version in releases}
    return {version: releases[version] for version in last.values()}


def _any(wheels: Wheels) -> tuple[str, Distribution]:
    python = max(wheels, key=numbers)
    return python, wheels[python]


def _has(wheels: Iterable[Distribution], version: Version) -> bool:
    return any(wheel.version.public == str(version) and _pythons(wheel) for wheel in wheels)


def _by_torch(downloads: DownloadCache, project: str) -> dict[tuple[int, ...], Wheels]:
    """Each release under the oldest series of PyTorch that it takes."""
    found = {}
    for version, wheels in _last_patches(_published(project)).items():
        python, wheel = _any(wheels)
        oldest = version  # torchaudio is numbered as PyTorch is, and from 2.11 on does not name it
        for requirement in metadata.requirements(downloads, wheel, python, _ARCH):
            for clause in requirement.specifier if requirement.name == "torch" else ():
                if clause.operator in ("==", ">="):
                    oldest = Version(clause.version)
        found[oldest.release[:2]] = wheels
    return found


def _default_cuda(downloads: DownloadCache, wheels: Wheels) -> str:
    python, wheel = _any(wheels)
    if series := pytorch.cuda_series(downloads, wheel, python, _ARCH):
        return series
    with metadata.opened(downloads, wheel.remote) as contents:  # an old one holds CUDA's libraries itself
        stated = re.search(r"^cuda\b.*= .(\d+\.\d+)", contents.read("torch/version.py").decode(), re.M)
    if not stated:
        raise InfrastructureError(f"{wheel.remote.name} does not say which CUDA it was built for")
    return stated[1]
