"""What went into a run, by name, so that two runs or two shards can be compared."""

from __future__ import annotations

from collections.abc import Mapping

from cudamatrix.model.diff import Difference
from cudamatrix.model.results import Results


def inputs_of(results: Results) -> dict[str, str | None]:
    """What the shards of one run must agree on."""
    inputs: dict[str, str | None] = {"fidelity": results.run.fidelity}
    inputs |= {f"source of {build}": digest for build, digest in results.run.sources.items()}
    for cell in results.cells:
        if cell.outcome in ("skip", "error"):  # these may have stopped before a version was resolved
            continue
        if cell.resolved.toolkit:
            inputs[f"version of {cell.toolkit}"] = cell.resolved.toolkit
        if cell.resolved.cmake:
            inputs[f"version of CMake {cell.cmake}"] = cell.resolved.cmake
        if cell.fidelity:
            inputs[f"fidelity of {cell.toolkit}"] = cell.fidelity
    return inputs


def machinery_of(results: Results) -> dict[str, str | None]:
    """What may differ between the machines of one run, and yet can explain a change between two."""
    run = results.run
    images = {f"image of {platform}": image for platform, image in run.images.items()}
    return {"cudamatrix": run.cudamatrix, "engine": run.engine, **images}


def disagreements(old: Mapping[str, str | None], new: Mapping[str, str | None]) -> list[Difference]:
    """Only what both sides know is compared."""
    return [
        Difference(what, before, after)
        for what, after in new.items()
        if (before := old.get(what)) and after and before != after
    ]
