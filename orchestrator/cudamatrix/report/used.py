"""What the builds really used, loaded and made, in words."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import filterfalse

from cudamatrix.catalogue import compatibility
from cudamatrix.model.results import Binary, Copy, Files, Result
from cudamatrix.text import count, listed
from cudamatrix.versions import natural

# The other entry headers sit beside one of these, and would only repeat its directory.
_MAIN_HEADERS = {"cuda_runtime.h", "cuda_runtime_api.h", "cupti.h"}

Listing = dict[str, dict[str, list[str]]]  # toolkit -> real directory -> the names of files taken from it


def toolkits_used(cell: Result) -> str:
    return listed(sorted({copy.toolkit for copy in _copies(cell.found) if copy.toolkit}))


def compile_reuse(cells: Sequence[Result]) -> str | None:
    counts = [cell.compiles for cell in cells if cell.compiles]
    hits = sum(each.hits for each in counts)
    total = hits + sum(each.misses for each in counts)
    return f"{hits:,} of {count(total, 'compile')} reused" if total else None


def not_loaded(cell: Result) -> list[str]:
    """A sentence for each library that `check` failed for want of. Programs probe for many, and go on."""
    if cell.outcome != "fail" or cell.stage != "check":
        return []
    named = set(re.findall(r"lib[\w+-]+\.so(?:\.\d+)*", cell.excerpt or ""))
    needed = [name for name in cell.not_loaded if name in named]
    if not needed and cell.missing:
        stem = f"lib{cell.missing}.so".lower()
        needed = [name for name in cell.not_loaded if name == cell.missing or name.lower().startswith(stem)]
    sentences = []
    for name in needed:
        directories = cell.not_loaded[name]
        searched = f"; searched {', '.join(directories)}" if directories else ""
        sentences.append(f"could not load {name}{searched}")
    return sentences


def is_of_torch(copy: Copy) -> bool:
    """Also in the wheel itself, where PyTorch's older releases keep NVIDIA's libraries."""
    return copy.came_with_torch or "-packages/torch/lib/" in copy.realpath


def torch_libraries(cells: Sequence[Result]) -> str | None:
    """One line for the dozen libraries that any import of PyTorch loads."""
    versions = set()
    for cell in cells:
        if cell.outcome == "pass" and any(is_of_torch(copy) for copy in _copies(cell.loaded)):
            versions.add(cell.resolved.torch)
    if not versions:
        return None
    known = sorted(filter(None, versions), key=natural)
    return f"The CUDA libraries that come with PyTorch {listed(known)}".strip()


def runs_on(binary: Binary, cell: Result) -> list[str]:
    """Sentences on the GPUs and the driver that it needs."""
    # A cell that built nothing got its binaries from elsewhere, so its toolkit says nothing of them.
    release = cell.resolved.toolkit if cell.found else None
    return compatibility.summary(
        binary.architectures, binary.needed, release, concatenated=binary.concatenated
    )


def binaries_of(cell: Result) -> list[str]:
    """A line for each set of binaries that need the same of a machine. One wheel may hold dozens."""
    paths = defaultdict(list)
    for binary in cell.binaries:
        if sentences := runs_on(binary, cell):
            paths[" ".join(sentences)].append(binary.path)
    lines = []
    for needs, (first, *others) in paths.items():
        alike = f" (and {len(others)} more)" if others else ""
        lines.append(f"{first}{alike}: {needs}")
    return lines


def files_used(cells: Sequence[Result]) -> Listing:
    return _by_directory(cells, lambda cell: _copies(cell.found))


def libraries_loaded(cells: Sequence[Result]) -> Listing:
    """All but PyTorch's own."""
    return _by_directory(cells, lambda cell: filterfalse(is_of_torch, _copies(cell.loaded)))


def _by_directory(cells: Sequence[Result], copies_of: Callable[[Result], Iterable[Copy]]) -> Listing:
    """The files of the cells that passed."""
    paths = defaultdict(set)
    for cell in cells:
        if cell.outcome == "pass":
            for copy in copies_of(cell):
                paths[cell.toolkit].add(copy.realpath.replace("\\", "/"))
    return {toolkit: _names_by_directory(here) for toolkit, here in paths.items()}


def _copies(files: Files) -> Iterator[Copy]:
    for file in files.values():
        yield from file.copies


def _names_by_directory(paths: set[str]) -> dict[str, list[str]]:
    directories = defaultdict(list)
    for directory, name in sorted(map(posixpath.split, paths)):
        directories[directory].append(name)
    return {directory: _without_companion_headers(names) for directory, names in directories.items()}


def _without_companion_headers(names: list[str]) -> list[str]:
    companions = {name for name in names if name.endswith(".h")} - _MAIN_HEADERS
    return [name for name in names if name not in companions] or names
