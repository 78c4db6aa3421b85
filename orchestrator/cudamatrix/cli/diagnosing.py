"""`diagnose` and `collect`: the commands that need no Docker and no matrix."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from cudamatrix.cli.options import Json

app = typer.Typer()


@app.command()
def diagnose(
    report: Annotated[
        Path | None, typer.Argument(help="A log or an issue's text, up to 64 MB. Default: standard input.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Give the facts and likely causes in a bug report, and what to ask the reporter."""
    from cudamatrix.diagnose import report as reports
    from cudamatrix.diagnose.terminal import render

    if report is None and sys.stdin.isatty():
        print("Paste the report, then press Ctrl-D (Ctrl-Z and Enter on Windows).", file=sys.stderr)
    diagnosis = reports.diagnose(reports.read_report(report))
    text = json.dumps(diagnosis.as_json(), indent=2) if as_json else render(diagnosis)
    # A report can hold characters that the terminal's encoding lacks.
    sys.stdout.buffer.write(f"{text}\n".encode(sys.stdout.encoding, "replace"))


@app.command()
def collect() -> None:
    """Print the script that a reporter runs to describe their CUDA installs."""
    from cudamatrix.diagnose.collected import script

    print(script(), end="")
