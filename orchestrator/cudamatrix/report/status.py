"""The words that every report uses for a cell's outcome."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar

import tomli

from cudamatrix.model.results import CUDA_NOT_USED, Result
from cudamatrix.text import at_most, one_line

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)
_NAMED = 3

WORDS: dict[str, dict[str, Any]] = tomli.loads(Path(__file__).with_name("words.toml").read_text("utf-8"))
CAVEATS, WARNINGS, HINTS, NEXT = WORDS["caveats"], WORDS["warnings"], WORDS["hints"], WORDS["next"]


class Status(Enum):
    """An outcome together with whether it was the expected one."""

    PASS = "passed"
    WITHOUT_CUDA = "passed without using CUDA"
    EXPECTED_FAIL = "failed as expected"
    FAIL = "failed"
    UNEXPECTED_PASS = "passed unexpectedly"
    ERROR = "ended in error"
    UNFINISHED = "unfinished"
    SKIP = "skipped"


def status_of(cell: Result) -> Status:
    if cell.outcome == "pass" and not cell.as_expected:
        return Status.UNEXPECTED_PASS
    if cell.outcome == "pass":
        return Status.WITHOUT_CUDA if CUDA_NOT_USED in cell.warnings else Status.PASS
    if cell.outcome == "fail":
        return Status.EXPECTED_FAIL if cell.as_expected else Status.FAIL
    return {"error": Status.ERROR, "unfinished": Status.UNFINISHED, "skip": Status.SKIP}[cell.outcome]


def unexpected(cell: Result) -> bool:
    return status_of(cell) in (Status.FAIL, Status.UNEXPECTED_PASS, Status.ERROR)


def caveats_of(cells: Iterable[Result]) -> list[str]:
    """The keys of CAVEATS that apply to any of these cells."""
    emulations = {"qemu": "emulated", "wine": "Wine", None: None}
    seen: set[str | None] = set()
    for cell in cells:
        seen.update((cell.fidelity, emulations[cell.emulation], cell.simulated and "simulated"))
    return [caveat for caveat in CAVEATS if caveat in seen]


def describe(cell: Result) -> str:
    """Such as "failed at link: lib-dir-not-searched (libcudart_static.a)"."""
    text = status_of(cell).value
    if cell.outcome == "fail":
        text += f" at {cell.stage}" if cell.stage else ""
        text += f": {cell.cause}" if cell.cause else ""
        text += f" ({cell.missing})" if cell.missing else ""
    elif CUDA_NOT_USED in cell.warnings and not cell.as_expected:
        text += ", without using CUDA"
    return text


def explain_warning(warning: str) -> str:
    """A later release may write warnings that this one has no words for."""
    return f"{warning}: {WARNINGS[warning]}" if warning in WARNINGS else warning


def cautions_of(cell: Result) -> list[str]:
    """Its warnings and notes, as sentences."""
    return [*map(explain_warning, cell.warnings), *cell.notes]


def by_sentence(
    cells: Iterable[Result], sentences: Callable[[Result], Iterable[str]]
) -> dict[str, list[Result]]:
    """The cells of which each sentence is said."""
    groups = defaultdict(list)
    for cell in cells:
        for sentence in sentences(cell):
            groups[sentence].append(cell)
    return dict(groups)


def some_ids(cells: Sequence[Result], every: bool = False) -> list[str]:
    """Indented lines, for a group that shares one reason."""
    ids = [cell.id for cell in cells]
    return [f"  {one_line(id)}" for id in (ids if every else at_most(ids, _NAMED, "more cell"))]


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """In order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
