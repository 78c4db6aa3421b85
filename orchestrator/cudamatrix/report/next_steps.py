"""The commands that take a failure further."""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cudamatrix.catalogue import tables
from cudamatrix.model.axes import axis_named
from cudamatrix.model.diff import Release
from cudamatrix.model.results import TORCH_MISMATCH, Result, Run
from cudamatrix.report.rerun import command_prefix
from cudamatrix.report.status import NEXT
from cudamatrix.versions import natural

_MOST_SWEEPS = 2


class Step(NamedTuple):
    purpose: str
    command: str


def next_steps(cell: Result, releases: Sequence[Release], run: Run) -> list[Step]:
    """The most promising first. `releases` are those that changed since the cell last passed."""
    steps = list(sweeps(cell, releases, run))
    # A patch helps a mismatch only on the few machines that also have the right toolkit.
    if cell.cause in tables.rows("edits") and cell.cause != TORCH_MISMATCH:
        # With no selector, since a patch is verified only on the selected cells, and builds share sources.
        steps.append(Step("Try a patch", command_prefix("fix", run)))
    if not releases:
        steps += _sweep_backwards(cell, run)
    steps.append(Step("See what makes it pass", f"{command_prefix('why', run)} {shlex.quote(cell.id)}"))
    return steps


def sweeps(cell: Result, releases: Sequence[Release], run: Run) -> Iterator[Step]:
    if cell.cause == TORCH_MISMATCH:  # no release is bad: the two only do not go together
        return
    suspects = _suspects(cell)
    # A sweep has nothing to search where a release was withdrawn, or only its build for some CUDA changed.
    newer = [each for each in releases if _order(each.old) < _order(each.new)]
    likeliest_first = sorted(newer, key=lambda release: [*suspects, release.axis].index(release.axis))
    for release in likeliest_first[:_MOST_SWEEPS]:
        yield _sweep(cell, run, release.axis, "--good", release.old, "--bad", release.new)


def _order(version: str) -> list[str]:
    return natural(version.partition("+")[0])


def _sweep_backwards(cell: Result, run: Run) -> list[Step]:
    """With no earlier pass to go by, only the cause can say which axis is worth the downloads."""
    for axis in _suspects(cell):
        version = cell.version(axis)
        if version and cell.follows_releases(axis):
            return [_sweep(cell, run, axis, "--bad", version)]
    return []


def _suspects(cell: Result) -> list[str]:
    return list(NEXT["suspects"].get(cell.cause, ()))


def _sweep(cell: Result, run: Run, axis: str, *bounds: str) -> Step:
    arguments = shlex.join([cell.id, "--axis", axis, *bounds])
    return Step(f"Find the first bad {axis_named(axis).title}", f"{command_prefix('sweep', run)} {arguments}")
