"""`run`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cudamatrix.cli import options

app = typer.Typer()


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
    shard: options.Shard = None,
    fidelity: options.Fidelity = options.FidelityChoice.assembled,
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
    baseline: options.Baseline = None,
    accept: options.Accept = None,
) -> None:
    """Build the cells of the matrix, each in a fresh container."""
    from cudamatrix.model.results import Run
    from cudamatrix.plan import cells, checks, load, shards
    from cudamatrix.report.files import require_replaceable
    from cudamatrix.report.progress import terminal_progress
    from cudamatrix.results import directory, history, store
    from cudamatrix.runner.publish import publish
    from cudamatrix.runner.run import run as run_cells
    from cudamatrix.runner.session import Options

    matrix = load.load(file)
    for warning in checks.warnings(matrix):
        print(f"warning: {warning}", file=sys.stderr)
    selection = options.selection(build, platform, toolkit, cmake, hints, where)
    plan = cells.plan(matrix, profile=profile, selection=selection, fidelity=fidelity.value)
    part = None if shard is None else shards.parse_shard(shard)
    before = store.read(baseline) if baseline else None
    about = Run(
        matrix=str(file),
        profile=profile,
        fidelity=fidelity.value,
        plan=plan.digest,
        shard=part,
        left_out=plan.left_out,
    )
    chosen = shards.shard(plan.cells, part, plan.producers) if part else plan.cells
    settings = Options(fidelity.value, jobs, not no_cache, refresh, profile, not no_compile_cache)
    require_replaceable(out)
    with directory.staging(out):
        with terminal_progress() as progress:
            results = run_cells(matrix, chosen, out, settings, about, progress)
        if results.run.interrupted and not results.cells:
            raise typer.Exit(130)  # nothing is worth the previous run's place
        if before:
            results = history.carry_forward(before, results, accept or ())
        results = directory.save(results, out)
    raise typer.Exit(publish(results, out, before))
