"""The tables of matrix.toml. What depends on the catalogue or on another table is checked by `plan`."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, create_model

from cudamatrix import axes
from cudamatrix.model import forms
from cudamatrix.model.axes import ABSENT, AXES, all_axes
from cudamatrix.model.cell import Cell, Stage

_WHEN = 'The cells that the rule covers, such as { toolkit = "wheel-*" }.'
_Class = TypeVar("_Class", bound=type[BaseModel])


class Table(BaseModel):
    """A value: its lists and dicts are never changed in place. `model_copy(update=...)` gives another."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)

    def __hash__(self) -> int:
        # Not cached, since model_copy would carry the old hash over to the changed copy.
        return hash(json.dumps(self.model_dump(), sort_keys=True))


def _with_fields(fields: dict[str, Any]) -> Callable[[_Class], _Class]:
    """Gives a table the fields that only the registry of axes knows."""

    def extend(table: _Class) -> Any:
        return create_model(table.__name__, __base__=table, __doc__=table.__doc__, **fields)

    return extend


def _list_fields() -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for axis in axes.registry().values():
        value: Any = Annotated[str, axis.form]
        fields[axis.name] = list[value] | None, Field(default=None, description=axis.description)
    return fields


def _string_or_list_fields() -> dict[str, Any]:
    """For a build. The tags pick one member of the union, so that a mistake draws one complaint."""
    fields: dict[str, Any] = {}
    shape = Discriminator(lambda written: "list" if isinstance(written, list) else "str")
    for axis in axes.registry().values():
        if axis.takes_string:
            value: Any = Annotated[str, axis.form]
            either: Any = Annotated[value, Tag("str")] | Annotated[list[value], Tag("list")]
            description = f"{axis.description.removesuffix('.')}; a string is one value for every cell."
            fields[axis.name] = Annotated[either, shape], Field(default=axis.default, description=description)
    return fields


def _pattern_fields() -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for axis in all_axes().values():
        patterns = "Values, globs or version specifiers" if axis.versioned else "Values or globs"
        description = f"{patterns}, of which one must match the cell's {axis.title}."
        fields[axis.name] = str | list[str] | None, Field(default=None, description=description)
    return fields


@_with_fields(_list_fields())
class Axes(Table):
    """The cells are the product of these lists."""

    platform: list[str] | None = Field(
        default=None, min_length=1, description="Each an OS and a CPU, such as debian-13 or rocky-9."
    )
    toolkit: list[str] | None = Field(
        default=None,
        min_length=1,
        description="CUDA installs: KIND-VERSION, as in runfile-12.8 or wheel-latest, or a [toolkit.NAME].",
    )
    hints: list[str] | None = Field(
        default=None,
        min_length=1,
        description="What the environment says about the toolkit: built-in hints, or a [hints.NAME].",
    )
    axes: dict[forms.AxisName, list[forms.AxisValue]] = Field(
        default={}, max_length=20, description="Your own axes, whose values commands see as MATRIX_NAME."
    )

    def given(self) -> dict[str, list[str] | str]:
        """What this table itself says of each axis. A string, like an empty list, means no such axis."""
        built_in = {name: getattr(self, name) for name in all_axes() if name in self.model_fields_set}
        built_in.pop("build", None)  # a profile's patterns, and no values
        return {**self.axes, **built_in}


class Profile(Axes):
    """Overrides [matrix] when chosen with --profile."""

    build: list[str] | None = Field(
        default=None, min_length=1, description="Keeps only the builds that match these names or globs."
    )
    pairwise: bool = Field(
        default=False, description="Keeps only enough cells for every two axis values that can meet to do so."
    )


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


