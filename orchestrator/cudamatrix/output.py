"""The output directory: what marks it, and how its files are reached and replaced."""

import os
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from cudamatrix.model.errors import DISK_FULL, InfrastructureError, InputError

DEFAULT_NAME = ".cudamatrix"
MARKER = ".cudamatrix-out"  # a directory that holds it is ours, and no part of a source unless git tracks it
_TOOLS_MARKERS = frozenset({MARKER, "pyvenv.cfg", "conda-meta", "meson-private", "CACHEDIR.TAG"})
RESULTS = "results.json"


def claim(out: Path, project_directory: Path) -> None:
    """Creates and marks `out`. Raises InputError if writing there could overwrite the user's files."""
    advice = "Give --out a new or empty directory."
    holds_project = Path(os.path.realpath(project_directory)).is_relative_to(os.path.realpath(out))
    try:
        out.mkdir(parents=True, exist_ok=True)
        is_marked = out.name == DEFAULT_NAME or (out / MARKER).exists()
        if any(out.iterdir()) and (holds_project or not is_marked):
            raise InputError(f"cannot write results to {out}: it holds files of yours", advice)
        for name in (MARKER, "logs", "artifacts"):
            if (out / name).is_symlink():
                raise InputError(f"cannot write results to {out}: {out / name} is a link", advice)
        (out / MARKER).touch()
    except FileExistsError:
        raise InputError(f"cannot write results to {out}: it is not a directory", advice) from None
    except OSError as error:
        kind = InfrastructureError if error.errno in DISK_FULL else InputError
        raise kind(f"cannot write results to {out}: {error.strerror}", advice) from None


def inside(directory: Path, name: str) -> Path | None:
    """Where `name` really leads, or None when `..`, a leading `/` or a link takes it out of `directory`."""
    try:
        path = os.path.realpath(os.path.join(directory, name))
    except ValueError:  # a NUL, or a character that no file name can hold
        return None
    prefix = os.path.join(os.path.realpath(directory), "")
    return Path(path) if path.startswith(prefix) and not os.path.isabs(name) else None


def stored_file(directory: Path, name: str | None) -> Path | None:
    """The regular file that a result's `log` or artifact names, if `directory` holds it."""
    path = inside(directory, name) if name else None
    return path if path and os.path.isfile(path) else None


def replace_file(path: Path, pieces: Iterable[str]) -> None:
    """Whatever stops the write, `path` is either as it was or whole."""
    partial = partial_of(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        remove_abandoned(path)
        with partial.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        advice = "Free some space, or choose another directory with --out."
        raise InfrastructureError(f"cannot write {path}: {error.strerror}", advice) from error
    finally:
        if os.path.exists(partial):
            partial.unlink()


def partial_of(path: Path) -> Path:
    """Where this process prepares what will take the place of `path`."""
    return path.with_name(f".{path.name}.{os.getpid()}.partial")


def remove_abandoned(path: Path) -> None:
    """What a killed writer left. One that is still alive keeps its own."""
    if os.name != "posix":  # elsewhere signal 0 is no mere question
        return
    for partial in path.parent.glob(f".{path.name}.*.partial"):
        with suppress(ValueError, OverflowError, PermissionError):
            try:
                os.kill(int(partial.name.split(".")[-2]), 0)
            except ProcessLookupError:
                if partial.is_dir():
                    shutil.rmtree(partial, ignore_errors=True)
                else:
                    partial.unlink(missing_ok=True)


def is_generated(children: Collection[str]) -> bool:
    """Whether a tool made the directory with these entries: an environment, a build tree, or our output."""
    configured = "CMakeCache.txt" in children and "CMakeLists.txt" not in children
    return configured or not _TOOLS_MARKERS.isdisjoint(children)
