"""Short ways to name some values of one axis, each as a `when` pattern and as words."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass

from cudamatrix.model.axes import ABSENT
from cudamatrix.patterns import matches
from cudamatrix.report.order import kind_in
from cudamatrix.report.status import grouped
from cudamatrix.versions import natural

Versions = Mapping[str, Set[str]]  # every value of an axis as written, with the versions that it resolved to


@dataclass(frozen=True)
class Term:
    pattern: str
    words: str
    values: frozenset[str]  # all that the pattern matches


def values_of(terms: Iterable[Term]) -> set[str]:
    return set().union(*(term.values for term in terms))


def terms_for(axis: str, versions: Versions, needed: Set[str], barred: Set[str]) -> list[Term]:
    """Few terms that between them match every needed value and no barred one."""
    ways: list[list[Term]] = []
    for shorthands in _shorthands(axis, versions, needed, barred):
        terms = []
        for term in shorthands:
            if len(term.values & needed) > 1 and not term.values & barred:
                terms.append(term)
        left = needed - values_of(terms)
        ways.append(terms + [_literal(axis, versions, value, barred) for value in left])
    places = {value: place for place, value in enumerate(versions)}
    shortest = min(ways, key=len)
    return sorted(shortest, key=lambda term: (min(places[value] for value in term.values), term.pattern))


def _term(pattern: str, words: str, versions: Versions) -> Term:
    values = set()
    for value, resolved in versions.items():
        if any(matches(pattern, value, version) for version in [None, *resolved]):
            values.add(value)
    return Term(pattern, words, frozenset(values))


def _literal(axis: str, versions: Versions, value: str, barred: Set[str]) -> Term:
    """As a pattern "3.31" also matches 3.31.6, and "2.8.0" a cell written "matching" that resolved to it."""
    as_written = f"[{value[:1]}]{value[1:]}"  # a glob that begins with no digit ignores resolved versions
    if axis == "cmake" and value != ABSENT:
        version = max(versions[value], default=value)
        for pattern in (value, f"=={version}", as_written):
            term = _term(pattern, version, versions)
            if value in term.values and not term.values & barred:
                return term
    catches_others = len(_term(value, value, versions).values) > 1
    return Term(as_written if catches_others else value, value, frozenset([value]))


def _shorthands(axis: str, versions: Versions, needed: Set[str], barred: Set[str]) -> list[Iterable[Term]]:
    """Each item is one way to group the axis. Mixing two would be shorter at times, and harder to read."""
    if axis == "cmake":
        return [_ranges(versions, needed, barred)]
    if axis != "toolkit":
        return [_families(versions) if axis == "build" else ()]
    kinds, majors = set(), set()
    for toolkit in needed:
        kind = kind_in(toolkit)
        if kind:
            kinds.add(kind)
            majors.add(toolkit.removeprefix(f"{kind}-").partition(".")[0])
    return [
        [_term(f"{kind}-*", f"every {kind}", versions) for kind in kinds],
        [_term(f"*-{major}.*", f"every CUDA {major} toolkit", versions) for major in majors],
    ]


def _families(builds: Iterable[str]) -> Iterator[Term]:
    for prefix, members in grouped(builds, lambda build: "".join(build.partition("-")[:2])).items():
        if len(members) > 2:  # two are as short by name
            yield Term(f"{prefix}*", f"every {prefix}* build", frozenset(members))


def _ranges(versions: Versions, needed: Set[str], barred: Set[str]) -> Iterator[Term]:
    """One term for each unbroken run of needed versions: an outcome need not be monotonic in them."""
    ran = []
    for value, resolved in versions.items():
        if value in needed or value in barred:
            ran += [(version, value in barred) for version in resolved]
    ran.sort(key=lambda entry: natural(entry[0]))
    runs = []
    for is_barred, entries in itertools.groupby(ran, lambda entry: entry[1]):
        runs.append((is_barred, [version for version, _ in entries]))
    for place, (is_barred, run) in enumerate(runs):
        if not is_barred:
            following = runs[place + 1][1][0] if place + 1 < len(runs) else None
            yield _term(*_range(run[0], run[-1], place == 0, following), versions)


def _range(first: str, last: str, oldest: bool, following: str | None) -> tuple[str, str]:
    """The words name only versions that ran; the pattern also allows for new patches up to the next one."""
    if following is None:
        return f">={first}", "of any version" if oldest else f"{first} or newer"
    if oldest:
        return f"<{following}", f"{last} or older"
    return f">={first},<{following}", f"{first} to {last}"
