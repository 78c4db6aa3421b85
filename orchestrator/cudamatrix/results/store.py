"""Reads and writes results.json."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cudamatrix.model.errors import InputError
from cudamatrix.model.results import Result, Results
from cudamatrix.output import RESULTS, replace_file

SCHEMA = 1
MAX_BYTES = 2 << 30
_ADVICE = f"Give the {RESULTS} that `cudamatrix run` wrote, or the directory that holds it."
# Before `excluded` was a field, these began every reason for a skip that no [[exclude]] rule gave.
_OWN_SKIP_REASONS = re.compile(
    r"(?:debian|ubuntu|rocky|windows)-\S+ has no |\S+ has no cuda-cupti-dev |the nvidia-cuda-toolkit of |"
    r"Arm trees |CUDA \S+ cannot be assembled|the \w+ cannot leave out |NVIDIA(?:'s packages| publishes) |"
    r"CMake's compiler checks |nvcc compiles only "
)


def locate(path: Path) -> Path:
    """The results file that `path` means. Its logs and artifacts are relative to its parent."""
    return path / RESULTS if path.is_dir() else path


def read(path: Path) -> Results:
    file = locate(path)
    document = _parse(file)
    _check_schema(file, document)
    try:
        results = Results.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{file}: {key!r}: {first['msg']}", _ADVICE) from error
    for cell, count in Counter(cell.id for cell in results.cells).most_common(1):
        if count > 1:
            raise InputError(f"{file} has the cell {cell!r} {count} times", _ADVICE)
    return results.model_copy(update={"cells": [_with_excluded(cell) for cell in results.cells]})


def _with_excluded(cell: Result) -> Result:
    if cell.outcome != "skip" or not cell.reason or "excluded" in cell.model_fields_set:
        return cell
    return cell.model_copy(update={"excluded": not _OWN_SKIP_REASONS.match(cell.reason)})


def write(results: Results, directory: Path) -> None:
    replace_file(directory / RESULTS, _lines(results))


def _parse(file: Path) -> Any:
    try:
        if file.stat().st_size >= MAX_BYTES:
            raise InputError(f"{file} is larger than the limit of {MAX_BYTES >> 30} GB", _ADVICE)
        with file.open("rb") as stream:
            return json.loads(stream.read(MAX_BYTES))  # a pipe has no size
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}", _ADVICE) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not JSON: {error}", _ADVICE) from error


def _check_schema(file: Path, document: Any) -> None:
    schema = document.get("schema") if isinstance(document, dict) else None
    if type(schema) is not int:
        raise InputError(f'{file} is not a results file: it has no "schema" number', _ADVICE)
    if schema > SCHEMA:
        raise InputError(
            f"{file} has schema {schema}, from a newer cudamatrix; this one reads schema {SCHEMA}",
            "Upgrade cudamatrix to open it.",
        )


def _lines(results: Results) -> Iterator[str]:
    """A cell a line, so that the file is never whole in memory, and grep and diff work on it."""
    head = results.model_dump(exclude={"cells", "history"})
    # Which fields an earlier result has tells how much the release that wrote it could observe.
    head["history"] = results.history.model_dump(exclude_unset=True)
    yield json.dumps(head).removesuffix("}") + ', "cells": ['
    for index, cell in enumerate(results.cells):
        yield (",\n" if index else "\n") + json.dumps(cell.model_dump())
    yield "\n]}\n"
