"""`run` and `list`."""

import json
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cudamatrix.cli import options
from cudamatrix.model.errors import InputError

if TYPE_CHECKING:
    from cudamatrix.model.matrix import Matrix

app = typer.Typer()


def _load(file: Path) -> "Matrix":
    from cudamatrix.plan import checks
    from cudamatrix.plan.load import load

    matrix = load(file)
    for warning in checks.warnings(matrix):
        print(f"warning: {warning}", file=sys.stderr)
    return matrix


@app.command()
def run(
    file: options.File = options.MATRIX_FILE,
    profile: options.Profile = None,
    build: options.Builds = None,
    platform: options.Platforms = None,
    toolkit: options.Toolkits = None,
    cmake: options.CMakes = None,
    hints: options.Hints = None,
    where: options.Where = None,
    cover: options.Cover = False,
    shard: options.Shard = None,
    timings: options.Timings = None,
    fidelity: options.Fidelity = "assembled",
    jobs: options.Jobs = None,
    out: Annotated[Path, typer.Option(help="Where results, logs and reports go.")] = Path(".cudamatrix"),
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Ignore cached results.")] = False,
    no_compile_cache: Annotated[
        bool, typer.Option("--no-compile-cache", help="Use nothing that the compile cache helped to make.")
    ] = False,
    refresh: Annotated[
        bool,
        typer.Option(
            "--refresh", help="Also update images and packages, resolve versions and run setup again."
        ),
    ] = False,
    deadline: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help="Stop by then, and exit 4 if cells are left. The same command goes on."
        ),
    ] = None,
    baseline: options.Baseline = None,
    base: Annotated[
        str | None,
        typer.Option(
            metavar="REF",
            help="Also build the cells where HEAD left this branch, and fail only on what is new.",
        ),
    ] = None,
    accept: options.Accept = None,
    full: options.Full = False,
) -> None:
    """Build the cells of the matrix, each in a fresh container."""
    started = time.monotonic()
    from cudamatrix.commands import run as command
    from cudamatrix.commands.publish import publish
    from cudamatrix.report.progress import terminal_progress
    from cudamatrix.results import store
    from cudamatrix.runner.cells import Options
    from cudamatrix.runner.deadline import Deadline

    if base is not None and baseline:
        raise InputError("--base and --baseline each say what to compare with", "Give one of them.")
    matrix = _load(file)
    selection = options.selection(build, platform, toolkit, cmake, hints, where)
    before = store.read(baseline) if baseline else None
    timed = store.read(timings) if timings else None
    if not timed and before and not before.run.shard:  # each shard's own baseline would give it its own deal
        timed = before
    planned = command.plan(matrix, profile, selection, shard, fidelity, timed, cover=cover)
    earlier = timed or before
    settings = Options(
        jobs,
        use_cache=not no_cache,
        use_compile_cache=not no_compile_cache,
        refresh=refresh,
        deadline=None if deadline is None else Deadline(deadline, started),
        earlier=earlier.cells if earlier else (),
    )
    with terminal_progress(full) as progress:
        if base is not None:
            from cudamatrix.commands.base import build_base, with_base

            planned = with_base(planned, base)
            before = build_base(planned, settings, progress)
        results = command.run(planned, out, settings, before, accept or (), progress)
    raise typer.Exit(publish(results, out, before, full=full))


@app.command("list")
def list_cells(
    file: options.File = options.MATRIX_FILE,
    profile: options.Profile = None,
    build: options.Builds = None,
    platform: options.Platforms = None,
    toolkit: options.Toolkits = None,
    cmake: options.CMakes = None,
    hints: options.Hints = None,
    where: options.Where = None,
    cover: options.Cover = False,
    shard: options.Shard = None,
    timings: options.Timings = None,
    count_shards: Annotated[
        int | None,
        typer.Option(metavar="MOST", min=1, help="Print only how many shards suit the cells, as JSON."),
    ] = None,
    fidelity: options.Fidelity = "assembled",
    as_json: options.Json = False,
) -> None:
    """Print the cells, one id a line. Needs neither Docker nor the network."""
    from cudamatrix.plan import listing
    from cudamatrix.plan.cells import plan

    selection = options.selection(build, platform, toolkit, cmake, hints, where)
    matrix = _load(file)
    planned = plan(matrix, profile=profile, selection=selection, fidelity=fidelity)
    if cover:
        from cudamatrix.plan.cover import covering_plan

        planned = covering_plan(matrix, planned, fidelity)
    cells = planned.cells
    if shard is not None or count_shards:
        from cudamatrix.plan import costs, shards
        from cudamatrix.results import store

        estimates = costs.estimate(matrix, planned, fidelity, store.read(timings) if timings else None)
        if count_shards:
            print(json.dumps(asdict(shards.sizing(estimates, count_shards))))
            return
        cells = shards.shard(cells, estimates, shards.parse_shard(str(shard)))
    sys.stdout.writelines(listing.as_json(cells) if as_json else listing.as_text(cells))
    sys.stdout.flush()
    if planned.left_out:
        chooser = "--cover" if cover else "pairwise"
        print(
            f"{chooser} kept {len(planned.cells):,} cells and left out {planned.left_out:,}", file=sys.stderr
        )
