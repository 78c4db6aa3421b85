"""The action and the generated jobs, on real repositories. Only the engine is stood in for."""

import sys
from pathlib import Path

import pytest
import yaml

from ci.services import ACTION, GitHub, run_pipeline, write_program
from commands.repositories import commit, git
from cudamatrix.ci.workflow import PULL_REQUEST_WORKFLOW
from cudamatrix.results import store
from report.runs import command

MATRIX = '[matrix]\ntoolkit = ["runfile-12.8", "runfile-13.0"]\n[build.mylib]\nrun = ["sh build.sh"]\n'
SLOW = pytest.mark.slow  # each job takes seconds, and these differ little from another
WORKS = "echo nvcc"
FAILS_ON_12 = f"{WORKS}; [ $TOOLKIT != runfile-12.8 ]"
FAILS_ON_13 = f"{WORKS}; [ $TOOLKIT != runfile-13.0 ]"
CUDAMATRIX = """#!/bin/sh
if [ "$1" = compile-cache ]; then exec mkdir -p "$3"; fi
exec "{python}" "{program}" "$@"
"""


class Project:
    def __init__(self, system, directory):
        self.system, self.directory, self.top = system, directory, directory / "project"
        self.github = GitHub(self.top, directory)
        program = Path(__file__).with_name("without_engine.py")
        write_program(directory / "bin/cudamatrix", CUDAMATRIX.format(python=sys.executable, program=program))
        self.count = 0

    def propose(self, base, change, labels=()):
        """The job's exit code, for a branch with `change` off a main with `base`."""
        self.count += 1
        start = commit(self.top, "Base", base)
        git(self.top, "switch", "--create", f"change-{self.count}")
        commit(self.top, "Change", change)
        if self.count == 1 and self.system != "action":
            command("ci", "--pull-request", "--system", self.system, "--requirement", "cudamatrix")
        if self.system == "gitlab":
            variables = {"CI_MERGE_REQUEST_DIFF_BASE_SHA": start, "CI_MERGE_REQUEST_IID": str(self.count)}
            variables["CI_MERGE_REQUEST_LABELS"] = ",".join(labels)
            places = self.top, self.directory / "kept", self.directory / str(self.count)
            (*_, code), junit = run_pipeline(*places, **variables)
            self.report = junit.parent
        else:
            git(self.top, "switch", "--detach", "main")
            git(self.top, "merge", "--no-ff", "-m", "Merge", f"change-{self.count}")
            code = self.event("pull_request", labels=labels)
        git(self.top, "switch", "main")
        return code

    def event(self, name, **details):
        code = self.github.run_event(name, action={} if self.system == "action" else None, **details)
        self.report = next(iter(self.github.artifacts.values()), None)
        return code

    @property
    def headline(self):
        return (self.report / "summary.md").read_text().splitlines()[0]


