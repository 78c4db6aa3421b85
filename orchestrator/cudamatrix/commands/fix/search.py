"""Finds edits that repair red cells and break none. It builds few cells until there is a patch to verify."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from cudamatrix.commands.fix.tree import Tree, origin
from cudamatrix.commands.why.fixes import failure_of
from cudamatrix.edits import choice
from cudamatrix.edits.choice import Edit, Failure
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.model.job import Job
from cudamatrix.model.results import CUDA_NOT_USED, Result
from cudamatrix.report.status import describe, grouped
from cudamatrix.results.dropped import dropped
from cudamatrix.runner.cells import Finished
from cudamatrix.text import count
from cudamatrix.trials.runner import Trials, builds_cuda

_ROUNDS = 4  # of repairing and then verifying
_BUILDS_FOR_A_CELL = 10
_NO_EDIT = "No edit is known for this failure."


@dataclass(frozen=True)
class Verified:
    """Edits, and every cell's result with them."""

    edits: tuple[Edit, ...]
    results: dict[Job, Result]


def has_toolkit(job: Job) -> bool:
    return bool(job.toolkit.release or job.toolkit.image)


def is_red(result: Result) -> bool:
    return result.outcome in ("pass", "fail") and not builds_cuda(result)


def is_fixed(before: Result, after: Result) -> bool:
    """A skip becomes a pass when its producer is repaired."""
    return not builds_cuda(before) and builds_cuda(after) and not dropped(before, after)


def is_broken(before: Result, after: Result) -> bool:
    if before.outcome != "pass":
        return False
    if after.outcome != "pass":
        return True
    has_lost_cuda = not builds_cuda(after) or dropped(before, after)
    compilers = {result.found["nvcc"].toolkit for result in (before, after) if "nvcc" in result.found}
    has_other_toolkit = len(compilers) > 1 or (after.mixed and not before.mixed)
    return builds_cuda(before) and bool(has_lost_cuda or has_other_toolkit)


