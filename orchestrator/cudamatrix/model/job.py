"""A cell with everything that its names stand for."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from cudamatrix.model.axes import all_axes, variable_of
from cudamatrix.model.cell import Cell, Fidelity, Toolkit
from cudamatrix.model.installation import Installation
from cudamatrix.model.matrix import Build


@dataclass(frozen=True, slots=True)
class Checkout:
    """A directory that holds one commit of a source, for as long as a job is run from it."""

    commit: str
    source: Path
    matrix: Path  # where the matrix file would be in it, since that is no part of a source


@dataclass(frozen=True, slots=True)
class Job:
    cell: Cell
    build: Build
    toolkit: Toolkit
    hints: Mapping[str, str]  # variable -> value, with placeholders
    unset: tuple[str, ...] = ()  # variables of the install, taken away, to see whether the cell needs them
    fidelity: Fidelity = "assembled"
    producer: "Job | None" = None  # whose artifacts it starts with
    checkout: Checkout | None = None  # in place of the build's source
    edits: tuple[tuple[str, bytes], ...] = ()  # files, by name, that replace or join those of the source
    installation: Installation | None = None  # what the build's commands were written from, with no source

    def __post_init__(self) -> None:
        object.__setattr__(self, "hints", MappingProxyType(dict(self.hints)))

    def __hash__(self) -> int:
        return hash((self.cell, self.build, self.toolkit, frozenset(self.hints.items()), self.unset))

    @property
    def producers(self) -> "list[Job]":
        """Its producer, that one's own, and so on."""
        return [self.producer, *self.producer.producers] if self.producer else []

    def setting(self, axis: str) -> str | None:
        """The value of an axis of `cudamatrix.axes`, whether the id or the build gives it. None for "-"."""
        return self.build.setting(axis, self.cell)

    @property
    def compiler(self) -> str:
        return str(self.setting("compiler"))

    @property
    def python(self) -> str | None:
        return self.setting("python")

    @property
    def torch(self) -> str | None:
        return self.setting("torch")

    @property
    def device(self) -> str | None:
        return self.setting("device")

    @property
    def variables(self) -> dict[str, str]:
        """MATRIX_NAME for each of the user's own axes."""
        return {variable_of(name): value for name, value in self.cell.optional if name not in all_axes()}
