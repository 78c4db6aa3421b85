"""usage: python benchmarks/compile_cache.py MATRIX FILE [ROUNDS]

A real project, through cudamatrix and by hand, one way after another. MATRIX has one build, whose source is
an sdist. FILE is a build script in it, which is edited as if to try a fix. The single cell is the noisiest
measure, so it is taken ROUNDS times. Needs a local engine, and `sccache` on PATH (PyPI has it).
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from by_hand import XARGS, docker_runs
from projects import unpack
from timing import CUDAMATRIX, Sample, compile_bytecode, measure, median, row

from cudamatrix.plan.cells import plan
from cudamatrix.plan.load import load

RUN = (*CUDAMATRIX, "run", "--no-cache")
LAUNCHERS = Path(__file__).with_name("launchers").absolute()


def xargs(scratch: Path, lines: list[str]) -> Sample:
    (scratch / "cells").write_text("\n".join(lines) + "\n")
    return measure(scratch, XARGS[0], "-a", "cells", *XARGS[1:])


def with_launcher(project: Path, scratch: Path, launcher: str) -> list[str]:
    store = scratch / launcher
    store.mkdir(exist_ok=True)
    options = [f"--volume={LAUNCHERS}:/launchers:ro", f"--volume={store}:/store"]
    options.append(f"--volume={shutil.which('sccache')}:/usr/local/libexec/sccache:ro")
    return docker_runs(project, options, f"LAUNCHER=/launchers/{launcher} && . /launchers/use.sh")


def whole_matrix(matrix: Path, script: str, scratch: Path) -> Iterator[tuple[str, Sample]]:
    project = unpack(matrix, scratch / "project")
    yield "`xargs -P2 docker run`", xargs(scratch, docker_runs(project))
    yield "cudamatrix, from an empty compile cache", measure(project, *RUN)
    with (project / script).open("a") as file:
        file.write("\n# an edit\n")
    yield f"cudamatrix, after an edit to {script}", measure(project, *RUN)

    sccache = with_launcher(project, scratch, "sccache")
    yield "xargs with sccache, from empty", xargs(scratch, sccache)
    yield "xargs with sccache, again", xargs(scratch, sccache)
    floor = with_launcher(project, scratch, "floor")
    xargs(scratch, floor)  # which compiles each object once
    yield "xargs, only preprocessing and linking", xargs(scratch, floor)


def single_cell(matrix: Path, rounds: int, scratch: Path) -> Iterator[str]:
    cell = plan(load(matrix)).cells[0]
    selection = ("--toolkit", cell.toolkit, "--cmake", cell.cmake, "--hints", cell.hints)
    by_hand, ours = [], []
    for number in range(rounds):
        project = unpack(matrix, scratch / f"alone-{number}")
        by_hand.append(xargs(scratch, docker_runs(project)[:1]))
        ours.append(measure(project, *RUN, *selection))
    yield row("the first cell alone, by hand", by_hand, "1.00")
    yield row("the first cell alone, all misses", ours, f"{median(ours) / median(by_hand):.2f}")


def main(matrix: Path, script: str, rounds: int = 3) -> None:
    compile_bytecode()
    print("| way | time | of xargs |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        baseline = None
        for way, sample in whole_matrix(matrix, script, Path(name)):
            baseline = baseline or sample
            print(row(way, [sample], f"{sample.seconds / baseline.seconds:.2f}"), flush=True)
        for line in single_cell(matrix, rounds, Path(name)):
            print(line)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))
