"""What changed between two runs."""

from dataclasses import dataclass
from typing import Literal

from cudamatrix.model.results import Result

# Most urgent first, which is the order of every report.
Kind = Literal[
    "broken",
    "cuda-not-used",
    "dropped",
    "moved",
    "errored",
    "unfinished",
    "fixed",
    "cause",
    "files",
    "skipped",
    "added",
    "gone",
]


@dataclass(frozen=True, slots=True)
class Difference:
    """One thing with two values. None: that run did not have it."""

    what: str
    old: str | None
    new: str | None
    loaded: bool = False  # a library that `check` loaded, and not a file that the build used


@dataclass(frozen=True, slots=True)
class Release:
    """An axis that resolved to another version, under the same id."""

    axis: str
    old: str
    new: str
    old_cuda: str | None = None  # of a PyTorch: the CUDA that it was built for
    new_cuda: str | None = None


@dataclass(frozen=True, slots=True)
class Change:
    """One cell that is not as it was. It has one kind, the most urgent that applies."""

    kind: Kind
    id: str
    old: Result | None
    new: Result | None
    files: tuple[Difference, ...] = ()
    dropped: tuple[str, ...] = ()  # nvcc, and the libraries that the cell no longer uses
    accepted: bool = False  # it would be a regression, but for --accept
    releases: tuple[Release, ...] = ()  # those that changed since the cell last passed

    @property
    def regression(self) -> bool:
        if self.accepted:
            return False
        if self.kind == "skipped" and self.old and self.new:
            return self.old.outcome == "pass" and not self.new.excluded
        return self.kind in ("broken", "cuda-not-used", "dropped", "moved")

    @property
    def needs_acceptance(self) -> bool:
        """A failure ends with a fix or an [[expect]] rule. No rule covers the other regressions."""
        return self.regression and self.kind != "broken"

    @property
    def can_be_accepted(self) -> bool:
        """So can a failure under a new rule, since a pull request has no second run in which it is old."""
        has_rule = self.kind == "broken" and self.new is not None and self.new.as_expected
        return self.needs_acceptance or has_rule


@dataclass(frozen=True)
class Diff:
    changes: tuple[Change, ...]
    context: tuple[Difference, ...]  # what else differed: a resolved version, the fidelity, a source
    interrupted: bool = False  # the newer run did not finish, so it may hide regressions
    still_broken: tuple[Change, ...] = ()  # unexpected outcomes and regressions that the baseline had too

    @property
    def regressions(self) -> list[Change]:
        """The new ones."""
        return [change for change in self.changes if change.regression]

    @property
    def unfinished(self) -> list[Change]:
        """The cells that the newer run's deadline stopped. They may hide regressions."""
        return [change for change in self.changes if change.kind == "unfinished"]

    @property
    def problems(self) -> list[Change]:
        """Each keeps a run red."""
        return [*self.regressions, *self.still_broken]
