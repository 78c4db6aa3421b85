"""Finds the first bad one of some releases with few builds, since a PyTorch is a download of gigabytes."""

from collections.abc import Callable, Sequence
from enum import Enum, auto


class Verdict(Enum):
    GOOD = auto()
    BAD = auto()
    UNDECIDED = auto()  # it cannot be had, or fails in another way


Judge = Callable[[str], Verdict]  # asked again of a release, it must not build again


def step_back(older: Sequence[str], bad: str, judge: Judge) -> tuple[str | None, str]:
    """A good release and the oldest bad one on the way to it, by ever longer steps back from `bad`.

    A break is likelier to be recent, and the oldest releases are likelier to fail for reasons of their own.
    """
    place, step = len(older), 1
    while place:
        place, step = max(place - step, 0), step * 2
        verdict = judge(older[place])
        if verdict is Verdict.GOOD:
            return older[place], bad
        if verdict is Verdict.BAD:
            bad = older[place]
    return None, bad


def narrow(good: str | None, between: Sequence[str], bad: str, judge: Judge) -> tuple[str | None, str]:
    """The last good release and the first bad one. Any that are left between them are undecided."""
    left = list(between)
    while left:
        middle = len(left) // 2
        verdict = judge(left[middle])
        if verdict is Verdict.GOOD:
            good, left = left[middle], left[middle + 1 :]
        elif verdict is Verdict.BAD:
            bad, left = left[middle], left[:middle]
        else:
            del left[middle]
    return good, bad
