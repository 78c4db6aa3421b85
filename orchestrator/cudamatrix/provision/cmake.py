"""A CMake from its wheel, in a volume."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from cudamatrix.catalogue import tables
from cudamatrix.model import tarball
from cudamatrix.model.errors import Infrastructure
from cudamatrix.model.recipe import Recipe, Step, Tree
from cudamatrix.provision import pypi, wheels
from cudamatrix.provision.depot import Depot

FOLDER = "/opt/cmake"


def published(depot: Depot, arch: str) -> list[str]:
    """From 3.17, which brought FindCUDAToolkit. Oldest first."""
    versions = depot.pinned(("cmake", arch), lambda: pypi.wheel_versions("cmake", arch))
    return [version for version in versions if Version(version) >= Version("3.17")]


def resolve(depot: Depot, written: str, arch: str) -> str:
    """ "3.31" is its newest patch, and "3.18.4" is the wheel "3.18.4.post1"."""
    if written in tables.cmake_versions():
        return written
    wanted, versions = Version(written), published(depot, arch)
    if matching := [
        each for each in versions if Version(each).release[: len(wanted.release)] == wanted.release
    ]:
        return written if written in matching else matching[-1]
    raise Infrastructure(
        f"the package index has no CMake {written} for {arch}; "
        + pypi.nearest(wanted, list(map(Version, versions))),
        "If it is a new release, `--refresh` looks again.",
    )


def tree(depot: Depot, version: str, arch: str) -> Tree:
    def unpacked(wheel: Path) -> Iterator[tarball.Entry]:
        with depot.scratch() as folder:
            wheels.unpack(wheel, folder)
            yield from tarball.tree(next(folder.glob("**/data/bin/cmake")).parents[1], FOLDER)

    def files() -> Iterator[tarball.Entry]:
        return unpacked(pypi.fetch_wheel(depot, "cmake", version, arch))

    return Tree(Step(f"unpack CMake {version}", ("cmake", version, arch), files), (FOLDER,))


def added_to(recipe: Recipe, version: str, tree: Tree) -> Recipe:
    # scikit-build-core would prefer a CMake that `setup` happened to install.
    env = {**recipe.env, "CMAKE_EXECUTABLE": f"{FOLDER}/bin/cmake"}
    return replace(recipe, cmake=version, trees=(*recipe.trees, tree), env=env, path=(f"{FOLDER}/bin",))
