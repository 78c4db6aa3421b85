"""The end of a run or a merge: compare, write the reports, and print."""

from __future__ import annotations

from pathlib import Path

from cudamatrix.model.results import Results
from cudamatrix.model.verdict import exit_code
from cudamatrix.report.files import write_reports
from cudamatrix.report.terminal import print_results
from cudamatrix.results.diff import diff


def publish(results: Results, folder: Path, baseline: Results | None, out: Path | None = None) -> int:
    """`folder` holds the logs, and the reports too unless `out` is given. Returns the exit code."""
    changes = diff(baseline, results) if baseline else None
    write_reports(results, folder, changes, out)
    print_results(results, folder, changes, out)
    return exit_code(results, changes)
