"""The end of a run or a merge: compare, write the reports, and print."""

from pathlib import Path

from cudamatrix.model.results import Results
from cudamatrix.report.files import write_reports
from cudamatrix.report.overview import Overview
from cudamatrix.report.terminal import print_results
from cudamatrix.results.diff import diff, recorded_diff


def publish(
    results: Results, directory: Path, baseline: Results | None, out: Path | None = None, full: bool = False
) -> int:
    """`directory` holds the logs, and the reports too unless `out` is given. Returns the exit code."""
    changes = diff(baseline, results) if baseline else recorded_diff(results)
    overview = Overview(results, directory, changes, out)
    write_reports(overview)
    print_results(overview, full=full)
    return overview.exit_code
