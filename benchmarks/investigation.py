"""usage: python benchmarks/investigation.py MATRIX why|sweep|repro ARGUMENT...

One investigation of a real project: with no compile cache, and from an empty one. MATRIX has one build, whose
source is an sdist. A path among the arguments must be absolute.
"""

import sys
import tempfile
from pathlib import Path
from uuid import uuid4

from projects import unpack
from timing import CUDAMATRIX, Sample, compile_bytecode, measure, row


def investigate(matrix: Path, command: list[str], compile_cache: str) -> Sample:
    with tempfile.TemporaryDirectory() as name:
        # These commands reuse the results of earlier builds, unless something about the build is new.
        project = unpack(matrix, Path(name), compile_cache=compile_cache, env={"BENCHMARK": uuid4().hex})
        return measure(project, *CUDAMATRIX, *command)


def main(matrix: Path, command: list[str]) -> None:
    compile_bytecode()
    investigate(matrix, command, "auto")  # which installs all that it tries
    without = investigate(matrix, command, "never")
    with_cache = investigate(matrix, command, "auto")
    print(row("with no compile cache", [without], "1.00"))
    print(row("from an empty one", [with_cache], f"{with_cache.seconds / without.seconds:.2f}"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
