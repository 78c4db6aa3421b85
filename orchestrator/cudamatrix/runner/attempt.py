"""Runs a cell's container, and gathers all that came of it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from cudamatrix.engine.containers import Exit, require_volumes
from cudamatrix.engine.log import Log
from cudamatrix.execute.artifacts import copy_artifacts
from cudamatrix.execute.cell import CellSpec, cell_container, workdir
from cudamatrix.execute.environment import environment
from cudamatrix.model.build_environment import BuildEnvironment
from cudamatrix.model.job import Job
from cudamatrix.model.results import Compiles, Result
from cudamatrix.observe.compiles import CompileSteps
from cudamatrix.observe.trace import Trace
from cudamatrix.provision.recipes import Additions
from cudamatrix.runner import additions, findings, outcome
from cudamatrix.runner.context import Context
from cudamatrix.runner.resolve import ResolvedCell
from cudamatrix.source import dates
from cudamatrix.text import count

_KILLED = 137  # the status of a container that is stopped at its timeout


@dataclass(frozen=True)
class Attempt:
    result: Result
    log: str
    build_env: BuildEnvironment = field(default_factory=BuildEnvironment)
    artifacts: Mapping[str, Path] = field(default_factory=dict)
    may_depend_on_commit: bool = True
    is_estimated: bool = False  # it was held to its limits by the stored costs of its hits


@dataclass(frozen=True)
class Running:
    """What a cell's container has given so far."""

    spec: CellSpec
    output: Log
    trace: Trace
    started: float


class Supervisor(Protocol):
    def watch(self, running: Running) -> None:
        """The container is about to start."""

    def allows_rerun(self, job: Job, seconds: float) -> bool:
        """Whether there is that much time to build the cell without the compile cache."""


class CutShortError(Exception):
    """The attempt has no outcome, since the cell lacked something that it can be given."""

    def __init__(self, needs: Additions) -> None:
        self.needs = needs


def attempt(
    context: Context, cell: ResolvedCell, spec: CellSpec, scratch: Path, supervisor: Supervisor
) -> Attempt:
    """The artifacts are written under `scratch`."""
    job, recipe, cpus = cell.job, cell.recipe, _cpus(context, spec)

    # Execute. The trace observes the tracer's records as they arrive.
    output, trace, started = Log(), Trace(recipe.installs), time.monotonic()
    running = Running(spec, output, trace, started)
    supervisor.watch(running)
    with cell_container(context.engine, spec) as container:
        exit = container.run(output.write, trace.feed, job.build.timeout)
        seconds = round(time.monotonic() - started, 2)
        require_volumes(context.engine, spec.image.volumes.values())  # an overlay's layers can be pruned
        needs = cell.added | additions.observed(recipe, trace)
        if needs != cell.added:
            raise CutShortError(needs)
        limit = _limit_in_doubt(spec, trace.compile_steps, exit, seconds, cpus)
        longest_rerun = min(2 * (seconds + trace.compile_steps.saved_seconds(cpus)), job.build.timeout)
        reruns = limit is not None and supervisor.allows_rerun(job, longest_rerun)
        unmatched = [] if reruns else copy_artifacts(container, workdir(job), job.build.artifacts, scratch)
    if reruns:
        news = f"is near its {limit}, or past it. Running it again without the compile cache."
        context.progress.note(f"{job.cell.id} {news}")
        again = attempt(context, cell, replace(spec, compile_cache=None), scratch, supervisor)
        # Only the cache measures each file, and a cell near its limit is where that matters most.
        measured = {"compiles": _with_files(Compiles(), running)}
        return replace(again, result=again.result.model_copy(update=measured))
    files = filter(Path.is_file, sorted(scratch.rglob("*")))
    artifacts = {path.relative_to(scratch).as_posix(): path for path in files}
    log = _log_of(context, running)

    # Diagnose, and put the result together.
    build_env = outcome.build_environment(cell, environment(job, recipe, spec.image.env), trace)
    known = _measured(context, running, seconds)
    if limit:
        known, exit = _held_to_stored_costs(known, exit, limit, job.build.timeout)
    result = outcome.of_container(known, job, exit, trace, log, build_env)
    outcome.require_telling(result, recipe, log)
    result = findings.added_to(result, cell, trace, log, artifacts, unmatched)

    is_all_seen = trace.loads.observed and not job.build.setup and not spec.debugger
    asked_git = dates.HISTORY in trace.marked_reads.values()
    may_depend_on_commit = asked_git or not is_all_seen
    return Attempt(result, log, build_env, artifacts, may_depend_on_commit, is_estimated=limit is not None)


def cut_off(context: Context, running: Running) -> Attempt:
    """What there is to tell of a container that was still running at the deadline."""
    result = _measured(context, running, round(time.monotonic() - running.started, 2))
    kept = "Nothing of it is in the compile cache, so it will begin again."
    if result.compiles and result.compiles.hits + result.compiles.misses:
        reused, compiled = count(result.compiles.hits, "compile step"), result.compiles.misses
        kept = f"It had reused {reused}, and added {compiled:,} to the compile cache."
    reason = f"The deadline stopped its build. {kept}"
    result = result.model_copy(update={"outcome": "unfinished", "reason": reason})
    return Attempt(result, _log_of(context, running))


def _cpus(context: Context, spec: CellSpec) -> int:
    return context.engine.capacity.cpus // spec.share.count


def _log_of(context: Context, running: Running) -> str:
    build, log = running.spec.job.build, running.output.text()
    if build.network or build.setup:
        return context.platforms.settings(running.spec.recipe.platform).scrub(log)
    return log


def _measured(context: Context, running: Running, seconds: float) -> Result:
    """What the cell cost. Its outcome is still to be decided."""
    spec, steps = running.spec, running.trace.compile_steps
    costs = {
        "seconds": seconds,
        "seconds_saved": round(steps.likely_saved_seconds(_cpus(context, spec)), 2),
        "image": spec.image.image,
        "compiles": _with_files(steps.counts, running),
    }
    return outcome.bare(spec.job, spec.recipe, context.engine.capacity.arch, "fail").model_copy(update=costs)


def _with_files(counts: Compiles, running: Running) -> Compiles | None:
    if not running.spec.compile_cache:
        return None
    return counts.model_copy(update=running.trace.sources.summary(workdir(running.spec.job)))


def _held_to_stored_costs(known: Result, exit: Exit, limit: str, timeout: int) -> tuple[Result, Exit]:
    """In place of a rerun, which a build that is longer than the deadline would never finish.

    Each hit's memory needs no such check: it was once compiled under a limit, and was not killed.
    """
    note = f"It is near its {limit}, or past it. The deadline left no time to try without the compile cache."
    whole = known.seconds + known.seconds_saved
    if whole > timeout and not exit.killed:
        note += f" With the time that its cached steps once took, it needs about {whole:,.0f} s."
        exit = Exit(_KILLED, "timeout")
    return known.model_copy(update={"notes": [*known.notes, note]}), exit


def _limit_in_doubt(spec: CellSpec, steps: CompileSteps, exit: Exit, seconds: float, cpus: int) -> str | None:
    """The limit on whose other side the cell might have ended without the compile cache.

    A hit takes less time and memory than a compile, and a miss a little more.
    """
    if exit.killed == "timeout":
        return "timeout" if steps.counts.misses else None
    if exit.killed == "out-of-memory":
        return "memory limit" if spec.compile_cache else None
    if steps.counts.hits and seconds + steps.saved_seconds(cpus) > spec.job.build.timeout:
        return "timeout"
    if spec.memory and steps.memory_without_hits > spec.memory:
        return "memory limit"
    return None
