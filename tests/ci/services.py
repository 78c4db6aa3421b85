"""Runs a generated pipeline's commands in order, with directories for the CI system's services."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from datetime import datetime, timezone
from pathlib import Path

import yaml

from cudamatrix.ci.workflow import PIPELINE, PULL_REQUEST_WORKFLOW, WORKFLOW

ACTION = Path(__file__).parents[2] / "action.yml"

# Stands in for GitHub's client. Each earlier run is a directory with its artifacts.
GH = """#!/bin/sh
case "$1 $2" in
"run list") ls -r "$EARLIER_RUNS" ;;
"run download") cp -R "$EARLIER_RUNS/$3/$5" "$7" ;;
"cache list") tac "$CACHE_KEYS" | grep "^$4" ;;
"cache delete") echo "$3" >> "$DELETED_KEYS" ;;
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

    def run_workflow(self, accept="", **env):
        """Returns the exit code of each job that ran. `env` takes the place of the workflow's own."""
        self.night += 1
        self.artifacts, self.restored, self.summary = {}, [], self._new_directory() / "summary"
        workflow, codes = yaml.safe_load((self.project / WORKFLOW).read_text()), {}
        context = {"github.run_id": self.night, "github.run_attempt": 1, "github.token": "made-up"}
        context["inputs.accept"] = accept
        for name, job in workflow["jobs"].items():
            runs = holds(job.get("if"), context)
            context[f"needs.{name}.result"] = "success" if runs else "skipped"
            if not runs:
                continue
            shards = job.get("strategy", {}).get("matrix", {}).get("shard")
            for shard in json.loads(context[re.search(r"fromJSON\((.*)\)", shards)[1]]) if shards else [""]:
                local = context | {"matrix.shard": shard, "runner.temp": self._new_directory()}
                local["github.job"] = name
                codes[f"{name} {shard}".strip()] = self._run_job(job, local, workflow["env"] | env)
            outputs = expand(job.get("outputs", {}), local)
            context |= {f"needs.{name}.outputs.{key}": value for key, value in outputs.items()}
        for name, directory in self.artifacts.items():
            shutil.copytree(directory, self.earlier_runs / str(self.night) / name)
        return codes

    def run_event(self, event, *, action=None, labels=(), before=""):
        """The exit code of the workflow for pull requests or, given its inputs, of the action."""
        self.night += 1
        self.artifacts, self.restored, self.summary = {}, [], self._new_directory() / "summary"
        head = subprocess.check_output(["git", "-C", self.project, "rev-parse", "HEAD"], text=True)
        env = {"GITHUB_EVENT_NAME": event, "GITHUB_SHA": head.strip()}
        is_accepted = "contains(github.event.pull_request.labels.*.name, 'cudamatrix-accept')"
        context = {
            "github.run_id": self.night,
            "github.run_attempt": 1,
            "github.event.merge_group.base_sha || github.event.before": before,
            is_accepted: json.dumps("cudamatrix-accept" in labels),
            "runner.temp": self._new_directory(),
        }
        if action is None:
            workflow = yaml.safe_load((self.project / PULL_REQUEST_WORKFLOW).read_text())
            return self._run_job(workflow["jobs"]["cudamatrix"], context, workflow["env"] | env)
        written = yaml.safe_load(ACTION.read_text())
        for name, declared in written["inputs"].items():
            context[f"inputs.{name}"] = action.get(name, declared["default"])
        return self._run_job(written["runs"], context, env)

    def _new_directory(self):
        return Path(tempfile.mkdtemp(dir=self.directory))

    def _copy(self, directory):
        return shutil.copytree(directory, self._new_directory(), dirs_exist_ok=True)

    def _run_job(self, job, context, env):
        workspace, to_save = self._copy(self.project), []
        env = env | job.get("env", {})
        for step in job["steps"]:
            installing = step.get("name") == "Install cudamatrix"  # the one under test is there already
            if installing or not holds(step.get("if"), context):
                continue
            if "uses" in step:
                inputs = expand(step.get("with", {}), context)
                matched = self._use(step["uses"].partition("@")[0], inputs, to_save)
                context[f"steps.{step.get('id')}.outputs.cache-primary-key"] = inputs.get("key")
                context[f"steps.{step.get('id')}.outputs.cache-matched-key"] = matched or ""
                continue
            code = self._run_script(step, context, env, workspace)
            context[f"steps.{step.get('id')}.outcome"] = "failure" if code else "success"
            if code:  # even with continue-on-error, since no step is meant to fail here
                return code
        for inputs in to_save:
            self._use("actions/cache/save", inputs, [])
        return 0

    def _run_script(self, step, context, env, workspace):
        (output := self._new_directory() / "output").touch()
        (deleted := output.with_name("deleted")).touch()
        (keys := output.with_name("keys")).write_text("".join(f"{key}\n" for key in self.cache))
        env = os.environ | expand(env | step.get("env", {}), context)
        env |= {
            "PATH": search_path(self.directory / "bin"),
            "EARLIER_RUNS": self.earlier_runs,
            "GITHUB_RUN_NUMBER": str(self.night),
            "GITHUB_RUN_ID": str(self.night),
            "CACHE_KEYS": keys,
            "DELETED_KEYS": deleted,
            "GITHUB_OUTPUT": output,
            "GITHUB_STEP_SUMMARY": self.summary,
            "RUNNER_TEMP": context["runner.temp"],
        }
        shells = {"python": [sys.executable, "-c"], "bash": ["bash", "-eo", "pipefail", "-c"]}
        shell = shells.get(step.get("shell"), ["bash", "-ec"])
        directory = expand({"": step.get("working-directory", workspace)}, context)[""]
        code = subprocess.run([*shell, step["run"]], cwd=directory, env=env).returncode
        for key, _, value in (line.partition("=") for line in output.read_text().splitlines()):
            context[f"steps.{step['id']}.outputs.{key}"] = value
        for key in deleted.read_text().split():
            del self.cache[key]
        return code

    def _use(self, action, inputs, to_save):
        """Returns the key of the cache entry that it restored, if any."""
        keys = []
        if action == "actions/upload-artifact":
            if Path(inputs["path"]).exists():
                self.artifacts[inputs["name"]] = self._copy(inputs["path"])
        elif action == "actions/download-artifact":
            pattern = inputs.get("pattern") or inputs["name"]
            for name in filter(lambda name: Path(name).match(pattern), self.artifacts):
                shutil.copytree(self.artifacts[name], inputs["path"], dirs_exist_ok=True)
        elif action == "actions/cache/save":
            paths = [path for path in map(Path, inputs["path"].splitlines()) if path.exists()]
            if inputs["key"] not in self.cache and paths:
                self.cache[inputs["key"]] = {path.name: self._copy(path) for path in paths}
        elif action in ("actions/cache", "actions/cache/restore"):
            if keys := [
                key for key in self.cache if key.startswith(inputs.get("restore-keys", inputs["key"]))
            ]:
                for path in map(Path, inputs["path"].splitlines()):
                    if path.name in self.cache[keys[-1]]:
                        shutil.copytree(self.cache[keys[-1]][path.name], path)
                self.restored.append(keys[-1])
            to_save += [inputs] * (action == "actions/cache")
        else:
            assert action in ("actions/checkout", "actions/setup-python")
        return keys[-1] if keys else None


