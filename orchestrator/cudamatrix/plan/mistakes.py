"""How a mistake in a matrix or a selector is worded: where it is, and the nearest right spelling."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from cudamatrix.model.errors import LONGEST_QUOTE, InputError, quoted

_MOST_CHOICES = 30


def dotted(*key: str | int) -> str:
    """A key as TOML spells it, such as `build.mylib.run`. Items of a list count from 1: `expect[2].when`."""
    text = ""
    for part in key:
        if isinstance(part, int):
            text += f"[{part + 1}]"
        else:
            is_bare = re.fullmatch(r"[\w-]{1,100}", part)
            text += f".{part if is_bare else quoted(part)}"
    return text.removeprefix(".")


@contextmanager
def at(*key: str | int) -> Iterator[None]:
    """Puts the key before the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{dotted(*key)}: {error.message}", error.advice) from None


def nearest(word: str, choices: Collection[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    folded = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word[:LONGEST_QUOTE].lower(), folded, n=1, cutoff=cutoff)
    return folded[close[0]] if close else None


def suggestion(word: str, choices: Collection[str]) -> str:
    close = nearest(word, choices)
    if close:
        return f"Did you mean {close!r}?"
    if not choices:
        return "The matrix defines none."
    more = ", ..." if len(choices) > _MOST_CHOICES else "."
    return f"Choose from {', '.join(list(choices)[:_MOST_CHOICES])}{more}"


def require(what: str, word: str, choices: Collection[str]) -> None:
    if word not in choices:
        raise InputError(f"unknown {what} {quoted(word)}", suggestion(word, choices))
