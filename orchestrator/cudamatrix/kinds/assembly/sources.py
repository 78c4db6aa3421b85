"""Chooses the packages and wheels that an install is assembled from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Component, Platform
from cudamatrix.fetch import condaforge
from cudamatrix.kinds import components
from cudamatrix.kinds.assembly.pieces import Part
from cudamatrix.kinds.request import Request
from cudamatrix.versions import numbers

_FIRST_SERIES = (12, 1)  # conda-forge has no compiler for CUDA 11, and packages 12.0 in another layout


@dataclass(frozen=True)
class Sources:
    """Where one component's files are published."""

    packages: Sequence[str] = ()  # of conda-forge
    wheels: Sequence[str] = ()  # as project==version


def obstacle(platform: Platform, series: str) -> str | None:
    """Why a Linux tree of this series cannot be assembled."""
    if platform.arch != "x86_64" and numbers(series) < (13,):
        return "Arm trees are assembled from wheels, which have no nvcc before CUDA 13"
    if numbers(series) < _FIRST_SERIES:
        return f"CUDA {series} cannot be assembled; it needs --fidelity vendor"
    return None


def tried(series: Iterable[str]) -> list[str]:
    return [name for name in series if "tree" in tables.series_of(name).tried]


def for_linux(row: Component, release: str, platform: Platform) -> Sources:
    """conda-forge has all of the toolkit's x86-64 files. Wheels have the chief Arm ones."""
    if row.separate or platform.arch != "x86_64":
        wheels = components.wheels(row, release, platform)
        fill = components.pins_of(row.fill.values(), release)
        return Sources(wheels=list(dict.fromkeys([*wheels, *fill])))
    packages = list(row.slices)
    for first, later in row.slices_since.items():
        if numbers(release) >= numbers(first):
            packages += later
    return Sources(packages)


def choose(
    request: Request,
    rows: Sequence[Component],
    sources_of: Callable[[Component, str, Platform], Sources],
    subdir: str = "linux-64",
) -> list[Part]:
    """A part for each row. It is an error if neither the channel nor a wheel has what was asked for."""
    release = request.release
    sources = {row.name: sources_of(row, release, request.platform) for row in rows}
    versions: dict[str, str | None] = {}
    required = []
    for row in rows:
        names = sources[row.name].packages
        versions |= dict.fromkeys(names, components.version(row, release))
        if row.name in request.components:
            required += [name for name in names if not _fill(row, name, release)]
    found = condaforge.look_up(request.downloads, versions, request.toolkit.series, subdir, required)

    parts = []
    for row in rows:
        names = sources[row.name].packages
        fills = {name: _fill(row, name, release) for name in names if name not in found}
        part = Part(
            row.name,
            packages=[found[name] for name in names if name in found],
            wheels=[*sources[row.name].wheels, *filter(None, fills.values())],
            wheel_tag=request.platform.wheel_tag,
            lacking=[name for name, wheel in fills.items() if not wheel],
            # cudart's wheel has the headers and the libraries to link with as well.
            for_running=row.name == "runtime" or request.is_for_running,
        )
        parts.append(part)
    return parts


def _fill(row: Component, package: str, release: str) -> str | None:
    """The wheel that has the same files as the package."""
    pins = components.pins_of([row.fill.get(package, "")], release)
    return pins[0] if pins else None
