"""The words for what changed since the baseline."""

from __future__ import annotations

from cudamatrix.model.diff import Change, Diff, Difference, Kind
from cudamatrix.report.status import describe, grouped
from cudamatrix.report.used import toolkits_used

_TITLES: dict[Kind, str] = {
    "broken": "New failures",
    "moved": "Still passing, with a file from somewhere else",
    "errored": "Not compared, because of an error",
    "fixed": "Fixed",
    "cause": "Still failing, in another way",
    "files": "Still passing from the same places, with other files, versions or routes",
    "skipped": "Now skipped",
    "added": "Cells added, or with an outcome again",
    "gone": "Cells gone",
}


def sections(diff: Diff) -> dict[str, dict[tuple[str, ...], list[Change]]]:
    """title -> the lines that say what happened -> the cells that it happened to."""
    return {
        _TITLES[kind]: grouped(changes, account)
        for kind, changes in grouped(diff.changes, lambda change: change.kind).items()
    }


def account(change: Change) -> tuple[str, ...]:
    old, new = change.old, change.new
    if old and new and change.kind in ("moved", "files"):
        mixed = [f"now mixes {' and '.join(toolkits_used(new))}"] if new.mixed and not old.mixed else []
        return (*mixed, *(line for file in change.files for line in _file_lines(file)))
    before = f"was: {describe(old)}" if old else "was: not in the run"
    return (before, f"now: {describe(new)}") if new else (before,)


def context_line(difference: Difference) -> str:
    return f"{difference.what}: {_short(difference.old)} -> {_short(difference.new)}"


def _file_lines(file: Difference) -> tuple[str, str]:
    return f"{file.what} was: {file.old or 'not used'}", f"{file.what} now: {file.new or 'not used'}"


def _short(value: str | None) -> str | None:
    return value[:19] if value and value.startswith("sha256:") else value
