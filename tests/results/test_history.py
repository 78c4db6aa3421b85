"""Nights in a row, each merged with the one before as its baseline, in one directory."""

import json
from xml.etree import ElementTree

import pytest

from cudamatrix.model.errors import InputError
from cudamatrix.results import store
from cudamatrix.results.diff import diff
from cudamatrix.results.history import carry_forward
from report.runs import cell, command, copy_at, run_of

OTHER = cell("other/debian-12/runfile-12.8/-/none")
NEW, STILL, GREEN = "1 regression", "1 cell still broken", "No regressions"


def using(names, root="/cuda", **fields):
    return cell(found={name: copy_at(f"{root}/{name}") for name in names.split()}, **fields)


STATES = {
    "good": using("nvcc libcudart.so libcublas.so"),
    "static": using("nvcc libcudart_static.a libcublas.so"),
    "no-nvcc": using("libcudart.so libcublas.so"),
    "no-cublas": using("libcudart.so"),
    "moved": using("nvcc libcudart.so libcublas.so", root="/usr"),
    "surprise": using("nvcc libcudart.so libcublas.so", as_expected=False),
    "cpu": cell(warnings=["cuda-not-used"]),
    "fail": cell(outcome="fail"),
    "renamed": cell(outcome="fail", cause="another-name"),
    "expected": cell(outcome="fail", as_expected=True),
    "error": cell(outcome="error"),
    "skip": cell(outcome="skip"),
    "excluded": cell(outcome="skip", excluded=True),
    "absent": None,
}


@pytest.fixture
def night(tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    monkeypatch.chdir(tmp_path)

    def merge(*cells, options=()):
        store.write(run_of(*filter(None, cells)), tmp_path / "shard")
        baseline = ["--baseline", "out"] if (tmp_path / "out").exists() else []
        return command("merge", "shard", "--out", "out", *baseline, *options)

    return merge


def verdict(ended):
    return ended.stdout.splitlines()[-1].partition(". Report")[0].partition(", and")[0]


@pytest.mark.parametrize(
    ("states", "verdicts"),
    [
        ("good fail fail renamed good", [NEW, STILL, STILL, GREEN]),
        ("good fail expected expected", [NEW, GREEN, GREEN]),
        ("expected surprise surprise good", ["1 new unexpected outcome", STILL, GREEN]),
        ("expected renamed renamed", ["1 new unexpected outcome", STILL]),
        ("good static good", [GREEN, GREEN]),
        ("good no-nvcc no-nvcc no-nvcc good good", [NEW, STILL, STILL, GREEN, GREEN]),
        ("good no-nvcc no-cublas no-cublas no-nvcc", [NEW, NEW, STILL, STILL]),
        ("good moved moved good", [NEW, STILL, GREEN]),
        ("good cpu cpu good", [NEW, STILL, GREEN]),
        ("good skip skip excluded", [NEW, STILL, GREEN]),
        ("good fail fail no-nvcc no-nvcc", [NEW, STILL, NEW, STILL]),
        ("good error error no-nvcc error no-nvcc", ["1 error", "1 error", NEW, "1 error", STILL]),
        ("fail error fail", ["1 error", STILL]),
        ("good no-nvcc absent absent no-nvcc", [NEW, GREEN, GREEN, STILL]),
    ],
)
def test_a_cell_is_red_for_as_long_as_it_is_broken(night, states, verdicts):
    first, *later = states.split()
    night(STATES[first], OTHER)
    for state, expected in zip(later, verdicts, strict=True):
        code = {GREEN: 0, "1 error": 3}.get(expected, 1)
        ended = night(STATES[state], OTHER)
        assert (verdict(ended), ended.exit_code) == (expected, code), state
        again = command("report", "out")
        assert again.exit_code == 0 and (code == 0 or verdict(again) == expected), state


@pytest.mark.parametrize("state", ["no-nvcc", "moved", "cpu", "skip"])
def test_a_deliberate_change_is_accepted_once(night, tmp_path, state):
    night(STATES["good"], OTHER)
    assert "--accept CELL" in night(STATES[state], OTHER, options=["--accept", OTHER.id]).stdout
    (tmp_path / "out/results.json").replace(before := tmp_path / "before.json")
    ended = command("merge", "shard", "--out", "out", "--baseline", before, "--accept", cell().id)
    assert ended.exit_code == 0 and f"Accepted (1)\n  {cell().id}\n" in ended.stdout
    assert command("report", "out", "--baseline", before).exit_code == 0
    assert night(STATES[state], OTHER).exit_code == 0


@pytest.mark.parametrize(("state", "code"), [("expected", 0), ("fail", 1)])
def test_a_new_failure_can_be_accepted_only_under_a_rule(night, state, code):
    night(STATES["good"], OTHER)
    assert night(STATES[state], OTHER, options=["--accept", "*"]).exit_code == code


def test_every_report_tells_new_from_still_broken(night, tmp_path):
    night(STATES["good"], OTHER, cell("old/p/t/-/h", "fail"))
    night(STATES["no-nvcc"], OTHER, cell("old/p/t/-/h", "fail"))
    (tmp_path / "before.json").write_bytes((tmp_path / "out/results.json").read_bytes())
    ended = night(STATES["no-nvcc"], cell(OTHER.id, "fail"), cell("old/p/t/-/h", "fail"))
    texts = [ended.stdout, *((tmp_path / "out" / name).read_text() for name in ("summary.md", "report.html"))]
    said = (
        "1 regression and 2 cells still broken",
        "(1 cell, new)",
        "(1 cell, still broken)",
        "no longer uses nvcc",
    )
    for text in texts:
        assert [words for words in said if words not in text] == []
        assert text.index("cell, new") < text.index("cell, still broken") < text.index("Still broken")
    cases = ElementTree.parse(tmp_path / "out/junit.xml").iter("testcase")
    labels = {case.get("classname"): case[0].get("message").partition(":")[0] for case in cases}
    assert labels == {"mylib": "still broken", "other": "new regression", "old": "still broken"}
    compared = json.loads(command("diff", "before.json", "out", "--json").stdout)
    assert compared["regressions"] == 1
    assert [each.get("dropped") for each in compared["still_broken"]] == [None, ["nvcc"]]


def test_an_interrupted_run_keeps_the_baseline_of_the_cells_that_it_did_not_reach():
    interrupted = carry_forward(run_of(STATES["good"], OTHER), run_of(OTHER, interrupted=True))
    (change,) = diff(interrupted, run_of(STATES["no-nvcc"], OTHER)).regressions
    assert change.dropped == ("nvcc",)


def test_shards_that_ran_with_a_baseline_merge_to_their_verdict(night, tmp_path):
    baseline = run_of(STATES["good"], OTHER)
    for index, result in enumerate([OTHER, STATES["no-nvcc"]], 1):
        shard = run_of(result, shard={"index": index, "count": 2})
        store.write(carry_forward(baseline, shard), tmp_path / str(index))
    assert verdict(command("merge", "1", "2", "--out", "out")) == NEW


def test_a_damaged_history_is_bad_input(tmp_path):
    (tmp_path / "results.json").write_text('{"schema": 1, "cells": [], "history": {"cells": [{"id": "a"}]}}')
    with pytest.raises(InputError, match=r"history\.cells\.0\.build"):
        store.read(tmp_path)
