"""Several nights of each generated pipeline, with stored results in place of the builds."""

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
run) mkdir -p "${{@: -1}}"; cp "{tonight}/results.json" "${{@: -1}}" ;;
compile-cache) mkdir -p "$3" ;;
*) exec "{python}" -m cudamatrix "$@" ;;
esac
"""
FOUND = found_in("runfile-12.8")
WITH_NVCC = cell(found=FOUND)
WITHOUT_NVCC = cell(found={name: file for name, file in FOUND.items() if name != "nvcc"})
FAILING = cell(outcome="fail")


class Nightly:
    def __init__(self, system, directory):
        self.directory, self.count = directory, 0
        self.github = GitHub(directory / "project", directory) if system == "github" else None
        program = CUDAMATRIX.format(tonight=directory / "tonight", python=sys.executable)
        write_program(directory / "bin/cudamatrix", program)
        command("ci", "--system", system, "--requirement", "cudamatrix")

    def night(self, result, accept=""):
        """The last job's exit code, and the start of each failure's message in the JUnit report."""
        store.write(run_of(result, shard={"index": 1, "count": 1}), self.directory / "tonight")
        self.count += 1
        if self.github:
            *earlier, code = self.github.run_workflow(accept).values()
            junit = self.github.artifacts["cudamatrix-report"] / "junit.xml"
        else:
            places = (self.directory / name for name in ("project", "kept", str(self.count)))
            (*earlier, code), junit = run_pipeline(*places, CUDAMATRIX_ACCEPT=accept)
        assert not any(earlier)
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
