"""The answers of investigations, as text and as JSON."""

from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

from cudamatrix.catalogue import tables
from cudamatrix.commands import reply
from cudamatrix.commands.reply import Reader
from cudamatrix.commands.repro import reported
from cudamatrix.commands.repro.search import Repro
from cudamatrix.commands.sweep import Sweep
from cudamatrix.commands.verify import Verification
from cudamatrix.commands.why.explain import Why
from cudamatrix.commands.why.wording import describe, phrase, toolkit_in_words
from cudamatrix.diagnose.report import Cause, Diagnosis
from cudamatrix.model.axes import ABSENT
from cudamatrix.model.results import Result
from cudamatrix.templates import template
from cudamatrix.text import plain


def why_text(why: Why) -> str:
    return _render("why", why, Reader(_shell_of(why.platform)))


def sweep_text(sweep: Sweep, axis: str) -> str:
    return _render("sweep", sweep, axis)


def sweep_json(sweep: Sweep) -> dict[str, Any]:
    answer = asdict(sweep)
    del answer["remarks"]
    found = answer.pop("found")
    return answer | (found or {})


def verify_text(verification: Verification) -> str:
    return _render("verify", verification)


def verdict_text(repro: Repro) -> str:
    return _render("verdict", repro)


def repro_text(repro: Repro) -> str:
    """All that follows the verdict."""
    maintainer = Reader(_shell_of(repro.shown.platform if repro.shown else None))
    return _render("repro", repro, _reply(repro), _cause(repro), maintainer)


def repro_json(repro: Repro) -> dict[str, Any]:
    damage = repro.damage
    return {
        "verdict": repro.verdict,
        "tried": repro.tried,
        "damage": damage and {"removed": damage.removed, "shown": damage.shown},
        "isolated": repro.isolated,
        "complete": repro.complete,
        **_with_tried_cause(repro).as_json(),
        "read": repro.read,
        "assumed": repro.assumed,
        "unmatched": repro.unmatched,
        "cells": [cell.model_dump() for cell in repro.cells],
        "reproducing": [cell.id for cell in repro.reproducing],
        "question": repro.question,
        "why": repro.why and asdict(repro.why),
        "fixes": [asdict(fix) for fix in repro.why.fixes] if repro.why else [],
        "commands": _cure_lines(repro),
        "matrix": repro.matrix,
        "reply": _reply(repro),
    }


def _reply(repro: Repro) -> str:
    return _render("reply", repro, _cause(repro), _reporter(repro), _cure_lines(repro))


def _with_tried_cause(repro: Repro) -> Diagnosis:
    """The cause that the cell showed has the fix that worked there, in place of a guess."""
    causes = list(repro.diagnosis.causes)
    for position, cause in enumerate(causes):
        if repro.why and repro.why.cure and cause.id == repro.why.cause:
            fix = _render("cure", repro, _reporter(repro), _cure_lines(repro))
            causes[position] = replace(cause, fix=fix, tried=True)
    return replace(repro.diagnosis, causes=tuple(causes))


def _cure_lines(repro: Repro) -> list[str]:
    if not (repro.why and repro.why.cure and repro.shown):
        return []
    return reply.cure_lines(repro.why.cure, repro.shown, repro.why.env, _reporter(repro))


def _reporter(repro: Repro) -> Reader:
    facts, installation = repro.diagnosis.facts, repro.installation
    installer = facts.installer
    if installation and (installer in (None, "pip", "uv", "conda") or installation.installer == "conda"):
        installer = installer if installer == "pixi" else installation.installer
    elif installer == "conda":  # a project's Python packages were tried with pip
        installer = "pip"
    shell = facts.shell or (
        "cmd" if facts.os == "windows" else _shell_of(repro.shown.platform if repro.shown else None)
    )
    switches = dict(installation.switches) if installation else {}
    return Reader(shell, installer, True, facts.os, facts.torch, switches)


def _shell_of(platform: str | None) -> str:
    return "sh" if tables.platform_of(platform).system == "linux" else "cmd"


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


def _render(macro: str, *arguments: object) -> str:
    return plain(getattr(_macros(), macro)(*arguments)).strip()


@cache
def _macros() -> object:
    filters: dict[str, Any] = {"environment": _environment, "describe": describe}
    filters |= {"variable_lines": reply.variable_lines, "by_hand": reply.by_hand}
    return template(Path(__file__).with_name("answer.txt.j2"), filters).module


def _environment(result: Result) -> str:
    """In words for a reporter, who knows nothing of cells."""
    toolkit = "no CUDA toolkit"
    if result.resolved.toolkit:
        toolkit = toolkit_in_words(reported.base_of(result.toolkit))
    parts = [f"{toolkit} on {result.platform}"]
    for axis in ("cmake", *result.axes):
        if result.value(axis) != ABSENT:
            parts.append(phrase(axis, result.version(axis) or result.value(axis)))
    return ", ".join(parts)
