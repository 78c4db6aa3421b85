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
    from cudamatrix.init.write import write_demo, write_matrix

    if demo:
        write_demo(Path.cwd())
        print("Wrote bindings/, finders/ and matrix.toml.")
        print("`cudamatrix list` shows its cells, and `cudamatrix run` runs them.")
        return
    draft = write_matrix(Path.cwd())
    kind = f"{draft.system} project" if draft.torch is None else "PyTorch extension"
    print(f"Wrote matrix.toml for this {kind}.")
    for decision in draft.decisions:
        print(f"To decide: {decision}")
    print("`cudamatrix list` shows its cells, and `cudamatrix run` runs them. Start with one:")
    print(f"  {draft.first_cell_command}")
