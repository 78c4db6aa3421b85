"""usage: python benchmarks/speed.py [ROUNDS]

Sixteen CMake cells: through cudamatrix, and by hand with `docker run`. The ways take turns within each round.
The hand-written ways get the same image and volumes ready-made, run no ldconfig, and observe nothing.
"""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path

from by_hand import docker_runs
from timing import CUDAMATRIX, Sample, compile_bytecode, measure, median, row

from cudamatrix.shipped import SHIPPED

MATRIX = Path(__file__).with_name("matrix.toml")


def main(rounds: int = 5) -> None:
    compile_bytecode()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        shutil.copytree(SHIPPED / "bindings", directory / "bindings")
        shutil.copy(MATRIX, directory)
        (directory / "cells.sh").write_text("\n".join(docker_runs(directory)) + "\n")
        ways = {
            "`xargs -P2 docker run`": ("xargs", "-a", "cells.sh", "-d", "\n", "-n1", "-P2", "sh", "-c"),
            "a serial loop of `docker run`": ("sh", "-e", "cells.sh"),
            "`cudamatrix run --no-cache --no-compile-cache`": (
                *CUDAMATRIX,
                "run",
                "--no-cache",
                "--no-compile-cache",
            ),
            "the same, with the compile cache": (*CUDAMATRIX, "run", "--no-cache"),
            "`cudamatrix run`, unchanged": (*CUDAMATRIX, "run"),
        }
        samples: dict[str, list[Sample]] = {way: [] for way in ways}
        for _ in range(rounds):
            for way, command in ways.items():
                samples[way].append(measure(directory, *command))
    parallel, serial, warm, *_ = map(median, samples.values())
    print("| way | median (range) | of xargs | of serial | of `--no-cache` |\n|---|---|---|---|---|")
    for way, taken in samples.items():
        print(row(way, taken, *(f"{median(taken) / other:.2f}" for other in (parallel, serial, warm))))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
