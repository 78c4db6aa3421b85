import pytest

from cudamatrix.model.matrix import Expect
from cudamatrix.model.results import Resolved, Result
from cudamatrix.plan.expectations import judge


def result(outcome, **fields):
    return Result(
        id="lib/debian-12/runfile-12.8/3.23/none",
        build="lib",
        platform="debian-12",
        toolkit="runfile-12.8",
        cmake="3.23",
        hints="none",
        resolved=Resolved(toolkit="12.8.1", cmake="3.23.3"),
        outcome=outcome,
        **fields,
    )


def rule(reason, when=None, **fields):
    return Expect.model_validate({"when": when or {}, "reason": reason, **fields})


def unread():
    raise AssertionError("the log was read")


FAILED = result("fail", stage="link", cause="cupti-in-extras")


@pytest.mark.parametrize(
    ("judged", "rules", "verdict"),
    [
        (result("pass"), [], (True, None)),
        (FAILED, [], (False, None)),
        (result("fail", reason="of a rule since removed"), [], (False, None)),
        (FAILED, [rule("r", {"toolkit": "==12.8.1", "cmake": "<3.24"})], (True, "r")),
        (FAILED, [rule("r", {"toolkit": "runfile-*", "hints": "path"})], (False, None)),
        (result("pass"), [rule("r", match="text")], (False, "r")),
        (FAILED, [rule("r", stage="link", cause="cupti-in-extras")], (True, "r")),
        (FAILED, [rule("r", stage="compile", match="text")], (False, "r")),
        (FAILED, [rule("r", cause="timeout")], (False, "r")),
        (FAILED, [rule("right", stage="link"), rule("wrong", stage="check")], (True, "right")),
        (result("pass"), [rule("r"), rule("except", outcome="pass")], (True, "except")),
        (FAILED, [rule("r"), rule("except", outcome="pass")], (False, "except")),
        (FAILED, [rule("early", outcome="pass"), rule("r")], (True, "r")),
        (FAILED, [rule("early", outcome="pass"), rule("r", stage="check")], (False, "r")),
        (result("error", reason="own"), [rule("r")], (False, "own")),
        (result("skip", reason="own", as_expected=False), [rule("r")], (True, "own")),
    ],
)
def test_judge(judged, rules, verdict):
    after = judge(judged, rules, unread)
    assert (after.as_expected, after.reason) == verdict


def test_match_is_plain_text_and_the_log_is_read_once():
    logs = iter(["ld: cannot find -lcupti (x)"])
    rules = [rule("plain", match="-lcupti (x)"), rule("regular expression", match="cannot.*")]
    after = judge(FAILED, rules, lambda: next(logs))
    assert (after.as_expected, after.reason) == (True, "plain")
    assert not judge(FAILED, rules, lambda: "").as_expected


@pytest.mark.parametrize(
    ("when", "covered"),
    [
        ({"python": ">=3.12", "torch": "2.8"}, True),
        ({"torch": "2.8.0", "linkage": "st*"}, True),
        ({"torch": "matching", "device": "-"}, True),
        ({"python": "3.1"}, False),
        ({"torch": "<2.8"}, False),
    ],
)
def test_a_rule_sees_optional_axes_and_what_they_resolved_to(when, covered):
    axes = {"linkage": "static", "python": "3.13", "torch": "matching"}
    failed = FAILED.model_copy(update={"axes": axes, "resolved": Resolved(torch="2.8.0+cu128")})
    assert judge(failed, [rule("r", when)], unread).as_expected == covered


@pytest.mark.parametrize(
    ("cause", "expected", "matches"),
    [
        ("driver-not-installed", "library-not-loaded", True),
        ("library-not-loaded", "driver-not-installed", False),
        ("toolkit-too-new", "unknown", False),
        ("toolkit-not-installed", "toolkit-not-located", False),
    ],
)
def test_a_rule_matches_its_cause_and_the_special_cases_of_it(cause, expected, matches):
    assert judge(result("fail", cause=cause), [rule("r", cause=expected)], unread).as_expected == matches
