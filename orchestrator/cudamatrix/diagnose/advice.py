"""Words a cause's fix and questions with the report's own facts, by advice.j2."""

import re
from dataclasses import asdict
from functools import cache
from pathlib import Path

import jinja2

from cudamatrix.catalogue.tables import Component, components, rows
from cudamatrix.diagnose import history
from cudamatrix.diagnose.facts import Facts, read_fact
from cudamatrix.diagnose.patterns import pattern, table
from cudamatrix.diagnose.rules import Conditions
from cudamatrix.diagnose.symptoms import Symptom


class Advice:
    def __init__(
        self, cause: str, symptom: Symptom, conditions: Conditions, facts: Facts, root: str | None, text: str
    ) -> None:
        self.symptom = symptom
        self._name = cause.replace("-", "_")
        self._row = rows("causes")[cause]
        context = asdict(facts) | {
            "cause": cause,
            "symptom": symptom,
            "missing": symptom.missing,
            "component": component_of(symptom.missing),
            "conditions": conditions,
            "root": root,
            "history": history,
            "read": lambda name: read_fact(name, text),
        }
        self._macros = _template().make_module(context)

    def fix(self) -> str:
        general = re.sub(r"\bROOT\b", lambda _: vars(self._macros)["home"], self._row["fix"])
        return self._render(f"fix_{self._name}", general)

    def question(self) -> str:
        """Empty when the report answers it already."""
        return self._render(f"ask_{self._name}", self._row["question"])

    def further_questions(self) -> list[str]:
        return [question.strip() for question in self._render("further_questions", "").split("¶")]

    def _render(self, macro: str, default: str) -> str:
        text = getattr(self._macros, macro, lambda: default)()
        return " ".join(text.split())


def component_of(missing: str | None) -> Component | None:
    """The part of the toolkit that holds a header, a library or nvcc."""
    for name, source in table("words")["components"].items():
        if pattern(source).fullmatch(missing or ""):
            return components()[name]
    for component in components().values():
        if missing in (*component.headers, *component.libraries):
            return component
    return None


@cache
def _template() -> jinja2.Template:
    return jinja2.Environment().from_string(Path(__file__).with_name("advice.j2").read_text("utf-8"))
