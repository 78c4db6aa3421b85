"""Loads this package's tables, and compiles their patterns with the shared words filled in."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import tomli

_WORD = re.compile(r"\{([a-z_]+)\}")


@cache
def table(name: str) -> dict[str, Any]:
    return tomli.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))


def expand(source: str, words: Mapping[str, str]) -> str:
    """A word is grouped, so a quantifier or `|` beside it takes it whole."""
    return _WORD.sub(lambda found: f"(?:{expand(words[found[1]], words)})", source)


@lru_cache(maxsize=2048)
def pattern(source: str) -> re.Pattern[str]:
    return re.compile(expand(source, table("words")), re.IGNORECASE | re.MULTILINE)


@cache
def variable_pattern(source: str) -> re.Pattern[str]:
    """With the words of variables.toml. Case matters in the name of a variable."""
    return re.compile(expand(source, table("variables")["words"]), re.MULTILINE)


def word(name: str) -> re.Pattern[str]:
    return pattern(f"{{{name}}}")
