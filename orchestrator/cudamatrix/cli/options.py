"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from cudamatrix.plan.selection import Selection


FidelityChoice = Literal["assembled", "vendor"]  # the model's own would load pydantic for --help
MATRIX_FILE = Path("matrix.toml")
_PATTERN = "A glob or a version specifier; repeatable."

File = Annotated[Path, typer.Option("--file", "-f", help="The matrix.")]
Profile = Annotated[str | None, typer.Option("--profile", help="A [profile.NAME] of the matrix.")]
Builds = Annotated[list[str] | None, typer.Option("--build", help="Only these builds. A glob; repeatable.")]
Platforms = Annotated[
    list[str] | None, typer.Option("--platform", help="Only these platforms. A glob; repeatable.")
]
Toolkits = Annotated[list[str] | None, typer.Option("--toolkit", help=f"Only these toolkits. {_PATTERN}")]
CMakes = Annotated[list[str] | None, typer.Option("--cmake", help=f"Only these CMakes. {_PATTERN}")]
Hints = Annotated[list[str] | None, typer.Option("--hints", help="Only these hints. A glob; repeatable.")]
Where = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="NAME=PATTERN", help="Only these values of any axis; repeatable."),
]
Shard = Annotated[str | None, typer.Option("--shard", metavar="I/N", help="Only the I-th of N shards.")]
Cover = Annotated[
    bool,
    typer.Option("--cover", help="Only a few cells that cover each build, CUDA major and kind of install."),
]
Timings = Annotated[
    Path | None,
    typer.Option(
        "--timings", metavar="RESULTS", help="Deal the shards by the times in these earlier results."
    ),
]
Fidelity = Annotated[
    FidelityChoice,
    typer.Option("--fidelity", help="Assemble package and runfile, or use NVIDIA's own installers."),
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, help="Cells at a time. Default: by the engine's CPUs and memory."),
]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Full = Annotated[bool, typer.Option("--full", help="Print everything, and not only two screens.")]
Baseline = Annotated[
    Path | None, typer.Option("--baseline", metavar="RESULTS", help="Earlier results to compare with.")
]
Accept = Annotated[
    list[str] | None,
    typer.Option(
        "--accept",
        metavar="CELL",
        envvar="CUDAMATRIX_ACCEPT",
        help="These cells changed on purpose since the baseline. An id or a glob; repeatable.",
    ),
]


def selection(
    build: Builds, platform: Platforms, toolkit: Toolkits, cmake: CMakes, hints: Hints, where: Where
) -> "Selection":
    from cudamatrix.plan.selection import Selection, parse_where

    conditions = [parse_where(text) for text in where or ()]
    return Selection(build or (), platform or (), toolkit or (), cmake or (), hints or (), conditions)
