"""The words for what changed since the baseline."""

from collections.abc import Iterable, Iterator, Sequence, Set

from cudamatrix.model.axes import axis_named
from cudamatrix.model.diff import Change, Diff, Release
from cudamatrix.model.results import Result, Run
from cudamatrix.report.next_steps import sweeps
from cudamatrix.report.status import WORDS, describe, explain_warning, grouped
from cudamatrix.report.used import toolkits_used
from cudamatrix.text import at_most, count, listed, one_line

_MOST_IDS, _MOST_LINES = 3, 6
_HOW_TO_ACCEPT = "If a cell changed on purpose, accept it: --accept CELL, or CUDAMATRIX_ACCEPT=CELL."


class Section:
    """The changes of one kind."""

    def __init__(self, kind: str, changes: list[Change]) -> None:
        self.kind = kind
        self.changes = changes
        self.title = WORDS["changes"][kind]
        self.regression = changes[0].regression
        self.groups = grouped(changes, account)  # what happened -> the cells that it happened to

    def entries(self, run: Run, full: bool = False) -> list[list[str]]:
        """For each thing that happened: the cells, what it was, and any sweep for the first of them."""
        entries = []
        for happened, changes in self.groups.items():
            ids, lines, first = [change.id for change in changes], list(happened), changes[0]
            if not full:
                ids, lines = at_most(ids, _MOST_IDS, "more cell"), at_most(lines, _MOST_LINES, "more line")
            if first.new and first.kind in ("broken", "cuda-not-used"):
                lines += [
                    f"{step.purpose}: {step.command}" for step in sweeps(first.new, first.releases, run)
                ]
            entries.append(
                [f"  {one_line(id)}" for id in ids] + [f"      {one_line(line)}" for line in lines]
            )
        return entries


def sections(diff: Diff, without: Set[str] = frozenset()) -> list[Section]:
    """Each cell is in one: what is newly broken comes first, then what is still broken, then the rest."""
    shown = {change.id for change in diff.problems}
    others = [change for change in diff.changes if change.id not in shown]
    by_kind = grouped(diff.regressions, _kind_shown)
    if diff.still_broken:
        by_kind["still-broken"] = list(diff.still_broken)
    by_kind |= grouped(others, _kind_shown)
    kept = {kind: [change for change in here if change.id not in without] for kind, here in by_kind.items()}
    return [Section(kind, changes) for kind, changes in kept.items() if changes]


def _kind_shown(change: Change) -> str:
    """Reports keep the skips that are regressions apart from the others."""
    if change.accepted:
        return "accepted"
    return "cannot-run" if change.kind == "skipped" and change.regression else change.kind


def advice(diff: Diff) -> str | None:
    return _HOW_TO_ACCEPT if any(change.needs_acceptance for change in diff.problems) else None


def account(change: Change) -> tuple[str, ...]:
    """What happened to the cell, in a few lines."""
    return (*release_lines(change.releases), *_outcome_lines(change))


def release_lines(releases: Sequence[Release]) -> list[str]:
    lines = []
    for release in releases:
        title = "CUDA" if release.axis == "toolkit" else axis_named(release.axis).title
        line = f"{title} changed from {release.old} to {release.new}"
        if release.old_cuda and release.new_cuda and release.old_cuda != release.new_cuda:
            line += f", and its CUDA from {release.old_cuda} to {release.new_cuda}"
        lines.append(line)
    return lines


def _outcome_lines(change: Change) -> tuple[str, ...]:
    old, new = change.old, change.new
    if change.dropped:
        return (f"no longer uses {listed(change.dropped)}", *_files_lines(change))
    if old and new and change.kind in ("moved", "files"):
        lines = [explain_warning(warning) for warning in new.warnings if warning not in old.warnings]
        if new.mixed and not old.mixed:
            lines.append(f"now mixes {toolkits_used(new)}")
        return (*lines, *_files_lines(change))
    if old and new and change.kind in ("broken", "fixed") and describe(old) == describe(new):
        return ("as it was before it regressed" if change.kind == "fixed" else f"as before: {describe(new)}",)
    lines = [f"was: {describe(old) if old else 'not in the run'}"]
    if old and change.kind == "cuda-not-used":
        lines = [f"was: {describe(old)}, using {', '.join(old.found or old.loaded)}"]
    if new:
        because = f": {new.reason}" if new.outcome == "skip" and new.reason else ""
        lines.append(f"now: {describe(new)}{because}")
    return tuple(lines)


def context_lines(diff: Diff) -> list[str]:
    """A new PyTorch is one line, though it differs for each toolkit, platform and Python."""
    lines = []
    for each in diff.context:
        what = each.what.partition(" (")[0] if each.what.startswith("version of ") else each.what
        lines.append(f"{what}: {_short(each.old)} -> {_short(each.new)}")
    return list(dict.fromkeys(lines))


def _files_lines(change: Change) -> Iterator[str]:
    both = [cell for cell in (change.old, change.new) if cell]
    of_torch = 0
    for file in change.files:
        if file.loaded and _only_torch_brought(file.what, both):
            of_torch += 1
            continue
        name = f"loaded {file.what}" if file.loaded else file.what
        yield f"{name} was: {file.old or 'not used'}"
        yield f"{name} now: {file.new or 'not used'}"
    if of_torch:
        yield f"PyTorch's own CUDA libraries differ in {count(of_torch, 'file')}"


def _only_torch_brought(name: str, cells: Iterable[Result]) -> bool:
    libraries = [cell.loaded[name] for cell in cells if name in cell.loaded]
    return all(copy.came_with_torch for library in libraries for copy in library.copies)


def _short(value: str | None) -> str | None:
    return value[:19] if value and value.startswith("sha256:") else value
