"""A run of a matrix, from its plan to its results."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from cudamatrix import __version__
from cudamatrix.engine import images
from cudamatrix.model.cell import ABSENT, Cell
from cudamatrix.model.errors import BadInput, Infrastructure
from cudamatrix.model.matrix import Matrix
from cudamatrix.model.progress import Progress
from cudamatrix.model.results import Result, Results, Run
from cudamatrix.plan.expectations import judge
from cudamatrix.provision import platforms
from cudamatrix.provision.downloads import redacted
from cudamatrix.runner.session import Options, Session, job_of, session


def run(
    matrix: Matrix, cells: Sequence[Cell], out: Path, options: Options, about: Run, progress: Progress
) -> Results:
    """After an interrupt, the results hold the cells that had finished."""
    _require_own_folder(out, matrix)
    started, clock = datetime.now(UTC), time.monotonic()
    done: dict[str, Result] = {}
    with session(matrix, out, options, progress) as opened:
        try:
            for finished in opened.run([job_of(matrix, cell) for cell in cells]):
                result = judge(finished.result, matrix.tables.expect, partial(_log, out, finished.result))
                done[result.id] = result
                progress.finished(result)
        except KeyboardInterrupt:
            progress.note("Interrupted. Removing the containers, and keeping the finished cells.")
        ran = [result for result in done.values() if result.outcome in ("pass", "fail")]
        facts = {
            "cudamatrix": __version__,
            "started": started.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - clock, 2),
            "interrupted": len(done) < len(cells),
            "engine": f"{opened.shop.engine.capacity.description} at {redacted(opened.shop.engine.endpoint)}",
            "sources": {
                name: opened.recipes.source(matrix.tables.build[name]).digest
                for name in sorted({each.build for each in ran})
            },
            "images": _platform_images(opened, {each.platform for each in ran} - {ABSENT}),
        }
    return Results(
        schema=1,
        run=about.model_copy(update=facts),
        cells=[done[cell.id] for cell in cells if cell.id in done],
    )


def _require_own_folder(out: Path, matrix: Matrix) -> None:
    if matrix.folder.resolve().is_relative_to(out.resolve()):
        raise BadInput(f"--out {out} holds the project itself", "Give the results a folder of their own.")
    if out.exists() and not out.is_dir():
        raise BadInput(f"--out {out} is not a folder")


def _log(out: Path, result: Result) -> str:
    return (out / result.log).read_text("utf-8") if result.log else ""


def _platform_images(opened: Session, names: set[str]) -> dict[str, str]:
    found = {}
    for name in sorted(names):
        with suppress(Infrastructure):
            found[name] = images.get(opened.shop.engine, platforms.tag(name)).id
    return found
