"""results.json, schema 1. Fields are only ever added, each with a default."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from cudamatrix.model.axes import ABSENT, AXES, LATEST, axis_named
from cudamatrix.model.cell import Fidelity, Stage

TorchAbi = Literal["stable", "release"]
Outcome = Literal["pass", "fail", "error", "skip", "unfinished"]
NO_ANSWER = ("error", "unfinished")  # the outcomes that say nothing about the cell
CUDA_NOT_USED = "cuda-not-used"  # the warning of a pass whose build used no file of a toolkit
TORCH_REPLACED = "torch-replaced"
TORCH_MISMATCH = "torch-cuda-mismatch"  # the cause where PyTorch was built for another CUDA


class Record(BaseModel):
    # Fields of a later release survive a merge or a report by this one.
    model_config = ConfigDict(frozen=True, extra="allow", validate_by_name=True, serialize_by_alias=True)


class Copy(Record):
    """One place that a toolkit file was taken from."""

    path: str
    realpath: str
    toolkit: str | None = None
    via: str = Field(description="flag, env:NAME or default.")

    @property
    def came_with_torch(self) -> bool:
        """Whether it is of NVIDIA's wheels that the `torch` axis installs."""
        toolkit = self.toolkit or ""
        return toolkit.startswith("torch-") and toolkit.endswith("-wheels")


class Found(Copy):
    others: list[Copy] = []

    @property
    def copies(self) -> tuple[Copy, ...]:
        return (self, *self.others)


class Loaded(Found):
    """A library that `check` really mapped."""

    via: str = Field(description="rpath, env:LD_LIBRARY_PATH, ldconfig, default, or path.")


Files = Mapping[str, Found]  # a cell's `found` or `loaded`


class Binary(Record):
    """An ELF file among the artifacts."""

    path: str = Field(description="The artifact's path; for a file in an archive, ARCHIVE/MEMBER.")
    needed: list[str] = []
    runpath: list[str] = []
    architectures: list[str] = Field(default=[], description="Such as sm_80 and compute_80.")
    concatenated: bool = Field(
        default=False, exclude_if=operator.not_, description="It has GPU code from `nvcc --concat`."
    )
    glibc: str | None = Field(default=None, description="The newest GLIBC_ version that it needs: 2.34.")
    glibcxx: str | None = Field(default=None, description="The same of libstdc++'s GLIBCXX_: 3.4.29.")
    cxxabi: str | None = Field(default=None, description="The same of libstdc++'s CXXABI_: 1.3.13.")
    torch_abi: TorchAbi | None = Field(
        default=None,
        description="Whether it imports only PyTorch's stable C names, or C++ ones too.",
    )


def _is_none(value: object) -> bool:
    return value is None


class FileCost(Record):
    """What a source file takes to compile when none of it is in the compile cache."""

    file: str = Field(description="Relative to the build's workdir, if it is in there.")
    seconds: FiniteFloat = Field(ge=0, description="CPU time, of all its steps together.")
    megabytes: int = Field(ge=0, description="The peak memory of its largest step.")
    threaded_megabytes: int | None = Field(
        default=None,
        ge=0,
        exclude_if=_is_none,
        description="With `nvcc --threads`, the most that the steps which may run at once hold together.",
    )

    @property
    def megabytes_of_job(self) -> int:
        return self.threaded_megabytes or self.megabytes


class Compiles(Record):
    """Code generation steps that the compile cache answered, and those that ran."""

    hits: int = 0
    misses: int = 0
    files: int = Field(default=0, description="The source files compiled; twice counts twice.")
    seconds: FiniteFloat = Field(default=0.0, description="The CPU time of all files, as if none was a hit.")
    slowest: list[FileCost] = Field(default=[], description="Up to ten files, slowest first.")
    largest: list[FileCost] = Field(default=[], description="Up to ten files, most memory first.")


class Resolved(Record):
    toolkit: str | None = None
    cmake: str | None = None
    python: str | None = Field(default=None, exclude_if=_is_none)
    torch: str | None = Field(default=None, exclude_if=_is_none)
    torch_cuda: str | None = Field(
        default=None, exclude_if=_is_none, description="The CUDA series that this PyTorch was built for."
    )


