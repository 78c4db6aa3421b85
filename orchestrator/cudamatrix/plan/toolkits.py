"""From a toolkit's name to what is installed, and where."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from pathlib import PurePosixPath

from cudamatrix import kinds
from cudamatrix.catalogue import tables
from cudamatrix.kinds import components
from cudamatrix.kinds.protocol import Kind
from cudamatrix.model.cell import LATEST, Toolkit
from cudamatrix.model.errors import InputError, quoted
from cudamatrix.model.matrix import Matrix, ToolkitTable
from cudamatrix.plan.mistakes import at, nearest, require
from cudamatrix.versions import numbers

_OF_EVERY_KIND = {"base", "beside"}
_VERSION = rf"[0-9]+(\.[0-9]+)*|{LATEST}"
_MAJORS_AHEAD = 2
# A root may lie inside one of the first, and be none of them; it may not even lie inside one of the second.
_SHARED_DIRECTORY = (
    r"/(home|media|mnt|opt|root|srv|var|usr(/local)?(/(s?bin|include|lib(64|exec)?|share|src))?)?"
)
_SYSTEM_TREE = r"/(s?bin|boot|cudamatrix|dev|etc|lib(64)?|opt/(cmake|rh|venv)|proc|run|src|sys|tmp)(/.*)?"


def toolkit_of(matrix: Matrix, name: str) -> Toolkit:
    """What `KIND-VERSION`, or the name of a `[toolkit.NAME]`, stands for."""
    table = matrix.tables.toolkit.get(name)
    if table is None:
        return _published(name, matrix.tables.toolkit)
    toolkit = _defined(matrix, name, table)
    with at("toolkit", name, "beside"):
        toolkit = replace(toolkit, beside=tuple(_neighbour(matrix, other) for other in table.beside))
        check_room(toolkit)
    return toolkit


def _kind_and_version(name: str) -> tuple[Kind, str] | None:
    kind, version = kinds.split(name)
    return (kinds.get(kind), version) if re.fullmatch(_VERSION, version) else None


def _unversioned() -> list[str]:
    """The kinds that are a toolkit by their name alone."""
    named_otherwise = (*kinds.names(), *kinds.taking("image"))
    return [name for name in kinds.registry() if name not in named_otherwise]


def _published(name: str, defined: Iterable[str] = ()) -> Toolkit:
    parts = _kind_and_version(name)
    if parts is None:
        if name in _unversioned():
            return Toolkit(name, name, None)
        raise _unknown(name, defined)
    kind, version = parts
    if version == LATEST:
        return Toolkit(name, kind.name, max(kind.releases(), key=numbers), wanted=LATEST)
    if version not in kind.versions and _may_be_newer(kind, version):
        return Toolkit(name, kind.name, version, wanted=version)
    if version not in kind.versions:
        closest = f"{kind.name}-{_closest(kind, version)}"
        raise InputError(
            f"unknown toolkit {quoted(name)}",
            f"Did you mean '{closest}'? {kind.name} comes in {', '.join(kind.series)} and {LATEST}.",
        )
    return Toolkit(name, kind.name, kind.versions[version])


def _may_be_newer(kind: Kind, version: str) -> bool:
    """Whether it could have been released since the catalogue was written. Anything else is a mistake."""
    if not (kind.has_sources and re.fullmatch(r"[1-9][0-9](\.(0|[1-9][0-9]?)){1,2}", version)):
        return False
    series, newest = numbers(version)[:2], numbers(kind.series[-1])
    is_update = series in map(numbers, kind.series)
    return is_update or newest < series < (newest[0] + _MAJORS_AHEAD + 1,)


def _unknown(name: str, defined: Iterable[str]) -> InputError:
    known = [*defined, *_unversioned()]
    for kind in kinds.names():
        known += [f"{kind}-{series}" for series in (*kinds.get(kind).series, LATEST)]
    advice = f"A toolkit is KIND-VERSION or a [toolkit.NAME]. The kinds are {', '.join(kinds.names())}."
    if close := nearest(name, known):
        advice = f"Did you mean {close!r}? {advice}"
    return InputError(f"unknown toolkit {quoted(name)}", advice)


def _closest(kind: Kind, version: str) -> str:
    wanted = numbers(version[:20])

    def distance(series: str) -> list[int]:
        return [abs(a - b) for a, b in zip(numbers(series), wanted, strict=False)]

    return min(reversed(kind.series), key=distance)


def _defined(matrix: Matrix, name: str, table: ToolkitTable) -> Toolkit:
    """The table's own toolkit, without those beside it."""
    with at("toolkit", name):
        _check_table(name, table)
    if table.base is None:
        (kind,) = kinds.taking("image")
        return Toolkit(name, kind, None, image=table.image)
    with at("toolkit", name, "base"):
        base = _installer(table.base) if table.runfile else _published(table.base)
    for key in sorted(table.model_fields_set - _OF_EVERY_KIND):
        with at("toolkit", name, key):
            if getattr(table, key) and base.kind not in kinds.taking(key):
                takers = ", ".join(kinds.taking(key))
                raise InputError(f"does not apply to {base.kind}", f"It is for {takers}.")
    with at("toolkit", name, "without"):
        for component in table.without:
            require("component", component, [each for each in tables.components() if each != components.ALL])
    with at("toolkit", name, "root"):
        root = table.root and checked_root(table.root)
    return replace(
        base,
        name=name,
        root=root,
        without=tuple(table.without),
        runfile=table.runfile and _location(matrix, table.runfile),
        sha256=table.sha256 and table.sha256.lower(),
        key=table.key and _location(matrix, table.key),
    )


