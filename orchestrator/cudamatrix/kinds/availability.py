"""Which toolkits and components exist, and on which platforms."""

from collections.abc import Iterable

from cudamatrix import kinds
from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Platform
from cudamatrix.kinds import components
from cudamatrix.model.cell import Fidelity, Toolkit


def components_of(toolkit: Toolkit, wanted: Iterable[str]) -> tuple[str, ...]:
    """The default components and the wanted ones, with what they need, less those left out."""
    rows = tables.components()
    chosen = {name for name, row in rows.items() if row.default}
    pending = list(wanted)
    while pending:
        row = rows[pending.pop()]
        chosen.add(row.name)
        pending += _all(toolkit) if row.name == components.ALL else row.needs
        if row.part_of:
            pending.append(row.part_of)
    return tuple(row.name for row in components.allowed(toolkit) if row.name in chosen)


def _all(toolkit: Toolkit) -> list[str]:
    rows = [row for row in components.proper(toolkit) if not row.part_of]
    if kinds.get(toolkit.kind).complete:
        return [row.name for row in rows if row.is_large]  # the small ones come anyway
    return [row.name for row in rows]


def cannot_be_assembled(toolkit: Toolkit, file_name: str) -> bool:
    """Whether the real install has this file, and no assembled one can be given it."""
    kind = kinds.get(toolkit.kind)
    if kind.fidelity(toolkit, "assembled") != "assembled":
        return False
    absent = tables.rows("absent")
    listed = components.pattern(*absent["all"], *absent.get(kind.name, ()))
    return any(listed.match(name) for name in components.spellings(file_name))


def obstacle(platform: Platform, toolkit: Toolkit, fidelity: Fidelity) -> str | None:
    """Why the toolkit, or one beside it, cannot exist on this platform."""
    for each in (toolkit, *toolkit.beside):
        kind = kinds.get(each.kind)
        if not kind.runs_on(platform):
            return f"{platform.name} has no {kind.name} install"
        if reason := kind.obstacle(platform, each, kind.fidelity(each, fidelity)):
            return reason
    return None
