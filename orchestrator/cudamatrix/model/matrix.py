"""The tables of matrix.toml. What depends on the catalogue or on another table is checked by `plan`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

from cudamatrix.model import forms
from cudamatrix.model.axes import ABSENT, TABLE
from cudamatrix.model.cell import Cell, Stage

_WHEN = 'The cells that the rule covers, such as { toolkit = "wheel-*" }.'


class Table(BaseModel):
    """A value: its lists and dicts are never changed in place. `model_copy(update=...)` gives another."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)

    def __hash__(self) -> int:
        # Not cached, since model_copy would carry the old hash over to the changed copy.
        return hash(json.dumps(self.model_dump(), sort_keys=True))


class AxisLists(Table):
    """What [matrix], a profile and a build have in common."""

    platform: list[str] | None = Field(default=None, min_length=1, description="OS and CPU: debian-12.")
    toolkit: list[str] | None = Field(
        default=None, min_length=1, description="KIND-VERSION, such as runfile-12.8, or a [toolkit.NAME]."
    )
    cmake: list[str] | None = Field(
        default=None, description='Versions, in quotes. "3.31" is its newest patch; "-" is no CMake.'
    )
    hints: list[str] | None = Field(
        default=None, min_length=1, description="Built-in hints, such as cuda-home, or a [hints.NAME]."
    )
    python: list[forms.Python] | None = Field(default=None, description='CPython releases, such as "3.12".')
    torch: list[forms.Torch] | None = Field(
        default=None, description='PyTorch releases. "matching" is the newest one built for the toolkit.'
    )
    axes: dict[forms.AxisName, list[forms.AxisValue]] = Field(
        default={}, max_length=20, description="Your own axes. Commands see each as MATRIX_NAME."
    )

    def given(self) -> dict[str, list[str] | str]:
        """What this table itself says of each axis. A string, like an empty list, means no such axis."""
        built_in = {name: getattr(self, name) for name in TABLE if name in self.model_fields_set}
        built_in.pop("build", None)  # a profile's patterns, and no values
        return {**self.axes, **built_in}


class Axes(AxisLists):
    """The cells are the product of these lists."""

    compiler: list[forms.Compiler] | None = Field(default=None, description="Host compilers: gcc-12, clang.")
    device: list[forms.Device] | None = Field(default=None, description='Simulated GPUs: sm_86; "-" is none.')


class Profile(Axes):
    """Overrides [matrix] when chosen with --profile."""

    build: list[str] | None = Field(default=None, min_length=1, description="Only these builds; globs.")
    pairwise: bool = Field(default=False, description="Only enough cells to cover each pair of axis values.")


class GitSource(Table):
    """A git repository, with its submodules."""

    git: forms.Operand = Field(description="The repository's URL or path.")
    ref: forms.Operand = Field(default="HEAD", description="A branch, a tag or a commit.")


class SdistSource(Table):
    """A Python source distribution."""

    sdist: forms.Operand = Field(description="A requirement, such as pycuda==2026.1, or an archive's path.")


def _source_tag(source: object) -> str:
    """Picks one member of the union, so that a mistake draws one complaint and not three."""
    if isinstance(source, dict):
        return "SdistSource" if "sdist" in source else "GitSource"
    return type(source).__name__ if isinstance(source, Table) else "directory"


Source = Annotated[
    Annotated[forms.Directory, Tag("directory")]
    | Annotated[GitSource, Tag("GitSource")]
    | Annotated[SdistSource, Tag("SdistSource")],
    Discriminator(_source_tag),
]


