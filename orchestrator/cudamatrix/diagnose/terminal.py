"""A diagnosis as plain text."""

from __future__ import annotations

import textwrap
from dataclasses import asdict

from cudamatrix.catalogue.tables import rows
from cudamatrix.diagnose.report import Diagnosis

_WIDTH = 100


def render(diagnosis: Diagnosis) -> str:
    """The report's own words come from a cleaned log, so they hold no control characters."""
    first, *others = diagnosis.causes
    lines = [
        f"Cause: {first.id}",
        _entry("meaning", rows("causes")[first.id]["meaning"]),
        _entry("evidence", first.evidence),
        _entry("fix", first.fix),
    ]
    for cause in others:
        lines += [
            "",
            f"Also possible: {cause.id}",
            _entry("evidence", cause.evidence),
            _entry("fix", cause.fix),
        ]
    facts = asdict(diagnosis.facts)
    env = facts.pop("env")
    lines += ["", "Facts", *(_entry(name, value or "not stated") for name, value in facts.items())]
    lines += [_entry("env", f"{name}={value}") for name, value in env.items()]
    if diagnosis.ask:
        lines += ["", "Ask the reporter", *(_wrapped("  - ", question) for question in diagnosis.ask)]
    return "\n".join(lines)


def _entry(label: str, text: str) -> str:
    return _wrapped(f"  {label:<10}", text)


def _wrapped(lead: str, text: str) -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
