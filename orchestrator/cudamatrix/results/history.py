"""Carries a cell's earlier results forward, so that no regression ends by becoming the baseline."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from cudamatrix.model.diff import Change
from cudamatrix.model.results import NO_ANSWER, History, Result, Results
from cudamatrix.results.change import compare


@dataclass(frozen=True)
class Past:
    """A cell's earlier results. Both are None for a new cell."""

    good: Result | None = None  # the latest that was neither a regression nor an unexpected failure
    last: Result | None = None  # the latest that was neither an error nor unfinished

    def followed_by(self, result: Result) -> "Past":
        if self.last is None or self.last.outcome in NO_ANSWER:
            return Past(result, result)
        if result.outcome in NO_ANSWER:
            return self
        is_good = result.as_expected if result.outcome == "fail" else not self._regression(result)
        return Past(result if is_good else self.good, result)

    def change_to(self, result: Result) -> Change | None:
        if self.last is None or self.good is self.last or result.outcome in ("fail", *NO_ANSWER):
            return compare(self.last, result)
        if regression := self._regression(result):
            return regression
        if result.outcome == "pass":  # a file that has moved back is no second move
            return Change("fixed", result.id, self.last, result)
        return Change("skipped", result.id, self.good, result)

    def had_already(self, regression: Change) -> bool:
        """Whether the last result had regressed just so, and nothing has been added since."""
        if self.last is None or regression.new is None:
            return False
        earlier = self._regression(self.last)
        since = compare(self.last, regression.new)
        return earlier is not None and earlier.kind == regression.kind and not (since and since.regression)

    def is_still_unexpected(self, result: Result) -> bool:
        if self.last is None or result.outcome in NO_ANSWER:
            return False
        return self.last.outcome == result.outcome and not (self.last.as_expected or result.as_expected)

    def results(self) -> list[Result]:
        both = [self.last] if self.good is self.last else [self.good, self.last]
        return [result for result in both if result]

    def _regression(self, result: Result) -> Change | None:
        change = compare(self.good, result)
        return change if change and change.needs_acceptance else None


def pasts_of(results: Iterable[Result]) -> dict[str, Past]:
    """By id. `results` are in the order of time."""
    pasts: dict[str, Past] = {}
    for result in results:
        pasts[result.id] = pasts.get(result.id, Past()).followed_by(result)
    return pasts


def carry_forward(baseline: Results, results: Results, accept: Sequence[str] = ()) -> Results:
    """`results`, fit to be the next baseline. `accept` has globs for the cells that changed on purpose."""
    pasts = pasts_of([*baseline.history.cells, *baseline.cells])
    kept, accepted = [], []
    for cell in results.cells:
        past = pasts.pop(cell.id, Past())
        change = past.change_to(cell)
        if change and change.can_be_accepted and any(fnmatchcase(cell.id, glob) for glob in accept):
            accepted.append(cell.id)
        elif (change and change.regression) or cell.outcome in NO_ANSWER or not cell.as_expected:
            kept += past.results()
    for past in pasts.values():  # of the cells that this run left out
        if results.run.interrupted or past.good is not past.last:
            kept += past.results()
    without_files = [result.model_copy(update={"log": None, "artifacts": []}) for result in kept]
    return results.model_copy(update={"history": History(cells=without_files, accepted=accepted)})
