"""What the reports say of a whole run. The terminal, report.html, junit.xml and summary.md lay it out."""

from collections import Counter
from functools import cached_property
from pathlib import Path

from cudamatrix.model.diff import Diff
from cudamatrix.model.results import Outcome, Result, Results
from cudamatrix.report import changes, costs, used
from cudamatrix.report.causes import Cause, causes_of
from cudamatrix.report.cover import Space
from cudamatrix.report.problems import Problem, problems_of
from cudamatrix.report.status import Status, by_sentence, describe, grouped, status_of, unexpected
from cudamatrix.report.systems import systems_of
from cudamatrix.text import count, listed


class Overview:
    def __init__(
        self, results: Results, directory: Path, diff: Diff | None = None, out: Path | None = None
    ) -> None:
        self.directory = directory  # which holds the logs
        self.out = out or directory  # which gets the reports
        self.run = results.run
        self.cells = cells = results.cells
        self.diff = diff
        self.regressed = {change.id: change for change in diff.problems} if diff else {}
        self.still_broken = {change.id for change in diff.still_broken} if diff else set()
        self.tally = Counter(map(status_of, cells))
        # A shard may be dealt nothing but skips, so `merge` judges the whole.
        self.nothing_could_run = self.run.shard is None and self.tally.keys() == {Status.SKIP}
        # The new ones, then those that are still broken, then the errors.
        self.unexpected = list(filter(unexpected, cells))
        self.unexpected.sort(key=lambda cell: (cell.outcome == "error", cell.id in self.still_broken))
        self.warnings = by_sentence(cells, lambda cell: cell.warnings)
        self.systems = by_sentence(cells, systems_of)
        self.binaries = by_sentence(cells, used.binaries_of)
        self.costs = costs.costly_builds(cells)
        self.mixed = grouped([cell for cell in cells if cell.mixed], used.toolkits_used)
        self.files_used = used.files_used(cells)
        self.libraries_loaded = used.libraries_loaded(cells)
        self.torch_libraries = used.torch_libraries(cells)
        passes = [cell for cell in cells if status_of(cell) is Status.UNEXPECTED_PASS]
        self.unexpected_passes = grouped(passes, lambda cell: cell.reason or "The rule is out of date.")

    @cached_property
    def problems(self) -> list[Problem]:
        """The failures that make the run red."""
        failures = [cell for cell in self.cells if cell.outcome == "fail" and self._is_red(cell)]
        ages = {cell.id: self._age(cell) for cell in failures} if self.diff else {}
        return problems_of(failures, self._space, self.run, ages, self.regressed) if failures else []

    @cached_property
    def known(self) -> list[Problem]:
        """The failures that [[expect]] rules cover."""
        failures = [cell for cell in self.cells if cell.outcome == "fail" and not self._is_red(cell)]
        return problems_of(failures, self._space, self.run, {}, {}) if failures else []

    @cached_property
    def other_changes(self) -> list[changes.Section]:
        """What changed since the baseline in the cells that `problems` does not have."""
        told = {cell.id for problem in self.problems for cell in problem.cells}
        return changes.sections(self.diff, without=told) if self.diff else []

    @cached_property
    def _space(self) -> Space:
        return Space(self.cells)

    def _is_red(self, cell: Result) -> bool:
        return not cell.as_expected or cell.id in self.regressed

    def _age(self, cell: Result) -> str:
        return "still broken" if cell.id in self.still_broken else "new"

    @cached_property
    def causes(self) -> list[Cause]:
        return causes_of(self.cells)

    def by_reason(self, outcome: Outcome) -> dict[str, list[Result]]:
        matching = [cell for cell in self.cells if cell.outcome == outcome]
        return grouped(matching, lambda cell: cell.reason or "no reason given")

    def describe(self, cell: Result) -> str:
        """Of an unexpected outcome: with a baseline, whether it is new."""
        if self.diff is None or cell.outcome == "error":
            return describe(cell)
        return f"{self._age(cell)}: {describe(cell)}"

    @property
    def exit_code(self) -> int:
        """A baseline only adds reasons for 1. A base excuses what is wrong there too."""
        if self.run.interrupted:
            return 130
        if self.tally[Status.UNFINISHED]:  # whatever else happened, so that a script knows to go on
            return 4
        if self.tally[Status.ERROR]:
            return 3
        if self.nothing_could_run:
            return 2
        wrong = self.regressed.keys() | {cell.id for cell in self.unexpected}
        return 1 if wrong - self._excused else 0

    @property
    def _excused(self) -> set[str]:
        """Nothing, if no cell passes: the run then shows nothing about the change."""
        has_passed = any(cell.outcome == "pass" for cell in self.cells)
        return self.still_broken if self.run.base and has_passed else set()

    @property
    def status(self) -> Status:
        """The headline's mark. Green only if CUDA was really built."""
        if self.exit_code == 4 and not self._problem_counts():
            return Status.UNFINISHED
        if self.exit_code:
            return Status.FAIL
        return Status.WITHOUT_CUDA if self.tally[Status.WITHOUT_CUDA] else Status.PASS

    @property
    def headline(self) -> str:
        if self.run.interrupted:
            return f"Interrupted after {count(len(self.cells), 'cell')}"
        if self.nothing_could_run:
            return "No cell could run"
        problems = self._problem_counts()
        if unfinished := self.tally[Status.UNFINISHED]:
            problems.append(f"{count(unfinished, 'cell')} unfinished at the deadline")
        if problems:
            verdict = listed(problems)
        elif self.diff:
            verdict = "No regressions"
        else:
            verdict = "All as expected" if self.cells else "No cells"
        if without_cuda := self.tally[Status.WITHOUT_CUDA]:
            verdict += ", and " if problems else ", but "
            verdict += f"{count(without_cuda, 'cell')} {Status.WITHOUT_CUDA.value}"
        if self._excused:
            verdict += f" ({count(len(self._excused), 'cell')} broken on the base too)"
        return verdict

    def _problem_counts(self) -> list[str]:
        """Each cell is counted once."""
        diff = self.diff
        surprises = {cell.id for cell in self.unexpected if cell.outcome != "error"} - self.regressed.keys()
        counts = []
        if diff and diff.regressions:
            counts.append(count(len(diff.regressions), "regression"))
        if surprises:
            counts.append(count(len(surprises), "new unexpected outcome" if diff else "unexpected outcome"))
        if self.still_broken and not self._excused:
            counts.append(f"{count(len(self.still_broken), 'cell')} still broken")
        if self.tally[Status.ERROR]:
            counts.append(count(self.tally[Status.ERROR], "error"))
        return counts

    @property
    def totals(self) -> str:
        parts = ", ".join(f"{self.tally[status]:,} {status.value}" for status in Status if self.tally[status])
        return count(len(self.cells), "cell") + (f": {parts}" if parts else "")

    @property
    def remarks(self) -> list[str]:
        """How the cells that are shown differ from a fresh run of the whole matrix on real machines."""
        remarks = []
        if shard := self.run.shard:
            remarks.append(f"shard {shard.index} of {shard.count}")
        if cached := sum(cell.cached for cell in self.cells):
            remarks.append(f"{cached:,} from the cache")
        if simulated := sum(bool(cell.simulated) for cell in self.cells):
            remarks.append(f"{simulated:,} with a simulated GPU")
        if self.run.left_out:
            chooser = "--cover" if self.run.cover else "pairwise"
            remarks.append(f"{count(self.run.left_out, 'cell')} left out by {chooser}")
        if self.run.base:
            remarks.append(f"compared with {self.run.base[:12]}")
        # A cached result compiled nothing in this run.
        if reuse := used.compile_reuse([cell for cell in self.cells if not cell.cached]):
            remarks.append(reuse)
        return remarks
