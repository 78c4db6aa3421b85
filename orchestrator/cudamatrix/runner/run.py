"""A run of a matrix, from its plan to its results."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from cudamatrix import __version__
from cudamatrix.fetch.redaction import redacted
from cudamatrix.model.cell import ABSENT, Cell
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.model.matrix import Matrix
from cudamatrix.model.progress import Progress
from cudamatrix.model.results import Result, Results, Run
from cudamatrix.plan.expectations import judge
from cudamatrix.runner.session import Options, Session, job_of, open_session


def run(
    matrix: Matrix, cells: Sequence[Cell], out: Path, options: Options, about: Run, progress: Progress
) -> Results:
    """After an interrupt, the results hold the cells that had finished."""
    started, clock = datetime.now(timezone.utc), time.monotonic()
    done: dict[str, Result] = {}
    with open_session(matrix, out, options, progress) as session:
        try:
            for finished in session.run([job_of(matrix, cell) for cell in cells]):
                result = judge(finished.result, matrix.tables.expect, partial(_log, out, finished.result))
                done[result.id] = result
                progress.finished(result)
        except KeyboardInterrupt:
            progress.note("Interrupted. Removing the containers, and keeping the finished cells.")
        ran = [result for result in done.values() if result.outcome in ("pass", "fail")]
        engine = session.context.engine
        facts = {
            "cudamatrix": __version__,
            "started": started.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - clock, 2),
            "interrupted": len(done) < len(cells),
            "engine": f"{engine.capacity.description} at {redacted(engine.endpoint)}",
            "sources": _sources(session, {each.build for each in ran}),
            "images": _platform_images(session, {each.platform for each in ran} - {ABSENT}),
        }
    in_order = [done[cell.id] for cell in cells if cell.id in done]
    return Results(schema=1, run=about.model_copy(update=facts), cells=in_order)


def _log(out: Path, result: Result) -> str:
    return (out / result.log).read_text("utf-8") if result.log else ""


def _sources(session: Session, names: set[str]) -> dict[str, str]:
    """Not of artifacts: two shards that each build them get different bytes."""
    builds = {name: session.matrix.tables.build[name] for name in sorted(names)}
    return {name: session.sources.snapshot(build).digest for name, build in builds.items() if not build.from_}


def _platform_images(session: Session, names: set[str]) -> dict[str, str]:
    found = {}
    for name in sorted(names):
        with suppress(InfrastructureError):
            if image := session.context.platforms.find(name):
                found[name] = image.id
    return found
