"""The words for what changed since the baseline."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cudamatrix.model.diff import Change, Diff, Difference
from cudamatrix.report.status import describe, explain_warning, grouped
from cudamatrix.report.used import toolkits_used
from cudamatrix.text import listed, one_line

TITLES = {
    "broken": "New failures",
    "cuda-not-used": "Passing, but no longer using CUDA",
    "dropped": "Passing, but no longer using nvcc or a library",
    "moved": "Still passing, with a file from somewhere else",
    "cannot-run": "Passed before, and now cannot run",
    "still-broken": "Still broken",
    "accepted": "Accepted",
    "errored": "Not compared, because of an error",
    "fixed": "Fixed",
    "cause": "Still failing, in another way",
    "files": "Still passing from the same places, with other files, versions or routes",
    "skipped": "Now skipped",
    "added": "Cells added, or with an outcome again",
    "gone": "Cells gone",
}
HOW_TO_ACCEPT = "If a cell changed on purpose, accept it: --accept CELL, or CUDAMATRIX_ACCEPT=CELL."


@dataclass(frozen=True)
class Section:
    """The changes of one kind."""

    kind: str  # a key of TITLES
    size: int
    regression: bool
    groups: dict[tuple[str, ...], list[Change]]  # what happened -> the cells that it happened to

    @property
    def title(self) -> str:
        return TITLES[self.kind]


def shown(diff: Diff) -> list[tuple[str, Change]]:
    """Each cell once, with its key of TITLES: what is newly broken, what is still broken, and the rest."""
    pairs = [(_kind_shown(change), change) for change in diff.regressions]
    pairs += [("still-broken", change) for change in diff.still_broken]
    for change in diff.changes:
        if not (change.regression or change.id in diff.still_broken_ids):
            pairs.append((_kind_shown(change), change))
    return pairs


def _kind_shown(change: Change) -> str:
    """Reports keep the skips that are regressions apart from the others."""
    if change.accepted:
        return "accepted"
    return "cannot-run" if change.kind == "skipped" and change.regression else change.kind


def sections(diff: Diff) -> list[Section]:
    by_kind: dict[str, list[Change]] = {}
    for kind, change in shown(diff):
        by_kind.setdefault(kind, []).append(change)
    return [
        Section(kind, len(changes), changes[0].regression, grouped(changes, account))
        for kind, changes in by_kind.items()
    ]


def advice(diff: Diff) -> str | None:
    return HOW_TO_ACCEPT if any(change.needs_acceptance for change in diff.problems) else None


def section_lines(section: Section) -> Iterator[str]:
    for lines, changes in section.groups.items():
        for change in changes:
            yield f"  {one_line(change.id)}"
        for line in lines:
            yield f"      {one_line(line)}"


def account(change: Change) -> tuple[str, ...]:
    """What happened to the cell, in a few lines."""
    old, new = change.old, change.new
    if change.dropped:
        return (f"no longer uses {listed(change.dropped)}", *_files_lines(change.files))
    if old and new and change.kind in ("moved", "files"):
        lines = [explain_warning(warning) for warning in new.warnings if warning not in old.warnings]
        if new.mixed and not old.mixed:
            lines.append(f"now mixes {' and '.join(toolkits_used(new))}")
        return (*lines, *_files_lines(change.files))
    if old and new and change.kind in ("broken", "fixed") and describe(old) == describe(new):
        return ("as it was before it regressed" if change.kind == "fixed" else f"as before: {describe(new)}",)
    lines = [f"was: {describe(old) if old else 'not in the run'}"]
    if old and change.kind == "cuda-not-used":
        lines = [f"was: {describe(old)}, using {', '.join(old.found or old.loaded)}"]
    if new:
        because = f": {new.reason}" if new.outcome == "skip" and new.reason else ""
        lines.append(f"now: {describe(new)}{because}")
    return tuple(lines)


def context_line(difference: Difference) -> str:
    return f"{difference.what}: {_short(difference.old)} -> {_short(difference.new)}"


def _files_lines(files: Iterable[Difference]) -> Iterator[str]:
    for file in files:
        name = f"loaded {file.what}" if file.loaded else file.what
        yield f"{name} was: {file.old or 'not used'}"
        yield f"{name} now: {file.new or 'not used'}"


def _short(value: str | None) -> str | None:
    return value[:19] if value and value.startswith("sha256:") else value
