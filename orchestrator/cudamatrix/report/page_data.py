"""The cells as the data that report.html's scripts draw."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from cudamatrix.catalogue import systems
from cudamatrix.model.axes import AXES, all_axes, axis_named
from cudamatrix.model.diff import Change
from cudamatrix.model.results import Binary, FileCost, Files, Result
from cudamatrix.report import changes, costs, rerun, status
from cudamatrix.report.causes import cause_of
from cudamatrix.report.order import axes_of, axis_values
from cudamatrix.report.overview import Overview
from cudamatrix.report.systems import systems_of
from cudamatrix.report.used import compile_reuse, is_of_torch, not_loaded, runs_on
from cudamatrix.text import one_line, plain

_OTHER_FILTERS = ("cell", "status", "cause", "warning", "change")


def page_data(overview: Overview, logs: Mapping[str, str]) -> dict[str, Any]:
    """Cells repeat each other, so a cell's axes and fields are a row of places in one pool of values."""
    changed: dict[str, tuple[str, Change]] = {}
    for section in changes.sections(overview.diff) if overview.diff else ():
        changed |= {change.id: (section.kind, change) for change in section.changes}
    axes = axes_of(overview.cells)
    pool: dict[str | None, int] = {}
    rows = []
    fields: dict[str, str | None] = {}
    for cell in overview.cells:
        values = [cell.value(axis) if axis in AXES else cell.axes.get(axis) for axis in axes]
        fields = _fields(cell, *changed.get(cell.id, (None, None))) | {"logText": logs.get(cell.id)}
        rows.append([pool.setdefault(value, len(pool)) for value in [*values, *fields.values()]])
    places = {cell.id: place for place, cell in enumerate(overview.cells)}
    return {
        "axes": [_axis_data(axis, overview.cells) for axis in axes],
        "fields": list(fields),
        "rows": rows,
        "costs": [_costs_data(each, places) for each in overview.costs],
        "logRoot": os.path.relpath(overview.directory, overview.out),
        "pool": [value and plain(value) for value in pool],
        "rerun": one_line(rerun.command_prefix("run", overview.run)),
        "statuses": {each.name: each.value for each in status.Status},
        "causes": {cause.id: {"meaning": cause.meaning, "fix": cause.fix} for cause in overview.causes},
        "changes": status.WORDS["changes"],
        "caveats": status.CAVEATS,
        "warnings": status.WARNINGS,
    }


def _costs_data(build: costs.BuildCosts, places: Mapping[str, int]) -> dict[str, Any]:
    """The places, among the rows, of the cells whose charts stand for the build."""
    slowest, largest = places[build.slowest_cell.id], places[build.largest_cell.id]
    return {"build": plain(build.build), "slowest": slowest, "largest": largest}


def _axis_data(axis: str, cells: Sequence[Result]) -> dict[str, Any]:
    values = axis_values(cells, axis)
    return {
        "name": plain(axis),
        "title": plain(axis_named(axis).title),
        "filter": plain(filter_name(axis)),
        "optional": axis not in AXES,
        "values": [plain(value) for value in values],
        "selectors": [one_line(rerun.selector(axis, value)) for value in values],
    }


def _fields(cell: Result, kind: str | None, change: Change | None) -> dict[str, str | None]:
    return {
        "status": status.status_of(cell).name,
        "description": status.describe(cell),
        "cause": cause_of(cell),
        "change": kind,
        "regressed": "regressed" if change and change.needs_acceptance else None,
        "account": "\n".join(changes.account(change)) if change else None,
        "caveats": " ".join(status.caveats_of([cell])),
        "facts": " · ".join(_facts(cell)),
        "time": f"{cell.seconds:.1f} s{', from the cache' if cell.cached else ''}",
        "mixed": "mixed" if cell.mixed else None,
        "command": cell.command,
        "excerpt": cell.excerpt,
        "reason": cell.reason,
        "artifacts": "\n".join(cell.artifacts),
        "log": cell.log,
        "warnings": _lines(cell.warnings),
        "notes": _lines(cell.notes),
        "found": _file_table(cell.found),
        "loaded": _file_table(cell.loaded, fold_torch=True),
        "notLoaded": _lines(not_loaded(cell)),
        "slowest": _cost_table(cell.compiles.slowest) if cell.compiles else None,
        "largest": _cost_table(cell.compiles.largest) if cell.compiles else None,
        "jobs": costs.advice_on_jobs(cell.compiles) if cell.compiles else None,
        "systems": _lines(systems_of(cell)),
        "binaries": "\n".join(_binary_row(binary, cell) for binary in cell.binaries),
    }


def _facts(cell: Result) -> Iterator[str]:
    resolved = cell.resolved
    if resolved.toolkit:
        yield f"CUDA {resolved.toolkit}"
    for axis in all_axes().values():
        if axis.versioned and axis.name != "toolkit" and getattr(resolved, axis.name, None):
            yield f"{axis.title} {getattr(resolved, axis.name)}"
    if resolved.torch_cuda:
        yield f"built for CUDA {resolved.torch_cuda}"
    if cell.simulated:
        yield f"GPU {cell.simulated}"
    if reuse := compile_reuse([cell]):
        yield reuse


def _lines(texts: Iterable[str], separator: str = "\n") -> str:
    return separator.join(map(one_line, texts))


def _file_table(files: Files, *, fold_torch: bool = False) -> str:
    rows, folded = [], []
    for name, file in files.items():
        for copy in file.copies:
            if fold_torch and is_of_torch(copy):
                folded.append(name)
            else:
                rows.append(_lines([name, copy.realpath, copy.path, copy.via, copy.toolkit or ""], "\t"))
    if names := " ".join(folded):
        rows.append(_lines(["PyTorch's own", names, names, "", ""], "\t"))
    return "\n".join(rows)


def _cost_table(files: Sequence[FileCost]) -> str:
    rows = []
    for file in files:
        amounts = (file.seconds, file.megabytes, file.megabytes_of_job)
        rows.append(_lines([file.file, *map(str, amounts)], "\t"))
    return "\n".join(rows)


def _binary_row(binary: Binary, cell: Result) -> str:
    versions = systems.in_words(systems.needs_of([binary]))
    lists = [", ".join(each) for each in (binary.architectures, binary.needed, versions, binary.runpath)]
    return _lines([binary.path, *lists, binary.torch_abi or "", *runs_on(binary, cell)], "\t")


def filter_name(axis: str) -> str:
    """In the page's address. The user may have an axis called status."""
    return f"axis.{axis}" if axis in _OTHER_FILTERS else axis
