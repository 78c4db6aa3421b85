"""Compares two results of one cell. docs/results.md defines each kind of change."""

import re

from cudamatrix.model.axes import all_axes
from cudamatrix.model.diff import Change, Difference, Kind, Release
from cudamatrix.model.results import CUDA_NOT_USED, Files, Found, Result
from cudamatrix.results.dropped import dropped

# The tail of cuda-12.8.1, and a library's numbers after its soname: libcupti.so.2025.1.1 follows no release.
_PATCH_NUMBERS = re.compile(r"(\d+\.\d+)(?:\.\d+)+(?![.\d]*$)|(\.so\.\d+)[.\d]*$")
_NUMBERS = re.compile(r"\d[\d.]*")
_MIXING_WARNINGS = {"loaded-other-major", "loaded-mixed"}


def compare(old: Result | None, new: Result) -> Change | None:
    if old and _stopped_using_cuda(old, new):
        return Change("cuda-not-used", new.id, old, new)
    if old and new.outcome == "pass" and (unused := dropped(old, new)):
        files = _differences(old.found, new.found, loaded=False)
        return Change("dropped", new.id, old, new, tuple(files), tuple(unused))
    if old and old.outcome == new.outcome == "pass":
        return _compare_files(old, new)
    kind = _kind(old, new)
    return Change(kind, new.id, old, new) if kind else None


def releases_between(old: Result, new: Result) -> tuple[Release, ...]:
    before, after = old.resolved, new.resolved
    releases = []
    for axis in all_axes() if before != after else ():
        was, now = getattr(before, axis, None), getattr(after, axis, None)
        if was and now and was != now:
            built_for = (before.torch_cuda, after.torch_cuda) if axis == "torch" else ()
            releases.append(Release(axis, was, now, *built_for))
    return tuple(releases)


def _stopped_using_cuda(old: Result, new: Result) -> bool:
    if new.outcome != "pass" or CUDA_NOT_USED in old.warnings:
        return False
    if CUDA_NOT_USED in new.warnings:
        return bool(old.found or old.loaded)
    # Results from before there were warnings have only the empty `found` to show for it.
    return bool(old.found) and not (new.found or new.loaded)


def _kind(old: Result | None, new: Result) -> Kind | None:
    was = old.outcome if old else None
    if new.outcome == "error":
        return "errored"
    if new.outcome == "unfinished":
        return "unfinished"
    if old and was == new.outcome == "fail":
        return "cause" if (old.cause, old.stage) != (new.cause, new.stage) else None
    # An unexpected failure counts where the baseline had no answer, so that an error cannot hide it.
    if new.outcome == "fail" and (was == "pass" or not new.as_expected):
        return "broken"
    if new.outcome == "skip" and old:
        return None if was == "skip" else "skipped"
    return "fixed" if was == "fail" else "added"


def _compare_files(old: Result, new: Result) -> Change | None:
    files = _differences(old.found, new.found, loaded=False)
    # A cell that asks for the latest CUDA or Python asks for directories that are named after it.
    any_version = any(new.follows_releases(release.axis) for release in releases_between(old, new))
    moved = _any_moved(old.found, new.found, any_version) or (new.mixed and not old.mixed)
    if "loaded" in old.model_fields_set:  # or else the baseline is from before `check` was observed
        files += _differences(old.loaded, new.loaded, loaded=True)
        new_warnings = set(new.warnings) - set(old.warnings)
        moved = moved or _any_moved(old.loaded, new.loaded, any_version)
        moved = moved or bool(new_warnings & _MIXING_WARNINGS)
    if not (moved or files):
        return None
    return Change("moved" if moved else "files", new.id, old, new, tuple(files))


def _differences(old: Files, new: Files, loaded: bool) -> list[Difference]:
    if old == new:  # as nearly all are, and wording each origin is slow
        return []
    differences = []
    for name in {**old, **new}:
        before, after = _origin(old.get(name)), _origin(new.get(name))
        if before != after:
            differences.append(Difference(name, before, after, loaded))
    return differences


def _any_moved(old: Files, new: Files, any_version: bool) -> bool:
    shared = old.keys() & new.keys() if old != new else ()
    return any(_places(old[name], any_version) != _places(new[name], any_version) for name in shared)


def _places(file: Found, any_version: bool) -> set[tuple[str | None, str]]:
    """Where a file came from, less whatever a patch release, or any release, of the same install changes."""
    places: set[tuple[str | None, str]] = set()
    for copy in file.copies:
        if copy.came_with_torch:  # where PyTorch keeps its own is no concern of the project
            places.add(("torch", ""))
        elif any_version:
            places.add((copy.toolkit, _NUMBERS.sub("", copy.realpath)))
        else:
            places.add((copy.toolkit, _PATCH_NUMBERS.sub(r"\1\2", copy.realpath)))
    return places


def _origin(file: Found | None) -> str | None:
    if file is None:
        return None
    origins = [f"{copy.realpath} ({copy.toolkit or 'no toolkit'}, via {copy.via})" for copy in file.copies]
    return " and ".join(sorted(origins))
