"""The command that gives a project a way to find CUDA."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


class BuildSystem(str, Enum):
    cmake = "cmake"
    setuptools = "setuptools"
    torch = "torch"


@app.command()
def finder(
    system: Annotated[BuildSystem, typer.Argument(help="How the project is built.")],
    out: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The file to write, or a directory for it.")
    ] = None,
) -> None:
    """Write a file that finds CUDA in every kind of install, for the project's build to use."""
    from cudamatrix.finder import usage, write_finder

    target = write_finder(system.value, out)
    print(f"Wrote {target}.\n\n{usage(system.value, target)}")
