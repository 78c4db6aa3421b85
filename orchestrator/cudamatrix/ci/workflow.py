"""Writes a project's pipelines for GitHub or GitLab: the nightly one, and the one for pull requests."""

import json
import os
import re
import shlex
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from cudamatrix.catalogue.tables import platforms
from cudamatrix.model.cell import Cell, Fidelity
from cudamatrix.model.errors import InputError
from cudamatrix.output import replace_file
from cudamatrix.shipped import SHIPPED
from cudamatrix.source.git import top_of
from cudamatrix.templates import template

WORKFLOW = Path(".github/workflows/cudamatrix.yml")
PULL_REQUEST_WORKFLOW = Path(".github/workflows/cudamatrix-pull-request.yml")
PIPELINE = Path(".gitlab-ci.yml")
INCLUDED_PIPELINE = Path(".gitlab/ci/cudamatrix.yml")
INCLUDED_MERGE_REQUEST_PIPELINE = Path(".gitlab/ci/cudamatrix-merge-request.yml")
UPCOMING = "upcoming"  # the profile of releases that users do not have yet

_SIGNATURES = {
    "nightly": "# Written by `cudamatrix ci`, and yours to edit.",
    "pull_request": "# Written by `cudamatrix ci --pull-request`, and yours to edit.",
}
_SHARED_STEPS = re.compile(r"copies the steps below this line.*\n")  # in action.yml
MOST_SHARDS = 16
_ATTEMPTS = 3  # the most that GitLab's `retry` gives
_GITLAB_GIGABYTES = 20  # of the 30 on GitLab.com's default runner, which holds the system too


@dataclass(frozen=True)
class Plan:
    """What one set of jobs runs."""

    matrix: Path
    cells: Sequence[Cell] = ()
    profile: str | None = None
    fidelity: Fidelity = "assembled"
    selectors: Sequence[str] = ()  # as words of a command line
    projects: int = 1  # each has a compile cache
    shards: int = 1  # GitLab needs it written down. GitHub's `plan` job works it out every night.
    gigabytes: int = 0  # that the fullest of those needs

    @property
    def outgrows_gitlabs_default(self) -> bool:
        return self.gigabytes > _GITLAB_GIGABYTES

    @property
    def runnable(self) -> list[Cell]:
        return [cell for cell in self.cells if not cell.skip]

    @property
    def emulated(self) -> bool:
        foreign = {name for name, platform in platforms().items() if platform.arch != "x86_64"}
        return any(cell.platform in foreign for cell in self.runnable)


def repository_top() -> Path:
    """CI systems read their files only there."""
    here = Path.cwd().resolve()
    return top_of(here) or here


def write_workflow(requirement: str, plans: Sequence[Plan]) -> Path:
    """`plans` has the main one, and then that of the upcoming profile, if any."""
    _refuse_expressions(requirement, plans)
    values = {"requirement": _quoted(requirement), **_nightly_values(plans)}
    return _write(WORKFLOW, "nightly", "github", plans[0], values)


def write_pull_request_workflow(requirement: str, plan: Plan) -> Path:
    _refuse_expressions(requirement, [plan])
    _, matrix, *selectors = _options(plan)
    values = {
        "requirement": _quoted(requirement),
        "matrix": _quoted(matrix),
        "selectors": _quoted(shlex.join(selectors)),
        "steps": _steps_of_action(),
    }
    return _write(PULL_REQUEST_WORKFLOW, "pull_request", "github", plan, values)


def write_pipeline(requirement: str, plans: Sequence[Plan], *, socket: bool = False) -> Path:
    name, values = _on_gitlab("nightly", INCLUDED_PIPELINE, requirement, socket)
    return _write(name, "nightly", "gitlab", plans[0], values | _nightly_values(plans))


def write_merge_request_pipeline(requirement: str, plan: Plan, *, socket: bool = False) -> Path:
    name, values = _on_gitlab("pull_request", INCLUDED_MERGE_REQUEST_PIPELINE, requirement, socket)
    return _write(name, "pull_request", "gitlab", plan, values)


def _refuse_expressions(requirement: str, plans: Sequence[Plan]) -> None:
    for text in (requirement, *(word for plan in plans for word in _options(plan))):
        if "${{" in text:
            raise InputError(f"GitHub would read {text!r} as an expression", "Write it without ${{.")


