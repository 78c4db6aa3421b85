"""usage: python benchmarks/scale.py [start-up|bytes|cells]...

Start-up time; time and memory against the number of cells; and very large sources, logs and traces.
"""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli_w
from timing import CUDAMATRIX, Sample, compile_bytecode, measure, row

from cudamatrix.shipped import SHIPPED

# A compiler's name on a program that does nothing, and 10 MB of flags that the tracer records on each call.
TRACE = """ln -s /bin/true cc
yes -- -D$(printf %098d 0) | head -n 100000 >flags
for i in $(seq 100); do ./cc @flags; done"""


def line(name: str, *samples: Sample) -> str:
    return row(name, samples, f"{max(sample.megabytes for sample in samples):.0f} MB")


def write_matrix(directory: Path, builds: dict[str, Any], hints: int = 1) -> None:
    names = {f"h{number}": {"env": {"N": str(number)}} for number in range(hints)}
    tables = {"matrix": {"toolkit": ["runfile-12.8"], "hints": list(names)}, "hints": names, "build": builds}
    (directory / "matrix.toml").write_text(tomli_w.dumps(tables))


def start_up(directory: Path) -> Iterator[str]:
    for arguments in (["--help"], ["list"]):
        yield line(f"`{arguments[0]}`", *(measure(SHIPPED, *CUDAMATRIX, *arguments) for _ in range(21)))


def cells(directory: Path) -> Iterator[str]:
    """The results are one real passing cell and one real failing cell, copied under every id."""
    link = "echo '#include <cuda_runtime.h>' | cc -I/usr/local/cuda/include -shared -xc - -lcudart"
    write_matrix(
        directory, {"passes": {"run": [f"{link} -L/usr/local/cuda/lib64"]}, "fails": {"run": [link]}}
    )
    measure(directory, *CUDAMATRIX, "run", status=1)
    real = json.loads((directory / ".cudamatrix/results.json").read_text())
    for count in (10_000, 100_000):
        write_matrix(
            directory, {f"b{number}": {"run": ["true"]} for number in range(count // 100)}, hints=100
        )
        yield line(f"plan {count:,} cells", measure(directory, *CUDAMATRIX, "list", "--json"))
        for shard in (1, 2):
            (directory / f"{count}-{shard}/logs").mkdir(parents=True)
            copies = []
            for number in range(shard - 1, count, 2):
                cell, build, hints = real["cells"][number % 7 == 0], f"b{number // 100}", f"h{number % 100}"
                log = f"logs/{number}.log"
                (directory / f"{count}-{shard}" / log).write_bytes(
                    (directory / ".cudamatrix" / cell["log"]).read_bytes()
                )
                copies.append(
                    cell
                    | {
                        "id": f"{build}/debian-12/runfile-12.8/-/{hints}",
                        "build": build,
                        "hints": hints,
                        "log": log,
                    }
                )
            run = real["run"] | {"shard": {"index": shard, "count": 2}}
            (directory / f"{count}-{shard}/results.json").write_text(
                json.dumps(real | {"run": run, "cells": copies})
            )
        merge = ("merge", f"{count}-1", f"{count}-2", "--out", f"{count}-all")
        yield line(f"merge {count:,} cells, with reports", measure(directory, *CUDAMATRIX, *merge, status=1))
        yield line(f"report {count:,} cells", measure(directory, *CUDAMATRIX, "report", f"{count}-all"))


def large(directory: Path) -> Iterator[str]:
    for name, command in (
        ("a log of 1 GB", "yes $(printf %099d 0) | head -c 1000000000"),
        ("a trace of 1 GB", TRACE),
    ):
        write_matrix(directory, {"a": {"run": [command]}})
        yield line(name, measure(directory, *CUDAMATRIX, "run", "--no-cache"))
    for number in range(50_000):
        (directory / f"d{number // 100}").mkdir(exist_ok=True)
        (directory / f"d{number // 100}/{number}.c").write_text(f"int f{number};\n" * 100)
    (directory / "unique").write_text(directory.name)  # or an earlier benchmark's results would answer
    write_matrix(directory, {"a": {"run": ["test -f d499/49999.c"]}}, hints=4)
    for name, flags in (("first run", ()), ("already sent", ("--no-cache",)), ("unchanged", ())):
        yield line(f"50,000 files, 4 cells: {name}", measure(directory, *CUDAMATRIX, "run", *flags))
    (directory / "d0/0.c").write_text("int edited;\n")
    yield line("50,000 files, 4 cells: one edited", measure(directory, *CUDAMATRIX, "run"))


def main(chosen: list[str]) -> None:
    compile_bytecode()
    # A child's peak memory starts at this process's own, so the part that makes it large comes last.
    parts = {"start-up": start_up, "bytes": large, "cells": cells}
    print("| measure | time | peak memory |\n|---|---|---|")
    for name in chosen or parts:
        with tempfile.TemporaryDirectory() as directory:
            for text in parts[name](Path(directory)):
                print(text, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
