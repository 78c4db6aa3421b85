"""Finds the commit at which a cell regressed, by the same measure as `diff`."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from cudamatrix.investigate import trials
from cudamatrix.investigate.history import History, Repository, Verdict, repository_of
from cudamatrix.model.diff import Change, Diff
from cudamatrix.model.errors import InfrastructureError, InputError
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Build, Matrix
from cudamatrix.model.progress import Progress
from cudamatrix.model.results import Result, Results
from cudamatrix.plan.producers import producers_of
from cudamatrix.report.changes import account
from cudamatrix.report.status import describe
from cudamatrix.results import diff
from cudamatrix.runner import outcome
from cudamatrix.runner.session import Options, Session
from cudamatrix.runner.sources import Sources
from cudamatrix.source.git import GitError
from cudamatrix.source.snapshot import Snapshot
from cudamatrix.text import one_line


@dataclass(frozen=True)
class Step:
    commit: str
    subject: str
    verdict: Verdict
    reason: str | None = None  # of a skip

    @property
    def title(self) -> str:
        return f"{self.commit[:12]} {one_line(self.subject)}"


@dataclass(frozen=True)
class Answer:
    suspects: list[Step]  # newest first: a bad commit, and the skipped ones that may have come first
    change: Change  # from the good commit to that bad one
    steps: list[Step]  # in the order tried, from the good commit and the bad one


def repository_behind(matrix: Matrix, job: Job, options: Options) -> Repository:
    """For a build with `from`, that of the source which its artifacts are made from."""
    chain = producers_of(matrix, job.cell.build, options.profile, options.fidelity)
    names = [job.cell.build, *(cell.build for cell in chain.values())]
    build = matrix.tables.build[names[-1]]
    if build.from_:
        raise InputError(
            f"the build {names[-1]} starts from a published wheel, which has no commits to bisect",
            "Name a cell that is built from a source.",
        )
    return repository_of(build.source, matrix.directory)


def bisect(session: Session, job: Job, repository: Repository, good: str, bad: str | None) -> Answer:
    with session.context.downloads.scratch() as scratch:
        with session.context.progress.task("git clone"):
            history = History(repository, scratch / "clone")

        def build(commit: str) -> Result:
            try:
                session.sources = _SourcesAt(commit, history, session, scratch)
                return trials.tried(session, [job])[0].result
            except (InputError, GitError) as error:  # such as a workdir that this commit does not have
                reason = error.message.replace(f"{history.directory}/", "")
                return outcome.bare(job, None, session.context.engine.capacity.arch, "skip", reason)

        return search(history, good, bad or repository.tip, build, session.context.progress)


class _SourcesAt(Sources):
    """A commit in place of the source.

    Jobs stay as they are, so they share the compile cache with `run`. And since the commit is a directory,
    `files`, `workdir` and a source below the top of its repository mean what they mean to `run`.
    """

    def __init__(self, commit: str, history: History, session: Session, scratch: Path) -> None:
        matrix, top = session.matrix, history.repository.top
        path = matrix.directory.resolve() / matrix.path.name
        if top and path.is_relative_to(top):  # the matrix file is no part of a source
            matrix = replace(matrix, path=history.directory / path.relative_to(top))
        super().__init__(session.context.downloads, matrix, session.out, scratch)
        self._directory = history.check_out(commit)

    def snapshot(self, build: Build) -> Snapshot:
        return super().snapshot(build.model_copy(update={"source": str(self._directory)}))


def search(
    history: History, good_ref: str, bad_ref: str, build: Callable[[str], Result], progress: Progress
) -> Answer:
    """`build` gives the cell's result at a commit."""
    good, bad = history.resolve("--good", good_ref), history.resolve("--bad", bad_ref)
    history.require_range(good, bad)
    steps: dict[str, Step] = {}

    def record(commit: str, verdict: Verdict, reason: str | None = None) -> None:
        steps[commit] = Step(commit, history.subject(commit), verdict, reason)
        progress.note(f"{verdict}: {steps[commit].title}")

    baseline = _answered(build(good), good_ref)
    if baseline.outcome != "pass":
        raise InputError(
            f"--good {good_ref} is not good. The cell there: {_state(baseline)}",
            "Give a commit at which it passes with today's matrix.",
        )
    record(good, "good")
    latest = _answered(build(bad), bad_ref)
    target = _regression(baseline, latest)
    if target is None:
        raise InputError(
            f"--bad {bad_ref} is not bad: the cell passes there as it does at {good_ref}",
            "If `run` disagrees, the cause is in no commit: look at uncommitted work, or a new tool.",
        )
    record(bad, "bad")
    changes = {bad: target}

    def judge(commit: str) -> Verdict:
        result = build(commit)
        change = _regression(baseline, result)
        verdict = _verdict(result, change, target)
        if change:
            changes[commit] = change
        record(commit, verdict, _state(result) if verdict == "skip" else None)
        return verdict

    suspects = history.search(good, bad, judge)
    return Answer([steps[commit] for commit in suspects], changes[suspects[0]], list(steps.values()))


