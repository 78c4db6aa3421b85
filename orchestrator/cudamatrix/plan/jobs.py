"""From a cell to its job: the tables that its names stand for, and the cell that it starts from."""

from collections.abc import Mapping
from contextlib import suppress

from cudamatrix.catalogue import tables
from cudamatrix.model.cell import Cell, Fidelity
from cudamatrix.model.errors import InputError
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Matrix
from cudamatrix.plan.cells import cell_from_id, plan
from cudamatrix.plan.producers import Pairing
from cudamatrix.plan.toolkits import toolkit_of

NO_PROFILE = "-"


def job_of(matrix: Matrix, cell: Cell, producers: Mapping[Cell, Cell], fidelity: Fidelity) -> Job:
    """`producers` has the cell that each cell with `from` starts from."""
    own_hints = matrix.tables.hints.get(cell.hints)
    producer = producers.get(cell)
    return Job(
        cell,
        matrix.tables.build[cell.build],
        toolkit_of(matrix, cell.toolkit),
        own_hints.env if own_hints else tables.hints()[cell.hints],
        fidelity=fidelity,
        producer=job_of(matrix, producer, producers, fidelity) if producer else None,
    )


def job_from_id(matrix: Matrix, id: str, profile: str | None, fidelity: Fidelity) -> Job:
    """`profile` is a name or NO_PROFILE. It may be None unless it decides the cell's producer."""
    cell = cell_from_id(matrix, id, fidelity)
    require_possible(cell)
    if profile is None:
        return job_of(matrix, cell, _only_producers(matrix, cell, fidelity), fidelity)
    producers = _producers(matrix, cell, None if profile == NO_PROFILE else profile, fidelity)
    return job_of(matrix, cell, producers, fidelity)


def require_possible(cell: Cell) -> None:
    if cell.skip:
        raise InputError(f"the cell {cell.id} cannot exist: {cell.skip}")


def _producers(matrix: Matrix, cell: Cell, profile: str | None, fidelity: Fidelity) -> Mapping[Cell, Cell]:
    pairing = Pairing(matrix, profile, fidelity)
    require_possible(pairing.pair(cell))
    return pairing.producers


def _only_producers(matrix: Matrix, cell: Cell, fidelity: Fidelity) -> Mapping[Cell, Cell]:
    """Those that every run which has this cell would give it."""
    if not matrix.tables.build[cell.build].from_:
        return {}
    by_profile = {}
    for profile in (None, *matrix.tables.profile):
        with suppress(InputError):  # no run has that profile
            if cell in plan(matrix, profile=profile, fidelity=fidelity).cells:
                by_profile[profile or NO_PROFILE] = _producers(matrix, cell, profile, fidelity)
    if not by_profile:
        return _producers(matrix, cell, None, fidelity)

    first, *others = by_profile.values()
    if all(producers == first for producers in others):
        return first
    choices = ""
    for profile, producers in by_profile.items():
        choices += f"\n  --profile {profile}  for {', '.join(each.id for each in producers.values())}"
    raise InputError(
        f"{cell.id} starts from another cell in each profile",
        f"Add the profile of the run that you mean, or {NO_PROFILE} for none:{choices}",
    )
