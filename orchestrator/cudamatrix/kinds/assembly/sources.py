"""Chooses the packages and wheels that an install is assembled from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Component, Platform
from cudamatrix.fetch import condaforge
from cudamatrix.kinds import components
from cudamatrix.kinds.assembly.pieces import Part
from cudamatrix.kinds.request import Request
from cudamatrix.model.cell import Release
from cudamatrix.recipe import Install
from cudamatrix.text import listed
from cudamatrix.versions import numbers

_FIRST_SERIES = (12, 1)  # conda-forge has no compiler for CUDA 11, and packages 12.0 in another layout
_DRIVER = "driver"
_WHEELS_SUFFICE = (13,)  # earlier wheels have no nvcc


@dataclass(frozen=True)
class Sources:
    """Where one component's files are published."""

    packages: Sequence[str] = ()  # of conda-forge
    wheels: Sequence[str] = ()  # as project==version
    # The wheels to take while the channel lacks a package, as it does for a time after each release.
    otherwise: Sequence[str] = ()


def obstacle(platform: Platform, series: str) -> str | None:
    """Why a Linux tree of this series cannot be assembled."""
    if platform.arch != "x86_64" and numbers(series) < _WHEELS_SUFFICE:
        return "Arm trees are assembled from wheels, which have no nvcc before CUDA 13"
    if numbers(series) < _FIRST_SERIES:
        return f"CUDA {series} cannot be assembled; it needs --fidelity vendor"
    return None


def tried(series: Iterable[str]) -> list[str]:
    return [name for name in series if "tree" in tables.series_of(name).tried]


def for_linux(row: Component, release: Release, platform: Platform) -> Sources:
    """conda-forge has all of the toolkit's x86-64 files. Wheels have the chief ones, for Arm too."""
    fill = components.pins_of(row.fill.values(), release)
    wheels = list(dict.fromkeys([*components.wheels(row, release, platform), *fill]))
    if row.separate or platform.arch != "x86_64":
        return Sources(wheels=wheels)
    packages = list(row.slices)
    for first, later in row.slices_since.items():
        if numbers(release.name) >= numbers(first):
            packages += later
    wheels_suffice = release.wheels and numbers(release.name) >= _WHEELS_SUFFICE
    return Sources(packages, otherwise=wheels if wheels_suffice else ())


def choose(
    request: Request,
    rows: Sequence[Component],
    sources_of: Callable[[Component, Release, Platform], Sources],
    subdir: str = "linux-64",
) -> list[Part]:
    """A part for each row. It is an error if neither the channel nor a wheel has what was asked for."""
    release = request.contents
    sources = {row.name: sources_of(row, release, request.platform) for row in rows}
    versions: dict[str, str | None] = {}
    required = []
    for row in rows:
        names = sources[row.name].packages
        versions |= dict.fromkeys(names, components.version(row, release))
        if row.name in request.components and not _has_stand_in(row.name, sources):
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
            for_running=row.name in ("runtime", *request.only_to_run) or request.is_for_running,
        )
        if part.lacking and _has_stand_in(row.name, sources):
            earlier = _earlier(request, names) if row.name == _DRIVER else []
            part = replace(part, packages=earlier, wheels=sources[row.name].otherwise, lacking=[])
        parts.append(part)
    return parts


def _has_stand_in(component: str, sources: Mapping[str, Sources]) -> bool:
    """No wheel has the driver's stub, so where wheels stand in for cudart an earlier release's does."""
    stands_in = sources.get("cudart" if component == _DRIVER else component)
    return bool(stands_in and stands_in.otherwise)


def _earlier(request: Request, names: Sequence[str]) -> list[condaforge.Package]:
    version = components.version(tables.components()[_DRIVER], request.contents)
    solved = condaforge.solve(request.downloads, [f"{name} <{version}" for name in names], "linux-64")
    return [package for package in solved if package["name"] in names]


def with_stand_ins(install: Install, request: Request, parts: Sequence[Part]) -> Install:
    """Says what a Linux cell asked for and did not get from conda-forge, though it usually would."""
    if request.platform.arch != "x86_64":
        return install
    asked = components.names(row for row in request.rows if not row.separate)
    notes, cannot_tell = [], {}
    if from_wheels := [part.component for part in parts if part.component in asked and not part.packages]:
        notes.append(
            f"conda-forge lacks {listed(from_wheels)} of CUDA {request.release}. "
            "NVIDIA's wheels stand in, which have no static math libraries and no .pc files."
        )
    own = components.version(tables.components()[_DRIVER], request.contents)
    for stub in (package for part in parts if part.component == _DRIVER for package in part.packages):
        if own and stub["version"] != own:
            notes.append(f"The driver's stub is {stub['version']}, since conda-forge lacks {own}.")
            cannot_tell[r"undefined (reference to .|symbol: )cu[A-Z]"] = (
                f"the driver's stub is {stub['version']}, and CUDA {request.release} may have more functions"
            )
    return replace(install, notes=tuple(notes), cannot_tell=cannot_tell)


def _fill(row: Component, package: str, release: Release) -> str | None:
    """The wheel that has the same files as the package."""
    pins = components.pins_of([row.fill.get(package, "")], release)
    return pins[0] if pins else None