@pytest.fixture
def project(system, tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return Project(system, tmp_path)


@pytest.mark.integration
@pytest.mark.parametrize("system", ["action", pytest.param("github", marks=SLOW), "gitlab"])
def test_only_a_new_failure_fails_the_job(project):
    base = {"matrix.toml": MATRIX, "build.sh": FAILS_ON_13}
    assert project.propose(base, {"README": "Other"}) == 0
    assert "1 cell broken on the base too" in project.headline
    assert store.read(project.report).run.base == git(project.top, "rev-parse", "main")
    assert project.propose(base, {"build.sh": FAILS_ON_12}) == 1
    assert "1 regression" in project.headline


@pytest.mark.integration
@pytest.mark.parametrize("system", ["action", pytest.param("gitlab", marks=SLOW)])
def test_a_build_that_drops_nvcc_needs_the_label(project):
    base = {"matrix.toml": MATRIX, "build.sh": WORKS}
    assert project.propose(base, {"build.sh": "true"}, labels=["other"]) == 1
    assert project.propose(base, {"build.sh": "true"}, labels=["other", "cudamatrix-accept"]) == 0


@pytest.mark.integration
@pytest.mark.parametrize("system", ["action"])
@pytest.mark.parametrize(
    ("base", "change", "code"),
    [
        pytest.param({"build.sh": FAILS_ON_13}, {"matrix.toml": MATRIX}, 0, id="the first matrix"),
        pytest.param({"build.sh": WORKS}, {"matrix.toml": MATRIX, "build.sh": "false"}, 1, id="and a fault", marks=SLOW),
        pytest.param({"matrix.toml": MATRIX}, {"matrix.toml": MATRIX.replace("sh b", "sh x")}, 1, id="a broken command"),
        pytest.param({"matrix.toml": MATRIX}, {"matrix.toml": MATRIX + '[build.new]\nrun = ["false"]'}, 1, id="a new build", marks=SLOW),
        pytest.param({"matrix.toml": MATRIX.replace("13.0", "12.4"), "build.sh": FAILS_ON_13}, {"matrix.toml": MATRIX}, 0, id="a new toolkit", marks=SLOW),
        pytest.param({"matrix.toml": MATRIX, "build.sh": "false"}, {"README": "Other"}, 1, id="nothing passes", marks=SLOW),
        pytest.param({"matrix.toml": "[", "build.sh": FAILS_ON_13}, {"matrix.toml": MATRIX}, 1, id="no base to be had"),
    ],
)  # fmt: skip
def test_the_base_is_built_by_its_own_matrix(project, base, change, code):
    assert project.propose({"build.sh": WORKS} | base, change) == code
    assert store.read(project.report).cells


@pytest.mark.integration
@pytest.mark.parametrize("system", ["github"])
def test_the_compile_cache_is_saved_once_a_day_and_at_a_deadline(project):
    first = commit(project.top, "First", {"matrix.toml": MATRIX, "build.sh": WORKS})
    command("ci", "--pull-request", "--requirement", "cudamatrix")
    assert project.event("push", before="0" * 40) == 0
    (key,) = project.github.cache

    commit(project.top, "Break it", {"build.sh": "false"})
    assert project.event("push", before=first) == 1 and "2 regressions" in project.headline
    assert project.github.restored == list(project.github.cache) == [key]

    commit(project.top, "Take long", {"build.sh": "exit 4"})
    assert project.event("push", before=first) == 4 and len(project.github.cache) == 2


@pytest.mark.integration
@pytest.mark.parametrize("system", ["action"])
def test_a_merge_queue_needs_no_label(project):
    first = commit(project.top, "First", {"matrix.toml": MATRIX, "build.sh": WORKS})
    commit(project.top, "Drop nvcc", {"build.sh": "true"})
    assert project.event("merge_group", before=first) == 0
    assert len(store.read(project.report).history.accepted) == 2


@pytest.mark.integration
@pytest.mark.parametrize("system", ["action"])
def test_the_actions_inputs_stay_text(project, tmp_path):
    name = "it's $(touch made) here/matrix.toml"
    commit(project.top, "First", {name: MATRIX.replace("sh build.sh", WORKS)})
    inputs = {"matrix": name, "options": "--toolkit '>=13' --build *"}
    assert project.github.run_event("push", action=inputs) == 0
    (report,) = project.github.artifacts.values()
    assert [cell.toolkit for cell in store.read(report).cells] == ["runfile-13.0"]
    assert not list(tmp_path.rglob("made"))


@pytest.mark.parametrize("system", ["action"])
@pytest.mark.parametrize("event", ["pull_request_target", "workflow_run", "issue_comment"])
def test_the_action_refuses_events_that_would_trust_a_fork(project, event):
    commit(project.top, "First", {"matrix.toml": MATRIX, "build.sh": WORKS})
    assert project.event(event) == 2 and not project.github.cache


def test_no_expression_is_in_a_script_and_the_token_only_reads(tmp_path, monkeypatch):
    commit(tmp_path, "First", {"matrix.toml": MATRIX})
    monkeypatch.chdir(tmp_path)
    command("ci", "--pull-request", "--requirement", "cudamatrix")
    workflow, action = (yaml.safe_load(path.read_text()) for path in (PULL_REQUEST_WORKFLOW, ACTION))
    assert workflow["permissions"] == {"contents": "read"}
    assert set(workflow[True]) == {"pull_request", "merge_group", "push"}  # YAML 1.1 reads `on` as true
    for step in [*workflow["jobs"]["cudamatrix"]["steps"], *action["runs"]["steps"]]:
        assert "${{" not in step.get("run", "") and "secrets." not in str(step)
        if step.get("uses", "").startswith("actions/checkout"):
            assert step["with"]["persist-credentials"] is False
