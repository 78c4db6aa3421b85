"""Runs a cell's container, and gathers all that came of it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from cudamatrix.engine.containers import Exit, require_volumes
from cudamatrix.engine.log import Log
from cudamatrix.execute.artifacts import copy_artifacts
from cudamatrix.execute.cell import CellSpec, cell_container, workdir
from cudamatrix.execute.environment import environment
from cudamatrix.model.build_environment import BuildEnvironment
from cudamatrix.model.results import Result
from cudamatrix.observe.compiles import CompileSteps
from cudamatrix.observe.trace import Trace
from cudamatrix.provision.recipes import Additions
from cudamatrix.runner import additions, findings, outcome
from cudamatrix.runner.context import Context
from cudamatrix.runner.resolve import ResolvedCell
from cudamatrix.source import dates


@dataclass(frozen=True)
class Attempt:
    result: Result
    log: str
    build_env: BuildEnvironment = field(default_factory=BuildEnvironment)
    artifacts: Mapping[str, Path] = field(default_factory=dict)
    may_depend_on_commit: bool = True


class CutShortError(Exception):
    """The attempt has no outcome, since the cell lacked something that it can be given."""

    def __init__(self, needs: Additions) -> None:
        self.needs = needs


def attempt(context: Context, cell: ResolvedCell, spec: CellSpec, scratch: Path) -> Attempt:
    """The artifacts are written under `scratch`."""
    job, recipe, capacity = cell.job, cell.recipe, context.engine.capacity

    # Execute. The trace observes the tracer's records as they arrive.
    output, trace, started = Log(), Trace(recipe.installs), time.monotonic()
    with cell_container(context.engine, spec) as container:
        exit = container.run(output.write, trace.feed, job.build.timeout)
        seconds = round(time.monotonic() - started, 2)
        require_volumes(context.engine, spec.image.volumes.values())  # an overlay's layers can be pruned
        needs = cell.added | additions.observed(recipe, trace)
        if needs != cell.added:
            raise CutShortError(needs)
        limit = _limit_in_doubt(spec, trace.compile_steps, exit, seconds, capacity.cpus // spec.share.count)
        unmatched = [] if limit else copy_artifacts(container, workdir(job), job.build.artifacts, scratch)
    if limit:
        news = f"is near its {limit}, or past it. Running it again without the compile cache."
        context.progress.note(f"{job.cell.id} {news}")
        return attempt(context, cell, replace(spec, compile_cache=None), scratch)
    files = filter(Path.is_file, sorted(scratch.rglob("*")))
    artifacts = {path.relative_to(scratch).as_posix(): path for path in files}
    log = output.text()
    if job.build.network or job.build.setup:
        log = context.platforms.settings(recipe.platform).scrub(log)

    # Diagnose, and put the result together.
    build_env = outcome.build_environment(cell, environment(job, recipe, spec.image.env), trace)
    compiles = trace.compile_steps.counts if spec.compile_cache else None
    known = outcome.bare(job, recipe, capacity.arch, "fail")
    known = known.model_copy(update={"seconds": seconds, "image": spec.image.image, "compiles": compiles})
    result = outcome.of_container(known, job, exit, trace, log, build_env)
    result = findings.added_to(result, cell, trace, log, artifacts, unmatched)

    is_all_seen = trace.loads.observed and not job.build.setup and not spec.debugger
    asked_git = dates.HISTORY in trace.marked_reads.values()
    return Attempt(result, log, build_env, artifacts, may_depend_on_commit=asked_git or not is_all_seen)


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
