"""`repro`, `why`, `sweep`, `shell`, `export` and `verify`: the commands that answer by trying."""

import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cudamatrix.catalogue import DEFAULT_PLATFORM
from cudamatrix.cli import options
from cudamatrix.cli.options import MATRIX_FILE, Fidelity, FidelityChoice, File, Jobs, Json, Profile

if TYPE_CHECKING:
    from cudamatrix.model.job import Job
    from cudamatrix.runner.session import Session

app = typer.Typer()
_CELL = "BUILD/PLATFORM/TOOLKIT/CMAKE/HINTS, then /NAME=VALUE for each further axis. In the matrix or not."
CellId = Annotated[str, typer.Argument(metavar="CELL", help=_CELL)]
ASSEMBLED = FidelityChoice.assembled


@contextmanager
def _opened(
    file: Path, cell: str, fidelity: FidelityChoice, jobs: int | None = None
) -> "Iterator[tuple[Session, Job]]":
    from cudamatrix.investigate.trials import investigation, named_job
    from cudamatrix.plan.load import load
    from cudamatrix.report.progress import terminal_progress
    from cudamatrix.runner.session import Options

    matrix, chosen = load(file), Options(fidelity.value, jobs)
    job = named_job(matrix, cell, chosen)
    with terminal_progress() as progress, investigation(matrix, chosen, progress) as session:
        yield session, job


