"""A cell with everything that its names stand for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from cudamatrix.model.cell import Cell, Toolkit
from cudamatrix.model.matrix import Build


@dataclass(frozen=True, slots=True)
class Job:
    cell: Cell
    build: Build
    toolkit: Toolkit
    hints: Mapping[str, str]  # variable -> value, with placeholders
    unset: tuple[str, ...] = ()  # variables of the install, taken away, to see whether the cell needs them
