"""Runs a cell's container once, and gathers all that came of it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cudamatrix.engine.containers import Exit, require_volumes
from cudamatrix.engine.log import Log
from cudamatrix.execute.artifacts import copy_artifacts
from cudamatrix.execute.cell import CellSpec, cell_container, workdir
from cudamatrix.execute.environment import environment
from cudamatrix.model.build_environment import BuildEnvironment
from cudamatrix.model.results import CUDA_NOT_USED, TORCH_REPLACED, Result
from cudamatrix.observe.compiles import CompileSteps
from cudamatrix.observe.trace import Trace
from cudamatrix.provision.recipes import Additions
from cudamatrix.recipe import WORK, Recipe
from cudamatrix.runner import additions, outcome
from cudamatrix.runner.context import Context
from cudamatrix.source import dates
from cudamatrix.source.prebuilt import Prebuilt
from cudamatrix.source.snapshot import Snapshot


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


class LimitInDoubtError(Exception):
    """Without the compile cache, the cell might have ended on the other side of a limit."""

    def __init__(self, limit: str) -> None:
        self.limit = limit


def attempt(
    context: Context, cell: CellSpec, source: Snapshot | Prebuilt, added: Additions, scratch: Path
) -> Attempt:
    """The artifacts are written under `scratch`."""
    job, recipe = cell.job, cell.recipe
    output, trace, started = Log(), Trace(recipe.installs), time.monotonic()
    with cell_container(context.engine, cell) as container:
        exit = container.run(output.write, trace.feed, job.build.timeout)
        seconds = round(time.monotonic() - started, 2)
        require_volumes(context.engine, cell.image.volumes.values())  # an overlay's layers can be pruned
        needs = added | additions.observed(recipe, trace)
        if needs != added:
            raise CutShortError(needs)
        cpus = context.engine.capacity.cpus // cell.share.count
        if limit := _limit_in_doubt(cell, trace.compile_steps, exit, seconds, cpus):
            raise LimitInDoubtError(limit)
        unmatched = copy_artifacts(container, workdir(job), job.build.artifacts, scratch)
    artifacts = {
        path.relative_to(scratch).as_posix(): path for path in sorted(scratch.rglob("*")) if path.is_file()
    }

    log = output.text()
    if job.build.network or job.build.setup:
        log = context.platforms.settings(recipe.platform).scrub(log)
    build_env = outcome.build_environment(job, recipe, environment(job, recipe, cell.image.env), trace)
    read = [name for name in source.untracked if f"{WORK}/{name}" in trace.marked_reads]
    build_env = replace(build_env, untracked_read=tuple(sorted(read)))
    known = outcome.bare(job, recipe, context.engine.capacity.arch, "fail")
    known = known.model_copy(update={"seconds": seconds, "image": cell.image.image})
    result = outcome.of_container(known, job, exit, trace, log, build_env)

    result = _with_torch(_with_loads(result, trace, source), trace.torch)
    result = _with_binaries(
        result, recipe, artifacts or (source.files if isinstance(source, Prebuilt) else {})
    )
    if result.outcome == "fail":
        result = _adding(result, notes=source.explain(log))
    elif unmatched:
        notes = [f"No regular file under {workdir(job)} matches the artifact {glob}." for glob in unmatched]
        result = _adding(result, ["artifact-missing"], notes)
    if cell.compile_cache:
        result = result.model_copy(update={"compiles": trace.compile_steps.counts})
    is_all_seen = trace.loads.observed and not job.build.setup and not cell.debugger
    asked_git = dates.HISTORY in trace.marked_reads.values()
    return Attempt(result, log, build_env, artifacts, may_depend_on_commit=asked_git or not is_all_seen)


def _limit_in_doubt(cell: CellSpec, steps: CompileSteps, exit: Exit, seconds: float, cpus: int) -> str | None:
    """A hit takes less time and memory than a compile, and a miss a little more."""
    if exit.killed == "timeout":
        return "timeout" if steps.counts.misses else None
    if exit.killed == "out-of-memory":
        return "memory limit" if cell.compile_cache else None
    if steps.counts.hits and seconds + steps.saved_seconds(cpus) > cell.job.build.timeout:
        return "timeout"
    if cell.memory and steps.memory_without_hits > cell.memory:
        return "memory limit"
    return None


def _with_loads(result: Result, trace: Trace, source: Snapshot | Prebuilt) -> Result:
    producer = source.producer if isinstance(source, Prebuilt) else None
    warnings = trace.loads.warnings(producer.resolved.toolkit if producer else trace.usage.release)
    if producer and CUDA_NOT_USED in producer.warnings:
        warnings.append(CUDA_NOT_USED)
    notes = [] if trace.loads.observed else ["This engine's kernel does not let us see what `check` loads."]
    loads = {"loaded": trace.loads.loaded(), "not_loaded": trace.loads.not_loaded()}
    return _adding(result.model_copy(update=loads), warnings, notes)


def _with_torch(result: Result, installed: str | None) -> Result:
    """pip replaces a user's PyTorch too, if the project requires another."""
    asked = result.resolved.torch
    if not installed or not asked or installed == asked:
        return result
    resolved = result.resolved.model_copy(update={"torch": installed, "torch_cuda": None})
    note = f"The cell began with PyTorch {asked}, and ended with {installed}."
    return _adding(result.model_copy(update={"resolved": resolved}), [TORCH_REPLACED], [note])


def _with_binaries(result: Result, recipe: Recipe, files: Mapping[str, Path]) -> Result:
    if not files:
        return result
    from cudamatrix import binaries  # most cells have no artifacts, and pyelftools is slow to import

    described = []
    for name, path in files.items():
        found, is_whole = binaries.search(name, path)
        described += found
        if not is_whole:
            result = _adding(result, ["binaries-incomplete"])
    result = result.model_copy(update={"binaries": described})
    toolkits = []
    for install in recipe.installs:
        toolkits += [install.root, *install.directories]
    # A run path into /usr/lib names no toolkit, even where one is spread over /usr.
    toolkits = [
        directory for directory in toolkits if "cuda" in directory or not directory.startswith("/usr")
    ]
    runpaths = binaries.runpaths_into(described, toolkits)
    if not runpaths or not result.found:
        return result
    note = f"The run path {', '.join(runpaths)} exists only on machines with this install."
    return _adding(result, ["runpath-into-toolkit"], [note])


def _adding(result: Result, warnings: Sequence[str] = (), notes: Sequence[str] = ()) -> Result:
    return result.model_copy(
        update={
            "warnings": list(dict.fromkeys([*result.warnings, *warnings])),
            "notes": [*result.notes, *notes],
        }
    )
