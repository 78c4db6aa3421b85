"""From the selected cells to a patch, and what is said of it."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from cudamatrix.commands.fix.search import Search, Verified, has_toolkit, is_fixed, is_red
from cudamatrix.commands.fix.tree import Place, Tree, origin, place_of
from cudamatrix.edits.patch import patch
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import GitSource, SdistSource
from cudamatrix.model.results import Result
from cudamatrix.plan.expectations import judge
from cudamatrix.report.status import describe, grouped
from cudamatrix.text import at_most, count, listed, one_line
from cudamatrix.trials.runner import Trials

_NAMED = 10  # cells in one list


@dataclass
class Answer:
    """Each mapping has, by a cell's id, what is said of it."""

    patch: str | None = None
    place: Place | None = None
    edits: list[str] = field(default_factory=list)
    fixed: dict[str, str] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)  # by a patch that is therefore not offered
    still_failing: dict[str, str] = field(default_factory=dict)
    not_tried: dict[str, str] = field(default_factory=dict)
    passing: int = 0  # before and after
    notes: list[str] = field(default_factory=list)


def fix(trials: Trials, selected: Sequence[Job]) -> Answer:
    producers = [producer for job in selected if not job.cell.skip for producer in job.producers]
    jobs = list(dict.fromkeys([*selected, *producers]))
    finished = {each.job: each.result for each in trials.run(jobs)}
    before = {job: finished[job] for job in jobs}
    errors = [result for result in before.values() if result.outcome == "error"]
    if errors and not any(result.outcome in ("pass", "fail") for result in before.values()):
        raise InfrastructureError(f"{errors[0].id}: {errors[0].reason}")

    answer, after = Answer(), dict(before)
    reasons = dict.fromkeys(jobs, "It starts from a published wheel, which has no source to edit.")
    for place, cells in _by_place(trials, before).items():
        if answer.patch:
            reasons |= dict.fromkeys(cells, "It has another source: give `fix` only its build, with --build.")
        elif any(map(is_red, cells.values())):
            search = Search(trials, _tree(trials, place, cells), cells)
            verified = search.run()
            after |= verified.results
            reasons |= {job: search.reasons.get(job, "No edit that was tried repairs it.") for job in cells}
            _offer(answer, search, verified)
    for job in jobs:
        _add_cell(answer, trials, job, before[job], after[job], reasons[job])
    return answer


def _by_place(trials: Trials, results: Mapping[Job, Result]) -> dict[Place, dict[Job, Result]]:
    places: dict[Place, dict[Job, Result]] = {}
    for job, result in results.items():
        found = place_of(trials.matrix, job)
        if found and not job.cell.skip and result.outcome != "error":
            places.setdefault(found[0], {})[job] = result
    return places


def _tree(trials: Trials, place: Place, cells: Mapping[Job, Result]) -> Tree:
    sources = []
    for job, *_ in grouped(map(origin, cells), lambda job: job.cell.build).values():
        found = place_of(trials.matrix, job)
        assert found
        sources.append((found[1], trials.snapshot(job)))
    return Tree.read(trials.matrix, place, sources)


def _offer(answer: Answer, search: Search, verified: Verified) -> None:
    if not verified.edits:
        answer.broken |= {result.id: describe(result) for result in search.refused.values()}
        return
    changes = search.tree.changes(verified.edits)
    originals = dict(search.tree.originals)
    unselected = {origin(job).cell.build: search.tree.unselected(job, changes) for job in search.before}
    unselected = {build: names for build, names in unselected.items() if names}
    if unselected and (matrix := search.tree.matrix_with(unselected)):
        name, originals[name], changes[name] = matrix
    else:
        for build, names in unselected.items():
            answer.notes.append(f"Add {listed(names)} to build.{build}.files, or its cells will fail.")
    answer.patch, answer.place = patch(originals, changes), search.tree.place
    answer.edits = [edit.title for edit in verified.edits]
    answer.broken = {}
    if search.refused:
        refused = next(iter(search.refused.values()))
        answer.notes.append(f"An edit was left out, since it breaks {refused.id}.")


def _add_cell(answer: Answer, trials: Trials, job: Job, before: Result, after: Result, reason: str) -> None:
    def judged(result: Result) -> Result:
        return judge(result, trials.matrix.tables.expect, partial(trials.log, result))

    if is_fixed(before, after):
        answer.fixed[before.id] = f"It {describe(judged(before))}."
        if not judged(after).as_expected:
            answer.fixed[before.id] += " Remove the [[expect]] rule that says it fails."
    elif "fail" in (before.outcome, after.outcome):
        state = after if after.outcome == "fail" else before
        answer.still_failing[before.id] = f"It {describe(judged(state))}. {reason}"
    elif after.outcome == "pass":
        answer.passing += 1
        if is_red(after) and has_toolkit(job):
            answer.notes.append(f"{after.id} passes without using CUDA. {reason}")
    elif not after.excluded:
        answer.not_tried[before.id] = f"{describe(after).capitalize()}: {after.reason}"


def as_json(answer: Answer) -> dict[str, Any]:
    return {
        "patch": answer.patch,
        "fixed": list(answer.fixed),
        "broken": list(answer.broken),
        "still_failing": list(answer.still_failing),
        "not_tried": list(answer.not_tried),
        "edits": answer.edits,
        "reasons": answer.broken | answer.still_failing | answer.not_tried,
        "notes": answer.notes,
    }


def as_text(answer: Answer) -> str:
    if answer.patch:
        passing = f" The {count(answer.passing, 'cell')} that passed still do." if answer.passing > 1 else ""
        passing = " The cell that passed still does." if answer.passing == 1 else passing
        lines = [f"The patch repairs {count(len(answer.fixed), 'cell')}.{passing}"]
        lines += [f"  {one_line(title)}" for title in answer.edits]
    elif answer.broken:
        lines = ["No patch: the one that was tried breaks a cell."]
    else:
        lines = ["No patch." if answer.still_failing else "No patch: no cell that was built fails."]
    sections = {
        "Fixed": answer.fixed,
        "It would break": answer.broken,
        "Still failing": answer.still_failing,
        "Not tried": answer.not_tried,
    }
    for title, cells in sections.items():
        lines += ["", f"{title}:"] if cells else []
        for sentence, ids in grouped(cells, cells.__getitem__).items():
            lines += [f"  {one_line(id)}" for id in at_most(ids, _NAMED, "more cell")]
            lines.append(f"      {one_line(sentence)}")
    last = list(answer.notes)
    if answer.still_failing:
        last.append("`cudamatrix why CELL` looks for a change to the machine that makes a cell pass.")
    if answer.place:
        last.append(_how_to_apply(answer.place))
    return "\n".join([*lines, *([""] if last else []), *last])


def _how_to_apply(place: Place) -> str:
    if isinstance(place, GitSource):
        return f"The patch is for `git apply` in a clone of the build's repository, at {place.ref}."
    if isinstance(place, SdistSource):
        return f"The patch is for `git apply` in the unpacked {place.sdist}."
    directory = "" if place == Path.cwd().resolve() else f" -C {shlex.quote(str(place))}"
    return f"`fix` writes nothing in the project. To apply the patch, pipe it to `git{directory} apply`."
