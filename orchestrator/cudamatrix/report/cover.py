"""Describes a set of cells by a few regions of the matrix that hold those cells and no others.

A set of cells is an integer with a bit for each, so that trying a region costs a few machine operations
for every 30 cells.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import and_, methodcaller, or_

from cudamatrix.model.axes import axis_named
from cudamatrix.model.results import Result
from cudamatrix.report.order import axes_of, axis_values
from cudamatrix.report.terms import Term, Versions, terms_for, values_of

_Box = dict[str, int]  # axis -> the cells that have one of the chosen values


@dataclass(frozen=True)
class Region:
    terms: Mapping[str, Sequence[Term]]  # an axis that is absent may have any value
    members: int

    @property
    def size(self) -> int:
        return self.members.bit_count()


class Space:
    """The cells of a run but those skipped or unfinished, which say nothing for or against a pattern."""

    def __init__(self, cells: Sequence[Result]) -> None:
        self._cells = [cell for cell in cells if cell.outcome not in ("skip", "unfinished")]
        self._all = (1 << len(self._cells)) - 1
        self._axes = axes_of(self._cells)
        self._masks = {axis: self.split(methodcaller("value", axis)) for axis in self._axes}
        self.versions = {axis: self._versions(axis) for axis in self._axes}

    def _versions(self, axis: str) -> Versions:
        versions: dict[str, set[str]] = {value: set() for value in axis_values(self._cells, axis)}
        if not axis_named(axis).versioned:
            return versions
        for cell in self._cells:
            version = cell.version(axis)
            if version:
                versions[cell.value(axis)].add(version)
        return versions

    def split(self, key: Callable[[Result], str | None]) -> dict[str, int]:
        """The set of cells for each key but None."""
        sets: dict[str, bytearray] = defaultdict(lambda: bytearray(len(self._cells) // 8 + 1))
        for place, cell in enumerate(self._cells):
            name = key(cell)
            if name is not None:
                sets[name][place >> 3] |= 1 << (place & 7)
        return {name: int.from_bytes(bits, "little") for name, bits in sets.items()}

    def first(self, cells: int) -> Result:
        return self._cells[(cells & -cells).bit_length() - 1]

    def cells_in(self, cells: int) -> list[Result]:
        bits = reversed(f"{cells:b}")
        return [cell for cell, bit in zip(self._cells, bits, strict=False) if bit == "1"]

    def values_in(self, axis: str, cells: int) -> list[str]:
        return [value for value, mask in self._masks[axis].items() if mask & cells]

    def cover(self, wanted: int, most: int | None = None) -> list[Region]:
        """Largest first, none redundant. Greedy, since the true minimum is NP-hard to find."""
        regions: list[Region] = []
        left = wanted
        while left and len(regions) != most:
            boxes = (self._grow(self.first(left), order, wanted) for order in self._orders())
            best = max(boxes, key=partial(_gain, left))
            regions.append(self._region_of(best, wanted))
            left &= ~regions[-1].members
        return sorted(_without_redundant(regions), key=lambda region: -region.size)

    def _orders(self) -> Iterable[tuple[str, ...]]:
        """Which axis is widened first decides which region is reached, so each gets its turn."""
        varied = tuple(axis for axis in self._axes if len(self._masks[axis]) > 1)
        orders = [varied]
        for axes in (varied, varied[::-1]):
            orders += [axes[start:] + axes[:start] for start in range(len(axes))]
        return dict.fromkeys(orders)

    def _grow(self, seed: Result, order: Sequence[str], wanted: int) -> _Box:
        box = {axis: self._masks[axis][seed.value(axis)] for axis in self._axes}
        for axis in order:
            box[axis] = self._union(axis, self._needed_and_barred(box, axis, wanted)[0])
        return box

    def _region_of(self, box: _Box, wanted: int) -> Region:
        """Frees each axis that makes no difference, those with most values first, and words the others."""
        box, terms = dict(box), {}
        widths = {axis: len(self._needed_and_barred(box, axis, wanted)[0]) for axis in self._axes}
        for axis in sorted(widths, key=lambda axis: -widths[axis]):
            needed, barred = self._needed_and_barred(box, axis, wanted)
            if barred:
                terms[axis] = terms_for(axis, self.versions[axis], needed, barred)
                box[axis] = self._union(axis, values_of(terms[axis]))
            else:
                box[axis] = self._all
        return Region({axis: terms[axis] for axis in self._axes if axis in terms}, _cells_in(box))

    def _needed_and_barred(self, box: _Box, axis: str, wanted: int) -> tuple[set[str], set[str]]:
        """The values that would add only wanted cells to the box, and those that would add others."""
        across = _cells_in(box | {axis: self._all})
        unwanted = across & ~wanted
        needed, barred = set(), set()
        for value, mask in self._masks[axis].items():
            if mask & unwanted:
                barred.add(value)
            elif mask & across:
                needed.add(value)
        return needed, barred

    def _union(self, axis: str, values: Iterable[str]) -> int:
        return reduce(or_, (self._masks[axis][value] for value in values))


def _cells_in(box: _Box) -> int:
    return reduce(and_, box.values())


def _gain(uncovered: int, box: _Box) -> tuple[int, int]:
    cells = _cells_in(box)
    return (cells & uncovered).bit_count(), cells.bit_count()


def _without_redundant(regions: Sequence[Region]) -> Iterator[Region]:
    """Drops each region that the later ones and those already kept cover between them."""
    later = [0]
    for region in reversed(regions[1:]):
        later.append(later[-1] | region.members)
    kept = 0
    for region in regions:
        if region.members & ~(kept | later.pop()):
            kept |= region.members
            yield region
