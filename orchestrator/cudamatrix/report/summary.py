"""summary.md. Whatever came from a matrix or a cell is inside a code span or block, where it stays text."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from cudamatrix.model.diff import Diff
from cudamatrix.model.results import Result, Results
from cudamatrix.report import changes
from cudamatrix.report.causes import Cause
from cudamatrix.report.colour import unpainted
from cudamatrix.report.grid import WIDTH, grid
from cudamatrix.report.rerun import rerun_command
from cudamatrix.report.status import (
    by_sentence,
    cautions_of,
    describe_since,
    grouped,
    headline,
    remarks,
    totals,
    unexpected_cells,
)
from cudamatrix.report.used import binaries_of, not_loaded
from cudamatrix.report.verdict import nothing_could_run
from cudamatrix.text import count, one_line, plain

LIMIT = 1024 * 1024  # GitHub drops a step's whole summary when it has more bytes
_CUT = "Some of this summary did not fit. report.html has all of it.\n"
_MOST_CELLS = 50
_MOST_LINES = 200
_NAMED = 5


def blocks(results: Results, causes: Sequence[Cause], diff: Diff | None) -> Iterator[str]:
    """Most important first. Each stands alone, so that any can be left out."""
    yield f"## cudamatrix: {headline(results, diff)}"
    yield "; ".join([totals(results), *remarks(results)]) + "."
    if diff:
        yield from _changes(diff)
    if nothing_could_run(results):
        reasons = grouped(results.cells, lambda cell: cell.reason or "no reason given")
        yield from _sentences("Skipped", reasons)
    yield from _unexpected(results, diff)
    yield from _sentences("Warnings and notes", by_sentence(results.cells, cautions_of))
    if results.cells:
        yield f"### What works where\n\n{_fenced(grid(results.cells, unpainted))}"
    yield from _sentences("Binaries", by_sentence(results.cells, binaries_of))
    if causes:
        yield "### Failures by cause"
    for cause in causes:
        lines = [f"- {_code(pattern.sentence)}" for pattern in cause.patterns]
        if cause.scattered:
            lines.append(f"- and {count(cause.scattered, 'more cell')}")
        title = f"{_code(cause.id)}: {count(cause.cells, 'cell')}, {cause.unexpected:,} unexpected"
        yield "\n".join([title, "", *lines])


def fitted(pieces: Iterable[str], room: int) -> str:
    """As many whole blocks as `room` bytes hold."""
    kept, whole = [], True
    room -= len(_CUT)
    for piece in pieces:
        size = len(piece.encode()) + 2
        if size <= room:
            kept.append(f"{piece}\n\n")
            room -= size
        else:
            whole = False
    return "".join(kept) + ("" if whole or room < 0 else _CUT)


def _changes(diff: Diff) -> Iterator[str]:
    for section in changes.sections(diff):
        lines = _first(list(changes.section_lines(section)), _MOST_LINES, "more line")
        yield f"### {section.title} ({section.size:,})\n\n{_fenced(lines)}"
    if advice := changes.advice(diff):
        yield advice
    if diff.context:
        yield f"### What else differed\n\n{_fenced(map(changes.context_line, diff.context))}"


def _sentences(title: str, groups: Mapping[str, Sequence[Result]]) -> Iterator[str]:
    lines = []
    for sentence, cells in groups.items():
        lines += textwrap.wrap(one_line(sentence), WIDTH, break_long_words=False, break_on_hyphens=False)
        lines += [f"  {one_line(id)}" for id in _first([cell.id for cell in cells], _NAMED, "more cell")]
    if lines:
        yield f"### {title}\n\n{_fenced(_first(lines, _MOST_LINES, 'more line'))}"


def _first(lines: list[str], most: int, noun: str) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"... and {count(len(lines) - most, noun)}"]


def _unexpected(results: Results, diff: Diff | None) -> Iterator[str]:
    cells = unexpected_cells(results, diff)
    if cells:
        yield f"### Unexpected ({len(cells):,})"
    for cell in cells[:_MOST_CELLS]:
        details = [cell.reason, cell.excerpt, *not_loaded(cell), f"$ {rerun_command(cell, results.run)}"]
        yield f"{_code(cell.id)}: {_code(describe_since(cell, diff))}\n\n{_fenced(filter(None, details))}"
    if len(cells) > _MOST_CELLS:
        yield f"report.html has {len(cells) - _MOST_CELLS:,} more."


def _code(text: str) -> str:
    text = one_line(text)
    ticks = _ticks(text, 1)
    space = " " if "`" in text else ""
    return f"{ticks}{space}{text}{space}{ticks}"


def _fenced(lines: Iterable[str]) -> str:
    text = plain("\n".join(lines))
    ticks = _ticks(text, 3)
    return f"{ticks}text\n{text}\n{ticks}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
