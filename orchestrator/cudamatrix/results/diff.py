"""Compares two runs, cell by cell, and tells what is new from what is still broken."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from typing import Any, get_args

from cudamatrix.model.diff import Change, Diff, Kind, Release
from cudamatrix.model.results import Result, Results
from cudamatrix.results.change import releases_between
from cudamatrix.results.history import Past, pasts_of
from cudamatrix.results.inputs import disagreements, inputs_of, machinery_of


def diff(old: Results, new: Results) -> Diff:
    pasts = pasts_of([*old.history.cells, *old.cells])
    changes, still_broken = _changes(pasts, new.cells, set(new.history.accepted))
    present = {cell.id for cell in new.cells}
    changes += [Change("gone", cell.id, cell, None) for cell in old.cells if cell.id not in present]
    context = disagreements(inputs_of(old) | machinery_of(old), inputs_of(new) | machinery_of(new))
    return Diff(_by_urgency(changes), tuple(context), new.run.interrupted, _by_urgency(still_broken))


def recorded_diff(results: Results) -> Diff | None:
    """What was wrong when these results were compared with their baseline, from their own history."""
    pasts = pasts_of(results.history.cells)
    if not any(cell.id in pasts for cell in results.cells):
        return None
    cells = [cell for cell in results.cells if cell.id in pasts or not cell.as_expected]
    changes, still_broken = _changes(pasts, cells, set())
    return Diff(_by_urgency(changes), (), results.run.interrupted, _by_urgency(still_broken))


def _changes(
    pasts: Mapping[str, Past], cells: Iterable[Result], accepted: Set[str]
) -> tuple[list[Change], list[Change]]:
    """What changed, and what is still broken. A cell that still fails, but in another way, is in both."""
    changes, still_broken = [], []
    for cell in cells:
        past = pasts.get(cell.id, Past())
        change = past.change_to(cell)
        releases = _releases_since_it_passed(past, cell)
        if change and releases:
            change = replace(change, releases=releases)
        if change and change.can_be_accepted and cell.id in accepted:
            change = replace(change, accepted=True)
        if change and change.needs_acceptance and past.had_already(change):
            still_broken.append(change)
            continue
        if change:
            changes.append(change)
        if past.is_still_unexpected(cell) and not (change and change.regression):
            still_broken.append(Change("broken", cell.id, past.last, cell, releases=releases))
    return changes, still_broken


def _releases_since_it_passed(past: Past, cell: Result) -> tuple[Release, ...]:
    if past.good and past.good.outcome == "pass" and cell.outcome in ("pass", "fail"):
        return releases_between(past.good, cell)
    return ()


def _by_urgency(changes: Iterable[Change]) -> tuple[Change, ...]:
    kinds = get_args(Kind)
    return tuple(sorted(changes, key=lambda change: (not change.regression, kinds.index(change.kind))))


def as_json(difference: Diff) -> dict[str, Any]:
    return {
        "regressions": len(difference.regressions),
        "interrupted": difference.interrupted,
        "changes": [change_as_json(change) for change in difference.changes],
        "still_broken": [change_as_json(change) for change in difference.still_broken],
        "context": [{"what": each.what, "old": each.old, "new": each.new} for each in difference.context],
    }


def change_as_json(change: Change) -> dict[str, Any]:
    files = []
    for file in change.files:
        mark = {"loaded": True} if file.loaded else {}
        files.append({"file": file.what, "old": file.old, "new": file.new, **mark})
    releases = [{"axis": each.axis, "old": each.old, "new": each.new} for each in change.releases]
    shown = {"outcome", "stage", "cause"}
    return {
        "id": change.id,
        "kind": change.kind,
        "regression": change.regression,
        "old": change.old and change.old.model_dump(include=shown),
        "new": change.new and change.new.model_dump(include=shown),
        "files": files,
        **({"dropped": list(change.dropped)} if change.dropped else {}),
        **({"releases": releases} if releases else {}),
        **({"accepted": True} if change.accepted else {}),
    }
