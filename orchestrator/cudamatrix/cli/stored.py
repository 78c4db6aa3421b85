"""The commands that work on stored results, and the one that sets up CI to store them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer

from cudamatrix.cli import options

app = typer.Typer()

Stored = Annotated[Path, typer.Argument(help="A results.json, or its folder.")]
Baseline = Annotated[
    Path | None, typer.Option("--baseline", metavar="RESULTS", help="Earlier results to compare with.")
]


@app.command("diff")
def compare(old: Stored, new: Stored, as_json: options.Json = False) -> None:
    """Say what changed between two runs. Exits 1 on a regression."""
    from cudamatrix.report.terminal import print_diff
    from cudamatrix.results import diff, store

    changed = diff.diff(store.read(old), store.read(new))
    if as_json:
        print(json.dumps(diff.as_json(changed), indent=2))
    else:
        print_diff(changed)
    raise typer.Exit(1 if changed.regressions else 0)


@app.command("merge")
def merge_shards(
    shards: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The folder of every shard.")],
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="Where the whole run goes.")],
    baseline: Baseline = None,
) -> None:
    """Join the shards of a run, and exit as that run would."""
    from cudamatrix.report.files import write_reports
    from cudamatrix.report.terminal import print_results
    from cudamatrix.results import store
    from cudamatrix.results.diff import diff
    from cudamatrix.results.merge import merge
    from cudamatrix.results.verdict import exit_code

    old = store.read(baseline) if baseline else None
    results = merge(shards, out)
    changed = diff(old, results) if old else None
    write_reports(results, out, changed)
    print_results(results, out, changed)
    raise typer.Exit(exit_code(results, changed))


@app.command()
def report(
    results: Stored,
    baseline: Baseline = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Where to. Default: beside the results.")
    ] = None,
) -> None:
    """Write report.html, junit.xml and summary.md again, and print the grid."""
    from cudamatrix.report.files import write_reports
    from cudamatrix.report.terminal import print_results
    from cudamatrix.results import store
    from cudamatrix.results.diff import diff

    stored, folder = store.read(results), store.locate(results).parent
    changed = diff(store.read(baseline), stored) if baseline else None
    write_reports(stored, folder, changed, out)
    print_results(stored, folder, changed, out)


@app.command()
def expect(results: Stored = Path(".cudamatrix")) -> None:
    """Print [[expect]] rules that cover a run's failures, for you to review."""
    from cudamatrix.report.rules import expect_rules
    from cudamatrix.results import store

    print(expect_rules(store.read(results).cells))


@app.command()
def ci(
    file: options.File = options.MATRIX_FILE,
    profile: options.Profile = None,
    fidelity: options.Fidelity = options.FidelityChoice.assembled,
) -> None:
    """Write a nightly GitHub Actions workflow for the project here."""
    from cudamatrix.plan.cells import plan
    from cudamatrix.plan.load import load
    from cudamatrix.scaffold.workflow import write_workflow

    cells = plan(load(file), profile=profile, fidelity=fidelity.value).cells
    print(
        f"Wrote {write_workflow(file, profile, fidelity.value, cells)}. Commit it, and it runs every night."
    )
