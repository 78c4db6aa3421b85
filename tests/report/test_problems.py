"""What every report starts with, and that it stays short."""

import json
import shlex

import pytest
from typer.main import get_command

from cudamatrix.catalogue import tables
from cudamatrix.cli import app
from cudamatrix.report.grid import grid
from cudamatrix.report.overview import Overview
from cudamatrix.report.status import HINTS, NEXT
from cudamatrix.report.used import not_loaded
from cudamatrix.results import store
from cudamatrix.results.diff import diff
from cudamatrix.results.history import carry_forward
from cudamatrix.text import plain
from report.runs import cell, command, copy_at, large_run, run_of, torch_cell

LATEST = "ext/debian-12/package-13.0/-/path/torch=latest"
TOO_OLD = {"stage": "compile", "cause": "cxx-standard-too-old"}


@pytest.fixture
def reported(tmp_path, monkeypatch):
    """What `report` prints. Any baseline is in old/, and the reports are in new/."""
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)

    def report(results, *options, baseline=None):
        store.write(results, tmp_path / "new")
        if baseline:
            store.write(baseline, tmp_path / "old")
            options = (*options, "--baseline", tmp_path / "old")
        return command("report", tmp_path / "new", *options).stdout

    return report


def test_each_report_starts_with_who_is_struck_and_what_to_run(reported, tmp_path):
    cells = []
    for toolkit in ("package-12.8", "runfile-12.8", "runfile-13.0"):
        for hints in ("none", "path"):
            fails = toolkit.startswith("runfile") and hints == "none"
            cells.append(cell(f"mylib/debian-12/{toolkit}/-/{hints}", "fail" if fails else "pass"))
    text = reported(run_of(*cells, profile="wide"))
    who = "mylib fails for users with any CUDA from NVIDIA's runfile, who set no variable"
    assert text.startswith(who)
    summary = (tmp_path / "new/summary.md").read_text()
    page = (tmp_path / "new/report.html").read_text().partition("<main>")[2].replace("&#39;", "'")
    for start in (text[:700], summary[:700], page[:1500]):
        assert who in start and "cudamatrix fix --profile wide" in start
        assert f"cudamatrix why --profile wide {cells[2].id}" in start


def test_a_run_of_only_new_releases_does_not_say_that_every_user_is_struck(tmp_path):
    cells = []
    for toolkit in ("package-latest", "conda-latest"):
        for word, torch in (("latest", "2.16.0"), ("nightly", "2.17.0.dev20270102")):
            resolved = {"toolkit": "13.5.0", "cmake": "4.4.0", "torch": torch}
            cells.append(cell(f"ext/debian-12/{toolkit}/latest/path/torch={word}", "fail", resolved=resolved))
    (problem,) = Overview(run_of(*cells), tmp_path).problems
    assert problem.who == [
        "ext fails for users with CUDA 13.5.0 (latest) from NVIDIA's packages or CUDA 13.5.0 (latest) from "
        "conda-forge, with CMake 4.4.0 (latest), with PyTorch 2.16.0 (latest) or 2.17.0.dev20270102 (nightly), "
        "who only put nvcc on PATH"
    ]


def test_the_suggested_patch_is_verified_on_every_build(reported):
    text = reported(run_of(cell("a/p/t/-/path"), cell("a-one-arch/p/t/-/none", "fail")))
    assert "Try a patch: cudamatrix fix\n" in text


def test_no_patch_is_suggested_where_none_can_help(reported):
    text = reported(run_of(cell(outcome="fail", cause="out-of-memory")))
    assert "cudamatrix why" in text and "cudamatrix fix" not in text


def test_the_words_name_only_what_the_catalogue_has():
    assert {*tables.rows("edits"), *NEXT["suspects"]} <= tables.rows("causes").keys()
    assert HINTS.keys() == tables.hints().keys()
    assert len({row["mark"] for row in HINTS.values()}) == len(HINTS)


def test_thousands_of_cells_take_two_screens_and_a_flag_has_the_rest(reported, tmp_path):
    results = large_run(list(tables.rows("causes")))
    text = reported(results)
    assert len(text.splitlines()) <= 90 and text.count("PyTorch 2.8.0\n") == 1 and "libcublas" not in text
    assert "--full" in text
    summary = (tmp_path / "new/summary.md").read_text()
    unfolded = [piece.partition("<details>")[0] for piece in summary.split("</details>")]
    assert len("".join(unfolded).splitlines()) <= 100
    everything = set(reported(results, "--full").split())
    assert {each.id for each in results.cells if each.outcome == "fail"} <= everything


def test_thousands_of_changes_of_every_kind_take_two_screens(reported, tmp_path):
    old = large_run()
    cells = []
    for number, each in enumerate(old.cells):
        changes = [
            {"outcome": "error", "reason": f"mirror {number} is down", "as_expected": False},
            {"outcome": "skip", "reason": f"no GCC {number}", "as_expected": True},
            {"outcome": "fail", "cause": "timeout", "as_expected": False},
            {"found": {}, "loaded": {}, "warnings": ["cuda-not-used"]},
            {"warnings": ["loaded-mixed"], "mixed": True},
        ]
        cells.append(each.model_copy(update=changes[number % len(changes)]))
    assert len(reported(run_of(*cells), baseline=old).splitlines()) <= 100
    assert len(command("diff", tmp_path / "old", tmp_path / "new").stdout.splitlines()) <= 90