def holds(condition, context):
    if not condition:
        return True
    for term in re.fullmatch(r"\$\{\{ (.*) }}", condition)[1].split(" && "):
        if term != "!cancelled()":
            name, operator, value = re.fullmatch(r"(\S+) ([=!]=) '(.*)'", term).groups()
            if (context.get(name, "") == value) != (operator == "=="):
                return False
    return True


def expand(table, context):
    return {
        key: re.sub(r"\$\{\{ (.+?) }}", lambda match: str(context.get(match[1], "")), str(value))
        for key, value in table.items()
    }


def run_pipeline(project, cache, night, **variables):
    """GitLab's jobs, each in a fresh checkout. Returns the exit code of each attempt, and the JUnit report."""
    pipeline, codes = yaml.safe_load((project / PIPELINE).read_text()), []
    bases = {name: pipeline.pop(name) for name in list(pipeline) if name.startswith(".")}
    variables = {
        "CI_PIPELINE_ID": night.name,
        "CI_COMMIT_REF_SLUG": "main",
        "CI_JOB_TIMEOUT": "3600",
    } | variables
    variables["PATH"] = search_path(night.parent / "bin")
    for name, job in pipeline.items():
        job, total = bases[job["extends"]] | job, job.get("parallel", 1)
        retry = job.get("retry", {"max": 0, "exit_codes": None})
        for index in range(1, total + 1):
            env = os.environ | variables | {"CI_NODE_INDEX": str(index), "CI_NODE_TOTAL": str(total)}
            for attempt in range(retry["max"] + 1):
                checkout = shutil.copytree(project, night / f"{name}-{index}-{attempt}")
                for needed in job["needs"]:
                    shutil.copytree(night / "artifacts" / needed, checkout, dirs_exist_ok=True)
                codes.append(_run_gitlab_job(job, checkout, cache, env))
                if codes[-1] != retry["exit_codes"]:
                    break
            _keep(job["artifacts"], codes[-1], checkout, night / "artifacts" / name)
    return codes, checkout / job["artifacts"]["reports"]["junit"]


def _run_gitlab_job(job, checkout, cache, env):
    env = env | {"CI_JOB_STARTED_AT": datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")}
    entries = job["cache"] if isinstance(job["cache"], list) else [job["cache"]]
    places = [cache / re.sub(r"\$(\w+)", lambda match: env[match[1]], entry["key"]) for entry in entries]
    for place in filter(Path.exists, places):
        shutil.copytree(place, checkout, dirs_exist_ok=True)
    # Less pip: the one under test is there already.
    lines = [line for line in [*job["before_script"], *job["script"]] if not line.startswith("pip install")]
    code = subprocess.run(["bash", "-ec", "\n".join(lines)], cwd=checkout, env=env).returncode
    for entry, place in zip(entries, places, strict=True):
        if entry.get("policy") != "pull":
            _keep(entry, code, checkout, place)
    return code


def _keep(entry, code, checkout, place):
    """The paths of a `cache` or of `artifacts`."""
    place.mkdir(parents=True, exist_ok=True)
    if entry.get("when", "on_success") in ("always", "on_failure" if code else "on_success"):
        for path in entry["paths"]:
            if (checkout / path).exists():
                shutil.copytree(checkout / path, place / path, dirs_exist_ok=True)
