"""What a run prints when it ends: two screens at most, unless all of it is asked for."""

import os
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence

from cudamatrix.model.diff import Diff
from cudamatrix.model.results import Result, Run
from cudamatrix.output import stored_file
from cudamatrix.report import changes, costs
from cudamatrix.report.colour import STYLES, is_terminal, paint
from cudamatrix.report.grid import grid
from cudamatrix.report.overview import Overview
from cudamatrix.report.problems import Problem
from cudamatrix.report.rerun import rerun_command
from cudamatrix.report.screen import Entry, Section, fit, height
from cudamatrix.report.status import by_sentence, describe, explain_warning, some_ids
from cudamatrix.report.used import Listing, not_loaded
from cudamatrix.text import at_most, count, listed, one_line, plain, wrapped

_ROOM, _ROOM_FOR_TROUBLE = 80, 60  # lines
_SCREEN = 40
_MOST_IN_DETAIL = 2  # further problems get three lines each
_EXCERPT, _ERROR = (5, 200), (16, 1000)  # lines, and characters in each. An error ends with its advice
_MOST_NOTES = 2


def print_results(overview: Overview, *, full: bool = False) -> None:
    shown = _chosen(_trouble(overview, full), _findings(overview, full), full)
    again = f"cudamatrix report {shlex.quote(str(overview.directory))} --full"
    reminder = []
    if overview.problems and height(shown) > _SCREEN:  # the start has scrolled away
        reminder = [f"Next: {one_line(overview.problems[0].steps[0].command)}"]
    _print(*_lines(shown), [*_left_out(shown, again), *reminder], _ending(overview))


def print_diff(diff: Diff, run: Run, *, full: bool = False) -> None:
    """`run` is the newer one."""
    verdict = f"{count(len(diff.regressions), 'regression')}, {count(len(diff.changes), 'cell')} changed"
    errors = sum(change.kind == "errored" for change in diff.changes)
    if diff.still_broken:
        verdict += f", {len(diff.still_broken):,} still broken"
    if errors:
        verdict += f", {errors:,} could not be compared"
    if diff.unfinished:
        verdict += f", {len(diff.unfinished):,} unfinished"
    if diff.interrupted:
        missing = sum(change.kind == "gone" for change in diff.changes)
        so_far = f", with {count(len(diff.regressions), 'regression')} so far" if diff.regressions else ""
        verdict = f"The newer run was interrupted{so_far}: {count(missing, 'cell')} could not be compared"
    style = "yellow" if diff.unfinished else "green"
    if diff.problems or errors or diff.interrupted:
        style = "red"

    groups = changes.sections(diff)
    urgent = [_changes(group, run, full) for group in groups if group.regression] + [_advice(diff)]
    others = [_changes(group, run, full) for group in groups if not group.regression] + [_context(diff)]
    shown = _chosen(urgent, others, full)
    _print(*_lines(shown), _left_out(shown, "add --full"), [paint(verdict, style)])


def _trouble(overview: Overview, full: bool) -> list[Section]:
    """What needs the reader. Each of these sections is shown, if only in part."""
    problems = []
    for place, problem in enumerate(overview.problems):
        in_detail = full or place < _MOST_IN_DETAIL
        problems.append(list(_problem(problem, overview, full) if in_detail else _in_brief(problem)))
    regressions = [group for group in overview.other_changes if group.regression]
    return [
        Section("Broken", _spaced(problems), titled=False),
        *(_changes(group, overview.run, full) for group in regressions),
        _advice(overview.diff),
        Section("Errors", list(_errors(overview, full)), titled=False),
        _sentences("Passed, against an [[expect]] rule", overview.unexpected_passes, "yellow"),
        _sentences("Unfinished: the same command goes on from here", overview.by_reason("unfinished")),
        Section("Warnings", list(_cautions(overview, full)), titled=False),
    ]


def _findings(overview: Overview, full: bool) -> list[Section]:
    known = [_wrapped(f"{each.title}: {'. '.join(each.who)}", "  ", "    ") for each in overview.known]
    skips = [
        _wrapped(f"{count(len(here), 'cell')}: {reason}", "  ", "    ")
        for reason, here in overview.by_reason("skip").items()
    ]
    loaded = _files(overview.libraries_loaded)
    if overview.torch_libraries:
        loaded.insert(0, _wrapped(overview.torch_libraries, "  ", "    "))
    expected = [cell for cell in overview.cells if cell.as_expected]
    sections = [Section("Broken, as [[expect]] rules say", known)]
    sections += [_changes(each, overview.run, full) for each in overview.other_changes if not each.regression]
    return [
        *sections,
        _context(overview.diff),
        Section("The grid", [list(grid(overview.cells))] if overview.cells else [], titled=False),
        Section("Files that the passing builds really used", _files(overview.files_used)),
        Section("Libraries that their checks really loaded", loaded),
        _sentences("Where it will load", overview.systems),
        _sentences("Binaries", overview.binaries),
        _sentences("Memory", costs.advice_by_cell(overview.costs)),
        Section("Skipped", skips),
        _sentences("Notes", by_sentence(expected, _explanations)),
    ]


def _chosen(urgent: Sequence[Section], others: Sequence[Section], full: bool) -> dict[Section, int]:
    """How many entries of each section to print."""
    if full:
        return {section: len(section.entries) for section in [*urgent, *others]}
    shown = fit(urgent, _ROOM_FOR_TROUBLE, least=1)
    return shown | fit(others, _ROOM - height(shown))


def _lines(shown: Mapping[Section, int]) -> list[list[str]]:
    return [section.lines(entries) for section, entries in shown.items()]


