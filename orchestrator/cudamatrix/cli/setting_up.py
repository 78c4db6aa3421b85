"""`init`, `finder`, `ci` and `schema`: the commands that set a project up."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cudamatrix.cli import options
from cudamatrix.model.errors import InputError

if TYPE_CHECKING:
    from cudamatrix.init.draft import Draft

app = typer.Typer()


@app.command()
def init(
    demo: Annotated[
        bool, typer.Option("--demo", help="Write the reference bindings and their matrix instead.")
    ] = False,
    try_it: Annotated[
        bool, typer.Option("--try", help="Build one cell, and amend the matrix where the fault is its own.")
    ] = False,
) -> None:
    """Write a first matrix.toml for the project here."""
    from cudamatrix.init.write import write_demo, write_matrix

    if demo and try_it:
        raise InputError("--try is for your own project", "Leave out --demo or --try.")
    if demo:
        write_demo(Path.cwd())
        print("Wrote bindings/, finders/ and matrix.toml.")
        print("`cudamatrix list` shows its cells, and `cudamatrix run` runs them.")
    elif try_it:
        raise typer.Exit(_init_and_try(Path.cwd()))
    else:
        draft = write_matrix(Path.cwd())
        _announce(draft)
        print("`cudamatrix list` shows its cells, and `cudamatrix run` runs them. Start with one:")
        print(f"  {draft.first_cell_command}")


def _announce(draft: "Draft") -> None:
    kind = f"{draft.system} project" if draft.torch is None else "PyTorch extension"
    print(f"Wrote matrix.toml for this {kind}.")
    for decision in draft.decisions:
        print(f"To decide: {decision}")


def _init_and_try(directory: Path) -> int:
    from cudamatrix.commands.init import rounds, wording
    from cudamatrix.init.write import first_draft, write_draft
    from cudamatrix.report.progress import terminal_progress

    tried = rounds.Tried(first_draft(directory))
    try:
        with terminal_progress() as progress:
            rounds.try_draft(tried, directory / "matrix.toml", progress)
    finally:
        write_draft(directory, tried.draft)
        _announce(tried.draft)
        print(wording.account(tried), end="", flush=True)
    users_build, _ = tried.cells[0]
    return 0 if users_build.outcome == "pass" else 1


@app.command()
def finder(
    system: Annotated[
        Literal["cmake", "make", "setuptools", "torch"], typer.Argument(help="How the project is built.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The file to write, or a directory for it.")
    ] = None,
) -> None:
    """Write a file that finds CUDA in every kind of install, for the project's build to use."""
    from cudamatrix.finder import usage, write_finder

    target = write_finder(system, out)
    print(f"Wrote {target}.\n\n{usage(system, target)}")


@app.command()
def ci(
    file: options.File = options.MATRIX_FILE,
    profile: options.Profile = None,
    build: options.Builds = None,
    platform: options.Platforms = None,
    toolkit: options.Toolkits = None,
    cmake: options.CMakes = None,
    hints: options.Hints = None,
    where: options.Where = None,
    fidelity: options.Fidelity = "assembled",
    pull_request: Annotated[
        bool,
        typer.Option(
            "--pull-request", help="Compare a few cells with the base, on each pull or merge request."
        ),
    ] = False,
    system: Annotated[Literal["github", "gitlab"], typer.Option(help="The CI system.")] = "github",
    requirement: Annotated[
        str | None,
        typer.Option(help="What pip installs cudamatrix from. Default: where this copy came from."),
    ] = None,
    socket: Annotated[
        bool,
        typer.Option("--socket", help="On GitLab, use the runner's Docker socket, not Docker-in-Docker."),
    ] = False,
) -> None:
    """Write a GitHub or GitLab pipeline for the project here: a nightly one, or one for pull requests."""
    from cudamatrix.ci import origin, workflow
    from cudamatrix.commands import ci as command
    from cudamatrix.plan.load import load
    from cudamatrix.text import count

    if socket and system == "github":
        raise InputError("--socket is for GitLab", "Add --system gitlab, or leave it out.")
    matrix = load(file)
    selection = options.selection(build, platform, toolkit, cmake, hints, where)
    top = workflow.repository_top()
    install = origin.of_this_copy(top) if requirement is None else origin.as_given(requirement)

    if pull_request:
        plans = [command.plan(matrix, profile, selection, fidelity, cover=True)]
        if system == "github":
            path = workflow.write_pull_request_workflow(install.requirement, plans[0])
        else:
            path = workflow.write_merge_request_pipeline(install.requirement, plans[0], socket=socket)
        cells = count(len(plans[0].runnable), "cell")
        request = "pull request" if system == "github" else "merge request"
        next_step = f"Commit it, and each {request} builds {cells}. `cudamatrix list --cover` shows them."
    else:
        plans = command.nightly_plans(matrix, profile, selection, fidelity)
        if system == "github":
            path = workflow.write_workflow(install.requirement, plans)
            next_step = "Commit it, and it runs every night."
        else:
            path = workflow.write_pipeline(install.requirement, plans, socket=socket)
            next_step = "Commit it, and add a nightly schedule under Build > Pipeline schedules."

    print(f"Wrote {path}. {next_step}")
    if system == "gitlab" and path.name != workflow.PIPELINE.name:
        print(f"Your {workflow.PIPELINE} was left as it is. Add this to it:\n")
        print(f"include:\n  - local: {workflow.INCLUDED_PIPELINE.with_name(path.name).as_posix()}\n")
    if len(plans) > 1:
        print(f"It also runs the profile {workflow.UPCOMING}, with a baseline of its own.")
    print(f"It installs {install.requirement}", flush=True)
    for warning in (*install.warnings, *command.warnings(plans, system)):
        print(f"warning: {warning}", file=sys.stderr)


@app.command()
def schema(
    document: Annotated[
        Literal["matrix", "results"], typer.Argument(help="The file to describe.")
    ] = "matrix",
) -> None:
    """Print the JSON Schema of matrix.toml or of results.json."""
    from cudamatrix.model.results import Results
    from cudamatrix.plan.schema import matrix_schema

    described = matrix_schema() if document == "matrix" else Results.model_json_schema()
    print(json.dumps(described, indent=2))
