"""What is known of every axis. The schema, ids, patterns, selectors and reports iterate over `all_axes`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

from cudamatrix.model import forms

# No CMake, PyTorch or GPU, and an image's platform. Also the value of an axis that a cell does not have.
ABSENT = "-"
# The newest release that an index has. An id keeps the word, and a result's `resolved` has the version.
LATEST = "latest"
NIGHTLY = "nightly"  # PyTorch's newest nightly build, likewise
# Every id has these. Any other axis is optional: it is written /name=value, in the cells that have it.
AXES = ("build", "platform", "toolkit", "cmake", "hints")


def _as_written(value: str) -> str | None:
    return value if value[:1].isdigit() else None


@dataclass(frozen=True)
class Axis:
    name: str
    title: str  # of a column or a filter
    wording: str  # how a sentence names values of it
    absent: str = ""  # how a sentence says ABSENT
    form: forms.Form | None = None  # of its values, unless the catalogue or the matrix lists them
    versioned: bool = False  # values resolve to a version, which results give as resolved.NAME
    version_of: Callable[[str], str | None] = _as_written  # as far as is known without the network

    def has_form(self, value: str) -> bool:
        return bool(self.form and re.fullmatch(self.form.pattern, value))


_BASIC = (
    Axis("build", "build", "{}"),
    Axis("platform", "platform", "under {}", "in an image"),
    Axis("toolkit", "toolkit", "on {}", versioned=True),
    Axis("hints", "hints", "with hints {}"),
)


@cache
def all_axes() -> dict[str, Axis]:
    """The built-in ones, in the order of an id."""
    from cudamatrix import axes  # whose modules import this one

    by_name = {axis.name: axis for axis in (*_BASIC, *axes.registry().values())}
    return {name: by_name[name] for name in in_id_order(by_name)}


def axis_named(name: str) -> Axis:
    """A built-in axis, or one of the user's own."""
    return all_axes().get(name) or Axis(name, name, f"with {name} {{}}", f"without {name}", forms.AXIS_VALUE)


def in_id_order(names: Iterable[str]) -> tuple[str, ...]:
    """The axes of every cell, and then these."""
    return (*AXES, *sorted(set(names) - set(AXES)))


def variable_of(name: str) -> str:
    """The variable that gives commands the value of one of the user's own axes."""
    return "MATRIX_" + name.upper().replace("-", "_")
