"""The answers of investigations, as text and as JSON."""

import shlex
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from cudamatrix.catalogue import tables
from cudamatrix.commands.repro import reported
from cudamatrix.commands.repro.search import Repro
from cudamatrix.commands.sweep import Sweep
from cudamatrix.commands.verify import Verification
from cudamatrix.commands.why.explain import Why
from cudamatrix.commands.why.remedies import is_list
from cudamatrix.commands.why.upgrades import Upgrade
from cudamatrix.diagnose.report import Cause
from cudamatrix.model.axes import ABSENT, axis_named
from cudamatrix.model.results import Result
from cudamatrix.text import plain

_CHANGES = {
    "toolkit": "CUDA {}",
    "install": "{} installed",
    "components": "the toolkit's {} installed",
    "compiler": "{} as the host compiler",
    "hints": "the toolkit's bin directory on PATH",
}


def why_text(why: Why) -> str:
    return _render("why", why, platform=why.platform)


def sweep_text(sweep: Sweep, axis: str) -> str:
    return _render("sweep", sweep, axis)


def sweep_json(sweep: Sweep) -> dict[str, Any]:
    answer = asdict(sweep)
    del answer["remarks"]
    return answer


def verify_text(verification: Verification) -> str:
    return _render("verify", verification)


def verdict_text(repro: Repro) -> str:
    return _render("verdict", repro)


def repro_text(repro: Repro) -> str:
    """All that follows the verdict."""
    return _render("repro", repro, _reply(repro), _cause(repro), platform=_platform(repro))


def repro_json(repro: Repro) -> dict[str, Any]:
    damage = repro.damage
    return {
        "verdict": repro.verdict,
        "damage": damage and {"removed": damage.removed, "shown": damage.shown},
        "isolated": repro.isolated,
        "complete": repro.complete,
        **repro.diagnosis.as_json(),
        "assumed": repro.assumed,
        "unmatched": repro.unmatched,
        "cells": [cell.model_dump() for cell in repro.cells],
        "reproducing": [cell.id for cell in repro.reproducing],
        "question": repro.question,
        "why": repro.why and asdict(repro.why),
        "fixes": [asdict(fix) for fix in repro.why.fixes] if repro.why else [],
        "matrix": repro.matrix,
        "reply": _reply(repro),
    }


def _reply(repro: Repro) -> str:
    return _render("reply", repro, _cause(repro), platform=_platform(repro))


def _platform(repro: Repro) -> str | None:
    return repro.shown.platform if repro.shown else None


def _cause(repro: Repro) -> Cause | None:
    """A cell's cause comes from its files, so it outranks the one that was guessed from the report."""
    name = repro.shown.cause if repro.shown else repro.diagnosis.causes[0].id
    if not name or name == "unknown":
        return None
    for cause in repro.diagnosis.causes:
        if cause.id == name:
            return cause
    row = tables.rows("causes")[name]
    return Cause(name, "", row["fix"], meaning=row["meaning"], maintainer_fix=row["maintainer"])


def _render(macro: str, *arguments: object, platform: str | None = None) -> str:
    macros = _macros(windows=tables.platform_of(platform).system != "linux")
    return plain(getattr(macros, macro)(*arguments)).strip()


@cache
def _macros(*, windows: bool) -> object:
    loader = FileSystemLoader(Path(__file__).parent)
    templates = Environment(loader=loader, trim_blocks=True, undefined=StrictUndefined)
    templates.globals["windows"] = windows
    templates.filters["environment"] = _environment
    templates.filters["upgrade"] = _upgrade
    templates.filters["export"] = _set_in_cmd if windows else _set_in_sh
    templates.filters["unset"] = ("set {}=" if windows else "unset {}").format
    return templates.get_template("answer.txt.j2").module


def _environment(result: Result) -> str:
    """In words for a reporter, who knows nothing of cells."""
    toolkit = "no CUDA toolkit"
    if result.resolved.toolkit:
        toolkit = reported.base_of(result.toolkit)
    parts = [f"{toolkit} on {result.platform}"]
    for axis in ("cmake", *result.axes):
        if result.value(axis) != ABSENT:
            parts.append(_phrase(axis, result.version(axis) or result.value(axis)))
    return ", ".join(parts)


def _phrase(axis: str, value: str) -> str:
    return axis_named(axis).wording.format(value).removeprefix("with ")


def _upgrade(change: Upgrade) -> str:
    phrases = []
    for key, value in change.items():
        if (key, value) == ("torch", "matching"):
            phrases.append("the PyTorch that was built for this toolkit")
        else:
            phrases.append(_CHANGES[key].format(value) if key in _CHANGES else _phrase(key, value))
    return " and ".join(phrases)


def _set_in_sh(name: str, value: str, before: str | None, for_stranger: bool) -> str:
    """What the variable held stays the reader's own, when the fix only adds to it."""
    if before and name == "PATH":
        entries = value.split(":")
        added = [entry for entry in entries if entry not in before.split(":")] or entries[:1]
        return f'export PATH={shlex.quote(":".join(added))}:"$PATH"'
    if before and value.startswith((f"{before}:", f"{before} ")):
        return f'export {name}="${name}"{shlex.quote(value.removeprefix(before))}'
    if before and value.endswith(f":{before}"):
        return f'export {name}={shlex.quote(value.removesuffix(before))}"${name}"'
    if for_stranger and not before and is_list(name):  # theirs may hold what the report left out
        return f'export {name}={shlex.quote(value)}"${{{name}:+:${name}}}"'
    return f"export {name}={shlex.quote(value)}"


def _set_in_cmd(name: str, value: str, before: str | None, for_stranger: bool) -> str:
    name = "PATH" if name == "WINEPATH" else name
    if name not in ("PATH", "LIB", "INCLUDE"):
        return f'set "{name}={value}"'
    # A developer prompt has its own entries in these, which must stay.
    added = value.removesuffix(before or "").rstrip(";") or value
    return f'set "{name}={added};%{name}%"'