@_with_fields(_pattern_fields())
class When(Table):
    """Matches a cell when every axis given does. A list matches when any of its patterns does."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str | list[str]]  # the user's own axes

    def patterns(self) -> dict[str, str | list[str]]:
        """By axis, for the axes that are given."""
        return {axis: patterns for axis, patterns in self if patterns is not None}


class PublishedWheel(Table):
    """A wheel on the package index."""

    wheel: forms.Operand = Field(description="A requirement, such as cupy-cuda12x==13.4.1.")


def _origin_tag(origin: object) -> str:
    is_wheel = isinstance(origin, PublishedWheel) or (isinstance(origin, dict) and "wheel" in origin)
    return "PublishedWheel" if is_wheel else "When"


Origin = Annotated[
    Annotated[When, Tag("When")] | Annotated[PublishedWheel, Tag("PublishedWheel")],
    Discriminator(_origin_tag),
]


@_with_fields(_string_or_list_fields())
class Build(Axes):
    """A source tree and its commands. An axis given here overrides [matrix] and the profile."""

    source: Source = Field(
        default=".", description="A directory relative to this file, { git, ref } or { sdist }."
    )
    from_: Origin | None = Field(
        default=None,
        alias="from",
        description="In place of a source, a { wheel }, or the artifacts of the one cell that matches, "
        'where "same" matches the consumer\'s own value.',
    )
    files: list[forms.Line] = Field(
        default=[], description="Copies only the files that match these gitignore-style patterns."
    )
    workdir: forms.Inside = Field(default=".", description="Where commands run, inside the source.")
    packages: list[forms.Package] = Field(default=[], description="OS packages, installed before setup.")
    components: list[str] = Field(default=[], description="Toolkit components beyond the default ones.")
    requires: list[forms.Operand] = Field(
        default=[], description="Python packages, written as pip's requirements and installed before setup."
    )
    setup: list[forms.Words] = Field(
        default=[], description="Commands that have the network but no hints, and whose work the cells share."
    )
    run: list[forms.Words] = Field(
        min_length=1, description="The commands under test, whose use of toolkit files is recorded in found."
    )
    check: list[forms.Words] = Field(
        default=[], description="Commands after run, whose loads of CUDA libraries are recorded in loaded."
    )
    uses: list[forms.Line] = Field(
        default=[], description="Globs that must each match a key of found, or the cell fails."
    )
    env: dict[forms.Variable, forms.Text] = Field(
        default={}, description="Variables, taken literally, over which the hints are applied."
    )
    network: bool = Field(
        default=False, description="Gives run and check the network, so the cell is never cached."
    )
    artifacts: list[forms.Inside] = Field(
        default=[], description="Globs, relative to workdir, of the files to save from each cell."
    )
    gpu: bool = Field(
        default=False, description="Gives run and check the engine's GPUs, so the cell is never cached."
    )
    driver_stub: bool = Field(default=False, description="Lets check load NVIDIA's stub as libcuda.so.1.")
    compile_cache: Literal["auto", "never"] = Field(
        default="auto", description='Whether cells share compiled objects: "auto" or "never".'
    )
    memory: int | None = Field(
        default=None,
        ge=64,
        le=2**30,
        description="A cell's memory limit in MiB, in place of its share of the engine's.",
    )
    timeout: int = Field(
        default=1800,
        gt=0,
        le=1_000_000,
        description="Seconds for run and check together, and separately for setup.",
    )

    def same_axes(self) -> list[str]:
        """Those on which `from` wants each cell's producer to have the cell's own value."""
        patterns = self.from_.patterns() if isinstance(self.from_, When) else {}
        # No build can start from itself, so there the word can only be a name.
        return [axis for axis, pattern in patterns.items() if pattern == "same" and axis != "build"]

    def setting(self, axis: str, cell: Cell) -> str | None:
        """The cell's value, or else this build's string, or else the axis's default. None for "-"."""
        value = cell.value(axis) if axis in AXES else cell.axes.get(axis, getattr(self, axis))
        if not isinstance(value, str):
            value = axes.registry()[axis].default
        return None if value == ABSENT else value


class Hints(Table):
    """What the environment tells a build about the toolkit."""

    env: dict[forms.Variable, forms.Text] = Field(
        description="Variables, whose values may hold placeholders such as {root}, {bin} and {PATH}."
    )


class ToolkitTable(Table):
    """Either `image` alone, or `base` with what differs from it."""

    base: str | None = Field(default=None, description="The KIND-VERSION to start from, such as conda-12.8.")
    root: forms.Root | None = Field(
        default=None, description="A directory to install in, with no /usr/local/cuda link to it."
    )
    without: list[str] = Field(default=[], description="Components to leave out.")
    beside: list[str] = Field(default=[], description="Other toolkits to install too, KIND-VERSION or NAME.")
    image: forms.Image | None = Field(default=None, description="A container image, used as it is.")
    runfile: forms.Location | None = Field(
        default=None, description="An installer's URL, or its path relative to this file, which needs sha256."
    )
    sha256: forms.Sha256 | None = Field(
        default=None, description="The checksum of runfile, or one that replaces that of NVIDIA's runfile."
    )
    key: forms.Location | None = Field(
        default=None, description="The URL or path of the repository's signing key, in place of NVIDIA's."
    )


class Exclude(Table):
    """Cells that are skipped."""

    when: When = Field(description=_WHEN)
    reason: forms.Words = Field(description="The text shown with each skipped cell.")


class Expect(Table):
    """Cells that are known to fail. One that passes against its rule is reported too."""

    when: When = Field(description=_WHEN)
    outcome: Literal["pass", "fail"] = Field(
        default="fail", description='Either "fail", or "pass" for an exception to earlier rules.'
    )
    cause: str | None = Field(default=None, description="The failure must have this cause, or a case of it.")
    stage: Stage | None = Field(default=None, description="The failure must be at this stage.")
    match: forms.Words | None = Field(default=None, description="Plain text that the log must hold.")
    reason: forms.Words = Field(description="The text shown with each cell that the rule covers.")


class Tables(Table):
    """What cudamatrix builds, against which CUDA installs, and what it should expect."""

    matrix: Axes = Field(description="The axes: a [matrix] table with at least toolkit.")
    build: dict[forms.Name, Build] = Field(min_length=1, description="A [build.NAME] table for each build.")
    hints: dict[forms.Name, Hints] = Field(default={}, description="Your own hints, each a [hints.NAME].")
    toolkit: dict[forms.Name, ToolkitTable] = Field(
        default={}, description="Images and changed installs, each a [toolkit.NAME]."
    )
    profile: dict[forms.Name, Profile] = Field(
        default={}, max_length=100, description="Other axes for --profile to choose, each a [profile.NAME]."
    )
    exclude: list[Exclude] = Field(default=[], max_length=10_000, description="Rules that skip cells.")
    expect: list[Expect] = Field(default=[], description="Rules that say which cells are known to fail.")


@dataclass(frozen=True)
class Matrix:
    """A matrix.toml that has been validated in full."""

    path: Path  # as the user gave it
    tables: Tables

    @property
    def directory(self) -> Path:
        return self.path.absolute().parent
