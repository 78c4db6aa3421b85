"""Finds the commit at which a cell regressed, by the same measure as `diff`."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from cudamatrix.commands.bisect.history import History, Repository, Verdict, repository_of
from cudamatrix.model.diff import Change
from cudamatrix.model.errors import InfrastructureError, InputError
from cudamatrix.model.job import Checkout, Job
from cudamatrix.model.matrix import Matrix
from cudamatrix.model.progress import Progress
from cudamatrix.model.results import Result
from cudamatrix.report.changes import account
from cudamatrix.report.status import describe
from cudamatrix.results.change import compare
from cudamatrix.results.diff import change_as_json
from cudamatrix.runner import outcome
from cudamatrix.source.git import GitError
from cudamatrix.text import one_line
from cudamatrix.trials.runner import Trials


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


def repository_behind(matrix: Matrix, job: Job) -> Repository:
    """For a build with `from`, that of the source which its artifacts are made from."""
    origin = [job, *job.producers][-1]
    if origin.build.from_:
        raise InputError(
            f"the build {origin.cell.build} starts from a published wheel, which has no commits to bisect",
            "Name a cell that is built from a source.",
        )
    return repository_of(origin.build.source, matrix.directory)


def bisect(trials: Trials, job: Job, repository: Repository, good: str, bad: str | None) -> Answer:
    context = trials.context
    with context.downloads.scratch() as scratch:
        with context.progress.task("git clone"):
            history = History(repository, scratch / "clone")

        def build(commit: str) -> Result:
            try:
                checkout = Checkout(commit, history.check_out(commit), history.place_of(trials.matrix.path))
                (finished,) = trials.run([_from_checkout(job, checkout)])
                return finished.result
            except (InputError, GitError) as error:  # such as a workdir that this commit does not have
                reason = error.message.replace(f"{history.directory}/", "")
                return outcome.bare(job, None, context.engine.capacity.arch, "skip", reason)

        return search(history, good, bad or repository.tip, build, context.progress)


def _from_checkout(job: Job, checkout: Checkout) -> Job:
    """The build's table stays as it is, so the job shares the compile cache with `run`."""
    if job.producer:
        return replace(job, producer=_from_checkout(job.producer, checkout))
    return replace(job, checkout=checkout)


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
    change = compare(baseline, result)
    return change if change and change.regression else None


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
        lines = [f"The first bad commit is one of these {len(skipped) + 1}, since some could not be judged:"]
        lines.append(f"  {first.title} (bad)")
        lines += [f"  {step.title} (skipped: {one_line(step.reason or '')})" for step in skipped]
    else:
        lines = [f"The first bad commit is {first.title}"]
    lines += ["", f"  {one_line(answer.change.id)}"]
    lines += [f"      {one_line(line)}" for line in account(answer.change)]
    if log := _log(answer, logs):
        lines.append(f"      log: {log}")
    return "\n".join([*lines, "", f"Tried {len(answer.steps)} commits."])


def as_json(answer: Answer, logs: Path) -> dict[str, Any]:
    first, *skipped = answer.suspects
    return {
        "cell": answer.change.id,
        "commit": None if skipped else first.commit,
        "subject": None if skipped else first.subject,
        "suspects": [step.commit for step in answer.suspects],
        "change": change_as_json(answer.change),
        "log": _log(answer, logs),
        "steps": [asdict(step) for step in answer.steps],
    }


def _log(answer: Answer, logs: Path) -> str | None:
    result = answer.change.new
    return str(logs / result.log) if result and result.log else None
