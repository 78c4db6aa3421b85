"""Applies rules.toml to a symptom."""

from __future__ import annotations

import re
from collections.abc import Iterator, Set
from functools import cached_property
from itertools import chain

from cudamatrix.diagnose.inventory import Inventory
from cudamatrix.diagnose.patterns import pattern, table, word
from cudamatrix.diagnose.symptoms import Symptom
from cudamatrix.model.situation import Situation

_NEVER = "(?!)"


class Case:
    """One failure: its text, its situation, and the signs that its caller already knows to hold."""

    def __init__(self, text: str, situation: Situation, given: Set[str] = frozenset()) -> None:
        self._text = text
        self._situation = situation
        self._given = given | ({"mixed"} if situation.mixed else set())

    def causes(self, symptom: Symptom) -> Iterator[str]:
        """Lazily, best first: a cell wants only the first, and so reads few signs."""
        known = dict.fromkeys(self._given | self._file_signs(symptom), True)

        def holds(sign: str) -> bool:
            if sign not in known:
                known[sign] = self._reads(sign, symptom)
            return known[sign]

        def applying(group: str) -> Iterator[str]:
            for rule in table("rules")[group]:
                applies = symptom.kind in rule["for"] and all(map(holds, rule.get("when", ())))
                if applies and not any(map(holds, rule.get("unless", ()))):
                    yield rule["cause"]

        particular = applying("rules")
        first = next(particular, None)
        return chain([first], particular) if first else applying("otherwise")

    def _file_signs(self, symptom: Symptom) -> set[str]:
        return Inventory(self._situation, self._text).signs(symptom) if self._situation.files else set()

    def _reads(self, sign: str, symptom: Symptom) -> bool:
        subjects = self._subjects | {
            "line": symptom.passage.text,
            "missing": symptom.missing,
            "stage": symptom.stage,
        }
        stem = re.escape((symptom.missing or "").rpartition("/")[2].partition(".")[0]) or r"\w{1,30}"
        return any(
            pattern(source.replace("{stem}", stem).replace("{variable}", self._roots)).search(subject)
            for key, sources in table("signs").get(sign, {}).items()
            if (subject := subjects[key])
            for source in sources
        )

    @cached_property
    def _subjects(self) -> dict[str, str | None]:
        situation = self._situation
        return {
            "text": self._text,
            "env": "\n".join(f"{name}={value}" for name, value in situation.env.items()),
            "install": situation.install,
            "toolkit": situation.toolkit,
            "os": situation.os,
            "platform": f"{situation.toolkit} {situation.os}",
            "arch_and_text": f"{situation.arch}\n{self._text}",
        }

    @cached_property
    def _roots(self) -> str:
        """A pattern for the values of CUDA_HOME and its like."""
        values = [
            re.escape(value.rstrip("/\\"))
            for name, value in self._situation.env.items()
            if value and word("root_variable").fullmatch(name)
        ]
        return f"(?:{'|'.join(values) or _NEVER})"
