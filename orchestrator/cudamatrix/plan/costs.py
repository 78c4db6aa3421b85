"""What each cell asks of the machine that builds it: time and disk, some of which cells share."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from statistics import median_low

from cudamatrix import kinds
from cudamatrix.catalogue import tables
from cudamatrix.model.cell import Cell, Fidelity, Toolkit
from cudamatrix.model.matrix import Build, Matrix
from cudamatrix.model.results import Result, Results
from cudamatrix.plan.cells import Plan
from cudamatrix.plan.toolkits import toolkit_of

# With nothing measured, a cell that finds its compiles done takes a third of the time of one that does not.
_GUESSED_OWN, _GUESSED_COMPILES = 1000, 2000


@dataclass(frozen=True, slots=True)
class Cost:
    """A machine pays once for each thing that is named. Whole numbers add up alike on every machine."""

    cell: Cell
    origin: Cell  # the first of its producers, or else the cell itself
    group: Hashable  # the origin's compile group
    toolchain: Hashable  # the origin's release of CUDA and of PyTorch
    is_long: bool  # the origin's build has asked for more than the usual timeout
    milliseconds: Mapping[Hashable, int]  # of the cell, of its producers, and of their compiles
    gigabytes: Mapping[Hashable, int]  # of each install
    home: int | None  # the shard that built it last, and so has its compiles


def compile_group(cell: Cell, toolkit: Toolkit) -> Hashable:
    """The same for cells that compile the same things, whatever their Python, hints, CMake and install."""
    axes = tuple(pair for pair in cell.optional if pair[0] != "python")
    return cell.build, cell.platform, axes, _compiler_of(toolkit)


def estimate(matrix: Matrix, plan: Plan, fidelity: Fidelity, earlier: Results | None = None) -> list[Cost]:
    """Of each cell that is no skip."""
    toolkit_named = cache(partial(toolkit_of, matrix))
    runnable = [cell for cell in plan.cells if cell.skip is None]
    chains = {cell: with_producers(cell, plan.producers) for cell in runnable}
    groups: dict[Cell, Hashable] = {}
    for chain in chains.values():
        groups |= {cell: compile_group(cell, toolkit_named(cell.toolkit)) for cell in chain}
    times = _Times(groups, earlier)

    costs = []
    for cell, chain in chains.items():
        milliseconds: dict[Hashable, int] = {}
        gigabytes: dict[Hashable, int] = {}
        for link in chain:
            build = matrix.tables.build[link.build]
            milliseconds[link] = times.of_cell(link)
            if build.compile_cache != "never" and not build.from_:
                milliseconds[groups[link]] = times.of_compiles(link)
            gigabytes.update(_installs(link, build, toolkit_named(link.toolkit), fidelity))
        origin = chain[-1]
        build = matrix.tables.build[origin.build]
        toolchain = (_compiler_of(toolkit_named(origin.toolkit)), build.setting("torch", origin))
        is_long = build.timeout > Build.model_fields["timeout"].default
        home = times.shard_of(cell)
        costs.append(Cost(cell, origin, groups[origin], toolchain, is_long, milliseconds, gigabytes, home))
    return costs


def _compiler_of(toolkit: Toolkit) -> Hashable:
    return toolkit.release or toolkit.image, kinds.get(toolkit.kind).brings_compiler


def with_producers(cell: Cell, producers: Mapping[Cell, Cell]) -> list[Cell]:
    chain = [cell]
    while chain[-1] in producers:
        chain.append(producers[chain[-1]])
    return chain


def _installs(cell: Cell, build: Build, toolkit: Toolkit, asked: Fidelity) -> Iterator[tuple[Hashable, int]]:
    sizes = tables.rows("disk")
    yield ("platform", cell.platform), sizes["platform"]
    for each in (toolkit, *toolkit.beside):
        if kinds.get(each.kind).fidelity(each, asked) == "assembled":
            yield ("toolkit", each.name), sizes["toolkit"]["assembled"]
        else:
            platform = None if each.kind in sizes["toolkit"]["once"] else cell.platform
            size = sizes["toolkit"]["vendor"].get(each.kind, sizes["toolkit"]["other"])
            yield ("toolkit", each.name, platform), size
    if torch := build.setting("torch", cell):
        release = (torch, toolkit.series if torch in ("matching", "nightly", "conda") else None)
        yield ("torch-nvidia", release), sizes["torch-nvidia"]
        yield ("torch", release, build.setting("python", cell) or cell.platform), sizes["torch"]


class _Times:
    """In milliseconds. What the earlier run did not measure is taken to be like the rest of its build."""

    def __init__(self, groups: Mapping[Cell, Hashable], earlier: Results | None) -> None:
        by_id = {result.id: result for result in earlier.cells} if earlier else {}
        self._groups = groups
        self._results: dict[Cell, Result] = {cell: by_id[cell.id] for cell in groups if cell.id in by_id}
        self._own: dict[Cell, int] = {}
        self._compiles: dict[Hashable, int] = {}
        for cell, result in self._results.items():
            if result.seconds > 0:
                self._own[cell] = max(round(result.seconds * 1000), 1)
            # What every cell of a group was spared, some earlier run compiled. Another machine would have to.
            if result.compiles and result.compiles.hits + result.compiles.misses:
                saved = max(round(result.seconds_saved * 1000), 0)
                self._compiles[groups[cell]] = min(saved, self._compiles.get(groups[cell], saved))
        self._measured_groups = {groups[cell] for cell in self._own}
        self._usual_own = _medians(self._own.items())
        self._usual_compiles = _medians((cell, self._compiles.get(groups[cell], 0)) for cell in self._own)

    def of_cell(self, cell: Cell) -> int:
        usual = self._usual_own.get(cell.build, self._usual_own.get(None, _GUESSED_OWN))
        return self._own.get(cell, usual)

    def of_compiles(self, cell: Cell) -> int:
        if self._groups[cell] in self._measured_groups:
            return self._compiles.get(self._groups[cell], 0)
        return self._usual_compiles.get(cell.build, self._usual_compiles.get(None, _GUESSED_COMPILES))

    def shard_of(self, cell: Cell) -> int | None:
        return self._results[cell].shard if cell in self._results else None


def _medians(times: Iterable[tuple[Cell, int]]) -> dict[str | None, int]:
    """For each build, and under None for all."""
    by_build: defaultdict[str | None, list[int]] = defaultdict(list)
    for cell, time in times:
        by_build[cell.build].append(time)
        by_build[None].append(time)
    return {build: median_low(values) for build, values in by_build.items()}
