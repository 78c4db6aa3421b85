"""usage: python benchmarks/wheels.py MATRIX [pythons|matrix]...

A matrix of wheels. MATRIX has one build, of an sdist, whose artifact is a wheel. `pythons` builds for one
Python after another. `matrix` builds every cell, through cudamatrix and by hand, fails unless the two ways
give equal wheels, and needs `sccache` and `cuobjdump` on PATH (PyPI has both).
By default it does both.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from by_hand import docker_runs
from projects import unpack
from timing import Sample, compile_bytecode, measure
from wheel_contents import USE_UP_SHORT_IDS, contents

from compile_cache import RUN, Table, collect, print_rows, with_launcher, xargs
from cudamatrix.plan.cells import plan
from cudamatrix.plan.load import load


def compare_wheels(results: Path, by_hand: Path) -> None:
    for cell in json.loads((results / "results.json").read_text())["cells"]:
        (expected,) = (by_hand / cell["id"]).iterdir()
        cached, uncached = contents(results / cell["artifacts"][0]), contents(expected)
        differing = sorted(name for name in {*cached, *uncached} if cached.get(name) != uncached.get(name))
        if differing:
            sys.exit(f"The wheels of {cell['id']} differ in: {', '.join(differing)}")
        print(f"{cell['id']}: {cell['compiles']['hits']} hits, and {len(cached)} equal files and sections")


def pythons(matrix: Path, scratch: Path) -> Iterator[tuple[str, Sample]]:
    project = unpack(matrix, scratch / "pythons")
    docker_runs(project)  # which installs all that the cells need
    cells = plan(load(matrix)).cells
    torch = cells[0].axes["torch"]
    for python in dict.fromkeys(cell.axes["python"] for cell in cells):
        one_cell = (*RUN, "--where", f"torch={torch}", "--where", f"python={python}")
        yield f"Python {python}", measure(project, *one_cell)


def whole_matrix(matrix: Path, scratch: Path) -> Iterator[tuple[str, Sample]]:
    (build,) = load(matrix).tables.build.values()
    project = unpack(matrix, scratch / "matrix", run=[USE_UP_SHORT_IDS, *build.run])
    wheels = scratch / "wheels"
    keep = f"install -D --target-directory=/wheels/{{cell}} {build.artifacts[0]}"
    by_hand = docker_runs(project, [f"--volume={wheels}:/wheels"], last=keep)
    yield "`xargs -P2 docker run`", xargs(scratch, by_hand)
    yield "cudamatrix, from an empty compile cache", measure(project, *RUN)
    compare_wheels(project / ".cudamatrix", wheels)
    yield "`xargs` with sccache, from empty", xargs(scratch, with_launcher(project, scratch, "sccache"))


def main(matrix: Path, parts: list[str]) -> None:
    compile_bytecode()
    for part in parts or ["pythons", "matrix"]:
        table: Table = {}
        with tempfile.TemporaryDirectory() as scratch:
            collect(table, {"pythons": pythons, "matrix": whole_matrix}[part](matrix, Path(scratch)))
        print("| way | time | of the first |\n|---|---|---|")
        print_rows(table)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
