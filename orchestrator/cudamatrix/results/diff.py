"""Compares two runs, cell by cell. docs/results.md defines each kind of change."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, get_args

from cudamatrix.model.diff import Change, Diff, Difference, Kind
from cudamatrix.model.results import Found, Result, Results
from cudamatrix.results.inputs import disagreements, inputs_of, machinery_of

# The tail of cuda-12.8.1, and a library's numbers after its soname: libcupti.so.2025.1.1 follows no release.
_PATCH = re.compile(r"(\d+\.\d+)(?:\.\d+)+(?![.\d]*$)|(\.so\.\d+)[.\d]*$")


def diff(old: Results, new: Results) -> Diff:
    before = {cell.id: cell for cell in old.cells}
    changes = [change for cell in new.cells if (change := _compare(before.pop(cell.id, None), cell))]
    changes += [Change("gone", cell.id, cell, None) for cell in before.values()]
    changes.sort(key=lambda change: get_args(Kind).index(change.kind))
    context = disagreements(inputs_of(old) | machinery_of(old), inputs_of(new) | machinery_of(new))
    return Diff(tuple(changes), tuple(context))


def as_json(difference: Diff) -> dict[str, Any]:
    return {
        "regressions": len(difference.regressions),
        "changes": [
            {
                "id": change.id,
                "kind": change.kind,
                "regression": change.regression,
                "old": change.old and change.old.model_dump(include={"outcome", "stage", "cause"}),
                "new": change.new and change.new.model_dump(include={"outcome", "stage", "cause"}),
                "files": [{"file": each.what, "old": each.old, "new": each.new} for each in change.files],
            }
            for change in difference.changes
        ],
        "context": [{"what": each.what, "old": each.old, "new": each.new} for each in difference.context],
    }


def _compare(old: Result | None, new: Result) -> Change | None:
    if old and old.outcome == new.outcome == "pass":
        return _compare_files(old, new)
    kind = _kind(old, new)
    return Change(kind, new.id, old, new) if kind else None


def _kind(old: Result | None, new: Result) -> Kind | None:
    was = old.outcome if old else None
    if new.outcome == "error":
        return "errored"
    if old and was == new.outcome == "fail":
        return "cause" if (old.cause, old.stage) != (new.cause, new.stage) else None
    # An unexpected failure counts where the baseline had no answer, so that an error cannot hide it.
    if new.outcome == "fail" and (was == "pass" or not new.as_expected):
        return "broken"
    if new.outcome == "skip" and old:
        return None if was == "skip" else "skipped"
    return "fixed" if was == "fail" else "added"


def _compare_files(old: Result, new: Result) -> Change | None:
    newly_mixed = new.mixed and not old.mixed
    if old.found == new.found and not newly_mixed:
        return None
    files = tuple(
        Difference(name, before, after)
        for name in old.found | new.found
        if (before := _origin(old.found, name)) != (after := _origin(new.found, name))
    )
    shared = old.found.keys() & new.found.keys()
    if newly_mixed or any(_places(old.found[name]) != _places(new.found[name]) for name in shared):
        return Change("moved", new.id, old, new, files)
    return Change("files", new.id, old, new, files) if files else None


def _places(found: Found) -> set[tuple[str | None, str]]:
    """Where a file came from, less whatever a patch release of the same install changes."""
    return {(copy.toolkit, _PATCH.sub(r"\1\2", copy.realpath)) for copy in found.copies}


def _origin(found: Mapping[str, Found], name: str) -> str | None:
    if name not in found:
        return None
    copies = found[name].copies
    return " and ".join(
        sorted(f"{copy.realpath} ({copy.toolkit or 'no toolkit'}, via {copy.via})" for copy in copies)
    )
