import re
from pathlib import Path

import yaml

from cudamatrix.catalogue.tables import rows
from cudamatrix.diagnose import inventory
from cudamatrix.diagnose.patterns import table

TOP = Path(__file__).parents[2]
RULES = [*table("rules")["rules"], *table("rules")["otherwise"]]


def test_every_cause_but_timeout_has_a_rule_and_every_rule_a_cause():
    assert {rule["cause"] for rule in RULES} == set(rows("causes")) - {"timeout"}


def test_rules_and_symptoms_name_the_same_kinds():
    kinds = {row["kind"] for row in table("symptoms")["symptom"]}
    assert {kind for rule in RULES for kind in rule["for"]} == kinds | {"nothing"}


def test_rules_and_signs_name_the_same_signs():
    used = {sign for rule in RULES for sign in (*rule.get("when", ()), *rule.get("unless", ()))}
    assert used == set(table("signs")) | inventory.SIGNS | {"cell", "mixed"}


def test_the_manual_has_each_cause_with_its_meaning_and_fix():
    manual = (TOP / "docs/causes.md").read_text("utf-8")
    listed = re.findall(
        r"^\| `([a-z-]+)` \| (.*) \| (.*) \|$", manual.partition("## Causes")[2], re.MULTILINE
    )
    plain = [[re.sub("[`]", "", cell) for cell in row] for row in listed]
    assert plain == [
        [name, row["meaning"].replace("`", ""), row["fix"]] for name, row in rows("causes").items()
    ]


def test_the_issue_form_asks_for_the_log_and_the_scripts_output():
    form = yaml.safe_load((TOP / ".github/ISSUE_TEMPLATE/build-failure.yml").read_text("utf-8"))
    required = {field["id"] for field in form["body"] if field.get("validations", {}).get("required")}
    assert {"log", "collect"} <= required
