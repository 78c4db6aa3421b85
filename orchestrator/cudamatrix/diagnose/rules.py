"""Step 3: weighs the causes that a symptom allows, by rules.toml and conditions.toml."""

import re
from collections.abc import Mapping
from functools import lru_cache

from cudamatrix.diagnose.history import added_in, is_before, removed_in
from cudamatrix.diagnose.inventory import file_conditions
from cudamatrix.diagnose.patterns import pattern, table, word
from cudamatrix.diagnose.symptoms import Symptom
from cudamatrix.model.build_environment import BuildEnvironment

CERTAIN = 100
LIKELY = 60
POSSIBLE = 20  # a lighter cause only fills a short list
_LINE = 2000  # characters of a symptom's block in which conditions are looked for


class Conditions:
    """The conditions that hold for one symptom. Those in the text are looked for only when a rule asks."""

    def __init__(
        self, symptom: Symptom, text: str, build_env: BuildEnvironment, given: Mapping[str, bool]
    ) -> None:
        self._known = {**given, "mixed": build_env.mixed, **_release_conditions(symptom, build_env.toolkit)}
        if build_env.files:
            self._known |= file_conditions(symptom, build_env, text)
        self._subjects = {
            "text": text,
            "line": symptom.quote(_LINE),
            "missing": symptom.missing,
            "stage": symptom.stage,
            "env": "\n".join(f"{name}={value}" for name, value in build_env.env.items()),
            "install": build_env.install,
            "toolkit": build_env.toolkit,
            "os": build_env.os,
            "arch": build_env.arch,
            "platform": f"{build_env.toolkit} {build_env.os}",
        }
        file_name = (symptom.missing or "").rpartition("/")[2]
        self._stem = re.escape(file_name.partition(".")[0]) or r"\w{1,30}"
        roots = []
        for name, value in build_env.env.items():
            if value and word("root_variable").fullmatch(name):
                roots.append(re.escape(value.rstrip("/\\")))
        self._roots = f"(?:{'|'.join(roots) or '(?!)'})"

    def __contains__(self, condition: str) -> bool:
        if condition not in self._known:
            self._known[condition] = self._read(condition)
        return self._known[condition]

    def _read(self, condition: str) -> bool:
        for subject, sources in table("conditions").get(condition, {}).items():
            for source in sources:
                filled = source.replace("{stem}", self._stem).replace("{variable}", self._roots)
                if _is_found(filled, self._subjects[subject] or ""):
                    return True
        return False


@lru_cache(maxsize=512)
def _is_found(source: str, text: str) -> bool:
    """Cached, because every symptom of a report asks the same of its text."""
    return bool(pattern(source).search(text))


def _release_conditions(symptom: Symptom, toolkit: str | None) -> dict[str, bool]:
    added, removed = added_in(symptom.missing), removed_in(symptom.missing)
    is_removed = bool(removed) and not is_before(toolkit, removed)
    return {
        "added-later": is_before(toolkit, added),
        "added-at-some-time": bool(added),
        "toolkit-has-it": bool(toolkit and added) and not is_before(toolkit, added) and not is_removed,
        "removed-by-now": is_removed,
    }


def weigh(symptom: Symptom, conditions: Conditions) -> dict[str, int]:
    """Each cause that fits with the weight of its heaviest rule, best first."""
    weights: dict[str, int] = {}
    for cause, rules in table("rules").items():
        for rule in rules:
            if symptom.kind not in rule["for"].split():
                continue
            has_all = all(condition in conditions for condition in rule.get("needs", "").split())
            if has_all and not any(condition in conditions for condition in rule.get("unless", "").split()):
                weights[cause] = max(rule["weight"], weights.get(cause, 0))
    return dict(sorted(weights.items(), key=lambda pair: (-pair[1], pair[0])))
