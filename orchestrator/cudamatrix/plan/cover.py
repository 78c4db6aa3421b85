"""A few cells for a pull request: each build, CUDA major and kind of install, at the least cost."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from zlib import crc32

from cudamatrix.digest import digest
from cudamatrix.model.cell import AXES, Cell, Fidelity, Toolkit
from cudamatrix.model.matrix import Matrix
from cudamatrix.plan.cells import Plan
from cudamatrix.plan.costs import Cost, estimate, with_producers
from cudamatrix.plan.selection import narrowed
from cudamatrix.plan.toolkits import toolkit_of


@dataclass(frozen=True)
class _Candidate:
    """A cell with its producers, which run whenever it does."""

    chain: list[Cell]
    cost: Cost
    is_known_to_fail: bool
    first_builds_majors: set[Hashable]
    goals: set[Hashable]  # the selection must have each of these
    values: set[Hashable]  # of all axes: good to have, but worth no further cell

    def rank(self, have: set[Hashable]) -> tuple[int, ...]:
        """The lowest is taken next. `have` holds what the cells so far cover, and have paid for."""
        cell = self.cost.cell
        return (
            self.is_known_to_fail,  # no change can break it
            -len(self.first_builds_majors - have),
            -len(self.goals - have),
            _unpaid(self.cost.gigabytes, have),
            _unpaid(self.cost.milliseconds, have),
            -len(self.values - have),
            cell.hints == "none",  # the likeliest to stop before it compiles anything
            crc32(cell.id.encode()),  # and not its place, which an edit to the matrix would move
        )


def covering_plan(matrix: Matrix, plan: Plan, fidelity: Fidelity) -> Plan:
    """No result or measured time has a say, so one matrix gives the same cells at every commit."""
    candidates = _candidates(matrix, plan, fidelity)
    if not candidates:
        return plan  # its skips say why
    have: set[Hashable] = set()
    chosen: set[Cell] = set()
    while candidates:
        best = min(candidates, key=lambda candidate: candidate.rank(have))
        chosen.update(best.chain)
        have.update(best.goals, best.values, best.cost.gigabytes, best.cost.milliseconds)
        candidates = [candidate for candidate in candidates if not candidate.goals <= have]
    cells = [cell for cell in plan.cells if cell in chosen]
    return replace(
        plan,
        cells=cells,
        left_out=plan.left_out + len(plan.cells) - len(cells),
        digest=digest(plan.digest, [cell.id for cell in cells]),
    )


def _candidates(matrix: Matrix, plan: Plan, fidelity: Fidelity) -> list[_Candidate]:
    costs = estimate(matrix, plan, fidelity)
    toolkit_named = cache(partial(toolkit_of, matrix))
    failing = _known_to_fail(matrix, plan.cells)
    candidates = []
    for cost in costs:
        chain = with_producers(cost.cell, plan.producers)
        majors: set[Hashable] = set()
        goals: set[Hashable] = set()
        values: set[Hashable] = set()
        for cell in chain:
            toolkit = toolkit_named(cell.toolkit)
            goals |= {("a build", cell.build), ("a kind", toolkit.kind), ("a major", _major_of(toolkit))}
            values |= {("a value", axis, cell.value(axis)) for axis in (*AXES, *cell.axes)}
            if cell.build == costs[0].cell.build:  # `init` writes the users' own build first
                majors.add(("a major of the first build", _major_of(toolkit)))
        is_known_to_fail = not failing.isdisjoint(chain)
        candidates.append(_Candidate(chain, cost, is_known_to_fail, majors, goals | majors, values))
    return candidates


def _major_of(toolkit: Toolkit) -> str:
    """Empty for an image, whose release is not known before it runs."""
    return toolkit.series.partition(".")[0]


def _known_to_fail(matrix: Matrix, cells: list[Cell]) -> set[Cell]:
    failing: set[Cell] = set()
    for rule in matrix.tables.expect:
        covered = cells
        for axis, patterns in rule.when.patterns().items():
            covered = narrowed(matrix, covered, axis, patterns)
        if rule.outcome == "fail":
            failing.update(covered)
        else:
            failing.difference_update(covered)
    return failing


def _unpaid(prices: Mapping[Hashable, int], paid: set[Hashable]) -> int:
    return sum(price for thing, price in prices.items() if thing not in paid)
