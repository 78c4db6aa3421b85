"""A small subset of the cells in which every two axis values that can meet still do."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from math import comb
from zlib import crc32

from cudamatrix.model.cell import AXES, Cell

_PAIRS_IN_A_CELL = comb(len(AXES), 2)
_Pair = tuple[tuple[int, str], tuple[int, str]]


def covering(cells: Sequence[Cell]) -> list[Cell]:
    """In the order given. One skipped cell stays for each reason, so that nothing drops out unexplained."""
    skipped = {cell.skip: cell for cell in reversed(cells) if cell.skip is not None}
    kept = {*_greedy([cell for cell in cells if cell.skip is None]), *skipped.values()}
    return [cell for cell in cells if cell in kept]


def _pairs(cell: Cell) -> set[_Pair]:
    return set(combinations(enumerate((cell.build, cell.platform, cell.toolkit, cell.cmake, cell.hints)), 2))


def _greedy(cells: Sequence[Cell]) -> list[Cell]:
    """Always takes a cell that covers the most new pairs.

    A cell's gain only ever falls, so it waits in the queue of its last known gain, and is looked at no more
    than once per queue: the time is linear in the cells.
    """
    queues: list[list[Cell]] = [[] for _ in range(_PAIRS_IN_A_CELL)]
    # In the matrix's own order, ties would all go to the first values of each axis.
    queues.append(sorted(cells, key=lambda cell: crc32(cell.id.encode())))
    covered: set[_Pair] = set()
    chosen = []
    for gain in range(_PAIRS_IN_A_CELL, 0, -1):
        for cell in queues.pop():
            if len(new := _pairs(cell) - covered) == gain:
                covered |= new
                chosen.append(cell)
            else:
                queues[len(new)].append(cell)
    return chosen
