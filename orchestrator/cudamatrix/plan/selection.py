"""The selectors of the command line: --toolkit, --where and the others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cudamatrix.model.axes import AXES
from cudamatrix.model.cell import Cell
from cudamatrix.model.errors import InputError, quoted
from cudamatrix.model.matrix import Matrix
from cudamatrix.patterns import matches
from cudamatrix.plan.axes import check_axis, check_pattern, version_of
from cudamatrix.plan.mistakes import at, suggestion


@dataclass(frozen=True)
class Selection:
    """The patterns of the selectors. An axis with none keeps all its values."""

    build: Sequence[str] = ()
    platform: Sequence[str] = ()
    toolkit: Sequence[str] = ()
    cmake: Sequence[str] = ()
    hints: Sequence[str] = ()
    where: Sequence[tuple[str, str]] = ()  # any axis, and a pattern

    def patterns(self) -> dict[str, list[str]]:
        """By axis, for the axes that have any."""
        by_axis = {axis: list(getattr(self, axis)) for axis in AXES}
        for axis, pattern in self.where:
            by_axis.setdefault(axis, []).append(pattern)
        return {axis: patterns for axis, patterns in by_axis.items() if patterns}


def parse_where(text: str) -> tuple[str, str]:
    """Takes `python>=3.12` for `python=>=3.12`, since that is how people write it."""
    separator = r"=(?!=[^=])|(?=[<>!~]|==)"  # an = of its own, or nothing before a specifier
    parts = re.fullmatch(rf"\s*([\w-]+)\s*(?:{separator})\s*(\S.*?)\s*", text)
    if not parts:
        raise InputError(
            f"--where: {quoted(text)} is not NAME=PATTERN",
            "Write it as --where python=3.12, or in quotes as --where 'python=>=3.12'.",
        )
    return parts[1], parts[2]


def select(matrix: Matrix, cells: list[Cell], selection: Selection) -> list[Cell]:
    """Refuses selectors that leave no cell."""
    given: list[str] = []
    for axis, patterns in selection.patterns().items():
        option = f"--{axis}" if axis in AXES else "--where"
        with at(option):
            check_axis(matrix, axis)
            for pattern in patterns:
                check_pattern(matrix, axis, pattern)
                given.append(f"{option} {quoted(pattern if axis in AXES else f'{axis}={pattern}')}")
        remaining = narrowed(matrix, cells, axis, patterns)
        if not remaining:
            advice = suggestion(patterns[0], dict.fromkeys(cell.value(axis) for cell in cells))
            raise InputError(f"no cell of {matrix.path} matches {' '.join(given)}", advice)
        cells = remaining
    return cells


def narrowed(matrix: Matrix, cells: list[Cell], axis: str, patterns: str | Sequence[str]) -> list[Cell]:
    values = {cell.value(axis) for cell in cells}
    wanted = {value for value in values if matches(patterns, value, version_of(matrix, axis, value))}
    return [cell for cell in cells if cell.value(axis) in wanted]
