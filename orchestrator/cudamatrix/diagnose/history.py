"""What each CUDA release added, changed and removed, and which compilers and GPUs go with it."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import tomli

from cudamatrix.catalogue import tables
from cudamatrix.versions import numbers


def added_in(name: str | None) -> str | None:
    """The series that first has an identifier, header, library, architecture or option of nvcc."""
    return _dates("added").get(_listed_as(name))


def removed_in(name: str | None) -> str | None:
    return _dates("removed").get(_listed_as(name))


def changed_in(name: str | None) -> str | None:
    """The last series in which a function took other parameters, or in which a type became one of them."""
    return _dates("changed").get(_listed_as(name))


def _listed_as(name: str | None) -> str:
    """nvcc repeats an option with two dashes, one or none, and CMake calls -std=c++20 CUDA20."""
    name = re.sub(r"^CUDA(\d\d)$", r"c++\1", name or "")
    is_option = re.fullmatch(r"-+[\w-]+|[a-z]+(?:-[a-z]+)+", name) and name != "all-major"
    return "-" + name.lstrip("-") if is_option else name


@cache
def _dates(section: str) -> dict[str, str]:
    dates: dict[str, str] = {}
    for file in ("history_before", "history"):
        for series, names in _table(file).get(section, {}).items():
            dates |= dict.fromkeys(names.split(), series)
    return dates


@cache
def _table(name: str) -> dict[str, Any]:
    return tomli.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))


def series_before(version: str | None) -> str | None:
    known = [*_table("hardware")["gcc"], *tables.series()]
    return max((name for name in known if is_before(name, version)), key=numbers, default=None)


def newest_gcc(toolkit: str | None) -> str | None:
    """The newest major version that the toolkit accepts."""
    known = tables.series().get(toolkit or "")
    limit = known.gcc if known else _table("hardware")["gcc"].get(toolkit)
    return str(limit) if limit else None


def newest_gcc_of_any_toolkit() -> str:
    return str(max(row.gcc for row in tables.series().values()))


def is_unknown_series(toolkit: str | None) -> bool:
    """Whether it is newer than the tables, so that their limits say nothing of it."""
    return is_before(list(tables.series())[-1], toolkit)


def is_unknown_major(toolkit: str | None) -> bool:
    """Such a release may have removed any name or architecture that the tables list as still there."""
    return is_before(list(tables.series())[-1].partition(".")[0], toolkit)


def first_toolkit_for_msvc(toolset: str | None) -> str | None:
    firsts = _table("hardware")["msvc"]
    reached = [firsts[version] for version in firsts if toolset and not is_before(toolset, version)]
    return max(reached, key=numbers, default=None)


def newest_major_for_driver(driver: str | None) -> str | None:
    """The newest major version of CUDA that runs on this driver. None if it is newer than the tables."""
    table = tables.rows("compatibility")
    newest = max([*table["own_driver"].values(), *table["seen_driver"].values()], key=numbers)
    if is_before(newest.partition(".")[0], driver):
        return None
    oldest_drivers = table["oldest_driver"]
    majors = [major for major, oldest in oldest_drivers.items() if driver and not is_before(driver, oldest)]
    return max(majors, key=numbers, default=None)


def capability_of(gpu: str | None) -> str | None:
    for capability, source in _table("hardware")["gpus"].items():
        if re.search(source, gpu or "", re.IGNORECASE):
            return str(capability)
    return None


def is_before(version: str | None, other: str | None) -> bool:
    """False when either is unknown, or too coarse to tell: 12 is not before 12.4."""
    if not version or not other:
        return False
    precision = min(len(numbers(version)), len(numbers(other)))
    return numbers(version)[:precision] < numbers(other)[:precision]
