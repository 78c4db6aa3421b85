"""The tables of matrix.toml."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from cudamatrix.model.cell import Stage


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)


class Axes(Table):
    platform: list[str] | None = None
    toolkit: list[str] | None = None
    cmake: list[str] | None = None
    hints: list[str] | None = None


class Profile(Axes):
    build: list[str] | None = None
    pairwise: bool = False


class GitSource(Table):
    git: str
    ref: str = "HEAD"


class SdistSource(Table):
    sdist: str


class Build(Axes):
    source: str | GitSource | SdistSource = "."
    files: list[str] = []
    workdir: str = "."
    packages: list[str] = []
    components: list[str] = []
    compiler: str = "supported"
    setup: list[str] = []
    run: list[str]
    check: list[str] = []
    env: dict[str, str] = {}
    network: bool = False
    artifacts: list[str] = []
    timeout: int = 1800


class Hints(Table):
    env: dict[str, str]


class ToolkitTable(Table):
    base: str | None = None
    root: str | None = None
    without: list[str] = []
    beside: list[str] = []
    image: str | None = None
    runfile: str | None = None
    sha256: str | None = None
    key: str | None = None


class When(Table):
    build: str | list[str] | None = None
    platform: str | list[str] | None = None
    toolkit: str | list[str] | None = None
    cmake: str | list[str] | None = None
    hints: str | list[str] | None = None


class Exclude(Table):
    when: When
    reason: str


class Expect(Table):
    when: When
    outcome: Literal["pass", "fail"] = "fail"
    cause: str | None = None
    stage: Stage | None = None
    match: str | None = None
    reason: str


class Tables(Table):
    matrix: Axes
    build: dict[str, Build]
    hints: dict[str, Hints] = {}
    toolkit: dict[str, ToolkitTable] = {}
    profile: dict[str, Profile] = {}
    exclude: list[Exclude] = []
    expect: list[Expect] = []


@dataclass(frozen=True)
class Matrix:
    """A matrix.toml that has been validated in full."""

    path: Path  # as the user gave it
    tables: Tables

    @property
    def folder(self) -> Path:
        return self.path.absolute().parent