class When(Table):
    """Matches a cell when every axis given does. A list matches when any of its patterns does."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str | list[str]]  # the user's own axes

    build: str | list[str] | None = Field(default=None, description="Names or globs.")
    platform: str | list[str] | None = Field(default=None, description="Names or globs.")
    toolkit: str | list[str] | None = Field(default=None, description="Names, globs or version specifiers.")
    cmake: str | list[str] | None = Field(default=None, description="Versions, globs or version specifiers.")
    hints: str | list[str] | None = Field(default=None, description="Names or globs.")
    compiler: str | list[str] | None = Field(default=None, description="Names or globs.")
    device: str | list[str] | None = Field(default=None, description="Names or globs.")
    python: str | list[str] | None = Field(default=None, description="Versions, globs or version specifiers.")
    torch: str | list[str] | None = Field(default=None, description="Versions, globs or version specifiers.")

    def patterns(self) -> dict[str, str | list[str]]:
        """By axis, for the axes that are given."""
        return {axis: patterns for axis, patterns in self if patterns is not None}


class PublishedWheel(Table):
    """A wheel on the package index."""

    wheel: forms.Operand = Field(description="A requirement, such as cupy-cuda12x==13.4.1.")


def _origin_tag(origin: object) -> str:
    is_wheel = isinstance(origin, PublishedWheel) or (isinstance(origin, dict) and "wheel" in origin)
    return "PublishedWheel" if is_wheel else "When"


def _shape_tag(value: object) -> str:
    return "list" if isinstance(value, list) else "str"


Origin = Annotated[
    Annotated[When, Tag("When")] | Annotated[PublishedWheel, Tag("PublishedWheel")],
    Discriminator(_origin_tag),
]
OneOrMoreCompilers = Annotated[
    Annotated[forms.Compiler, Tag("str")] | Annotated[list[forms.Compiler], Tag("list")],
    Discriminator(_shape_tag),
]
OneOrMoreDevices = Annotated[
    Annotated[forms.Device, Tag("str")] | Annotated[list[forms.Device], Tag("list")],
    Discriminator(_shape_tag),
]


class Build(AxisLists):
    """A source tree and its commands. An axis given here overrides [matrix] and the profile."""

    source: Source = Field(
        default=".", description="A directory relative to this file, { git, ref } or { sdist }."
    )
    from_: Origin | None = Field(
        default=None,
        alias="from",
        description="Start with the artifacts of the one cell that these patterns leave, or with { wheel }.",
    )
    files: list[forms.Line] = Field(default=[], description="Copy only these; gitignore-style patterns.")
    workdir: forms.Inside = Field(default=".", description="Where commands run, inside the source.")
    packages: list[forms.Package] = Field(default=[], description="OS packages.")
    components: list[str] = Field(default=[], description="Toolkit components beyond the default ones.")
    compiler: OneOrMoreCompilers = Field(
        default="supported", description="supported, default, gcc-N, clang or clang-N. A list is an axis."
    )
    device: OneOrMoreDevices = Field(
        default=ABSENT, description="A simulated GPU, such as sm_86. A list is an axis."
    )
    requires: list[forms.Operand] = Field(default=[], description="Python packages, installed before setup.")
    setup: list[forms.Words] = Field(default=[], description="Commands with network, shared by the cells.")
    run: list[forms.Words] = Field(min_length=1, description="The commands of the build under test.")
    check: list[forms.Words] = Field(default=[], description="Commands that test what was built; untraced.")
    uses: list[forms.Line] = Field(default=[], description="Globs that must each match a key of `found`.")
    env: dict[forms.Variable, forms.Text] = Field(default={}, description="Variables, taken literally.")
    network: bool = Field(default=False, description="Give run and check the network. Never cached.")
    artifacts: list[forms.Inside] = Field(default=[], description="Globs, relative to workdir, to keep.")
    gpu: bool = Field(default=False, description="Give check the engine's GPUs.")
    driver_stub: bool = Field(
        default=False, description="Let check load the toolkit's libcuda stub as libcuda.so.1."
    )
    compile_cache: Literal["auto", "never"] = Field(
        default="auto", description="auto compiles each file once for all cells; never does so in each."
    )
    memory: int | None = Field(
        default=None,
        ge=64,
        le=2**30,
        description="A cell's limit in MB, instead of its share of the engine's.",
    )
    timeout: int = Field(
        default=1800, gt=0, le=1_000_000, description="Seconds for run and check together, and for setup."
    )

    def setting(self, axis: str, cell: Cell) -> str | None:
        """The cell's value of a further axis, or else this build's string. None for "-" and for neither."""
        value = cell.axes.get(axis, getattr(self, axis))
        return value if isinstance(value, str) and value != ABSENT else None


class Hints(Table):
    """What the environment tells a build about the toolkit."""

    env: dict[forms.Variable, forms.Text] = Field(description="Variables; may use {root}, {bin}, {lib}, ...")


class ToolkitTable(Table):
    """Either `image` alone, or `base` with what differs from it."""

    base: str | None = Field(default=None, description="KIND-VERSION, such as runfile-12.8.")
    root: forms.Root | None = Field(default=None, description="Install in this directory.")
    without: list[str] = Field(default=[], description="Components to leave out.")
    beside: list[str] = Field(default=[], description="Further toolkits to install too.")
    image: forms.Image | None = Field(default=None, description="A container image, used as it is.")
    runfile: forms.Location | None = Field(default=None, description="An installer's URL or path.")
    sha256: forms.Sha256 | None = Field(default=None, description="The runfile's checksum.")
    key: forms.Location | None = Field(default=None, description="The repository's signing key: URL or path.")


class Exclude(Table):
    """Cells that are skipped."""

    when: When = Field(description=_WHEN)
    reason: forms.Words = Field(description="Shown with each skipped cell.")


class Expect(Table):
    """Cells that are known to fail. One that passes against its rule is reported too."""

    when: When = Field(description=_WHEN)
    outcome: Literal["pass", "fail"] = Field(
        default="fail", description="pass makes an exception to earlier rules."
    )
    cause: str | None = Field(default=None, description="The failure must have this cause.")
    stage: Stage | None = Field(default=None, description="The failure must be at this stage.")
    match: forms.Words | None = Field(default=None, description="Plain text that the log must hold.")
    reason: forms.Words = Field(description="Shown with each cell that the rule covers.")


class Tables(Table):
    """What cudamatrix builds, against which CUDA installs, and what it should expect."""

    matrix: Axes = Field(description="The axes: a [matrix] table with at least toolkit.")
    build: dict[forms.Name, Build] = Field(min_length=1, description="A [build.NAME] table for each build.")
    hints: dict[forms.Name, Hints] = {}
    toolkit: dict[forms.Name, ToolkitTable] = {}
    profile: dict[forms.Name, Profile] = Field(default={}, max_length=100)
    exclude: list[Exclude] = Field(default=[], max_length=10_000)
    expect: list[Expect] = []


@dataclass(frozen=True)
class Matrix:
    """A matrix.toml that has been validated in full."""

    path: Path  # as the user gave it
    tables: Tables

    @property
    def directory(self) -> Path:
        return self.path.absolute().parent
