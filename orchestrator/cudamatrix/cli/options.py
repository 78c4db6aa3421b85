"""The options that several commands share."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class FidelityChoice(StrEnum):
    assembled = "assembled"
    vendor = "vendor"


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
Shard = Annotated[str | None, typer.Option("--shard", metavar="I/N", help="Only the I-th of N shards.")]
Fidelity = Annotated[
    FidelityChoice,
    typer.Option("--fidelity", help="Assemble package and runfile, or use NVIDIA's own installers."),
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, help="Cells at a time. Default: by the engine's CPUs and memory."),
]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Baseline = Annotated[
    Path | None, typer.Option("--baseline", metavar="RESULTS", help="Earlier results to compare with.")
]
