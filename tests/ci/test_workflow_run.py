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


def test_a_first_night_and_a_second_with_a_regression(tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    (project / "main.c").write_text("#include <cupti_version.h>\nint main(void) { return 0; }\n")
    (project / "matrix.toml").write_text(MATRIX % "-I/usr/local/cuda/extras/CUPTI/include")
    command("ci")
    github = GitHub(project, tmp_path)

    assert github.run_workflow() == {"plan": 0, "shard1": 0, "shard2": 0, "report": 0}
    assert [each.outcome for each in store.read(github.artifacts["cudamatrix-report"]).cells] == ["pass"] * 2
    assert github.summary.read_text().startswith("## cudamatrix: All as expected")
    assert not github.restored

    (project / "matrix.toml").write_text(MATRIX % "")  # only the runfile keeps CUPTI apart
    assert github.run_workflow() == {"plan": 0, "shard1": 0, "shard2": 0, "report": 1}
    report = github.artifacts["cudamatrix-report"]
    (failed,) = (each for each in store.read(report).cells if each.outcome == "fail")
    assert failed.toolkit == "runfile-12.8" and "cupti_version.h" in (report / failed.log).read_text()
    assert github.summary.read_text().startswith("## cudamatrix: 1 regression")
    assert f"### New failures (1)\n\n```text\n  {failed.id}\n" in github.summary.read_text()
    assert "cudamatrix-baseline-1-1" in github.restored
    assert "cudamatrix-compiled-1-of-2-1-1" in github.restored
    assert list(github.cache["cudamatrix-compiled-1-of-2-2-1"].glob("*.tar"))


def test_gitlab_stays_red_after_the_night_of_a_regression(tmp_path, monkeypatch, cache):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    monkeypatch.setenv("CUDAMATRIX_CACHE", cache)
    (project / "main.c").write_text("#include <cupti_version.h>\nint main(void) { return 0; }\n")
    (project / "matrix.toml").write_text(MATRIX % "-I/usr/local/cuda/extras/CUPTI/include")
    command("ci", "--system", "gitlab")
    assert run_pipeline(project, tmp_path / "kept", tmp_path / "1")[0] == [0, 0, 0]

    (project / "matrix.toml").write_text(MATRIX % "")
    codes, junit = run_pipeline(project, tmp_path / "kept", tmp_path / "2")
    assert codes == [0, 0, 1] and "cupti_version.h" in junit.read_text()
    assert run_pipeline(project, tmp_path / "kept", tmp_path / "3")[0] == [0, 0, 1]
