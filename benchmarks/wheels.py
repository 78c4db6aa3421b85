"""usage: python benchmarks/wheels.py MATRIX [pythons|matrix]...

A matrix of wheels. MATRIX has one build, of an sdist, whose artifact is a wheel. `pythons` builds for one
Python after another. `matrix` builds every cell, through cudamatrix and by hand, fails unless the two ways
give equal wheels, and needs `sccache` on PATH. By default it does both.
"""

import io
import json
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from by_hand import docker_runs
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Section, SymbolTableSection
from projects import unpack
from timing import Sample, compile_bytecode, measure

from compile_cache import RUN, Table, collect, print_rows, with_launcher, xargs
from cudamatrix.plan.cells import plan
from cudamatrix.plan.load import load

# nvcc puts its process id into the names of temporary files. If a file defines only templates, it makes up an
# id for its symbols too, from the source's date, the working directory and the process id.
_PROCESS_ID = re.compile(rb"tmpxft_[0-9a-f]{8}|(?<=_cu_)[0-9a-f]{8}_[0-9]{4}")
# An id of another length would move all that comes after it. From here on they have four digits.
_USE_UP_SHORT_IDS = "for each in $(seq 1000); do /bin/true; done"


def contents(path: Path) -> dict[str, bytes]:
    """By file and ELF section. RECORD and a build id are hashes of the rest; .symtab covers .strtab."""
    parts = {}
    with zipfile.ZipFile(path) as wheel:
        for name in wheel.namelist():
            data = wheel.read(name)
            if data.startswith(b"\x7fELF"):
                for section in ELFFile(io.BytesIO(data)).iter_sections():
                    parts[f"{name} {section.name}"] = _section_data(section)
            else:
                parts[name] = data
    left_out = ("/RECORD", ".build-id", " .strtab")
    return {name: data for name, data in parts.items() if not name.endswith(left_out)}


def _section_data(section: Section) -> bytes:
    if section.name != ".symtab" or not isinstance(section, SymbolTableSection):
        return _PROCESS_ID.sub(b"", section.data())
    # The linker lists local symbols by the hashes of their names, so a process id changes their order.
    rows = []
    for symbol in section.iter_symbols():
        fields = [symbol.name, *(symbol[key] for key in ("st_value", "st_size", "st_info", "st_shndx"))]
        rows.append(_PROCESS_ID.sub(b"", repr(fields).encode()))
    return b"\n".join(sorted(rows))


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
    project = unpack(matrix, scratch / "matrix", run=[_USE_UP_SHORT_IDS, *build.run])
    wheels = scratch / "wheels"
    keep = f"install -D --target-directory=/wheels/{{cell}} {build.artifacts[0]}"
    by_hand = docker_runs(project, [f"--volume={wheels}:/wheels"], last=keep)
    yield "`xargs -P2 docker run`", xargs(scratch, by_hand)
    yield "cudamatrix, from an empty compile cache", measure(project, *RUN)
    yield "`xargs` with sccache, from empty", xargs(scratch, with_launcher(project, scratch, "sccache"))
    compare_wheels(project / ".cudamatrix", wheels)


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
