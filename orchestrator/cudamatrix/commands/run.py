"""`run`: from a matrix to its results."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from cudamatrix import __version__
from cudamatrix.digest import digest
from cudamatrix.fetch.redaction import redacted
from cudamatrix.model.cell import ABSENT, Fidelity
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Matrix
from cudamatrix.model.progress import Progress
from cudamatrix.model.results import Result, Results, Run
from cudamatrix.plan import cells, costs, shards
from cudamatrix.plan.cover import covering_plan
from cudamatrix.plan.expectations import judge
from cudamatrix.plan.jobs import job_of
from cudamatrix.plan.selection import Selection
from cudamatrix.report.files import require_replaceable
from cudamatrix.results import directory, history
from cudamatrix.runner.cells import Options, Runner, open_runner
from cudamatrix.runner.checkpoint import Checkpoint
from cudamatrix.runner.context import results_directory
from cudamatrix.trials.ids import remember_run


@dataclass(frozen=True)
class Planned:
    matrix: Matrix
    jobs: Sequence[Job]
    about: Run


def plan(
    matrix: Matrix,
    profile: str | None,
    selection: Selection,
    shard: str | None,
    fidelity: Fidelity,
    timings: Results | None = None,
    *,
    cover: bool = False,
) -> Planned:
    whole = cells.plan(matrix, profile=profile, selection=selection, fidelity=fidelity)
    if cover:
        whole = covering_plan(matrix, whole, fidelity)
    part = None if shard is None else shards.parse_shard(shard)
    chosen = whole.cells
    if part:
        chosen = shards.shard(whole.cells, costs.estimate(matrix, whole, fidelity, timings), part)
    about = Run(
        matrix=str(matrix.path),
        profile=profile,
        fidelity=fidelity,
        plan=whole.digest,
        shard=part,
        planned=len(whole.cells),
        left_out=whole.left_out,
        cover=cover,
    )
    return Planned(matrix, [job_of(matrix, cell, whole.producers, fidelity) for cell in chosen], about)


def run(
    planned: Planned,
    out: Path,
    options: Options,
    baseline: Results | None,
    accepted: Sequence[str],
    progress: Progress,
) -> Results:
    """Saves the results in `out`. After an interrupt, they hold the cells that had finished."""
    require_replaceable(out)
    with directory.staging(out):
        results = build_cells(planned, out, _with_checkpoint(planned, options), progress)
        if results.run.interrupted and not results.cells:
            raise KeyboardInterrupt  # nothing is worth the previous run's place
        if baseline:
            results = history.carry_forward(baseline, results, accepted)
        return directory.save(results, out)


def _with_checkpoint(planned: Planned, options: Options) -> Options:
    """No path names the command, since CI may check the project out in another place for each attempt."""
    asked = planned.about.model_dump(include={"plan", "shard", "fidelity"})
    command = digest(asked, options.use_cache, options.use_compile_cache, options.refresh)
    checkpoint = Checkpoint(results_directory(), command)
    if checkpoint.is_resumed and options.refresh:  # a second refresh would outdate the finished cells
        options = replace(options, refresh=False, use_cache=False)
    return replace(options, checkpoint=checkpoint)


def build_cells(planned: Planned, out: Path, options: Options, progress: Progress) -> Results:
    matrix, started, clock = planned.matrix, datetime.now(timezone.utc), time.monotonic()
    done: dict[Job, Result] = {}
    with open_runner(matrix, out, options, progress) as runner:
        try:
            for finished in runner.run(planned.jobs):
                result = judge(finished.result, matrix.tables.expect, partial(_log, out, finished.result))
                if shard := planned.about.shard:
                    result = result.model_copy(update={"shard": shard.index})
                done[finished.job] = result
                progress.finished(result)
        except KeyboardInterrupt:
            progress.note("Interrupted. Removing the containers, and keeping the finished cells.")
        built = [job for job, result in done.items() if result.outcome in ("pass", "fail")]
        engine = runner.context.engine
        facts = {
            "cudamatrix": __version__,
            "started": started.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - clock, 2),
            "interrupted": len(done) < len(planned.jobs),
            "engine": f"{engine.capacity.description} at {redacted(engine.endpoint)}",
            "sources": _sources(runner, built),
            "images": _platform_images(runner, built),
        }
        in_order = [done[job] for job in planned.jobs if job in done]
        results = Results(schema=1, run=planned.about.model_copy(update=facts), cells=in_order)
        with suppress(InfrastructureError):  # a full cache must not cost the results
            remember_run(runner.context.downloads, matrix, results)
    return results


def _log(out: Path, result: Result) -> str:
    return (out / result.log).read_text("utf-8") if result.log else ""


def _sources(runner: Runner, jobs: Sequence[Job]) -> dict[str, str]:
    """Not of artifacts: two shards that each build them get different bytes."""
    by_build = {job.cell.build: job for job in jobs if not job.build.from_}
    return {name: runner.resolver.snapshot(by_build[name]).digest for name in sorted(by_build)}


def _platform_images(runner: Runner, jobs: Sequence[Job]) -> dict[str, str]:
    found = {}
    for name in sorted({job.cell.platform for job in jobs} - {ABSENT}):
        with suppress(InfrastructureError):
            if image := runner.context.platforms.find(name):
                found[name] = image.id
    return found
