"""The command that runs one cell again."""

from __future__ import annotations

import shlex

from cudamatrix.model.cell import AXES
from cudamatrix.model.results import Result, Run


def rerun_command(result: Result, run: Run) -> str:
    return " ".join([rerun_prefix(run), *(selector(axis, getattr(result, axis)) for axis in AXES)])


def rerun_prefix(run: Run) -> str:
    words, usual = ["cudamatrix", "run"], Run()
    if run.matrix != usual.matrix:
        words += ["-f", run.matrix]
    if run.profile:
        words += ["--profile", run.profile]
    if run.fidelity != usual.fidelity:
        words += ["--fidelity", run.fidelity]
    return shlex.join(words)


def selector(axis: str, value: str) -> str:
    return f"--{axis} {shlex.quote(value)}"
