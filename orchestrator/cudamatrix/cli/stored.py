"""The commands that work on stored results."""

import json
from pathlib import Path
from typing import Annotated

import typer

from cudamatrix.cli import options
from cudamatrix.model.errors import InputError

app = typer.Typer()

Stored = Annotated[Path, typer.Argument(help="A results.json, or its directory.")]


@app.command("diff")
def compare(old: Stored, new: Stored, as_json: options.Json = False, full: options.Full = False) -> None:
    """Say what changed between two runs. Exits 1 on a new regression, and 2 if NEW is unfinished."""
    from cudamatrix.report.terminal import print_diff
    from cudamatrix.results import diff, store

    older, newer = store.read(old), store.read(new)
    changed = diff.diff(older, newer)
    if as_json:
        print(json.dumps(diff.as_json(changed), indent=2))
    else:
        print_diff(changed, newer.run, full=full)
    if changed.regressions:
        raise typer.Exit(1)
    if changed.interrupted:
        raise InputError(
            f"the run in {new} was interrupted, so it may hide regressions", "Run it to its end."
        )
    if changed.unfinished:
        raise InputError(
            f"the run in {new} is unfinished, so it may hide regressions", "Run the same command again."
        )


@app.command("merge")
def merge_shards(
    shards: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The directory of every shard.")],
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="Where the whole run goes.")],
    baseline: options.Baseline = None,
    accept: options.Accept = None,
    full: options.Full = False,
) -> None:
    """Join the shards of a run, and exit as that run would."""
    from cudamatrix.commands.publish import publish
    from cudamatrix.report.files import require_replaceable
    from cudamatrix.results import store
    from cudamatrix.results.merge import merge

    old = store.read(baseline) if baseline else None  # before the merge, which may replace it
    require_replaceable(out)
    raise typer.Exit(publish(merge(shards, out, old, accept or ()), out, old, full=full))


@app.command()
def report(
    results: Stored,
    baseline: options.Baseline = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Where to. Default: beside the results.")
    ] = None,
    full: options.Full = False,
) -> None:
    """Write report.html, junit.xml and summary.md again, and print the report."""
    from cudamatrix.commands.publish import publish
    from cudamatrix.output import claim
    from cudamatrix.report.files import holds_reports, require_replaceable
    from cudamatrix.results import store

    old = store.read(baseline) if baseline else None
    stored, directory = store.read(results), store.locate(results).parent
    require_replaceable(out or directory)
    if out and out.resolve() != directory.resolve() and not holds_reports(out):
        claim(out, Path.cwd())
    publish(stored, directory, old, out, full)


@app.command()
def expect(results: Stored = Path(".cudamatrix")) -> None:
    """Print [[expect]] rules that cover a run's failures, for you to review."""
    from cudamatrix.report.rules import expect_rules
    from cudamatrix.results import store

    print(expect_rules(store.read(results).cells))