def _left_out(shown: Mapping[Section, int], how: str) -> list[str]:
    if all(entries == len(section.entries) for section, entries in shown.items()):
        return []
    hidden = [f'"{section.title}"' for section, entries in shown.items() if section.entries and not entries]
    lines = _wrapped(f"There was no room for {listed(hidden)}.", "", "  ") if hidden else []
    return [*lines, f"To print more: {one_line(how)}"]


def _print(*paragraphs: Iterable[str]) -> None:
    text = "\n\n".join(filter(None, ("\n".join(lines) for lines in paragraphs)))
    if os.environ.get("NO_COLOR") or not is_terminal(sys.stdout):
        text = plain(text)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding), flush=True)


def _wrapped(text: str, first: str, rest: str) -> list[str]:
    return wrapped(one_line(text), first, rest)


def _spaced(entries: Sequence[Entry]) -> list[Entry]:
    return [["", *entry] if place else entry for place, entry in enumerate(entries)]


def _problem(problem: Problem, overview: Overview, full: bool) -> Iterator[str]:
    example = problem.example
    for sentence in problem.who:
        yield from (paint(line, "red") for line in _wrapped(f"{sentence}.", "", "  "))
    for line in problem.release_lines:
        yield from _wrapped(line, "  ", "    ")
    yield from _wrapped(f"{problem.title}: {problem.meaning}", "  ", "    ")
    simulated = f" (simulated {example.simulated})" if example.simulated else ""
    yield f"  {one_line(f'{example.id} {describe(example)}{simulated}')}"
    yield from _wrapped(example.reason or "", "  its [[expect]] rule: ", "    ")
    yield from _quoted(example.excerpt or "", None if full else _EXCERPT)
    for sentence in _explanations(example)[: None if full else _MOST_NOTES]:
        yield from _wrapped(sentence, "  note: ", " " * 8)
    yield from _log(example, overview)
    for step in problem.steps:
        yield f"  {step.purpose}: {paint(one_line(step.command), 'bold')}"
    if full:
        yield from (f"  also: {one_line(cell.id)}" for cell in problem.cells if cell is not example)


def _in_brief(problem: Problem) -> Iterator[str]:
    yield from (paint(line, "red") for line in _wrapped(f"{problem.audiences[0]}.", "", "  "))
    yield from _wrapped(". ".join([problem.title, *problem.release_lines]), "  ", "    ")
    yield f"  {problem.steps[0].purpose}: {paint(one_line(problem.steps[0].command), 'bold')}"


def _errors(overview: Overview, full: bool) -> Iterator[Entry]:
    for reason, here in overview.by_reason("error").items():
        title = f"{count(len(here), 'cell')} ended in error, through no fault of the project"
        rerun = f"  Try again: {one_line(rerun_command(here[0], overview.run))}"
        quoted = _quoted(reason, None if full else _ERROR)
        yield [paint(title, "magenta"), *quoted, *some_ids(here, full), *_log(here[0], overview), rerun]


def _cautions(overview: Overview, full: bool) -> Iterator[Entry]:
    groups = {f"mixed {toolkits or 'two toolkits'}": here for toolkits, here in overview.mixed.items()}
    groups |= {f"with the warning {explain_warning(id)}": here for id, here in overview.warnings.items()}
    for words, here in groups.items():
        lines = [paint(line, "yellow") for line in _wrapped(f"{count(len(here), 'cell')} {words}", "", "")]
        yield [*lines, *some_ids(here, full)]


def _files(used: Listing) -> list[Entry]:
    entries = []
    for toolkit, directories in used.items():
        lines = [f"  {one_line(toolkit)}"]
        for directory, names in directories.items():
            lines += _wrapped(f"{directory}/: {' '.join(names)}", "    ", "        ")
        entries.append(lines)
    return entries


def _sentences(title: str, groups: Mapping[str, Sequence[Result]], style: str = "bold") -> Section:
    entries = []
    for sentence, here in groups.items():
        subject = here[0].id if len(here) == 1 else count(len(here), "cell")
        entries.append(_wrapped(f"{subject}: {sentence}", "  ", "    "))
    return Section(title, entries, style)


def _explanations(cell: Result) -> list[str]:
    return [*not_loaded(cell), *cell.notes]


def _quoted(text: str, size: tuple[int, int] | None) -> list[str]:
    lines = plain(text).splitlines()
    if size:
        most, widest = size
        lines = [line if len(line) <= widest else f"{line[:widest]} ..." for line in lines]
        lines = at_most(lines, most, "more line")
    # The bar also keeps a line that begins with "::" from being a command to GitHub's runner.
    return [f"  | {line}" for line in lines]


def _log(cell: Result, overview: Overview) -> Iterator[str]:
    if cell.log and stored_file(overview.directory, cell.log):
        yield f"  log: {one_line(str(overview.directory / cell.log))}"


def _changes(group: changes.Section, run: Run, full: bool) -> Section:
    title = f"{group.title} ({len(group.changes):,})"
    return Section(title, group.entries(run, full), "red" if group.regression else "bold")


def _advice(diff: Diff | None) -> Section:
    advice = changes.advice(diff) if diff else None
    return Section("How to accept a change", [[advice]] if advice else [], titled=False)


def _context(diff: Diff | None) -> Section:
    lines = changes.context_lines(diff) if diff else []
    return Section("What else differed", [[f"  {one_line(line)}"] for line in lines])


def _ending(overview: Overview) -> Iterator[str]:
    yield from _wrapped(overview.totals, "", "  ")
    yield from _wrapped(", ".join([*overview.remarks, f"{overview.run.seconds:,.1f} s"]), "", "  ")
    verdict = paint(overview.headline, STYLES[overview.status])
    yield f"{verdict}. Report: {one_line(str(overview.out / 'report.html'))}"
