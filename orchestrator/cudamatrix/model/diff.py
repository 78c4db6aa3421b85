"""What changed between two runs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from cudamatrix.model.results import Result

# Most urgent first, which is the order of every report.
Kind = Literal["broken", "moved", "errored", "fixed", "cause", "files", "skipped", "added", "gone"]
REGRESSIONS: tuple[Kind, ...] = ("broken", "moved")


@dataclass(frozen=True, slots=True)
class Difference:
    """One thing with two values. None: that run did not have it."""

    what: str
    old: str | None
    new: str | None


@dataclass(frozen=True, slots=True)
class Change:
    """One cell that is not as it was. It has one kind, the most urgent that applies."""

    kind: Kind
    id: str
    old: Result | None
    new: Result | None
    files: tuple[Difference, ...] = ()

    @property
    def regression(self) -> bool:
        return self.kind in REGRESSIONS


@dataclass(frozen=True)
class Diff:
    changes: tuple[Change, ...]
    context: tuple[Difference, ...]  # what else differed: a resolved version, the fidelity, a source

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.regression]
