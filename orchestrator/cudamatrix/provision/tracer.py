"""The volume with the tracer and the scripts that run a cell."""

from functools import cache, partial

from cudamatrix.catalogue.watch import watch_list
from cudamatrix.recipe import CELL, Step, VolumeSpec, shipped_files
from cudamatrix.tarball import Entry


@cache
def tracer(native: str) -> VolumeSpec:
    entries = [Entry(f"{CELL}/watch", watch_list().encode())]
    for directory in ("cell", "compile-cache"):
        entries += shipped_files(directory, "/cudamatrix")
    step = Step("compile the tracer", files=partial(list, entries), script="tracer.sh")
    return VolumeSpec(step, (CELL,), native)
