"""Reads from a report's text what it says of the reporter's machine, by facts.toml."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from cudamatrix.diagnose.patterns import pattern, table
from cudamatrix.diagnose.variables import stated_variables


@dataclass(frozen=True)
class Facts:
    """None where the text does not determine it."""

    toolkit: str | None = None
    install: str | None = None
    cmake: str | None = None
    os: str | None = None
    arch: str | None = None
    gcc: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)


def without_misleading(text: str) -> str:
    for source in table("facts")["misleading"]:
        text = pattern(source).sub(" ~ ", text)
    return text


def read_facts(text: str) -> Facts:
    """`text` has been through without_misleading."""
    system = read_fact("os", text)
    return Facts(
        toolkit=read_fact("used", text) or read_fact("toolkit", text),
        install=read_fact("install", text) or ("windows" if system == "windows" else None),
        cmake=read_fact("cmake", text),
        os=system and system.lower(),
        arch=read_fact("arch", text),
        gcc=read_fact("gcc", text),
        env=stated_variables(text),
    )


def read_fact(name: str, text: str) -> str | None:
    for row in table("facts")[name]:
        if "is" in row:
            if any(pattern(source).search(text) for source in row["match"]):
                return str(row["is"])
        elif value := _agreed(values(row["match"], text, row.get("join", "-"))):
            return value
    return None


def values(sources: Iterable[str], text: str, join: str = "-") -> set[str]:
    matches = (found for source in sources for found in pattern(source).finditer(text))
    return {join.join(filter(None, found.groups())) for found in matches}


def _agreed(candidates: set[str]) -> str | None:
    """The fullest value, if the others are only less precise: 11 and 11.4.0 agree."""
    fullest = max(sorted(candidates), key=len, default="")
    agree = all(f"{fullest.lower()}.".startswith(f"{each.lower()}.") for each in candidates)
    return fullest if fullest and agree else None