def _steps_of_action() -> str:
    """A workflow cannot name the action itself, since this copy need not have come from GitHub."""
    _, steps = _SHARED_STEPS.split((SHIPPED / "action.yml").read_text("utf-8"))
    steps = re.sub(r"\binputs\.(\w+)", lambda match: f"env.{match[1].upper()}", steps)
    # A step has the workflow's variables already.
    steps = re.sub(r"^ *(\w+): \$\{\{ env\.\1 }}\n", "", steps, flags=re.MULTILINE)
    steps = re.sub(r"^( *)env:\n(?!\1 )", "", steps, flags=re.MULTILINE)
    return textwrap.indent(steps, "  ")


def _nightly_values(plans: Sequence[Plan]) -> dict[str, object]:
    nights: list[dict[str, object]] = []
    for plan in plans:
        options = _options(plan)
        # Even a runner that keeps its disk must ask again what `latest` and `nightly` stand for.
        refresh = ["--refresh"] if plan.profile == UPCOMING else []
        nights.append(
            {
                "plan": plan,
                "prefix": f"{UPCOMING}-" if nights else "",  # of its jobs, caches and artifacts
                "options": shlex.join(options),
                "run_options": shlex.join(options + refresh),
            }
        )
    return {"nights": nights, "projects": sum(plan.projects for plan in plans)}


def _on_gitlab(event: str, included: Path, requirement: str, socket: bool) -> tuple[Path, dict[str, object]]:
    """Beside another .gitlab-ci.yml, the pipeline is a file for that one to include."""
    main = repository_top() / PIPELINE
    existing = main.read_bytes() if main.is_file() else b""
    is_another = os.path.lexists(main) and not existing.startswith(_SIGNATURES[event].encode())
    values = {
        "requirement": _quoted(requirement.replace("$", "$$")),  # or GitLab would expand it
        "stage": _quoted(_stage(existing)),
        "socket": socket,
    }
    return included if is_another else PIPELINE, values


def _stage(pipeline: bytes) -> str:
    """A job's stage must be one that the including file has. `test` is among GitLab's default ones."""
    try:
        # This loader passes over GitLab's own tags, such as !reference. A `spec:` header may come first.
        *_, document = None, *yaml.load_all(pipeline, yaml.BaseLoader)
    except yaml.YAMLError:
        return "test"
    written = document.get("stages", []) if isinstance(document, dict) else []
    stages = [stage for stage in written if stage not in (".pre", ".post")]
    return str(stages[-1]) if stages and "test" not in stages else "test"


def _write(name: Path, event: str, system: str, plan: Plan, values: Mapping[str, object]) -> Path:
    top = repository_top()
    path = Path(os.path.relpath(top / name))
    if os.path.lexists(path):
        raise InputError(f"{path} exists already, and was left as it is", "Move it away to write a new one.")
    options = _options(plan)
    for text in options:
        _require_printable(text)
    delimiters = {"variable_start_string": "<<", "variable_end_string": ">>"}  # GitHub has taken {{ and }}
    source = Path(__file__).with_name(f"{event}_{system}.yml.j2")
    text = template(source, {}, lstrip_blocks=True, keep_trailing_newline=True, **delimiters).render(
        values,
        signature=_SIGNATURES[event],
        plan=plan,
        options=shlex.join(options),
        file=shlex.join(options[:2]),
        submodules=(top / ".gitmodules").exists(),
        most_shards=MOST_SHARDS,
        attempts=_ATTEMPTS,
    )
    replace_file(path, [text])
    return path


def _options(plan: Plan) -> list[str]:
    top = repository_top()
    matrix = plan.matrix.parent.resolve() / plan.matrix.name
    if not matrix.is_relative_to(top):
        raise InputError(
            f"{plan.matrix} is outside {top}, so CI would not have it", "Move it into the repository."
        )
    words = ["-f", matrix.relative_to(top).as_posix()]
    if plan.profile:
        words += ["--profile", plan.profile]
    if plan.fidelity != "assembled":
        words += ["--fidelity", plan.fidelity]
    return [*words, *plan.selectors]


def _quoted(text: str) -> str:
    """JSON's strings are YAML's too."""
    _require_printable(text)
    return json.dumps(text, ensure_ascii=False)


def _require_printable(text: str) -> None:
    if not text.isprintable():
        raise InputError(f"CI would not read {text!r} as it is written", "Use printable characters only.")