def _check_table(name: str, table: ToolkitTable) -> None:
    if _kind_and_version(name):
        raise InputError(
            "a name of the form KIND-VERSION is built in", f"Name the table otherwise, with base = '{name}'."
        )
    others = sorted(table.model_fields_set - {"image"})
    if table.image and others:
        raise InputError("an image is used as it is", f"Remove image, or remove {', '.join(others)}.")
    if not table.image and table.base is None:
        raise InputError("needs base or image", "Add base = 'KIND-VERSION', such as 'runfile-12.8'.")
    if table.runfile and not table.sha256:
        raise InputError("runfile needs sha256", "Add the checksum that `sha256sum` prints for the file.")


def _installer(base: str) -> Toolkit:
    """The user's own runfile may be of any release, so the catalogue has no say in its version."""
    kind, version = kinds.split(base)
    if kind not in kinds.taking("runfile") or not re.fullmatch(r"[1-9][0-9]?(\.[0-9]{1,3}){1,2}", version):
        raise InputError(
            f"{quoted(base)} cannot be the base of a runfile", "Write its version as in 'runfile-13.4.1'."
        )
    return Toolkit(base, kind, version)


def checked_root(written: str) -> str:
    root = str(PurePosixPath("/", written.lstrip("/")))
    if re.fullmatch(f"{_SHARED_DIRECTORY}|{_SYSTEM_TREE}", root):
        raise InputError(
            f"{quoted(written)} belongs to the system",
            "Give the toolkit a directory of its own, such as /opt/cuda.",
        )
    return root


def _location(matrix: Matrix, written: str) -> str:
    if written.startswith(("http://", "https://")):
        return written
    return str(matrix.directory / os.path.expanduser(written))


def _neighbour(matrix: Matrix, name: str) -> Toolkit:
    table = matrix.tables.toolkit.get(name)
    if table and table.image:
        raise InputError(
            f"{quoted(name)} is an image", "An image cannot be installed beside another toolkit."
        )
    if table and table.beside:
        raise InputError(f"{quoted(name)} has a beside of its own", "List all of them in one table's beside.")
    return toolkit_of(matrix, name)


def check_room(toolkit: Toolkit) -> None:
    for other in toolkit.beside:
        if other.root == "/usr/local/cuda":
            raise InputError(
                f"/usr/local/cuda is kept for {toolkit.name}", f"Give {other.name} another root."
            )
    for one, other in combinations((toolkit, *toolkit.beside), 2):
        both = f"{one.name} and {other.name}"
        if one.kind == other.kind and kinds.get(one.kind).one_per_cell:
            raise InputError(f"{both} are both {one.kind} installs", "A cell holds one of that kind at most.")
        if shared := _shared_directory(one, other):
            raise InputError(
                f"{both} would share the directory {quoted(shared)}",
                "Give one of them another root, in a [toolkit.NAME] of its own.",
            )


def _shared_directory(one: Toolkit, other: Toolkit) -> str | None:
    if (one.wanted or other.wanted) and not (one.root and other.root):
        return None  # until the release is known
    first = kinds.get(one.kind).directory(one)
    second = kinds.get(other.kind).directory(other)
    if first is None or second is None:
        return None
    outer, inner = sorted((PurePosixPath(first), PurePosixPath(second)))
    return str(outer) if inner.is_relative_to(outer) else None
