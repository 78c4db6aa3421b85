"""The exit code of a run."""

from cudamatrix.model.diff import Diff
from cudamatrix.model.results import Results


def exit_code(results: Results, diff: Diff | None = None) -> int:
    """A baseline only adds reasons for 1: it excuses no unexpected outcome."""
    if results.run.interrupted:
        return 130
    if any(cell.outcome == "error" for cell in results.cells):
        return 3
    if nothing_could_run(results):
        return 2
    if diff is not None and diff.problems:
        return 1
    return 0 if all(cell.as_expected for cell in results.cells) else 1


def nothing_could_run(results: Results) -> bool:
    """A shard may be dealt nothing but skips, so `merge` judges the whole."""
    return results.run.shard is None and {cell.outcome for cell in results.cells} == {"skip"}
