"""A cell with everything that its names stand for."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from cudamatrix.model.axes import TABLE, variable_of
from cudamatrix.model.cell import Cell, Toolkit
from cudamatrix.model.matrix import Build


@dataclass(frozen=True, slots=True)
class Job:
    cell: Cell
    build: Build
    toolkit: Toolkit
    hints: Mapping[str, str]  # variable -> value, with placeholders
    unset: tuple[str, ...] = ()  # variables of the install, taken away, to see whether the cell needs them

    def __post_init__(self) -> None:
        object.__setattr__(self, "hints", MappingProxyType(dict(self.hints)))

    def __hash__(self) -> int:
        return hash((self.cell, self.build, self.toolkit, frozenset(self.hints.items()), self.unset))

    @property
    def compiler(self) -> str:
        return self.build.setting("compiler", self.cell) or "supported"

    @property
    def python(self) -> str | None:
        return self.build.setting("python", self.cell)

    @property
    def torch(self) -> str | None:
        return self.build.setting("torch", self.cell)

    @property
    def device(self) -> str | None:
        return self.build.setting("device", self.cell)

    @property
    def variables(self) -> dict[str, str]:
        """MATRIX_NAME for each of the user's own axes."""
        return {variable_of(name): value for name, value in self.cell.further if name not in TABLE}
