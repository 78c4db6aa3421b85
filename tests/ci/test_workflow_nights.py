"""Several nights of each generated pipeline, with stored results in place of the builds."""

import re
import shutil
import sys
from xml.etree import ElementTree

import pytest

from ci.services import GitHub, run_pipeline, write_program
from cudamatrix.results import store
from report.runs import cell, command, found_in, run_of

pytestmark = pytest.mark.integration
MATRIX = '[matrix]\ntoolkit = ["runfile-12.8"]\n[build.mylib]\nrun = ["true"]\n'
# Every command but the two that need an engine is the real one.
CUDAMATRIX = """#!/bin/bash
case "$1" in
run)
    mkdir -p "${{@: -1}}" "$CUDAMATRIX_CACHE/results" "$CUDAMATRIX_CACHE/compiled"
    echo "$* / $(ls "$CUDAMATRIX_CACHE/results" | wc -l) $(ls "$CUDAMATRIX_CACHE/compiled" | wc -l)" >> "{tonight}/runs"
    attempt=$(wc -l < "{tonight}/runs")
    touch "$CUDAMATRIX_CACHE/results/$RANDOM-$attempt" "$CUDAMATRIX_CACHE/compiled/$RANDOM-$attempt"
    cp "{tonight}/$attempt/results.json" "${{@: -1}}"
    if grep -q '"unfinished"' "${{@: -1}}/results.json"; then exit 4; fi ;;
compile-cache)
    mkdir -p "$3" "$CUDAMATRIX_CACHE/compiled"
    if [ "$2" = save ]; then cp -R "$CUDAMATRIX_CACHE/compiled/." "$3"; else cp -R "$3/." "$CUDAMATRIX_CACHE/compiled"; fi ;;
*) exec "{python}" -m cudamatrix "$@" ;;
esac
"""
FOUND = found_in("runfile-12.8")
WITH_NVCC = cell(found=FOUND)
WITHOUT_NVCC = cell(found={name: file for name, file in FOUND.items() if name != "nvcc"})
FAILING = cell(outcome="fail")
UNFINISHED = cell(outcome="unfinished")


class Nightly:
    def __init__(self, system, directory):
        self.directory, self.count = directory, 0
        self.github = GitHub(directory / "project", directory) if system == "github" else None
        program = CUDAMATRIX.format(tonight=directory / "tonight", python=sys.executable)
        write_program(directory / "bin/cudamatrix", program)
        command("ci", "--system", system, "--requirement", "cudamatrix")

    def night(self, *attempts, accept=""):
        """The report job's exit code, and the start of each failure's message in the JUnit report."""
        tonight = self.directory / "tonight"
        shutil.rmtree(tonight, ignore_errors=True)
        for number, result in enumerate(attempts, 1):
            store.write(run_of(result, shard={"index": 1, "count": 1}), tonight / str(number))
        self.count += 1
        if self.github:
            codes = self.github.run_workflow(accept)
            code, earlier = codes.pop("report"), codes.values()
            junit = self.github.artifacts["cudamatrix-report"] / "junit.xml"
        else:
            places = (self.directory / name for name in ("project", "kept", str(self.count)))
            (*earlier, code), junit = run_pipeline(*places, CUDAMATRIX_ACCEPT=accept)
        assert set(earlier) <= {0, 4}
        self.runs = (tonight / "runs").read_text().splitlines()
        assert len(self.runs) == len(attempts)
        failures = ElementTree.parse(junit).iter("failure")
        return code, *(failure.get("message").partition(":")[0] for failure in failures)


@pytest.fixture
def nightly(system, tmp_path, monkeypatch):
    (tmp_path / "project/.git").mkdir(parents=True)
    (tmp_path / "project/matrix.toml").write_text(MATRIX)
    monkeypatch.chdir(tmp_path / "project")
    return Nightly(system, tmp_path)


@pytest.mark.parametrize("system", ["github", "gitlab"])
def test_a_failure_is_red_until_it_is_fixed(nightly):
    assert nightly.night(WITH_NVCC) == (0,)
    assert nightly.night(FAILING) == (1, "new regression")
    assert nightly.night(FAILING, accept="*") == (1, "still broken")
    assert nightly.night(WITH_NVCC) == (0,)


