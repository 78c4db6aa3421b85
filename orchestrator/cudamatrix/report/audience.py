"""Says whom a failure strikes, in the words of a project's users, who know nothing of cells."""

import re
from collections import defaultdict

from cudamatrix import kinds
from cudamatrix.model.axes import ABSENT, axis_named
from cudamatrix.model.results import Result
from cudamatrix.report.cover import Region, Space
from cudamatrix.report.order import kind_in
from cudamatrix.report.status import HINTS
from cudamatrix.text import listed
from cudamatrix.versions import natural

_MOST_NAMED = 4


def who_fails(region: Region, space: Space) -> str:
    """Such as "mylib fails for users with CUDA 12.8 from NVIDIA's runfile, who set no variable"."""
    cells = space.cells_in(region.members)
    clauses = []
    for axis in sorted(space.versions, key=lambda axis: (axis != "toolkit", axis == "hints")):
        values = space.values_in(axis, region.members)
        if axis == "toolkit":
            clauses.append(f"with {_installs(region, cells, len(values))}")
        elif axis != "build" and (axis in region.terms or _describes_users(axis, values, cells)):
            clauses.append(_clause(axis, values, region, cells))
    return f"{_builds(region, space)} for users {', '.join(clauses)}"


def _describes_users(axis: str, values: list[str], cells: list[Result]) -> bool:
    """Of an axis that makes no difference in this run: whether users with other values may well be spared."""
    if axis == "hints":
        return len(values) == 1
    return all(cell.follows_releases(axis) for cell in cells) or (axis == "torch" and ABSENT not in values)


def _builds(region: Region, space: Space) -> str:
    builds = space.values_in("build", region.members)
    if len(builds) == 1:
        return f"{builds[0]} fails"
    if len(builds) == len(space.versions["build"]):
        return "Every build fails"
    return f"{_some(builds, 'and')} fail"


def _installs(region: Region, cells: list[Result], how_many: int) -> str:
    if "toolkit" not in region.terms and how_many > 2:
        return f"any of the {how_many} installs that were tried"
    phrases = []
    left = {cell.toolkit: cell for cell in cells}
    for term in region.terms.get("toolkit", ()):
        if major := re.fullmatch(r"\*-(\d+)\.\*", term.pattern):
            phrases.append(f"any install of CUDA {major[1]}")
        elif term.pattern.endswith("-*"):
            phrases.append(f"any CUDA from {_source(term.pattern.removesuffix('-*'))}")
        else:
            continue
        left = {toolkit: cell for toolkit, cell in left.items() if toolkit not in term.values}

    versions = defaultdict(list)
    for toolkit, cell in left.items():
        if kind := kind_in(toolkit):
            versions[kind].append(_with_version(toolkit.removeprefix(f"{kind}-"), {cell.resolved.toolkit}))
        else:
            phrases.append("no CUDA toolkit" if toolkit == "none" else f"the toolkit {toolkit}")
    phrases += [f"CUDA {_some(here, 'or')} from {_source(kind)}" for kind, here in versions.items()]
    return _some(phrases, "or")


def _source(kind: str) -> str:
    return (kinds.get(kind).title or kind).removeprefix("from ")


def _clause(axis: str, values: list[str], region: Region, cells: list[Result]) -> str:
    row = axis_named(axis)
    if axis == "hints":
        deeds = [HINTS[name]["deed"] if name in HINTS else f"have the hints {name}" for name in values]
        return f"who {_some(deeds, 'or')}"
    if axis == "cmake" and axis in region.terms:  # its terms are ranges of versions
        words = [term.words for term in region.terms[axis] if term.words != ABSENT]
    else:
        words = []
        for value in sorted(set(values) - {ABSENT}, key=natural):
            resolved = {cell.version(axis) for cell in cells if cell.value(axis) == value}
            words.append(_with_version(value, resolved))
    parts = [row.absent] if ABSENT in values else []
    if words:
        parts.append(row.wording.format(_some(words, "or")))
    return " or ".join(parts)


def _with_version(value: str, resolved: set[str | None]) -> str:
    """A word such as "latest" means nothing to a user without the version."""
    versions = sorted(filter(None, resolved), key=natural)
    return f"{_some(versions, 'or')} ({value})" if versions and not value[:1].isdigit() else value


def _some(names: list[str], joint: str) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} others"]
    return listed(names, joint)
