"""usage: python benchmarks/compile_cache.py MATRIX FILE [ROUNDS]

A real project, through cudamatrix and by hand, one way after another. MATRIX has one build, whose source is
an sdist. FILE is a build script in it, which is edited as if to try a fix. The ways that have a target are
taken in turn, ROUNDS times. Needs a local engine, and `sccache` on PATH (PyPI has it).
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

Table = dict[str, list[Sample]]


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


def single_cell(matrix: Path, scratch: Path) -> Iterator[tuple[str, Sample]]:
    cell = plan(load(matrix)).cells[0]
    selection = ("--toolkit", cell.toolkit, "--cmake", cell.cmake, "--hints", cell.hints)
    project = unpack(matrix, scratch / "alone")
    yield "the first cell alone, by hand", xargs(scratch, docker_runs(project)[:1])
    yield "the first cell alone, all misses", measure(project, *RUN, *selection)


def peers(matrix: Path, scratch: Path) -> Iterator[tuple[str, Sample]]:
    project = unpack(matrix, scratch / "peers")
    sccache = with_launcher(project, scratch, "sccache")
    yield "xargs with sccache, from empty", xargs(scratch, sccache)
    yield "xargs with sccache, again", xargs(scratch, sccache)
    floor = with_launcher(project, scratch, "floor")
    xargs(scratch, floor)  # which compiles each object once
    yield "xargs, only preprocessing and linking", xargs(scratch, floor)


def collect(table: Table, measures: Iterator[tuple[str, Sample]]) -> None:
    for way, sample in measures:
        print(f"{way}: {sample.seconds:.1f} s", file=sys.stderr)
        table.setdefault(way, []).append(sample)


def print_rows(table: Table) -> None:
    """Each as a share of the first."""
    by_hand = median(next(iter(table.values())))
    for way, samples in table.items():
        print(row(way, samples, f"{median(samples) / by_hand:.2f}"))


def main(matrix: Path, script: str, rounds: int = 3) -> None:
    compile_bytecode()
    whole: Table = {}
    alone: Table = {}
    with tempfile.TemporaryDirectory() as name:
        for number in range(rounds):
            scratch = Path(name, str(number))  # a new project, and so an empty compile cache
            collect(whole, whole_matrix(matrix, script, scratch))
            collect(alone, single_cell(matrix, scratch))
        collect(whole, peers(matrix, Path(name)))
    print("| way | time | of xargs |\n|---|---|---|")
    print_rows(whole)
    print_rows(alone)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))
