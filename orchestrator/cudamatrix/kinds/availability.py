"""Which toolkits and components exist, and on which platforms."""

import re
from collections.abc import Iterable

from cudamatrix import kinds
from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Platform
from cudamatrix.kinds import components
from cudamatrix.model.cell import Fidelity, Toolkit

_NOT_FOUND = re.compile(r"(?i)not found|no such file|(cannot|could not) find")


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


def missed_extra(toolkit: Toolkit, log: str) -> str | None:
    """A part of the release that the catalogue has no component for, and that the log says is missing."""
    known = set(tables.rows("absent")["ignored_extras"])
    for row in tables.components().values():
        known.update(row.wheels, row.fill.values())
    complaints = "\n".join(filter(_NOT_FOUND.search, log.splitlines()))
    for extra in sorted(tables.release_of(toolkit).wheels.keys() - known):
        if re.search(rf"(?i)(?<![\w-])(lib|-l)?{re.escape(extra)}\b", complaints):
            return extra
    return None


def obstacle(platform: Platform, toolkit: Toolkit, fidelity: Fidelity) -> str | None:
    """Why the toolkit, or one beside it, cannot exist on this platform."""
    for each in (toolkit, *toolkit.beside):
        kind = kinds.get(each.kind)
        if not kind.runs_on(platform):
            return f"{platform.name} has no {kind.name} install"
        if reason := kind.obstacle(platform, each, kind.fidelity(each, fidelity)):
            return reason
    return None
