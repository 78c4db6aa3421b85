"""`run --base`: the same cells at the commit that a branch started from.

They are built now, beside the branch's own. With results from another day, a new setuptools or base image
would be blamed on the branch.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cudamatrix.commands.bisect.history import History, Repository
from cudamatrix.commands.run import Planned, run
from cudamatrix.digest import digest
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.errors import InputError, quoted
from cudamatrix.model.job import Checkout, Job
from cudamatrix.model.matrix import GitSource, Matrix
from cudamatrix.model.progress import Progress
from cudamatrix.model.results import Results
from cudamatrix.plan.jobs import NO_PROFILE, job_from_id
from cudamatrix.plan.load import load
from cudamatrix.runner.cells import Options
from cudamatrix.runner.context import cache_directory
from cudamatrix.source.git import GitError, commit_of, git, top_of

_WHOLE_HISTORY = "In CI, clone with `fetch-depth: 0` on GitHub, or `GIT_DEPTH: 0` on GitLab."


def with_base(planned: Planned, ref: str) -> Planned:
    """The base is where HEAD parted from `ref`. What `ref` has gained since is not the branch's doing."""
    top = _top(planned.matrix)
    if git(top, "rev-parse", "--is-shallow-repository").strip() == "true":
        raise InputError(
            f"--base: {top} is a shallow clone", f"Run `git fetch --unshallow` there. {_WHOLE_HISTORY}"
        )
    tip = commit_of(top, ref)
    if tip is None:
        raise InputError(
            f"--base: {top} has no branch, tag or commit {quoted(ref)}", "Check the name, or fetch it."
        )
    commit = git(top, "merge-base", "HEAD", tip, successes=(0, 1)).strip()
    if not commit:
        raise InputError(
            f"--base: {quoted(ref)} and HEAD have no history in common", "Give the branch to merge into."
        )
    return replace(planned, about=planned.about.model_copy(update={"base": commit}))


def build_base(planned: Planned, options: Options, progress: Progress) -> Results:
    """At `planned.about.base`. A cell that cannot be built there is left out, so its failure is a new one."""
    commit, top = str(planned.about.base), _top(planned.matrix)
    with DownloadCache(cache_directory(), progress).scratch() as scratch:
        history = History(Repository(str(top), top), scratch / "clone")
        progress.note(f"Building the base, {commit[:12]} {history.subject(commit)}")
        try:
            history.check_out(commit)  # a submodule may no longer have its commit
            results = run(_at_base(planned, history), scratch / "out", options, None, (), progress)
        except (InputError, GitError) as error:
            progress.note(f"The base cannot be built, so every failure is a new one: {error.message}")
            return Results(schema=1, cells=[])
    if results.run.interrupted:
        raise KeyboardInterrupt
    progress.note("Building your changes.")
    return results


def _top(matrix: Matrix) -> Path:
    top = top_of(matrix.directory.resolve())
    if top is None:
        raise InputError(f"--base: {matrix.path} is in no git repository", "Compare with --baseline RESULTS.")
    return top


def _at_base(planned: Planned, history: History) -> Planned:
    """With the base's own matrix. With the branch's, a command that the branch broke would fail on both."""
    matrix, about = planned.matrix, planned.about
    file = history.place_of(matrix.path)
    if file.exists():  # or else the branch brings the first one
        # It keeps the branch's path, which names the compile cache that the two share.
        matrix = replace(load(file), path=matrix.path)
    jobs = [_from_clone(job, matrix, history, str(about.base)) for job in _same_cells(planned, matrix)]
    return Planned(matrix, jobs, about.model_copy(update={"plan": digest(about.plan, about.base)}))


def _same_cells(planned: Planned, matrix: Matrix) -> Iterator[Job]:
    about = planned.about
    profile = about.profile if about.profile in matrix.tables.profile else NO_PROFILE
    for theirs in planned.jobs:
        with suppress(InputError):  # such as a build or a toolkit that the branch has added
            job = job_from_id(matrix, theirs.cell.id, profile, about.fidelity)
            if job.cell.id == theirs.cell.id:
                yield job


def _from_clone(job: Job, matrix: Matrix, history: History, commit: str) -> Job:
    """A source from outside the repository stays as the matrix has it."""
    if job.producer:
        return replace(job, producer=_from_clone(job.producer, matrix, history, commit))
    source = job.build.source
    if isinstance(source, str):
        directory = history.place_of((matrix.directory / Path(source).expanduser()).resolve())
        return replace(job, checkout=Checkout(commit, directory, history.place_of(matrix.path)))
    key = "git" if isinstance(source, GitSource) else "sdist"
    copy = history.place_of((matrix.directory / getattr(source, key)).resolve())
    if not (copy.is_relative_to(history.directory) and os.path.exists(copy)):  # a URL, or a requirement
        return job
    return replace(
        job, build=job.build.model_copy(update={"source": source.model_copy(update={key: str(copy)})})
    )
