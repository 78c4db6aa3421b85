"""The real command line, but a cell's commands run in this machine's shell and compile nothing."""

import subprocess

from cudamatrix import cli
from cudamatrix.commands import run
from cudamatrix.model.results import Result, Results
from cudamatrix.output import claim
from cudamatrix.plan.expectations import judge

NVCC = {"nvcc": {"path": "/cuda/bin/nvcc", "realpath": "/cuda/bin/nvcc", "via": "default"}}


def build_cells(planned, out, options, progress):
    claim(out, planned.matrix.directory)
    cells = []
    for job in planned.jobs:
        source = job.checkout.source if job.checkout else planned.matrix.directory / job.build.source
        env = {"PATH": "/usr/bin:/bin", "TOOLKIT": job.cell.toolkit}
        done = subprocess.run("\n".join(job.build.run), shell=True, cwd=source, env=env, capture_output=True)
        axes = {axis: job.cell.value(axis) for axis in ("build", "platform", "toolkit", "cmake", "hints")}
        outcome = {0: "pass", 4: "unfinished"}.get(done.returncode, "fail")
        found = NVCC if b"nvcc" in done.stdout else {}
        result = Result(id=job.cell.id, outcome=outcome, found=found, **axes)
        cells.append(judge(result, planned.matrix.tables.expect, str))
    return Results(run=planned.about, cells=cells)


if __name__ == "__main__":
    run.build_cells = build_cells
    cli.main()
