"""How a command names a run's matrix, and one cell of it."""

import shlex

from cudamatrix.model.axes import AXES, in_id_order
from cudamatrix.model.results import Result, Run


def rerun_command(result: Result, run: Run) -> str:
    selectors = [selector(axis, result.value(axis)) for axis in in_id_order(result.axes)]
    return " ".join([command_prefix("run", run), *selectors])


def command_prefix(verb: str, run: Run) -> str:
    words, usual = ["cudamatrix", verb], Run()
    if run.matrix != usual.matrix:
        words += ["-f", run.matrix]
    if run.profile:
        words += ["--profile", run.profile]
    if run.fidelity != usual.fidelity:
        words += ["--fidelity", run.fidelity]
    return shlex.join(words)


def selector(axis: str, value: str) -> str:
    return shlex.join([f"--{axis}", value] if axis in AXES else ["--where", f"{axis}={value}"])
