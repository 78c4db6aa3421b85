import re
from pathlib import Path

import yaml

from cudamatrix.catalogue.tables import rows
from cudamatrix.diagnose.patterns import table

TOP = Path(__file__).parents[2]
PACKAGE = TOP / "orchestrator/cudamatrix/diagnose"
RULES = [rule for rules in table("rules").values() for rule in rules]
SET_BY_THE_RUNNER = {"timeout", "cuda-not-used"}


def test_every_cause_that_a_log_shows_has_a_rule_and_every_rule_a_cause():
    assert set(table("rules")) == set(rows("causes")) - SET_BY_THE_RUNNER


def test_every_cause_is_worded_for_both_readers():
    for row in rows("causes").values():
        assert all(row[key] for key in ("meaning", "fix", "maintainer", "question"))


def test_a_parent_is_a_real_cause_and_never_unknown():
    parents = {row["parent"] for row in rows("causes").values() if "parent" in row}
    assert parents <= set(rows("causes")) - {"unknown"}


def test_rules_and_symptoms_name_the_same_kinds():
    kinds = {row["kind"] for row in table("symptoms")["symptom"]}
    assert {kind for rule in RULES for kind in rule["for"].split()} == kinds | {"error", "nothing", "silence"}


def test_every_condition_is_defined_and_used():
    used = {
        condition
        for rule in RULES
        for condition in f"{rule.get('needs', '')} {rule.get('unless', '')}".split()
    }
    code = "".join(path.read_text("utf-8") for path in [*PACKAGE.glob("*.py"), PACKAGE / "advice.j2"])
    used |= set(re.findall(r'"([a-z0-9-]+)" (?:not )?in conditions', code))
    computed = set(re.findall(r'"([a-z-]+)": ', code))
    assert used - computed <= set(table("conditions")) <= used


def test_the_issue_form_asks_for_the_log_and_the_scripts_output():
    form = yaml.safe_load((TOP / ".github/ISSUE_TEMPLATE/build-failure.yml").read_text("utf-8"))
    required = {field["id"] for field in form["body"] if field.get("validations", {}).get("required")}
    assert {"log", "collect"} <= required
