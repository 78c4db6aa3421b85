"""summary.md. Whatever came from a matrix or a cell is inside a code span or block, where it stays text."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from cudamatrix.model.results import Result
from cudamatrix.report import changes, costs
from cudamatrix.report.grid import grid
from cudamatrix.report.overview import Overview
from cudamatrix.report.problems import Problem
from cudamatrix.report.rerun import rerun_command
from cudamatrix.report.status import by_sentence, cautions_of, describe, some_ids
from cudamatrix.report.used import not_loaded
from cudamatrix.text import at_most, count, one_line, plain, wrapped

LIMIT = 1024 * 1024  # GitHub drops a step's whole summary when it has more bytes
_CUT = "Some of this summary did not fit. report.html has all of it.\n"
_MOST_LINES = 200
_MOST_OPEN, _MOST_FOLDED = 3, 20  # problems
_OPEN_LINES = 15  # a longer block is folded


def blocks(overview: Overview) -> Iterator[str]:
    """Most important first. Each stands alone, so that any can be left out."""
    yield f"## cudamatrix: {overview.headline}"
    yield from _problems(overview.problems)
    yield from _changes(overview, regressions=True)
    if overview.diff and (advice := changes.advice(overview.diff)):
        yield advice
    yield from _errors(overview)
    yield from _sentences("Passed, against an [[expect]] rule", overview.unexpected_passes)
    yield "; ".join([overview.totals, *overview.remarks]) + "."
    if overview.nothing_could_run:
        yield from _sentences("Skipped", overview.by_reason("skip"))
    yield from _sentences("Unfinished", overview.by_reason("unfinished"))
    known = []
    for problem in overview.known:
        known += wrapped(one_line(f"{problem.title}: {'. '.join(problem.who)}"), "", "  ")
    yield from _block("Broken, as [[expect]] rules say", known)
    yield from _changes(overview, regressions=False)
    yield from _block("What else differed", changes.context_lines(overview.diff) if overview.diff else [])
    yield from _sentences("Warnings and notes", by_sentence(overview.cells, cautions_of))
    if overview.cells:
        yield from _block("What works where", list(grid(overview.cells)), most=None)
    yield from _sentences("Where it will load", overview.systems)
    yield from _sentences("Binaries", overview.binaries)
    yield from _sentences("Memory", costs.advice_by_cell(overview.costs))


def within_limit(pieces: Iterable[str], room: int) -> str:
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


def _problems(problems: Sequence[Problem]) -> Iterator[str]:
    yield from map(_problem, problems[:_MOST_OPEN])
    if others := problems[_MOST_OPEN:]:
        texts = [_problem(problem) for problem in others[:_MOST_FOLDED]]
        if len(others) > _MOST_FOLDED:
            texts.append(f"report.html has {len(others) - _MOST_FOLDED:,} more.")
        yield _folded(count(len(others), "more problem"), "\n\n".join(texts))


def _problem(problem: Problem) -> str:
    example = problem.example
    points = [f"- {_code(line)}" for line in [*problem.who, *problem.release_lines]]
    excerpt = at_most(plain(example.excerpt or "").splitlines(), _OPEN_LINES // 2, "more line")
    evidence = [f"{example.id} {describe(example)}", example.reason, *excerpt, *not_loaded(example)]
    commands = [f"# {step.purpose}\n{one_line(step.command)}" for step in problem.steps]
    parts = [f"### {_code(problem.title)}", "\n".join(points), problem.meaning]
    return "\n\n".join(filter(None, [*parts, _fenced(filter(None, evidence)), _fenced(commands)]))


def _changes(overview: Overview, *, regressions: bool) -> Iterator[str]:
    for section in overview.other_changes:
        if section.regression == regressions:
            lines = [line for entry in section.entries(overview.run) for line in entry]
            yield from _block(f"{section.title} ({len(section.changes):,})", lines)


def _errors(overview: Overview) -> Iterator[str]:
    lines = []
    for reason, cells in overview.by_reason("error").items():
        lines += [*reason.splitlines(), *some_ids(cells), f"$ {rerun_command(cells[0], overview.run)}"]
    yield from _block("Errors, through no fault of the project", lines)


def _sentences(title: str, groups: Mapping[str, Sequence[Result]]) -> Iterator[str]:
    lines = []
    for sentence, cells in groups.items():
        lines += [*wrapped(one_line(sentence)), *some_ids(cells)]
    yield from _block(title, lines)


def _block(title: str, lines: list[str], most: int | None = _MOST_LINES) -> Iterator[str]:
    if lines:
        text = _fenced(at_most(lines, most or len(lines), "more line"))
        yield f"### {title}\n\n{text}" if len(lines) <= _OPEN_LINES else _folded(title, text)


def _folded(title: str, text: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{text}\n\n</details>"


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
