"""Builds, reads the failure, and keeps an amendment if it gets the build further."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from cudamatrix.commands import run
from cudamatrix.commands.init.amendments import Failure, amendments
from cudamatrix.commands.init.debian import packages_for
from cudamatrix.commands.why.fixes import failure_of
from cudamatrix.init.draft import Draft
from cudamatrix.init.tree import Tree
from cudamatrix.init.write import render
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.model.progress import Progress
from cudamatrix.model.results import Result
from cudamatrix.plan.load import load
from cudamatrix.plan.selection import Selection
from cudamatrix.runner.cells import Finished
from cudamatrix.trials.runner import Trials, open_trials

MOST_AMENDMENTS = 10  # that are tried, whether they are kept or not


@dataclass
class Tried:
    """Filled in as the rounds go, so that an error or an interrupt loses none of them."""

    draft: Draft
    kept: list[str] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    cells: list[tuple[Result, Path]] = field(default_factory=list)  # with their logs; the users' build first

    @property
    def is_spent(self) -> bool:
        return len(self.kept) + len(self.rejected) >= MOST_AMENDMENTS


def try_draft(tried: Tried, file: Path, progress: Progress) -> None:
    name = tried.draft.build_name
    with open_trials(load(file, render(tried.draft)), progress) as trials:
        built = [_amend(trials, tried, name)]
        if built[0].result.outcome == "fail" and tried.draft.variant:
            # The second build may get past a failure that users have, to one that is the draft's.
            before = tried.draft
            built.append(_amend(trials, tried, name + tried.draft.variant.suffix))
            if tried.draft is not before:
                built[0] = _build(trials, tried.draft, name)
        tried.cells = [(each.result, trials.log_path(each.result)) for each in built]


def _amend(trials: Trials, tried: Tried, build: str) -> Finished:
    tree = Tree((trials.matrix.directory / tried.draft.source / tried.draft.workdir).resolve())
    current = _build(trials, tried.draft, build)
    seen = [failure_of(trials, current)]
    while current.result.outcome == "fail":
        look_up = partial(packages_for, trials, current.job)
        failure = Failure(tried.draft, tree, current.result, trials.log(current.result), look_up)
        for amendment in amendments(failure):
            if tried.is_spent:
                return current
            if amendment.words in (*tried.kept, *tried.rejected):
                continue
            trials.note(f"Trying again, having {amendment.words}.")
            amended = _build(trials, amendment.draft, build)
            ending = failure_of(trials, amended)
            # `setup` is where packages are installed, so a failure there is the amendment's.
            if amended.result.stage != "setup" and ending not in seen:
                break
            tried.rejected.append(amendment.words)
        else:
            break
        tried.draft, current = amendment.draft, amended
        tried.kept.append(amendment.words)
        seen.append(ending)
    return current


def _build(trials: Trials, draft: Draft, build: str) -> Finished:
    matrix = load(trials.matrix.path, render(draft))
    selection = Selection([build], (), draft.major_toolkits[:1], draft.cmakes[-1:], draft.hints[:1])
    planned = run.plan(matrix, profile=None, selection=selection, shard=None, fidelity="assembled")
    (finished,) = trials.run_all(planned.jobs[:1])
    if finished.result.outcome == "skip":
        raise InfrastructureError(f"{finished.result.id} cannot be built here: {finished.result.reason}")
    return finished