@app.command()
def repro(
    report: Annotated[Path, typer.Argument(help="A log or an issue's text; - for standard input.")],
    file: File = MATRIX_FILE,
    profile: Profile = None,
    build: options.Builds = None,
    platform: options.Platforms = None,
    toolkit: options.Toolkits = None,
    cmake: options.CMakes = None,
    hints: options.Hints = None,
    where: options.Where = None,
    fidelity: Fidelity = ASSEMBLED,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Build in the environment that a bug report describes, look for a fix, and print a reply."""
    from cudamatrix.diagnose.report import diagnose, read_report
    from cudamatrix.investigate import answers, repro_plan, trials
    from cudamatrix.investigate.repro import repro as reproduce
    from cudamatrix.plan.load import load
    from cudamatrix.report.progress import terminal_progress
    from cudamatrix.runner.session import Options

    text = read_report(report)
    diagnosis, matrix = diagnose(text), load(file)
    selection = options.selection(build, platform, toolkit, cmake, hints, where)
    planned = repro_plan.planned_jobs(matrix, profile, selection, fidelity.value)
    chosen = Options(fidelity.value, jobs, profile=profile)
    # Live bars take over sys.stdout, and share a terminal with it.
    stdout = sys.stdout
    verdict_first = not as_json and not stdout.isatty()
    answer = None
    try:
        with terminal_progress() as progress, trials.investigation(matrix, chosen, progress) as session:
            isolated = repro_plan.shows_isolation(text)
            for fuller in reproduce(
                trials.Runner(session), diagnosis, planned, selection.patterns(), isolated
            ):
                is_first, answer = answer is None, fuller
                if is_first and verdict_first:
                    print(answers.verdict_text(answer), file=stdout, flush=True)
                elif is_first:
                    progress.note(answers.verdict_text(answer))
                if is_first and not answer.complete:
                    progress.note("Looking for a fix. Ctrl-C prints the answer so far.")
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
    finally:
        if answer and as_json:
            print(json.dumps(answers.repro_json(answer), indent=2))
        elif answer:
            verdict = "" if verdict_first else answers.verdict_text(answer) + "\n"
            print(verdict + answers.repro_text(answer))


@app.command()
def why(
    cell: CellId,
    file: File = MATRIX_FILE,
    fidelity: Fidelity = ASSEMBLED,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Say what a failing cell missed and what makes it pass, or what a passing one needs."""
    from cudamatrix.investigate import answers
    from cudamatrix.investigate.trials import Runner
    from cudamatrix.investigate.why import why as explain

    with _opened(file, cell, fidelity, jobs) as (session, job):
        answer = explain(Runner(session), job)
    print(json.dumps(asdict(answer), indent=2) if as_json else answers.why_text(answer))


@app.command()
def sweep(
    cell: CellId,
    axis: Annotated[str, typer.Option(metavar="NAME", help="Any axis: cmake, toolkit, python, torch, ...")],
    within: Annotated[
        str | None, typer.Option("--range", metavar="SPEC", help="Such as '>=3.30,<4.1'.")
    ] = None,
    file: File = MATRIX_FILE,
    fidelity: Fidelity = ASSEMBLED,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Build a cell with every value of one axis, and say where the outcome changes."""
    from cudamatrix.investigate import answers
    from cudamatrix.investigate import sweep as sweeping
    from cudamatrix.investigate.trials import Runner
    from cudamatrix.plan.load import load

    sweeping.check_request(load(file), axis, within)
    with _opened(file, cell, fidelity, jobs) as (session, job):
        published = partial(sweeping.published_releases, session.context.downloads)
        answer = sweeping.sweep(Runner(session), job, axis, within, published)
    print(json.dumps(answers.sweep_json(answer), indent=2) if as_json else answers.sweep_text(answer, axis))


@app.command()
def shell(cell: CellId, file: File = MATRIX_FILE, fidelity: Fidelity = ASSEMBLED) -> None:
    """Open a shell where a cell's build stopped, with the failed command in the history."""
    from cudamatrix.investigate import shell as shells
    from cudamatrix.investigate.trials import investigation, named_job, prepared
    from cudamatrix.plan.load import load
    from cudamatrix.report.progress import terminal_progress
    from cudamatrix.runner.session import Options
    from cudamatrix.text import plain

    def show(data: bytes) -> None:
        print(plain(data.decode(errors="replace")), end="", file=sys.stderr, flush=True)

    matrix, chosen = load(file), Options(fidelity.value)
    job = named_job(matrix, cell, chosen)
    with ExitStack() as stack:
        with terminal_progress() as progress:  # which must let go of the terminal before the shell takes it
            session = stack.enter_context(investigation(matrix, chosen, progress))
            job = prepared(session, job)
        raise typer.Exit(shells.shell(session, job, show))


@app.command()
def export(
    cell: CellId,
    out: Annotated[Path, typer.Option(help="A new directory.")] = Path("cudamatrix-export"),
    file: File = MATRIX_FILE,
    fidelity: Fidelity = ASSEMBLED,
) -> None:
    """Write a Dockerfile and context that fail or pass as the cell does, without cudamatrix."""
    from cudamatrix.investigate import export as exporting

    exporting.require_vacant(out)
    with _opened(file, cell, fidelity) as (session, job):
        untracked = exporting.export(session, job, out)
    print(f"Wrote {out / 'Dockerfile'} and its context. Its first lines say how to build it.")
    if untracked:
        print(untracked)


@app.command()
def verify(
    toolkit: Annotated[
        str, typer.Argument(help="package-VERSION, runfile-VERSION, or a [toolkit.NAME] of one.")
    ],
    file: File = MATRIX_FILE,
    platform: Annotated[str, typer.Option(help="Where NVIDIA's installer runs.")] = DEFAULT_PLATFORM,
    as_json: Json = False,
) -> None:
    """Compare an assembled toolkit with the one that NVIDIA's installer makes. Exits 1 if they differ."""
    from cudamatrix.investigate import answers, trials
    from cudamatrix.investigate import verify as verifying
    from cudamatrix.report.progress import terminal_progress
    from cudamatrix.runner.session import Options

    matrix, chosen = verifying.subject(file, toolkit, platform, optional=file == MATRIX_FILE)
    with terminal_progress() as progress, trials.investigation(matrix, Options(), progress) as session:
        answer = verifying.verify(session, chosen, platform)
    print(json.dumps(asdict(answer), indent=2) if as_json else answers.verify_text(answer))
    raise typer.Exit(1 if answer.differences else 0)
