"""Globs and version specifiers: the language of `when`, of a profile's `build` and of the selectors."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache


def listed(patterns: str | Sequence[str] | None) -> Sequence[str]:
    return [patterns] if isinstance(patterns, str) else patterns or ()


def is_specifier(pattern: str) -> bool:
    return pattern.lstrip().startswith(("<", ">", "=", "!", "~"))


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern


def matches(patterns: str | Sequence[str] | None, written: str, resolved: str | None = None) -> bool:
    """Whether any pattern matches a value as written, or the version that it resolves to.

    No pattern at all matches everything.
    """
    return not patterns or any(_matches(pattern, written, resolved) for pattern in listed(patterns))


def _matches(pattern: str, written: str, resolved: str | None) -> bool:
    if pattern in (written, resolved):
        return True
    if is_specifier(pattern):  # to which the free-threaded Python 3.14t is 3.14
        return resolved is not None and _within(pattern, resolved.removesuffix("t"))
    # A local label, as in PyTorch's 2.8.0+cu128, is no part of the version that a user writes.
    version = resolved.partition("+")[0] if resolved and pattern[:1].isdigit() else None
    if is_glob(pattern):
        return fnmatchcase(written, pattern) or (version is not None and fnmatchcase(version, pattern))
    return version is not None and f"{version}.".startswith(f"{pattern}.")


@lru_cache(maxsize=1 << 16)
def _within(specifier: str, version: str) -> bool:
    from packaging.specifiers import SpecifierSet

    # What follows the patch, as in 3.18.4.post1 or 3.24.1.1, numbers the wheel and not the program. It counts
    # only against a clause that spells it too. So does the date of PyTorch's 2.14.0.dev20260724.
    program = ".".join(version.split(".")[:3])
    return all(
        clause.contains(version if clause.version.count(".") > 2 else program, prereleases=True)
        for clause in SpecifierSet(specifier)
    )
