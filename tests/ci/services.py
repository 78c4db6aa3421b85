"""Runs a generated pipeline's commands in order, with directories for the CI system's services."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from cudamatrix.ci.workflow import PIPELINE, WORKFLOW

# Stands in for GitHub's client. Each earlier run is a directory with its artifacts.
GH = """#!/bin/sh
case "$2" in
list) ls -r "$EARLIER_RUNS" ;;
download) cp -R "$EARLIER_RUNS/$3/$5" "$7" ;;
esac
"""


def write_program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def search_path(programs):
    return os.pathsep.join([str(programs), str(Path(sys.executable).parent), os.environ["PATH"]])


class GitHub:
    """What the workflow needs of GitHub: fresh runners, outputs, a job matrix, artifacts and the cache."""

    def __init__(self, project, directory):
        self.project, self.directory = project, directory
        self.cache = {}
        self.night = 0
        self.earlier_runs = self._new_directory()
        write_program(directory / "bin/gh", GH)

    def run_workflow(self, accept=""):
        """Returns the exit code of each job."""
        self.night += 1
        self.artifacts, self.restored, self.summary = {}, [], self._new_directory() / "summary"
        workflow, codes = yaml.safe_load((self.project / WORKFLOW).read_text()), {}
        context = {"github.run_id": self.night, "github.run_attempt": 1, "github.token": "made-up"}
        context["inputs.accept"] = accept
        for name, job in workflow["jobs"].items():
            shards = job.get("strategy", {}).get("matrix", {}).get("shard")
            for shard in json.loads(context[re.search(r"fromJSON\((.*)\)", shards)[1]]) if shards else [""]:
                local = context | {"matrix.shard": shard, "runner.temp": self._new_directory()}
                codes[f"{name}{shard}"] = self._run_job(job, local, workflow["env"])
            outputs = expand(job.get("outputs", {}), local)
            context |= {f"needs.{name}.outputs.{key}": value for key, value in outputs.items()}
        for name, directory in self.artifacts.items():
            shutil.copytree(directory, self.earlier_runs / str(self.night) / name)
        return codes

    def _new_directory(self):
        return Path(tempfile.mkdtemp(dir=self.directory))

    def _copy(self, directory):
        return shutil.copytree(directory, self._new_directory(), dirs_exist_ok=True)

    def _run_job(self, job, context, env):
        workspace, to_save = self._copy(self.project), []
        env = env | job.get("env", {})
        for step in job["steps"]:
            installing = step.get("run", "").startswith("pip install")  # the one under test is there already
            if installing or not holds(step.get("if"), context):
                continue
            if "uses" in step:
                self._use(step["uses"].partition("@")[0], expand(step.get("with", {}), context), to_save)
            elif code := self._run_script(step, context, env, workspace):
                return code
        for inputs in to_save:
            self._use("actions/cache/save", inputs, [])
        return 0

    def _run_script(self, step, context, env, workspace):
        (output := self._new_directory() / "output").touch()
        env = os.environ | expand(env | step.get("env", {}), context)
        env |= {
            "PATH": search_path(self.directory / "bin"),
            "EARLIER_RUNS": self.earlier_runs,
            "GITHUB_RUN_NUMBER": str(self.night),
            "GITHUB_OUTPUT": output,
            "GITHUB_STEP_SUMMARY": self.summary,
            "RUNNER_TEMP": context["runner.temp"],
        }
        shell = [sys.executable, "-c"] if step.get("shell") == "python" else ["bash", "-ec"]
        directory = expand({"": step.get("working-directory", workspace)}, context)[""]
        code = subprocess.run([*shell, step["run"]], cwd=directory, env=env).returncode
        for key, _, value in (line.partition("=") for line in output.read_text().splitlines()):
            context[f"steps.{step['id']}.outputs.{key}"] = value
        return code

    def _use(self, action, inputs, to_save):
        if action == "actions/upload-artifact":
            self.artifacts[inputs["name"]] = self._copy(inputs["path"])
        elif action == "actions/download-artifact":
            pattern = inputs.get("pattern") or inputs["name"]
            for name in filter(lambda name: Path(name).match(pattern), self.artifacts):
                shutil.copytree(self.artifacts[name], inputs["path"], dirs_exist_ok=True)
        elif action == "actions/cache/save":
            if inputs["key"] not in self.cache and Path(inputs["path"]).exists():
                self.cache[inputs["key"]] = self._copy(inputs["path"])
        elif action in ("actions/cache", "actions/cache/restore"):
            if keys := [
                key for key in self.cache if key.startswith(inputs.get("restore-keys", inputs["key"]))
            ]:
                shutil.copytree(self.cache[keys[-1]], inputs["path"])
                self.restored.append(keys[-1])
            to_save += [inputs] * (action == "actions/cache")
        else:
            assert action in ("actions/checkout", "actions/setup-python")


def holds(condition, context):
    if not condition:
        return True
    name, operator, value = re.fullmatch(r"\$\{\{ (\S+) ([=!]=) '(.*)' }}", condition).groups()
    return (context.get(name, "") == value) == (operator == "==")


def expand(table, context):
    return {
        key: re.sub(r"\$\{\{ (\S+) }}", lambda match: str(context.get(match[1], "")), str(value))
        for key, value in table.items()
    }


def run_pipeline(project, cache, night, **variables):
    """GitLab's jobs, each in a fresh checkout. Returns their exit codes, and the JUnit report."""
    pipeline, codes = yaml.safe_load((project / PIPELINE).read_text()), {}
    _, *before = pipeline[".cudamatrix"]["before_script"]  # less pip: the one under test is there already
    (artifacts := night / "artifacts").mkdir(parents=True)
    for name in ("cudamatrix-shard", "cudamatrix-report"):
        job = pipeline[name]
        total = job.get("parallel", 1)
        for index in range(1, total + 1):
            checkout = shutil.copytree(project, night / f"{name}{index}")
            kept, (cached,) = cache / f"{name}{index}", job["cache"]["paths"]
            if kept.exists():
                shutil.copytree(kept, checkout / cached)
            if job["needs"]:
                shutil.copytree(artifacts, checkout, dirs_exist_ok=True)
            env = os.environ | {"CI_NODE_INDEX": str(index), "CI_NODE_TOTAL": str(total)}
            env |= variables | {"PATH": search_path(night.parent / "bin")}
            script = "\n".join([*before, *job["script"]])
            codes[f"{name}{index}"] = subprocess.run(
                ["bash", "-ec", script], cwd=checkout, env=env
            ).returncode
            shutil.copytree(checkout / cached, kept, dirs_exist_ok=True)
            for path in job["artifacts"]["paths"]:
                shutil.copytree(checkout / path, artifacts / path, dirs_exist_ok=True)
    return list(codes.values()), checkout / job["artifacts"]["reports"]["junit"]
