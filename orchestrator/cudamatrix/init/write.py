"""Writes a first matrix.toml, or the reference bindings with theirs. Overwrites nothing."""

import json
import os
import shutil
import textwrap
from pathlib import Path

from cudamatrix.init.draft import Draft
from cudamatrix.init.project import draft_matrix
from cudamatrix.init.switches import ARCHITECTURE
from cudamatrix.model.errors import InputError
from cudamatrix.shipped import SHIPPED
from cudamatrix.templates import template
from cudamatrix.text import listed, one_line

_WIDTH = 110


def write_matrix(directory: Path) -> Draft:
    draft = first_draft(directory)
    write_draft(directory, draft)
    return draft


def first_draft(directory: Path) -> Draft:
    _refuse_to_overwrite(directory / "matrix.toml")
    draft = draft_matrix(directory.resolve())
    draft.decisions = list(dict.fromkeys(map(one_line, draft.decisions)))
    return draft


def write_draft(directory: Path, draft: Draft) -> None:
    target, text = directory / "matrix.toml", render(draft)
    _refuse_to_overwrite(target)
    with target.open("x", encoding="utf-8", errors="replace") as file:
        file.write(text)


def write_demo(directory: Path) -> None:
    _refuse_to_overwrite(directory / "matrix.toml", directory / "bindings", directory / "finders")
    for name in ("bindings", "finders"):
        shutil.copytree(SHIPPED / name, directory / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copyfile(SHIPPED / "matrix.toml", directory / "matrix.toml")


def _refuse_to_overwrite(*targets: Path) -> None:
    taken = [str(target) for target in targets if os.path.lexists(target)]
    if taken:
        raise InputError(
            f"{listed(taken)} already exist{'s' if len(taken) == 1 else ''}; nothing was written",
            "Move what is in the way, or run `cudamatrix init` in another directory.",
        )


def render(draft: Draft) -> str:
    path = Path(__file__).with_name("matrix.toml.j2")
    matrix = template(path, {"toml": _toml, "comment": _comment}, keep_trailing_newline=True)
    second = draft.with_variant(draft.variant)
    return matrix.render(draft=draft, second=second, device=f"sm_{ARCHITECTURE}")


def _toml(value: object) -> str:
    """JSON's strings and lists are TOML's, but that TOML also forbids a bare DEL."""
    if isinstance(value, list):
        items = [_toml(each) for each in dict.fromkeys(value)]
        if len(items) > 1 and len(", ".join(items)) > _WIDTH:
            return "[\n" + "".join(f"    {item},\n" for item in items) + "]"
        return f"[{', '.join(items)}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _comment(text: str) -> str:
    return textwrap.fill(
        one_line(text), _WIDTH, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False
    )