@pytest.mark.parametrize("system", ["github", "gitlab"])
def test_a_cell_that_dropped_nvcc_is_red_until_it_is_accepted(nightly):
    assert nightly.night(WITH_NVCC) == (0,)
    assert nightly.night(WITHOUT_NVCC) == (1, "new regression")
    assert nightly.night(WITHOUT_NVCC) == (1, "still broken")
    assert nightly.night(WITHOUT_NVCC, accept="other/* mylib/*") == (0,)
    assert nightly.night(WITHOUT_NVCC) == (0,)


@pytest.mark.parametrize("system", ["github"])
def test_neither_a_night_of_errors_nor_a_lost_cache_hides_a_regression(nightly):
    assert nightly.night(WITH_NVCC) == (0,)
    assert nightly.night(cell(outcome="error")) == (3,)
    nightly.github.cache.clear()
    assert nightly.night(WITHOUT_NVCC) == (1, "new regression")


@pytest.mark.parametrize(("system", "seconds"), [("github", 19800), ("gitlab", 3300)])
def test_each_attempt_gets_the_work_of_those_before_and_a_night_only_the_compiles(nightly, seconds):
    def cells_and_compiles():
        return [run.partition(" / ")[2] for run in nightly.runs]

    assert nightly.night(UNFINISHED, UNFINISHED, WITH_NVCC) == (0,)
    assert cells_and_compiles() == ["0 0", "1 1", "2 2"]
    for run in nightly.runs:
        assert seconds - 120 < int(re.search(r"--deadline (\d+)", run)[1]) <= seconds
        assert "--timings" not in run

    assert nightly.night(UNFINISHED, WITH_NVCC) == (0,)
    assert cells_and_compiles() == ["0 3", "1 4"]
    assert all("--timings" in run for run in nightly.runs)
    if nightly.github:
        left = [key for key in nightly.github.cache if "baseline" not in key]
        assert left == ["cudamatrix-compiled-1-of-1-2-1-shard-2"]


@pytest.mark.parametrize("system", ["github", "gitlab"])
def test_the_upcoming_profile_has_its_own_baseline_and_verdict(system, tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    (project / "matrix.toml").write_text(MATRIX + '[profile.upcoming]\ntoolkit = ["wheel-13.0"]\n')
    monkeypatch.chdir(project)
    github, tonight = Nightly(system, tmp_path).github, tmp_path / "tonight"

    def night(number, outcome, release):
        """Both verdicts, and the upcoming profile's summary."""
        shutil.rmtree(tonight, ignore_errors=True)
        upcoming = cell("mylib/debian-12/wheel-13.0/-/none", outcome, resolved={"toolkit": release})
        for place, result in (("1", WITH_NVCC), ("2", upcoming)):
            store.write(run_of(result, shard={"index": 1, "count": 1}), tonight / place)
        if github:
            codes = github.run_workflow()
            summary = github.artifacts["cudamatrix-upcoming-report"] / "summary.md"
            return codes["report"], codes["upcoming-report"], summary.read_text()
        codes, junit = run_pipeline(project, tmp_path / "kept", tmp_path / str(number))
        return codes[2], codes[5], junit.with_name("summary.md").read_text()

    assert night(1, "pass", "13.0.1")[:2] == (0, 0)
    today, tomorrow, summary = night(2, "fail", "13.0.2")
    assert (today, tomorrow) == (0, 1)
    assert "13.0.1" in summary and "13.0.2" in summary and "runfile-12.8" not in summary
    assert ["--refresh" in run for run in (tonight / "runs").read_text().splitlines()] == [False, True]
    if github:
        compiled = [key for key in github.cache if "compiled" in key]
        assert compiled == [
            "cudamatrix-compiled-1-of-1-2-1-shard",
            "cudamatrix-upcoming-compiled-1-of-1-2-1-upcoming-shard",
        ]


@pytest.mark.parametrize("system", ["github", "gitlab"])
def test_a_night_gives_up_after_three_attempts_and_hides_no_regression(nightly):
    assert nightly.night(WITH_NVCC) == (0,)
    assert nightly.night(UNFINISHED, UNFINISHED, UNFINISHED) == (4,)
    assert nightly.night(WITHOUT_NVCC) == (1, "new regression")
