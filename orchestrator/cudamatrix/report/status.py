"""The words that every report uses for a cell's outcome and for a whole run."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Enum
from typing import TypeVar

from cudamatrix.model.diff import Diff
from cudamatrix.model.results import CUDA_NOT_USED, TORCH_REPLACED, Outcome, Result, Results
from cudamatrix.report.verdict import exit_code, nothing_could_run
from cudamatrix.text import count, listed

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)

CAVEATS = {
    "assembled": "NVIDIA's real files, placed by cudamatrix as the installer places them",
    "vendor": "put there by the real installer or package manager",
    "emulated": "another CPU, run under QEMU",
    "Wine": "Windows Python under Wine, not MSVC",
    "simulated": "a stand-in driver reported a GPU, and no kernel ran on it",
}
WARNINGS = {
    CUDA_NOT_USED: "The build passed without using any file of a CUDA toolkit, so it may have fallen back to "
    "the CPU. Give the build `uses` to make that a failure.",
    "artifact-missing": "A glob in `artifacts` matched no file.",
    "binaries-incomplete": "An artifact could not be searched to its end, so it may hold further binaries.",
    TORCH_REPLACED: "The build installed another PyTorch than the one that the cell asks for.",
    "loaded-other-major": "`check` loaded another major version of CUDA than the one built against.",
    "loaded-mixed": "`check` loaded libraries of more than one toolkit.",
    "runpath-into-toolkit": "A binary's run path points into this machine's toolkit, which a user's machine "
    "may lack or keep elsewhere.",
}


class Status(Enum):
    """An outcome together with whether it was the expected one."""

    PASS = "passed"
    WITHOUT_CUDA = "passed without using CUDA"
    EXPECTED_FAIL = "failed as expected"
    FAIL = "failed"
    UNEXPECTED_PASS = "passed unexpectedly"
    ERROR = "ended in error"
    SKIP = "skipped"


def status_of(cell: Result) -> Status:
    if cell.outcome == "pass" and not cell.as_expected:
        return Status.UNEXPECTED_PASS
    if cell.outcome == "pass":
        return Status.WITHOUT_CUDA if CUDA_NOT_USED in cell.warnings else Status.PASS
    if cell.outcome == "fail":
        return Status.EXPECTED_FAIL if cell.as_expected else Status.FAIL
    return Status.ERROR if cell.outcome == "error" else Status.SKIP


def unexpected(cell: Result) -> bool:
    return status_of(cell) in (Status.FAIL, Status.UNEXPECTED_PASS, Status.ERROR)


def caveats_of(cells: Iterable[Result]) -> list[str]:
    """The keys of CAVEATS that apply to any of these cells."""
    emulations = {"qemu": "emulated", "wine": "Wine", None: None}
    seen: set[str | None] = set()
    for cell in cells:
        seen.update((cell.fidelity, emulations[cell.emulation], cell.simulated and "simulated"))
    return [caveat for caveat in CAVEATS if caveat in seen]


def describe(cell: Result) -> str:
    """Such as "failed at link: lib-dir-not-searched (libcudart_static.a)"."""
    text = status_of(cell).value
    if cell.outcome == "fail":
        text += f" at {cell.stage}" if cell.stage else ""
        text += f": {cell.cause}" if cell.cause else ""
        text += f" ({cell.missing})" if cell.missing else ""
    elif CUDA_NOT_USED in cell.warnings and not cell.as_expected:
        text += ", without using CUDA"
    return text


def describe_since(cell: Result, diff: Diff | None) -> str:
    """Of an unexpected outcome: with a baseline, whether it is new."""
    if diff is None or cell.outcome == "error":
        return describe(cell)
    return f"{'still broken' if cell.id in diff.still_broken_ids else 'new'}: {describe(cell)}"


def unexpected_cells(results: Results, diff: Diff | None) -> list[Result]:
    """The new ones, then those that are still broken, then the errors."""
    still_broken = diff.still_broken_ids if diff else frozenset()
    cells = filter(unexpected, results.cells)
    return sorted(cells, key=lambda cell: (cell.outcome == "error", cell.id in still_broken))


def explain_warning(warning: str) -> str:
    """A later release may write warnings that this one has no words for."""
    return f"{warning}: {WARNINGS[warning]}" if warning in WARNINGS else warning


def cautions_of(cell: Result) -> list[str]:
    """Its warnings and notes, as sentences."""
    return [*map(explain_warning, cell.warnings), *cell.notes]


def by_reason(cells: Iterable[Result], outcome: Outcome) -> dict[str | None, list[Result]]:
    matching = [cell for cell in cells if cell.outcome == outcome]
    return grouped(matching, lambda cell: cell.reason)


def by_sentence(
    cells: Iterable[Result], sentences: Callable[[Result], Iterable[str]]
) -> dict[str, list[Result]]:
    """The cells of which each sentence is said."""
    groups = defaultdict(list)
    for cell in cells:
        for sentence in sentences(cell):
            groups[sentence].append(cell)
    return dict(groups)


def headline(results: Results, diff: Diff | None) -> str:
    """The verdict, in a few words."""
    if results.run.interrupted:
        return f"Interrupted after {count(len(results.cells), 'cell')}"
    if nothing_could_run(results):
        return "No cell could run"
    tally = Counter(map(status_of, results.cells))
    problems = _problems(results, diff)
    if tally[Status.ERROR]:
        problems.append(count(tally[Status.ERROR], "error"))

    if problems:
        verdict = listed(problems)
    elif diff is not None:
        verdict = "No regressions"
    else:
        verdict = "All as expected" if results.cells else "No cells"
    if tally[Status.WITHOUT_CUDA]:
        verdict += ", and " if problems else ", but "
        verdict += f"{count(tally[Status.WITHOUT_CUDA], 'cell')} {Status.WITHOUT_CUDA.value}"
    return verdict


def _problems(results: Results, diff: Diff | None) -> list[str]:
    """Each cell is counted once. Errors are not among them."""
    surprises = {cell.id for cell in results.cells if unexpected(cell) and cell.outcome != "error"}
    if diff is None:
        return [count(len(surprises), "unexpected outcome")] if surprises else []
    surprises -= {change.id for change in diff.problems}
    problems = []
    if diff.regressions:
        problems.append(count(len(diff.regressions), "regression"))
    if surprises:
        problems.append(count(len(surprises), "new unexpected outcome"))
    if diff.still_broken:
        problems.append(f"{count(len(diff.still_broken), 'cell')} still broken")
    return problems


def overall_status(results: Results, diff: Diff | None) -> Status:
    """The headline's mark. Green only if CUDA was really built."""
    if exit_code(results, diff):
        return Status.FAIL
    return Status.WITHOUT_CUDA if Status.WITHOUT_CUDA in map(status_of, results.cells) else Status.PASS


