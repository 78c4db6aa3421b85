"""Cells as the lines that `list` prints."""

import json
from collections.abc import Iterable, Iterator

from cudamatrix.model.cell import AXES, Cell
from cudamatrix.text import one_line


def as_text(cells: Iterable[Cell]) -> Iterator[str]:
    for cell in cells:
        yield f"{cell.id}\n" if cell.skip is None else f"{cell.id}  skip: {one_line(cell.skip)}\n"


def as_json(cells: Iterable[Cell]) -> Iterator[str]:
    """One list, with a cell on each line."""
    yield "["
    for number, cell in enumerate(cells):
        record: dict[str, object] = {"id": cell.id}
        record |= {axis: cell.value(axis) for axis in AXES}
        if cell.optional:
            record["axes"] = cell.axes
        if cell.skip is not None:
            record["reason"] = cell.skip
        yield f"{',' if number else ''}\n  {json.dumps(record)}"
    yield "\n]\n"