@pytest.mark.parametrize("hints", ["cuda-path", "toolkit-root", "module-load", "h"])
def test_a_mark_does_not_depend_on_the_other_hints_of_the_run(hints):
    def mark(*others):
        cells = [cell(f"a/p/t/-/{hints}"), *(cell(f"a/p/t/-/{name}", "fail") for name in others)]
        rows = [line.split()[1:] for line in map(plain, grid(cells)) if line.startswith("a ")]
        return {each for row in rows for each in row} - {"X"}

    assert mark() == mark(*set(HINTS) - {hints}, "load", "c", "my-root") != {"h"}


def test_only_a_library_that_check_failed_for_could_not_be_loaded(reported, tmp_path):
    searched = {"not_loaded": {name: ["/lib"] for name in ("libcuda.so", "libcuda.so.1", "libcufile.so.0")}}
    failed = {"outcome": "fail", "stage": "check", **searched}
    missing = cell(**failed, excerpt="ImportError: libcuda.so.1: cannot open shared object file")
    assert not_loaded(missing) == ["could not load libcuda.so.1; searched /lib"]
    text = reported(run_of(cell(**searched), cell("b/p/t/-/none", **failed, excerpt="undefined symbol: f")))
    files = [path.read_text() for path in (tmp_path / "new").iterdir() if path.suffix != ".json"]
    assert not any("could not load" in each for each in [text, *files])


def test_a_red_latest_names_the_release_and_the_sweep_on_every_night(reported, tmp_path):
    good = run_of(torch_cell(LATEST, torch="2.12.1"), matrix="m.toml", profile="upcoming")
    baseline = good
    for torch in ("2.14.0", "2.15.0"):
        red = run_of(
            torch_cell(LATEST, "fail", torch, "13.0", **TOO_OLD), matrix="m.toml", profile="upcoming"
        )
        red = carry_forward(baseline, red)
        texts = [reported(red, baseline=baseline), reported(red), (tmp_path / "new/summary.md").read_text()]
        texts.append(command("diff", tmp_path / "old", tmp_path / "new").stdout)
        sweep = f"sweep -f m.toml --profile upcoming {LATEST} --axis torch --good 2.12.1 --bad {torch}"
        for text in texts:
            assert f"PyTorch changed from 2.12.1 to {torch}, and its CUDA from 12.8 to 13.0" in text
            assert "cxx-standard-too-old" in text and f"cudamatrix {sweep}\n" in text
        compared = json.loads(command("diff", tmp_path / "old", tmp_path / "new", "--json").stdout)
        (change,) = compared["changes"] + compared["still_broken"]
        assert change["releases"] == [{"axis": "torch", "old": "2.12.1", "new": torch}]
        baseline = red


def test_the_suggested_commands_are_ones_that_the_program_takes(tmp_path):
    old, new = (
        run_of(torch_cell(LATEST)),
        run_of(torch_cell(LATEST, "fail", "2.14.0", **TOO_OLD), profile="p"),
    )
    (with_baseline,) = Overview(new, tmp_path, diff(old, new)).problems
    (without,) = Overview(new, tmp_path).problems
    assert any(step.command.endswith("--axis torch --bad 2.14.0") for step in without.steps)
    commands = get_command(app).commands
    for step in [*with_baseline.steps, *without.steps]:
        _, verb, *words = shlex.split(step.command)
        assert commands[verb].make_context(verb, words).params["profile"] == "p"


def test_no_sweep_is_suggested_for_a_pytorch_that_only_needs_another_cuda(reported):
    red = run_of(torch_cell(LATEST, "fail", "2.11.0", "13.0", cause="torch-cuda-mismatch"))
    text = reported(red, baseline=run_of(torch_cell(LATEST)))
    assert "its CUDA from 12.8 to 13.0" in text and "cudamatrix sweep" not in text


@pytest.mark.parametrize("torch", ["2.7.1", "2.8.0+cu126"])
def test_no_sweep_is_suggested_where_the_release_is_no_newer(reported, torch):
    text = reported(run_of(torch_cell(LATEST, "fail", torch, **TOO_OLD)), baseline=run_of(torch_cell(LATEST)))
    assert f"from 2.8.0 to {torch}" in text and "cudamatrix sweep" not in text


def test_a_new_release_that_passes_is_no_regression(reported):
    def night(torch, cuda, directory="/usr/local/cuda"):
        found = {"nvcc": copy_at(f"{directory}-{cuda}/bin/nvcc", "package-latest")}
        name = "ext/debian-12/package-latest/-/path/torch=latest"
        return run_of(torch_cell(name, torch=torch, found=found, resolved={"toolkit": cuda, "torch": torch}))

    text = reported(night("2.16.0", "13.5"), baseline=night("2.15.0", "13.4"))
    assert "No regressions" in text and "PyTorch's own CUDA libraries differ" in text
    assert "libcublas" not in text
    assert diff(night("2.15.0", "13.4"), night("2.16.0", "13.5", "/opt/cuda")).regressions