@dataclass
class Search:
    trials: Trials
    tree: Tree
    before: dict[Job, Result]
    reasons: dict[Job, str] = field(default_factory=dict)  # why a cell was not repaired
    refused: dict[Job, Result] = field(default_factory=dict)  # the cells that a patch would have broken
    _built: dict[Job, Result] = field(default_factory=dict)
    _banned: set[Edit] = field(default_factory=set)
    _witnesses: list[Job] = field(default_factory=list)  # the cells that edits were found for

    def run(self) -> Verified:
        best = latest = Verified((), self.before)
        for _ in range(_ROUNDS):
            edits = self._repair_each_failure(latest)
            if edits == latest.edits:
                break
            latest = self._verify(self._pruned(edits))
            if broken := self._broken(latest):
                latest = self._mended(latest, broken[0]) or best
            if len(self._fixed(latest)) > len(self._fixed(best)):
                best = latest
        return best

    def _repair_each_failure(self, start: Verified) -> tuple[Edit, ...]:
        red = [job for job, result in start.results.items() if is_red(result) and job not in self.reasons]

        def likeness(job: Job) -> tuple[object, ...]:
            return job.cell.build, job.toolkit, self._ending(job, start.results[job])

        edits = start.edits
        for job, *alike in grouped(red, likeness).values():
            repaired = self._repair(job, edits)
            if repaired is None:
                self.reasons |= dict.fromkeys(alike, self.reasons[job])
            else:
                edits = repaired
                self._witnesses.append(job)
        return edits

    def _repair(self, job: Job, edits: tuple[Edit, ...]) -> tuple[Edit, ...] | None:
        """Depth first, since failures come in layers: an edit stays if it leads to another failure."""
        before = self.before[job]
        if not has_toolkit(job) or (is_red(before) and not choice.has_edits(self._failure(job, before))):
            self.reasons[job] = _NO_EDIT
            return None
        result = self._build(job, edits)
        if self._is_good(job, result):
            return edits
        seen, tried = {self._ending(job, result)}, {self._edited(job, edits)}
        pending = self._next_edits(job, edits, result)
        if not is_red(result):  # such as an error, with the edits that were found for other cells
            reason = self._dead_end(edits, result)
        elif choice.has_edits(self._failure(job, result)):
            reason = "Its build files have nothing that a known edit changes."
        else:
            reason = _NO_EDIT
        while pending and len(tried) <= _BUILDS_FOR_A_CELL:
            candidate = pending.pop(0)
            if self._edited(job, candidate) in tried:
                continue
            tried.add(self._edited(job, candidate))
            self.trials.note(f"Trying {candidate[-1].title}")
            result = self._build(job, candidate)
            if self._is_good(job, result):
                return candidate
            if self._ending(job, result) not in seen:
                seen.add(self._ending(job, result))
                pending[:0] = self._next_edits(job, candidate, result)
                reason = self._dead_end(candidate[len(edits) :], result)
            elif len(seen) == 1:
                reason = f"It ends in the same way after {count(len(tried) - 1, 'known edit')}."
        self.reasons[job] = reason
        return None

    def _next_edits(self, job: Job, edits: tuple[Edit, ...], result: Result) -> list[tuple[Edit, ...]]:
        if not is_red(result):
            return []
        found = choice.candidates(choice.applied(self.tree.texts, edits), self._failure(job, result))
        return [(*edits, *more) for more in found if self._banned.isdisjoint(more)]

    def _failure(self, job: Job, result: Result) -> Failure:
        build = origin(job).build
        commands = [*build.setup, *build.run] if result.stage == "setup" else build.run
        log = self.trials.log(result)
        return Failure(result.cause or CUDA_NOT_USED, log, self.tree.root_of(job), build.workdir, commands)

    def _ending(self, job: Job, result: Result) -> tuple[object, ...]:
        """An edit changes no command, so the same failure in another one is a step further."""
        return result.outcome, result.command, *failure_of(self.trials, Finished(job, result))

    def _dead_end(self, edits: Sequence[Edit], result: Result) -> str:
        state = "passed without nvcc" if builds_cuda(result) else describe(result)
        detail = result.reason or (f"See {self.trials.log_path(result)}" if result.log else "")
        return f"After {count(len(edits), 'edit')} it {state}. {detail}".strip()

    def _pruned(self, edits: tuple[Edit, ...]) -> tuple[Edit, ...]:
        """Without those that no repaired cell needs, as when a finder does what an earlier edit did."""
        witnesses = [job for job in self._witnesses if job not in self.reasons]
        for edit in edits:
            fewer = tuple(each for each in edits if each != edit)
            known_first = sorted(witnesses, key=lambda job: self._known(job, fewer) is None)
            if fewer and all(self._is_good(job, self._build(job, fewer)) for job in known_first):
                edits = fewer
        return edits

    def _verify(self, edits: tuple[Edit, ...]) -> Verified:
        self.trials.note(f"Verifying the patch on {count(len(self.before), 'cell')}.")
        jobs = {job: self._edited(job, edits) for job in self.before}
        self._run(jobs.values())
        results = {job: self._built[edited] for job, edited in jobs.items()}
        for job, result in results.items():
            if result.outcome == "error" and self.before[job].outcome == "pass":
                raise InfrastructureError(
                    f"cannot tell whether the patch breaks {result.id}: {result.reason}"
                )
        return Verified(edits, results)

    def _mended(self, verified: Verified, job: Job) -> Verified | None:
        """With more edits for the cell that it breaks. Or None, and the edit to blame is not tried again."""
        if edits := self._repair(job, verified.edits):
            self._witnesses.append(job)
            verified = self._verify(edits)
        self.reasons.pop(job, None)
        broken = self._broken(verified)
        if not broken:
            return verified
        self.refused |= {each: verified.results[each] for each in broken}
        for length, edit in enumerate(verified.edits, 1):
            if is_broken(self.before[broken[0]], self._build(broken[0], verified.edits[:length])):
                self.trials.note(f"Leaving out {edit.title}, which breaks {broken[0].cell.id}.")
                self._banned.add(edit)
                break
        self._witnesses.clear()
        return None

    def _fixed(self, verified: Verified) -> list[Job]:
        return [job for job, result in verified.results.items() if is_fixed(self.before[job], result)]

    def _broken(self, verified: Verified) -> list[Job]:
        return [job for job, result in verified.results.items() if is_broken(self.before[job], result)]

    def _is_good(self, job: Job, result: Result) -> bool:
        before = self.before[job]
        return not is_broken(before, result) if builds_cuda(before) else is_fixed(before, result)

    def _edited(self, job: Job, edits: Sequence[Edit]) -> Job:
        return self.tree.edited(job, self.tree.changes(edits))

    def _known(self, job: Job, edits: Sequence[Edit]) -> Result | None:
        edited = self._edited(job, edits)
        return self.before.get(edited) or self._built.get(edited)

    def _build(self, job: Job, edits: Sequence[Edit]) -> Result:
        edited = self._edited(job, edits)
        self._run([edited])
        return self._built[edited]

    def _run(self, jobs: Iterable[Job]) -> None:
        self._built |= self.before
        if unknown := [job for job in jobs if job not in self._built]:
            self._built |= {finished.job: finished.result for finished in self.trials.run(unknown)}
