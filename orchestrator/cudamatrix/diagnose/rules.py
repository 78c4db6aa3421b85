"""Step 3: weighs the causes that a symptom allows, by rules.toml and conditions.toml."""

import re
from collections.abc import Mapping
from functools import lru_cache

from cudamatrix.diagnose import tables
from cudamatrix.diagnose.facts import read_all
from cudamatrix.diagnose.history import added_in, is_before, is_unknown_major, removed_in
from cudamatrix.diagnose.inventory import file_conditions
from cudamatrix.diagnose.patterns import pattern, word
from cudamatrix.diagnose.symptoms import Symptom
from cudamatrix.diagnose.tables import Rule, Strength
from cudamatrix.model.build_environment import BuildEnvironment

_LINE = 2000  # characters of a symptom's block in which conditions are looked for


class Conditions:
    """The conditions that hold for one symptom. Those in the text are looked for only when a rule asks."""

    def __init__(
        self, symptom: Symptom, text: str, build_env: BuildEnvironment, given: Mapping[str, bool]
    ) -> None:
        self._known = {**given, "mixed": build_env.mixed}
        self._known |= _release_conditions(symptom, build_env.toolkit, text)
        if build_env.files:
            self._known |= file_conditions(symptom, build_env, text)
        self._subjects = {
            "text": _without_listings(text),
            "packages": "\n".join(word("listing").findall(text)),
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
        for subject, sources in tables.conditions()[condition].items():
            for source in sources:
                filled = source.replace("{stem}", self._stem).replace("{variable}", self._roots)
                if _is_found(filled, self._subjects[subject] or ""):
                    return True
        return False


@lru_cache(maxsize=4)
def _without_listings(text: str) -> str:
    """Hundreds of packages are installed beside the one that failed, and their names point nowhere."""
    return word("listing").sub("", text)


@lru_cache(maxsize=512)
def _is_found(source: str, text: str) -> bool:
    """Cached, because every symptom of a report asks the same of its text."""
    return bool(pattern(source).search(text))


def _release_conditions(symptom: Symptom, toolkit: str | None, text: str) -> dict[str, bool]:
    added, removed = added_in(symptom.missing), removed_in(symptom.missing)
    is_removed = bool(removed) and not is_before(toolkit, removed)
    releases = [toolkit]
    if not toolkit and symptom.kind in ("header", "library", "api"):
        # An nvcc that got as far as the source knows the architectures that it was given.
        releases = [added_in(architecture) for architecture in read_all("architectures", text)]
    is_recent_enough = any(release and added and not is_before(release, added) for release in releases)
    return {
        "added-later": is_before(toolkit, added),
        "added-earlier": any(is_before(added, release) for release in releases) and not is_removed,
        "added-at-some-time": bool(added),
        "toolkit-has-it": is_recent_enough and not is_removed and not is_unknown_major(toolkit),
        "removed-by-now": is_removed,
    }


def weigh(symptom: Symptom, conditions: Conditions) -> dict[str, Strength]:
    """Each cause that fits, best first: by its strongest rule, and then in the order of rules.toml."""
    strengths = {}
    for cause, rules in tables.rules().items():
        applying = [strength for strength, rule in rules.all() if _applies(rule, symptom, conditions)]
        if applying and not any(condition in conditions for condition in rules.contradicted_by):
            strengths[cause] = max(applying)
    return dict(sorted(strengths.items(), key=lambda pair: -pair[1]))


def _applies(rule: Rule, symptom: Symptom, conditions: Conditions) -> bool:
    return (
        symptom.kind in rule.symptoms
        and all(condition in conditions for condition in rule.needs)
        and (not rule.any_of or any(condition in conditions for condition in rule.any_of))
        and not any(condition in conditions for condition in rule.unless)
    )
