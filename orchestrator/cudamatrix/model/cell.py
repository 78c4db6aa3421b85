"""A cell, and the toolkit that its name stands for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from cudamatrix.model.axes import ABSENT as ABSENT
from cudamatrix.model.axes import AXES as AXES

Fidelity = Literal["assembled", "vendor"]
LATEST = "latest"
Stage = Literal["setup", "configure", "compile", "link", "check", "build"]


@dataclass(frozen=True, slots=True)
class Cell:
    """The axes as written. A cell with a `skip` is listed, and never run."""

    build: str
    platform: str
    toolkit: str
    cmake: str
    hints: str
    skip: str | None = None
    optional: tuple[tuple[str, str], ...] = ()  # the name and value of each optional axis, sorted by name
    excluded: bool = False  # the skip is one that an [[exclude]] rule asked for

    @property
    def axes(self) -> dict[str, str]:
        return dict(self.optional)

    def value(self, axis: str) -> str:
        """Of any axis. ABSENT for one that the cell does not have."""
        return str(getattr(self, axis)) if axis in AXES else self.axes.get(axis, ABSENT)

    @property
    def id(self) -> str:
        optional = "".join(f"/{name}={value}" for name, value in self.optional)
        return f"{self.build}/{self.platform}/{self.toolkit}/{self.cmake}/{self.hints}{optional}"


@dataclass(frozen=True)
class Release:
    """What a release of CUDA is made of."""

    name: str
    wheels: Mapping[str, str] = field(default_factory=dict, hash=False)  # extra -> "project==version"
    packages: Mapping[str, str] = field(default_factory=dict, hash=False)  # conda's or NVIDIA's -> version
    gcc: int | None = None  # the newest that its crt/host_config.h accepts
    runfile: str | None = None  # the x86-64 file's name
    sha256: Mapping[str, str] = field(default_factory=dict, hash=False)  # for "x86_64" and "sbsa"
    # The releases before it in the source that it was read from, oldest first. They are no part of a key.
    earlier: Sequence[str] = field(default=(), compare=False)


@dataclass(frozen=True)
class Toolkit:
    """`KIND-VERSION` or a `[toolkit.NAME]` table, with its version resolved to a release."""

    name: str
    kind: str  # a kind of the catalogue, or "image"
    release: str | None  # "12.8.1"; None for an image
    root: str | None = None
    without: tuple[str, ...] = ()
    beside: tuple[Toolkit, ...] = ()
    image: str | None = None
    runfile: str | None = None  # a URL or an absolute path
    sha256: str | None = None
    key: str | None = None  # a URL or an absolute path
    # LATEST, or a version that the catalogue lacks, until the kind's source is asked. `release` is a guess.
    wanted: str | None = None
    read: Release | None = None  # from that source, for a release that the catalogue lacks

    @property
    def series(self) -> str:
        """The release's major and minor, which name its directory and its packages."""
        return ".".join((self.release or "").split(".")[:2])
