"""Writes a first matrix.toml, or the reference bindings with theirs. Overwrites nothing."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import jinja2
from packaging.specifiers import SpecifierSet

from cudamatrix.catalogue import availability, tables
from cudamatrix.model.errors import BadInput
from cudamatrix.model.shipped import SHIPPED
from cudamatrix.scaffold.components import named_components
from cudamatrix.scaffold.project import Project, recognise

_OLDEST_CMAKE = ">=3.23"  # the last before FindCUDAToolkit changed; `sweep` goes further back


def write_matrix(folder: Path) -> Project:
    target = folder / "matrix.toml"
    _refuse_to_overwrite(target)
    project = recognise(folder)
    text = _render(project, named_components(folder))
    with target.open("x", encoding="utf-8") as file:
        file.write(text)
    return project


def write_demo(folder: Path) -> None:
    _refuse_to_overwrite(folder / "matrix.toml", folder / "bindings")
    shutil.copytree(SHIPPED / "bindings", folder / "bindings", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copyfile(SHIPPED / "matrix.toml", folder / "matrix.toml")


def _refuse_to_overwrite(*targets: Path) -> None:
    if taken := [str(target) for target in targets if os.path.lexists(target)]:
        raise BadInput(
            f"{' and '.join(taken)} already exist{'s' if len(taken) == 1 else ''}; nothing was written",
            "Move what is in the way, or run `cudamatrix init` in another folder.",
        )


def _render(project: Project, components: list[str]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["toml"] = _toml
    return environment.get_template("matrix.toml.j2").render(
        name="-".join(re.findall(r"[A-Za-z0-9_]+", project.name)).lstrip("_-")[:40] or "project",
        driver=project.driver,
        components=components,
        cmakes=[] if project.cmake is None else _cmakes(project.cmake),
        setup=[shlex.join(["pip", "install", *project.requirements])] if project.requirements else [],
    )


def _toml(value: str | list[str]) -> str:
    """JSON's strings and lists are TOML's, but that TOML also forbids a bare DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _cmakes(accepted: SpecifierSet) -> list[str]:
    """The last patch of the oldest series, and the newest release."""
    known = tables.cmake_versions()
    versions = list((accepted & _OLDEST_CMAKE).filter(known)) or list(accepted.filter(known))
    if not versions:
        raise BadInput(
            f"the project asks for CMake {accepted}, and the known releases are {known[0]} to {known[-1]}",
            "Check cmake_minimum_required, or upgrade cudamatrix.",
        )
    series = availability.numbers(versions[0])[:2]
    oldest = [version for version in versions if availability.numbers(version)[:2] == series][-1]
    return list(dict.fromkeys([oldest, versions[-1]]))
