"""Questions about catalogue/components.toml that are the same for every kind."""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import cache

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Component, Platform
from cudamatrix.model.cell import Release, Toolkit
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.versions import numbers

ALL = "all"


def allowed(toolkit: Toolkit) -> list[Component]:
    """Those that the toolkit's series has, less what `without` keeps out."""
    rows = []
    for row in tables.components().values():
        left_out = row.name in (ALL, *toolkit.without) or row.part_of in toolkit.without
        if not left_out and numbers(row.since) <= numbers(toolkit.series):
            rows.append(row)
    return rows


def proper(toolkit: Toolkit) -> list[Component]:
    """Those of `allowed` that NVIDIA ships as part of the toolkit."""
    return [row for row in allowed(toolkit) if not row.separate]


def names(rows: Iterable[Component]) -> tuple[str, ...]:
    return tuple(row.name for row in rows)


def size(rows: Iterable[Component]) -> int:
    return sum(row.megabytes for row in rows) * 10**6


def version(row: Component, release: Release) -> str | None:
    """The component's own version in this release, where that is known."""
    source = tables.components()[row.part_of or row.version_from or row.name]
    for pin in pins_of(source.wheels[:1], release):
        return pin.partition("==")[2].partition(".post")[0]
    names = (*source.conda, *source.deb, *source.rpm)
    return next((release.packages[name] for name in names if name in release.packages), None)


def wheels(row: Component, release: Release, platform: Platform) -> list[str]:
    """Each of the component's wheels as project==version. NVIDIA's own wheels pin nothing."""
    if row.name in platform.lacks:
        return []
    if not row.pins:
        return pins_of(row.wheels, release)
    major = release.name.partition(".")[0]
    if major not in row.pins:
        raise InfrastructureError(
            f"the catalogue has no {row.name} for CUDA {release.name}",
            "Take it out of `components`, and install it in the build's `setup`.",
        )
    return [row.pins[major]]


def pins_of(extras: Iterable[str], release: Release) -> list[str]:
    """For those extras of the cuda-toolkit wheel that the release has."""
    return [release.wheels[extra] for extra in extras if extra in release.wheels]


def spellings(file_name: str) -> list[str]:
    """The names that a glob may know a file by, the most exact first: crt/mma.h comes before mma.h."""
    parts = re.split(r"[/\\]", file_name.rstrip("/") or ".")
    endings = ["/".join(parts[start:]) for start in range(len(parts))]
    if "." in parts[-1]:
        return endings
    bare = parts[-1].removeprefix("-l").removeprefix("lib")  # a program, or a library as a linker names it
    return [*endings, f"lib{bare}.so", f"lib{bare}.a"]


@cache
def pattern(*globs: str) -> re.Pattern[str]:
    """Matches what any of the globs does."""
    return re.compile("|".join(map(translate, globs or [""])))
