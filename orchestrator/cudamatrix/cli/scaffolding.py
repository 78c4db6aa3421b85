"""The command that starts a project off."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def init(
    demo: Annotated[
        bool, typer.Option("--demo", help="Write the reference bindings and their matrix instead.")
    ] = False,
) -> None:
    """Write a first matrix.toml for the project here."""
    from cudamatrix.scaffold.init import write_demo, write_matrix

    if demo:
        write_demo(Path.cwd())
        print("Wrote bindings/ and matrix.toml.")
    else:
        print(f"Wrote matrix.toml for this {write_matrix(Path.cwd()).system} project.")
    print("`cudamatrix list` shows its cells, and `cudamatrix run` runs them.")
