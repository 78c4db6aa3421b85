"""Writes the reports beside results.json."""

from __future__ import annotations

from pathlib import Path

from cudamatrix.model.diff import Diff
from cudamatrix.model.folder import replace_file
from cudamatrix.model.results import Results
from cudamatrix.report.status import headline, totals


def write_reports(results: Results, folder: Path, diff: Diff | None = None) -> None:
    replace_file(folder / "summary.md", [f"## {headline(results, diff)}\n\n{totals(results)}\n"])
