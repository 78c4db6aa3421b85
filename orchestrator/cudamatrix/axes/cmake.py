"""`cmake`: a CMake from its wheel, in a volume."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from cudamatrix import tarball
from cudamatrix.axes.protocol import MachineAxis, MachineRequest, SweepRequest, not_on_windows
from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Platform
from cudamatrix.fetch import wheels
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.axes import LATEST
from cudamatrix.model.errors import InfrastructureError, InputError, quoted
from cudamatrix.recipe import Recipe, Step, VolumeSpec
from cudamatrix.versions import numbers

_DIRECTORY = "/opt/cmake"
_NUMBER = r"(0|[1-9][0-9]{0,3})"
_VERSION = rf"{_NUMBER}\.{_NUMBER}(\.{_NUMBER}(\.(post)?{_NUMBER})?)?"


@cache
def wheel_of(written: str) -> str | None:
    """A version that is newer than the catalogue's stands for itself: the package index settles it."""
    if written == LATEST:
        return None
    if not re.fullmatch(_VERSION, written):
        raise InputError(
            f"{quoted(written)} is not a CMake version",
            "Write it as '3.31', '3.31.6' or 'latest', or '-' for no CMake.",
        )
    known = tables.cmake_versions()
    if written in known:
        return written
    longer = [wheel for wheel in known if wheel.startswith(f"{written}.")]
    if longer:
        return longer[-1]
    wanted = numbers(written)
    series = [wheel for wheel in known if numbers(wheel)[:2] == wanted[:2]]
    if wanted > numbers((series or known)[-1]):
        return written
    place = bisect(known, wanted, key=numbers)
    around = " or ".join(map(repr, known[max(place - 1, 0) : place + 1]))
    raise InputError(f"CMake {written} is not published as a wheel", f"Did you mean {around}?")


def _published(downloads: DownloadCache, platform: Platform) -> list[str]:
    """From 3.17, which brought FindCUDAToolkit."""
    from cudamatrix.fetch import pypi

    def ask_index() -> list[str]:
        if versions := pypi.wheel_versions("cmake", platform.arch):
            return versions
        raise InfrastructureError(
            f"the package index ({pypi.places()}) lists no CMake for {platform.arch}",
            "Check pip's settings, and the mirror.",
        )

    versions = downloads.pinned(("cmake", platform.arch), ask_index)
    return [version for version in versions if numbers(version) >= (3, 17)]


def _releases(request: SweepRequest) -> list[str]:
    return _published(request.downloads, request.platform)


def _resolve(downloads: DownloadCache, written: str, platform: Platform) -> str:
    """ "3.31" is its newest patch, and "3.18.4" is the wheel "3.18.4.post1"."""
    if written in tables.cmake_versions():
        return written
    from packaging.version import Version

    from cudamatrix.fetch import pypi

    versions = _published(downloads, platform)
    if written == LATEST and versions:
        return versions[-1]
    wanted = Version(tables.cmake_versions()[-1] if written == LATEST else written)
    matching = [each for each in versions if Version(each).release[: len(wanted.release)] == wanted.release]
    if matching:
        return written if written in matching else matching[-1]
    raise InfrastructureError(
        f"the package index has no CMake {written} for {platform.arch}; "
        + pypi.nearest(wanted, list(map(Version, versions))),
        "If it is a new release, `--refresh` looks again.",
    )


def _add(recipe: Recipe, request: MachineRequest) -> Recipe:
    written = request.values["cmake"]
    if not written:
        return recipe
    version = _resolve(request.downloads, written, request.platform)
    files = partial(_files, request.downloads, version, request.platform.arch)
    step = Step(f"unpack CMake {version}", files=files, size=70 * 10**6)
    recipe = recipe.with_volume(VolumeSpec(step, (_DIRECTORY,))).with_resolved(cmake=version)
    # scikit-build-core would prefer a CMake that `setup` happened to install.
    recipe = recipe.with_env({"CMAKE_EXECUTABLE": f"{_DIRECTORY}/bin/cmake"})
    return replace(recipe, path=(f"{_DIRECTORY}/bin", *recipe.path))


def _files(downloads: DownloadCache, version: str, arch: str) -> Iterator[tarball.Entry]:
    return _unpacked(downloads, wheels.fetch(downloads, f"cmake=={version}", arch))


def _unpacked(downloads: DownloadCache, wheel: Path) -> Iterator[tarball.Entry]:
    with downloads.scratch() as directory:
        wheels.unpack(wheel, directory)
        program = next(directory.glob("**/data/bin/cmake"))
        yield from tarball.tree(program.parents[1], _DIRECTORY)


AXIS = MachineAxis(
    name="cmake",
    title="CMake",
    wording="with CMake {}",
    absent="without CMake",
    description='CMake versions from 3.17 on, where "3.31" is its newest patch, "latest", or "-" for none.',
    versioned=True,
    version_of=wheel_of,
    rank=20,
    add=_add,
    obstacle=not_on_windows("CMake's compiler checks need MSVC itself, which Wine does not have"),
    releases=_releases,
)
