"""Which toolkits, components and compilers exist, and on which platforms."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from cudamatrix import kinds
from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Platform
from cudamatrix.catalogue.tables import series_of as series_of
from cudamatrix.kinds import components
from cudamatrix.model.cell import Fidelity, Toolkit


class Compiler(NamedTuple):
    family: Literal["gcc", "clang"]
    major: int


def versions(kind: str) -> dict[str, str]:
    """Each way to write a version of this kind ("12.8" and "12.8.1"), with the release that it means."""
    return kinds.get(kind).versions


def fidelity_of(toolkit: Toolkit, asked: Fidelity) -> Fidelity:
    return kinds.get(toolkit.kind).fidelity(toolkit, asked)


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


def compiler_for(platform: Platform, toolkit: Toolkit, wish: str) -> Compiler | None:
    """The system's compiler for a build's `compiler` key, or None when the platform has no such compiler."""
    family, _, major = wish.partition("-")
    if family == "clang":
        clang = int(major) if major else platform.clang
        return Compiler("clang", clang) if clang and clang in platform.clangs else None
    if wish == "supported":
        return _supported(platform, toolkit)
    if wish == "default" or kinds.get(toolkit.kind).brings_compiler:
        return Compiler("gcc", platform.gcc)
    return Compiler("gcc", int(major)) if int(major) in platform.compilers else None


def _supported(platform: Platform, toolkit: Toolkit) -> Compiler | None:
    """The platform's default GCC if every toolkit accepts it, and otherwise the newest that they do."""
    limits = [series_of(each.release).gcc for each in (toolkit, *toolkit.beside) if each.release]
    limit = min([platform.gcc, *limits])
    accepted = [gcc for gcc in platform.compilers if gcc <= limit]
    return Compiler("gcc", max(accepted)) if accepted else None


def obstacle(
    platform: Platform, toolkit: Toolkit, fidelity: Fidelity, *, compiler: str, cmake: bool
) -> str | None:
    """Why this combination cannot exist, or None when it can."""
    for each in (toolkit, *toolkit.beside):
        kind = kinds.get(each.kind)
        if not kind.runs_on(platform):
            return f"{platform.name} has no {kind.name} install"
        if reason := kind.obstacle(platform, each, kind.fidelity(each, fidelity)):
            return reason
    if reason := kinds.get(toolkit.kind).compiler_obstacle(toolkit, compiler):
        return reason
    if compiler_for(platform, toolkit, compiler) is None:
        wanted = f"GCC that CUDA {toolkit.series} accepts" if compiler == "supported" else compiler
        return f"{platform.name} has no {wanted}"
    if cmake and platform.system == "windows":
        return "CMake's compiler checks need MSVC itself, which Wine does not have"
    return None