def _answered(result: Result, ref: str) -> Result:
    if result.outcome == "error":
        raise InfrastructureError(f"{result.id} at {ref}: {result.reason}")
    return result


def _regression(baseline: Result, result: Result) -> Change | None:
    compared = diff.diff(Results(schema=1, cells=[baseline]), Results(schema=1, cells=[result]))
    return next(iter(compared.regressions), None)


def _verdict(result: Result, change: Change | None, target: Change) -> Verdict:
    """`target` is the regression at the bad commit. Another one may hide it, or come before it."""
    if result.outcome == "error":
        return "skip"
    if change is None:
        return "good"
    if change.kind == "moved":  # it built with CUDA and passed, so nothing is hidden
        sought = _moved_files(target)
        is_same = target.kind == "moved" and (not sought or sought & _moved_files(change))
        return "bad" if is_same else "good"
    return "bad" if _manner(change) == _manner(target) else "skip"


def _moved_files(change: Change) -> set[str]:
    return {file.what for file in change.files if file.old and file.new}


def _manner(change: Change) -> tuple[object, ...]:
    assert change.new
    if change.kind == "skipped":  # a producer's failure, or a source that cannot be taken
        return change.kind, change.new.reason
    return change.kind, change.new.stage, change.new.cause, change.new.missing, change.dropped


def _state(result: Result) -> str:
    words = [describe(result), *result.warnings, result.reason]
    return ": ".join(filter(None, words))


def as_text(answer: Answer, logs: Path) -> str:
    first, *skipped = answer.suspects
    if skipped:
        lines = [
            f"The first bad commit is one of these {len(answer.suspects)}, since some could not be judged:"
        ]
        lines.append(f"  {first.title} (bad)")
        lines += [f"  {step.title} (skipped: {one_line(step.reason or '')})" for step in skipped]
    else:
        lines = [f"The first bad commit is {first.title}"]
    lines += ["", f"  {answer.change.id}"]
    lines += [f"      {one_line(line)}" for line in account(answer.change)]
    log = _log(answer, logs)
    if log:
        lines.append(f"      log: {log}")
    return "\n".join([*lines, "", f"Tried {len(answer.steps)} commits."])


def as_json(answer: Answer, logs: Path) -> dict[str, Any]:
    first, *skipped = answer.suspects
    (change,) = diff.as_json(Diff((answer.change,), ()))["changes"]
    return {
        "cell": answer.change.id,
        "commit": None if skipped else first.commit,
        "subject": None if skipped else first.subject,
        "suspects": [step.commit for step in answer.suspects],
        "change": change,
        "log": _log(answer, logs),
        "steps": [asdict(step) for step in answer.steps],
    }


def _log(answer: Answer, logs: Path) -> str | None:
    result = answer.change.new
    return str(logs / result.log) if result and result.log else None
