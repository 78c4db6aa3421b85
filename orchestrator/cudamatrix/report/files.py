"""Writes report.html, junit.xml and summary.md, and never over a file of the user's."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from cudamatrix.model.errors import InputError
from cudamatrix.output import replace_file
from cudamatrix.report import summary
from cudamatrix.report.junit import junit
from cudamatrix.report.logs import shortened_logs
from cudamatrix.report.overview import Overview
from cudamatrix.report.page import page

# How each report begins, in every release.
_OPENINGS = {
    "report.html": re.compile(rb"\s*<!doctype html>.*<title>[^<]* \xc2\xb7 cudamatrix</title>", re.DOTALL),
    "junit.xml": re.compile(rb'<\?xml [^>]*>\s*<testsuites name="cudamatrix"'),
    "summary.md": re.compile(rb"## cudamatrix: "),
}
_OPENING_BYTES = 4096


def require_replaceable(out: Path) -> None:
    """Raises InputError if a file of the user's has the name of a report."""
    for name in _OPENINGS:
        if os.path.lexists(out / name) and not _is_report(out / name):
            raise InputError(
                f"cannot write reports to {out}: {name} there is a file of yours",
                "Give --out a new or empty directory.",
            )


def holds_reports(out: Path) -> bool:
    return all(_is_report(out / name) for name in _OPENINGS)


def _is_report(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return _OPENINGS[path.name].match(file.read(_OPENING_BYTES)) is not None


def write_reports(overview: Overview) -> None:
    logs = shortened_logs(overview.cells, overview.directory, overview.regressed.keys())
    blocks = list(summary.blocks(overview))
    replace_file(overview.out / "report.html", page(overview, logs))
    replace_file(overview.out / "junit.xml", junit(overview, logs))
    replace_file(overview.out / "summary.md", [summary.within_limit(blocks, summary.LIMIT)])
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        _append(blocks, path)


def _append(blocks: Sequence[str], path: str) -> None:
    with open(path, "ab") as file:
        gap = "\n\n" if file.tell() else ""
        text = summary.within_limit(blocks, summary.LIMIT - file.tell() - len(gap))
        if text:
            file.write(f"{gap}{text}".encode())
