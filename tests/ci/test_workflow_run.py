"""The generated pipelines, on a real engine."""

import pytest

from ci.services import GitHub, run_pipeline
from cudamatrix.results import store
from report.runs import command

pytestmark = pytest.mark.slow
MATRIX = """
[matrix]
toolkit = ["runfile-12.8", "package-12.8"]

[build.tiny]
run = ["cc main.c -I/usr/local/cuda/include %s"]
"""
ONE_ATTEMPT = {"plan": 0, "shard 1": 0, "left": 0, "report": 0, "tidy": 0}

DEADLINE = 60
SLOW = """constexpr long sum() {
    long total = NUMBER;
    for (long i = 0; i < 900; i++) for (long j = 0; j < 2000; j++) total += i ^ j;
    return total;
}
static_assert(sum() > 0);
"""
# After each compile that takes seconds, and so was no hit, it waits for the deadline.
LONG_BUILD = """
for number in 1 2; do
    started=$(date +%s%N)
    c++ -fconstexpr-ops-limit=1000000000 -DNUMBER=$number -c slow.cpp
    if [ $(($(date +%s%N) - started)) -gt 1500000000 ]; then sleep 1000; fi
done
"""


def test_a_first_night_and_a_second_with_a_regression(tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    (project / "main.c").write_text("#include <cupti_version.h>\nint main(void) { return 0; }\n")
    (project / "matrix.toml").write_text(MATRIX % "-I/usr/local/cuda/extras/CUPTI/include")
    command("ci")
    github = GitHub(project, tmp_path)

    assert github.run_workflow() == ONE_ATTEMPT
    assert [each.outcome for each in store.read(github.artifacts["cudamatrix-report"]).cells] == ["pass"] * 2
    assert github.summary.read_text().startswith("## cudamatrix: All as expected")
    assert not github.restored

    (project / "matrix.toml").write_text(MATRIX % "")  # only the runfile keeps CUPTI apart
    assert github.run_workflow() == ONE_ATTEMPT | {"report": 1}
    report = github.artifacts["cudamatrix-report"]
    (failed,) = (each for each in store.read(report).cells if each.outcome == "fail")
    assert failed.toolkit == "runfile-12.8" and "cupti_version.h" in (report / failed.log).read_text()
    assert github.summary.read_text().startswith("## cudamatrix: 1 regression")
    assert "cupti-in-extras (1 cell, new)" in github.summary.read_text()
    assert failed.id in github.summary.read_text()
    assert "cudamatrix-baseline-1-1" in github.restored
    assert "cudamatrix-compiled-1-of-1-1-1-shard" in github.restored
    assert list(github.cache["cudamatrix-compiled-1-of-1-2-1-shard"]["compiled"].glob("*.tar"))


def test_gitlab_stays_red_after_the_night_of_a_regression(tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    (project / "main.c").write_text("#include <cupti_version.h>\nint main(void) { return 0; }\n")
    (project / "matrix.toml").write_text(MATRIX % "-I/usr/local/cuda/extras/CUPTI/include")
    command("ci", "--system", "gitlab")
    assert run_pipeline(project, tmp_path / "kept", tmp_path / "1")[0] == [0, 0, 0]

    (project / "matrix.toml").write_text(MATRIX % "")
    codes, junit = run_pipeline(project, tmp_path / "kept", tmp_path / "2")
    assert codes == [0, 0, 1] and "cupti_version.h" in junit.read_text()
    assert run_pipeline(project, tmp_path / "kept", tmp_path / "3")[0] == [0, 0, 1]


@pytest.mark.parametrize("system", ["github", "gitlab"])
def test_a_build_longer_than_a_job_ends_in_three_attempts(system, new_project, tmp_path, monkeypatch):
    assert new_project({"a": "true"}, toolkits=["none"]).run().code == 0  # no deadline goes on the platform
    # With a network, the first cell is one that the result cache alone would not keep.
    builds = {"online": {"run": ["true"], "network": True}, "quick": "true", "long": "sh -e build.sh"}
    files = {"slow.cpp": SLOW, "build.sh": LONG_BUILD}
    project = new_project(builds, files, toolkits=["none"]).directory
    monkeypatch.chdir(project)
    command("ci", "--system", system)

    if system == "github":
        github = GitHub(project, tmp_path)
        later = {"shard-2 1": 0, "left-2": 0, "shard-3 1": 0}
        assert github.run_workflow(DEADLINE_SECONDS=DEADLINE) == ONE_ATTEMPT | later
        report = github.artifacts["cudamatrix-report"]
    else:
        timeout = str(DEADLINE * 12 // 11)
        codes, junit = run_pipeline(project, tmp_path / "kept", tmp_path / "1", CI_JOB_TIMEOUT=timeout)
        assert codes == [0, 4, 4, 0, 0]
        report = junit.parent

    cells = {cell.build: cell for cell in store.read(report).cells}
    assert {cell.outcome for cell in cells.values()} == {"pass"}
    assert [cells[name].cached for name in builds] == [True, True, False]
    assert (cells["long"].compiles.hits, cells["long"].compiles.misses) == (4, 0)
