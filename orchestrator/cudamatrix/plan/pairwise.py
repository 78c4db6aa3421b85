"""A small subset of the cells in which every two axis values that can meet still do."""

from collections.abc import Sequence
from itertools import combinations
from math import comb
from operator import attrgetter
from zlib import crc32

from cudamatrix.model.cell import AXES, Cell

_values = attrgetter(*AXES)
_Pair = tuple[tuple[str, str], tuple[str, str]]  # two axes, each with a value


def covering(cells: Sequence[Cell]) -> list[Cell]:
    """In the order given. One skipped cell stays for each reason, so that nothing drops out unexplained."""
    skipped = {cell.skip: cell for cell in reversed(cells) if cell.skip is not None}
    kept = {*_greedy([cell for cell in cells if cell.skip is None]), *skipped.values()}
    return [cell for cell in cells if cell in kept]


def _pairs(cell: Cell) -> set[_Pair]:
    return set(combinations([*zip(AXES, _values(cell), strict=True), *cell.optional], 2))


def _greedy(cells: Sequence[Cell]) -> list[Cell]:
    """Always takes a cell that covers the most new pairs.

    A cell's gain only ever falls, so it waits in the queue of its last known gain, and is looked at no more
    than once per queue: the time is linear in the cells.
    """
    most_axes = len(AXES) + max((len(cell.optional) for cell in cells), default=0)
    most_pairs = comb(most_axes, 2)
    queues: list[list[Cell]] = [[] for _ in range(most_pairs)]
    # In the matrix's own order, ties would all go to the first values of each axis.
    queues.append(sorted(cells, key=lambda cell: crc32(cell.id.encode())))
    covered: set[_Pair] = set()
    chosen = []
    for gain in range(most_pairs, 0, -1):
        for cell in queues.pop():
            new = _pairs(cell) - covered
            if len(new) == gain:
                covered |= new
                chosen.append(cell)
            else:
                queues[len(new)].append(cell)
    return chosen