def totals(results: Results) -> str:
    tally = Counter(map(status_of, results.cells))
    parts = ", ".join(f"{tally[status]:,} {status.value}" for status in Status if tally[status])
    return count(len(results.cells), "cell") + (f": {parts}" if parts else "")


def remarks(results: Results) -> list[str]:
    """How the cells that are shown differ from a fresh run of the whole matrix on real machines."""
    run = results.run
    cached = sum(cell.cached for cell in results.cells)
    simulated = sum(bool(cell.simulated) for cell in results.cells)
    said = []
    if run.shard:
        said.append(f"shard {run.shard.index} of {run.shard.count}")
    if cached:
        said.append(f"{cached:,} from the cache")
    if simulated:
        said.append(f"{simulated:,} with a simulated GPU")
    if run.left_out:
        said.append(f"{count(run.left_out, 'cell')} left out by pairwise")
    # A cached result compiled nothing in this run.
    reuse = compile_reuse([cell for cell in results.cells if not cell.cached])
    return [*said, reuse] if reuse else said


def compile_reuse(cells: Sequence[Result]) -> str | None:
    counts = [cell.compiles for cell in cells if cell.compiles]
    hits = sum(each.hits for each in counts)
    total = hits + sum(each.misses for each in counts)
    return f"{hits:,} of {count(total, 'compile')} reused" if total else None


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """In order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
