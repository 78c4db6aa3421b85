"""Compares versions, and names that hold them."""

import re


def numbers(version: str) -> tuple[int, ...]:
    """Without the "t" of a free-threaded Python, as in 3.14t."""
    return tuple(int(part) for part in version.removesuffix("t").split(".") if part.isdigit())


def natural(name: str) -> list[str]:
    """A sort key that puts 3.9 before 3.10."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