class Result(Record):
    id: str
    build: str
    platform: str
    toolkit: str
    cmake: str
    hints: str
    axes: dict[str, str] = Field(default={}, description="The optional axes that the cell has, by name.")
    resolved: Resolved = Resolved()
    fidelity: Fidelity | None = None
    emulation: Literal["qemu", "wine"] | None = None
    simulated: str | None = Field(default=None, description="The GPU that a stand-in driver reported: sm_86.")
    outcome: Outcome
    excluded: bool = Field(default=False, description="A skip that an [[exclude]] rule asked for.")
    warnings: list[str] = Field(default=[], description="Ids, such as cuda-not-used.")
    notes: list[str] = Field(default=[], description="What else a reader of this outcome should know.")
    as_expected: bool = True
    cached: bool = False
    shard: int | None = Field(
        default=None, ge=1, exclude_if=_is_none, description="The one that had the cell."
    )
    seconds: FiniteFloat = 0.0
    seconds_saved: FiniteFloat = Field(
        default=0.0,
        exclude_if=operator.not_,
        description="About how much longer it would have taken without the compile cache.",
    )
    stage: Stage | None = None
    cause: str | None = None
    missing: str | None = Field(
        default=None, description="The file or program that a failed build could not find."
    )
    command: str | None = Field(default=None, description="The command that failed.")
    excerpt: str | None = None
    reason: str | None = Field(
        default=None,
        description="Of a skip, an error or an unfinished cell, or of the [[expect]] rule that covers it.",
    )
    found: dict[str, Found] = {}
    mixed: bool = False
    loaded: dict[str, Loaded] = Field(default={}, description="By the name that was asked for.")
    not_loaded: dict[str, list[str]] = Field(
        default={},
        description="Each CUDA library whose last search in `check` failed, with the directories searched.",
    )
    binaries: list[Binary] = []
    compiles: Compiles | None = None
    image: str | None = Field(default=None, description="The id of the image that the cell ran in.")
    artifacts: list[str] = Field(default=[], description="Relative to results.json, like log.")
    log: str | None = None

    def value(self, axis: str) -> str:
        """Of any axis. ABSENT for one that the cell does not have."""
        return str(getattr(self, axis)) if axis in AXES else self.axes.get(axis, ABSENT)

    def version(self, axis: str) -> str | None:
        """What that value resolved to. A cell that never got so far has only the version as written."""
        if not axis_named(axis).versioned:
            return None
        resolved: str | None = getattr(self.resolved, axis)
        written = self.axes.get(axis, ABSENT)
        return resolved or (written if written[:1].isdigit() else None)

    def follows_releases(self, axis: str) -> bool:
        """Whether its id has a word, such as latest or matching, that a new release gives a new meaning."""
        written = self.value(axis)
        if axis == "toolkit":
            return written.endswith(f"-{LATEST}")
        return axis_named(axis).versioned and written[:1].isalpha()


class Shard(Record):
    index: int = Field(ge=1)
    count: int = Field(ge=1)

    @model_validator(mode="after")
    def _within_count(self) -> Shard:
        if self.index > self.count:
            raise ValueError(f"there is no shard {self.index} of {self.count}")
        return self


class Run(Record):
    """What is needed to repeat a run, and to tell whether two shards belong together."""

    cudamatrix: str | None = None
    started: str | None = Field(default=None, description="ISO 8601, UTC.")
    seconds: FiniteFloat = 0.0
    matrix: str = Field(default="matrix.toml", description="The path as the user gave it.")
    profile: str | None = None
    fidelity: Fidelity = "assembled"
    plan: str | None = Field(
        default=None, description="A digest of the matrix and of the cells selected, before sharding."
    )
    shard: Shard | None = None
    planned: int | None = Field(default=None, description="The number of cells selected, before sharding.")
    left_out: int = Field(default=0, description="Cells that a pairwise profile or --cover dropped.")
    cover: bool = Field(
        default=False, exclude_if=operator.not_, description="Whether --cover chose the cells."
    )
    base: str | None = Field(
        default=None, exclude_if=_is_none, description="The commit that --base built, to compare with."
    )
    interrupted: bool = False
    engine: str | None = None
    sources: dict[str, str] = Field(default={}, description="For each build, a digest of its source.")
    images: dict[str, str] = Field(default={}, description="For each platform, the id of its image.")


class History(Record):
    """What a run keeps of its baseline, for the run that is compared with it in turn."""

    cells: list[Result] = Field(default=[], description="Earlier results of broken cells, oldest first.")
    accepted: list[str] = Field(default=[], description="The cells whose regression --accept ended.")


class Results(Record):
    schema_: Literal[1] = Field(1, alias="schema")
    run: Run = Run()
    history: History = History()
    cells: list[Result]
