"""The values that each axis can take, and those that it takes for one build."""

import re
from collections.abc import Collection, Sequence

from cudamatrix import kinds
from cudamatrix.catalogue import tables
from cudamatrix.model.axes import ABSENT, AXES, all_axes, axis_named
from cudamatrix.model.errors import InputError, quoted
from cudamatrix.model.matrix import Axes, Matrix, Profile
from cudamatrix.patterns import is_glob, is_specifier, matches
from cudamatrix.plan.mistakes import at, require
from cudamatrix.plan.toolkits import toolkit_of

# One build's part of the matrix, before it is multiplied out: the values of each axis that it has.
Product = dict[str, Sequence[str]]
_DEFAULTS: Product = {
    "platform": [tables.DEFAULT_PLATFORM],
    "toolkit": [],
    "cmake": [ABSENT],
    "hints": ["none"],
}


def profile_named(matrix: Matrix, name: str | None) -> Profile | None:
    if name is None:
        return None
    with at("--profile"):
        require("profile", name, matrix.tables.profile)
    return matrix.tables.profile[name]


def products(matrix: Matrix, profile: Profile | None) -> list[Product]:
    """For each build that the profile keeps."""
    patterns = profile.build if profile else None
    builds = [name for name in matrix.tables.build if matches(patterns, name)]
    return [product_of(matrix, name, profile) for name in builds]


def product_of(matrix: Matrix, build: str, profile: Profile | None) -> Product:
    """A build overrides the profile, which overrides [matrix]."""
    given = matrix.tables.matrix.given()
    if profile:
        given |= profile.given()
    given |= matrix.tables.build[build].given()

    product: Product = {"build": [build], **_DEFAULTS}
    for name, values in given.items():
        if values and isinstance(values, list):
            product[name] = values
    return product


def axis_tables(matrix: Matrix) -> dict[tuple[str, ...], Axes]:
    """Every table that may list values, by its key."""
    return {
        ("matrix",): matrix.tables.matrix,
        **{("build", name): build for name, build in matrix.tables.build.items()},
        **{("profile", name): profile for name, profile in matrix.tables.profile.items()},
    }


def own_axes(matrix: Matrix) -> dict[str, list[str]]:
    """The user's own axes, each with the values that any table gives it."""
    own: dict[str, list[str]] = {}
    for table in axis_tables(matrix).values():
        for name, values in table.axes.items():
            own.setdefault(name, []).extend(values)
    return own


def check_axis(matrix: Matrix, name: str) -> None:
    if name not in all_axes():
        require("axis", name, [*all_axes(), *own_axes(matrix)])


def is_image(matrix: Matrix, toolkit: str) -> bool:
    return toolkit in matrix.tables.toolkit and matrix.tables.toolkit[toolkit].image is not None


def version_of(matrix: Matrix, axis: str, value: str) -> str | None:
    """What the value resolves to without the network, where it has a version."""
    if axis == "toolkit":
        return toolkit_of(matrix, value).release
    row = axis_named(axis)
    return row.version_of(value) if row.versioned and value != ABSENT else None


def check_value(matrix: Matrix, axis: str, value: str) -> None:
    row = axis_named(axis)
    if row.form:
        if not row.has_form(value):
            raise InputError(f"{quoted(value)} is not a value of {axis}", f"It must be {row.form.wanted}.")
    elif row.versioned:
        version_of(matrix, axis, value)
    elif axis != "hints" or value not in matrix.tables.hints:
        require(axis, value, _names(matrix, axis))


def _names(matrix: Matrix, axis: str) -> Collection[str]:
    if axis == "hints":
        return [*tables.hints(), *matrix.tables.hints]
    return matrix.tables.build if axis == "build" else tables.platforms()


def check_pattern(matrix: Matrix, axis: str, pattern: str) -> None:
    """Refuses a malformed specifier, and a literal that no cell could ever have."""
    if is_specifier(pattern):
        _check_specifier(axis, pattern)
    elif re.search(r"[\s,|{/]", pattern):
        raise InputError(
            f"{quoted(pattern)} is not one name or glob", "For several, use a list or repeat the selector."
        )
    elif axis == "toolkit" and pattern in kinds.names() and pattern not in matrix.tables.toolkit:
        raise InputError(f"{quoted(pattern)} is a kind, not a toolkit", f"Did you mean '{pattern}-*'?")
    elif is_glob(pattern) or _is_special(axis, pattern):
        return
    elif axis in all_axes():
        check_value(matrix, axis, pattern)
    else:
        require(axis, pattern, dict.fromkeys(own_axes(matrix)[axis]))


def _is_special(axis: str, pattern: str) -> bool:
    """Literals that match cells and need not be values: "-", and the start of a version."""
    if pattern == ABSENT:
        return axis not in AXES or axis == "platform"
    if axis == "cmake":  # the catalogue has a say in anything longer
        return pattern.isdigit()
    return axis_named(axis).versioned and bool(re.fullmatch(r"[0-9]+(\.[0-9]+){0,2}", pattern))


def _check_specifier(axis: str, pattern: str) -> None:
    from packaging.specifiers import SpecifierSet

    if not axis_named(axis).versioned:
        raise InputError(
            f"{quoted(pattern)} is a version specifier, and {axis} has no version",
            "Use a name, a glob or a list.",
        )
    try:
        SpecifierSet(pattern).contains("0")
    except ValueError:
        raise InputError(
            f"{quoted(pattern)} is not a version specifier",
            "Write it as '<3.24', '>=12.4,<13' or '==3.31.*'.",
        ) from None
