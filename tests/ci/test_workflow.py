import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from cudamatrix.catalogue.tables import platforms
from cudamatrix.ci.workflow import (
    INCLUDED_MERGE_REQUEST_PIPELINE,
    INCLUDED_PIPELINE,
    PIPELINE,
    WORKFLOW,
    Plan,
    write_pull_request_workflow,
    write_workflow,
)
from cudamatrix.fetch import condaforge
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.cell import Cell
from cudamatrix.model.errors import InputError
from cudamatrix.model.progress import Progress
from report.runs import command

REPOSITORY = Path(__file__).parents[2]
MATRIX = '[matrix]\ntoolkit = ["runfile-12.8"]\n[build.mylib]\nrun = ["true"]\n'
UPCOMING = '[profile.upcoming]\ntoolkit = ["wheel-13.0"]\n'


def assert_fits_schema(name, *paths):
    checker = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", f"vendor.{name}"]
    checked = subprocess.run([*checker, *paths], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture(scope="module")
def lint(cache, tmp_path_factory):
    downloads, directory = DownloadCache(Path(cache), Progress()), tmp_path_factory.mktemp("actionlint")
    (package,) = (
        each
        for each in condaforge.solve(downloads, ["actionlint"], "linux-64")
        if each["name"] == "actionlint"
    )
    condaforge.extract(condaforge.download(downloads, package), directory)

    def lint(*paths):
        linted = subprocess.run([directory / "bin/actionlint", *paths], capture_output=True, text=True)
        assert linted.returncode == 0, linted.stdout + linted.stderr

    return lint


@pytest.mark.integration
@pytest.mark.parametrize(("fidelity", "arch"), [("assembled", "x86_64"), ("vendor", "aarch64")])
def test_actionlint_accepts_what_is_written(fidelity, arch, monkeypatch, lint):
    monkeypatch.setitem(platforms(), "some", replace(platforms()["debian-12"], arch=arch))
    cells = [Cell("mylib", "some", "wheel-13.0", "-", "none")]
    plan = Plan(Path("matrix.toml"), cells, "nightly", fidelity)
    lint(
        nightly := write_workflow("a @ git+https://b#c", [plan, replace(plan, profile="upcoming")]),
        pull_request := write_pull_request_workflow("a @ git+https://b#c", plan),
    )
    for path in (nightly, pull_request):
        assert ("setup-qemu-action" in path.read_text()) == (arch == "aarch64")
        assert_fits_schema("github-workflows", path)


@pytest.mark.integration
def test_actionlint_accepts_our_own_workflows(lint):
    paths = sorted(REPOSITORY.glob(".github/workflows/*.yml"))
    assert paths
    lint(*paths)
    assert_fits_schema("github-actions", REPOSITORY / "action.yml")


def test_our_nightly_is_what_users_get():
    written = write_workflow(".", [Plan(Path("matrix.toml"), [], "nightly", "vendor")])
    ours, theirs = (yaml.safe_load(path.read_text())["jobs"] for path in (REPOSITORY / WORKFLOW, written))
    assert ours == theirs


def test_overwrites_nothing(project):
    Path("matrix.toml").write_text(MATRIX)
    assert command("ci").exit_code == 0
    WORKFLOW.write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        command("ci")
    assert WORKFLOW.read_text() == "mine"


def test_a_matrix_in_a_directory_of_any_name_is_found_from_the_top(project, tmp_path, monkeypatch):
    (directory := project / "it's: é #1 $HOME").mkdir()
    (directory / "matrix.toml").write_text(MATRIX)
    monkeypatch.chdir(directory)
    command("ci")
    steps = yaml.safe_load((project / WORKFLOW).read_text())["jobs"]["plan"]["steps"]
    (script,) = (step["run"] for step in steps if step.get("name") == "Count the shards")
    env = {"RUNNER_TEMP": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", script], cwd=project, env=env | {"MOST_SHARDS": "16"}, check=True)
    assert json.loads((tmp_path / "shards.json").read_text())["count"] == 1


@pytest.mark.parametrize("name", ["../matrix.toml", "${{ a }}.toml", "two\nlines.toml"])
def test_refuses_a_matrix_that_ci_could_not_name(name):
    with pytest.raises(InputError):
        write_workflow(".", [Plan(Path(name))])
    assert not WORKFLOW.exists()


def planned(tmp_path, monkeypatch, *options):
    """The outputs of GitHub's plan job."""
    workflow = yaml.safe_load(WORKFLOW.read_text())
    (script,) = (step["run"] for step in workflow["jobs"]["plan"]["steps"] if step.get("id") == "plan")
    (tmp_path / "shards.json").write_text(command("list", "--count-shards", 16, *options).stdout)
    for name, value in {
        **workflow["env"],
        "RUNNER_TEMP": tmp_path,
        "GITHUB_OUTPUT": tmp_path / "out",
    }.items():
        monkeypatch.setenv(name, str(value))
    exec(script, {})
    return dict(line.split("=") for line in (tmp_path / "out").read_text().splitlines())


@pytest.mark.parametrize(
    ("extra", "count", "large"),
    [
        ("", 1, "no"),
        ('python = ["3.10", "3.12", "3.13"]\ntorch = ["2.7.0", "2.8.0"]', 2, "yes"),
        ('[[exclude]]\nwhen = { build = "*" }\nreason = "none runs"', 1, "no"),
    ],
)
def test_both_systems_plan_shards_by_what_fits_a_disk(extra, count, large, tmp_path, monkeypatch):
    Path("matrix.toml").write_text(MATRIX.replace("[build", f"{extra}\n[build"))
    assert ("Every cell is a skip" in command("ci").stderr) == ("exclude" in extra)
    command("ci", "--system", "gitlab")
    outputs = planned(tmp_path, monkeypatch)
    assert (int(outputs["count"]), outputs["large"]) == (count, large)
    assert int(outputs["megabytes"]) * count == 3000
    assert yaml.safe_load(PIPELINE.read_text())["cudamatrix-shard"]["parallel"] == count


@pytest.mark.parametrize(
    ("toolkit", "fidelity"),
    [("distro-11.8", "assembled"), ("theirs", "assembled"), ("runfile-12.8", "vendor")],
)
def test_room_is_made_for_a_large_toolkit(toolkit, fidelity, tmp_path, monkeypatch):
    image = '[toolkit.theirs]\nimage = "nvidia/cuda:12.8.1-devel-ubuntu24.04"'
    Path("matrix.toml").write_text(MATRIX.replace("runfile-12.8", toolkit) + image)
    command("ci", "--fidelity", fidelity)
    assert planned(tmp_path, monkeypatch, "--fidelity", fidelity)["large"] == "yes"
    warnings = command("ci", "--system", "gitlab", "--fidelity", fidelity).stderr
    assert ("`tags` of a larger one" in warnings) == (fidelity == "vendor")


@pytest.mark.parametrize(("system", "path", "times"), [("github", WORKFLOW, 2), ("gitlab", PIPELINE, 1)])
def test_selectors_reach_every_command_that_plans(system, path, times):
    Path("matrix.toml").write_text(MATRIX.replace("[build", 'python = ["3.10", "3.13"]\n[build'))
    command("ci", "--system", system, "--toolkit", "run*", "--where", "python>=3.12")
    assert path.read_text().count("-f matrix.toml --toolkit 'run*' --where 'python>=3.12' ") == times


def test_a_requirement_stays_text():
    Path("matrix.toml").write_text(MATRIX)
    requirement = './a: "b" #$c.whl'
    command("ci", "--requirement", requirement)
    command("ci", "--requirement", requirement, "--system", "gitlab")
    assert yaml.safe_load(WORKFLOW.read_text())["env"]["REQUIREMENT"] == requirement
    variables = yaml.safe_load(PIPELINE.read_text())[".cudamatrix"]["variables"]
    assert variables["REQUIREMENT"] == './a: "b" #$$c.whl'


@pytest.mark.parametrize(
    ("theirs", "stage"),
    [
        ("", "test"),
        ("stages: [build, test, deploy]", "test"),
        ("spec: {}\n---\nstages: [build, check, .post]\na:\n  script: !reference [.b, script]", "check"),
        ("not: [yaml", "test"),
    ],
)
def test_a_pipeline_of_the_users_own_gets_a_file_to_include(theirs, stage):
    Path("matrix.toml").write_text(MATRIX)
    PIPELINE.write_text(theirs)
    assert "include:\n  - local: .gitlab/ci/cudamatrix.yml\n" in command("ci", "--system", "gitlab").stdout
    assert PIPELINE.read_text() == theirs
    included = yaml.safe_load(INCLUDED_PIPELINE.read_text())
    assert list(included) == [".cudamatrix", "cudamatrix-plan", "cudamatrix-shard", "cudamatrix-report"]
    assert included[".cudamatrix"]["stage"] == stage


def test_our_own_pipeline_gets_no_second_copy():
    Path("matrix.toml").write_text(MATRIX)
    command("ci", "--system", "gitlab")
    with pytest.raises(InputError, match="exists already"):
        command("ci", "--system", "gitlab")


@pytest.mark.integration
@pytest.mark.parametrize("options", [(), ("--socket",)])
def test_gitlabs_schema_accepts_what_is_written(options):
    Path("matrix.toml").write_text(MATRIX + UPCOMING)
    Path(".gitmodules").touch()
    command("ci", "--system", "gitlab", *options)
    command("ci", "--system", "gitlab", "--pull-request", *options)
    assert_fits_schema("gitlab-ci", PIPELINE, INCLUDED_MERGE_REQUEST_PIPELINE)
    assert ("dind" in PIPELINE.read_text()) == (not options)


def test_a_nightly_pipeline_can_follow_one_for_merge_requests():
    Path("matrix.toml").write_text(MATRIX)
    command("ci", "--system", "gitlab", "--pull-request")
    assert f"local: {INCLUDED_PIPELINE}" in command("ci", "--system", "gitlab").stdout
    first, second = (yaml.safe_load(path.read_text()) for path in (PIPELINE, INCLUDED_PIPELINE))
    assert first.keys().isdisjoint(second)


@pytest.mark.parametrize(
    ("options", "runs"),
    [
        (["--toolkit", "runfile-*"], ["--toolkit 'runfile-*'", "--profile upcoming --refresh"]),
        (["--build", "my*"], ["--build 'my*'", "--profile upcoming --build 'my*' --refresh"]),
        (["--build", "other"], ["--build other"]),
        (["--profile", "upcoming"], ["--profile upcoming --refresh"]),
    ],
)
def test_the_upcoming_profile_runs_once_and_keeps_only_the_choice_of_builds(options, runs):
    Path("matrix.toml").write_text(f'{MATRIX}{UPCOMING}build = ["mylib"]\n[build.other]\nrun = ["true"]')
    command("ci", *options)
    assert re.findall(r'cudamatrix run -f matrix.toml (.*) "\$\{options', WORKFLOW.read_text()) == runs
