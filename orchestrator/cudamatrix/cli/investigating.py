"""`repro`, `why`, `fix`, `sweep`, `bisect`, `shell`, `export` and `verify`: they answer by trying."""

import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cudamatrix.catalogue import DEFAULT_PLATFORM
from cudamatrix.cli import options
from cudamatrix.cli.options import MATRIX_FILE, Fidelity, FidelityChoice, File, Jobs, Json, Profile

if TYPE_CHECKING:
    from cudamatrix.model.matrix import Matrix
    from cudamatrix.trials.ids import NamedCell
    from cudamatrix.trials.runner import Trials

app = typer.Typer()
_CELL = "BUILD/PLATFORM/TOOLKIT/CMAKE/HINTS, then /NAME=VALUE for each other axis. In the matrix or not."
_LAST_RUN = "Default: that of the last run of this cell."
CellId = Annotated[str, typer.Argument(metavar="CELL", help=_CELL)]
CellProfile = Annotated[
    str | None, typer.Option("--profile", help=f"That the cell is of; - for none. {_LAST_RUN}")
]
CellFidelity = Annotated[FidelityChoice | None, typer.Option("--fidelity", help=_LAST_RUN)]


def _named(
    file: Path, cell: str, profile: str | None, fidelity: FidelityChoice | None
) -> "tuple[Matrix, NamedCell]":
    from cudamatrix.plan.load import load
    from cudamatrix.trials.ids import named_cell

    matrix = load(file)
    named = named_cell(matrix, cell, profile, fidelity)
    if not fidelity and named.job.fidelity != "assembled":
        print(f"Using --fidelity {named.job.fidelity}, as the last run of this cell did.", file=sys.stderr)
    return matrix, named


@contextmanager
def _trials(matrix: "Matrix", jobs: int | None = None) -> "Iterator[Trials]":
    from cudamatrix.report.progress import terminal_progress
    from cudamatrix.trials.runner import open_trials

    with terminal_progress() as progress, open_trials(matrix, progress, jobs) as trials:
        yield trials


@app.command()
def repro(
    report: Annotated[Path, typer.Argument(help="A log or an issue's text; - for standard input.")],
    package: Annotated[
        str | None,
        typer.Option(
            metavar="REQUIREMENT", help="Install this published package, with no matrix or checkout."
        ),
    ] = None,
    timeout: Annotated[
        int, typer.Option(min=1, max=1_000_000, metavar="SECONDS", help="For each install of --package.")
    ] = 1800,
    file: File = MATRIX_FILE,
    profile: Profile = None,
    build: options.Builds = None,
    platform: options.Platforms = None,
    toolkit: options.Toolkits = None,
    cmake: options.CMakes = None,
    hints: options.Hints = None,
    where: options.Where = None,
    fidelity: Fidelity = "assembled",
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Build in the environment that a bug report describes, look for a fix, and print a reply."""
    from cudamatrix.commands import answers
    from cudamatrix.commands.repro import search, subject
    from cudamatrix.diagnose.report import read_report
    from cudamatrix.report.progress import terminal_progress

    text = read_report(report)
    selection = options.selection(build, platform, toolkit, cmake, hints, where)
    with terminal_progress() as progress:
        if package:
            chosen = subject.of_package(text, package, timeout, progress)
        else:
            chosen = subject.of_project(text, report, file, progress, may_draft=file == MATRIX_FILE)
    planned = chosen.jobs(profile, selection, fidelity)
    # Live bars take over sys.stdout, and share a terminal with it.
    stdout = sys.stdout
    verdict_first = not as_json and not stdout.isatty()
    answer = None
    try:
        with _trials(chosen.matrix, jobs) as trials:
            for fuller in search.repro(trials, chosen, planned, selection.patterns()):
                is_first, answer = answer is None, fuller
                if is_first and verdict_first:
                    print(answers.verdict_text(answer), file=stdout, flush=True)
                elif is_first:
                    trials.note(answers.verdict_text(answer))
                if is_first and not answer.complete:
                    trials.note("Looking for a fix. Ctrl-C prints the answer so far.")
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
    profile: CellProfile = None,
    fidelity: CellFidelity = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Say what a failing cell missed and what makes it pass, or what a passing one needs."""
    from cudamatrix.commands import answers
    from cudamatrix.commands.why import explain

    matrix, named = _named(file, cell, profile, fidelity)
    with _trials(matrix, jobs) as trials:
        answer = explain.why(trials, named.job)
    print(json.dumps(asdict(answer), indent=2) if as_json else answers.why_text(answer))


@app.command()
def fix(
    cells: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CELL]...", help="Default: the matrix's, or those selected."),
    ] = None,
    file: File = MATRIX_FILE,
    profile: Profile = None,
    build: options.Builds = None,
    platform: options.Platforms = None,
    toolkit: options.Toolkits = None,
    cmake: options.CMakes = None,
    hints: options.Hints = None,
    where: options.Where = None,
    fidelity: CellFidelity = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Edit a copy of the source until red cells pass, and print the patch. Exits 1 if there is none."""
    from cudamatrix.commands import run
    from cudamatrix.commands.fix import answer as command
    from cudamatrix.model.errors import InputError
    from cudamatrix.plan.load import load
    from cudamatrix.trials.ids import named_cell

    matrix = load(file)
    if cells and any((build, platform, toolkit, cmake, hints, where)):
        raise InputError("cells are named both by id and by selector", "Give one or the other.")
    if cells:
        selected = [named_cell(matrix, cell, profile, fidelity).job for cell in cells]
    else:
        selection = options.selection(build, platform, toolkit, cmake, hints, where)
        selected = list(run.plan(matrix, profile, selection, None, fidelity or "assembled").jobs)
    with _trials(matrix, jobs) as trials:
        answer = command.fix(trials, selected)
    if as_json:
        print(json.dumps(command.as_json(answer), indent=2))
    else:
        sys.stdout.buffer.write((answer.patch or "").encode())  # whatever the locale, and with its CRLFs
        sys.stdout.flush()
        print(f"\n{command.as_text(answer)}", file=sys.stderr)
    raise typer.Exit(0 if answer.patch else 1)


@app.command()
def sweep(
    cell: CellId,
    axis: Annotated[str, typer.Option(metavar="NAME", help="Any axis: cmake, toolkit, python, torch, ...")],
    within: Annotated[
        str | None, typer.Option("--range", metavar="SPEC", help="Such as '>=3.30,<4.1'.")
    ] = None,
    good: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Search from this release, which passes.")
    ] = None,
    bad: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="Search up to this one, which fails. Default: the cell's."),
    ] = None,
    file: File = MATRIX_FILE,
    profile: CellProfile = None,
    fidelity: CellFidelity = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Build a cell with every value of one axis, or search for its first bad release."""
    from cudamatrix.commands import answers
    from cudamatrix.commands import sweep as command

    matrix, named = _named(file, cell, profile, fidelity)
    command.check_request(matrix, axis, within, [each for each in (good, bad) if each is not None])
    with _trials(matrix, jobs) as trials:
        if good or bad:
            answer = command.search(trials, named.job, axis, good, bad)
        else:
            answer = command.sweep(trials, named.job, axis, within, named.profile)
    print(json.dumps(answers.sweep_json(answer), indent=2) if as_json else answers.sweep_text(answer, axis))


@app.command()
def bisect(
    cell: CellId,
    good: Annotated[str, typer.Option(metavar="REF", help="A commit at which the cell was as it should be.")],
    bad: Annotated[
        str | None,
        typer.Option(metavar="REF", help="One at which it is not. Default: HEAD, or the source's ref."),
    ] = None,
    file: File = MATRIX_FILE,
    profile: CellProfile = None,
    fidelity: CellFidelity = None,
    as_json: Json = False,
) -> None:
    """Find the commit that broke a cell, or moved a file that it uses. Exits 1 if skips leave a range."""
    from cudamatrix.commands.bisect import search

    matrix, named = _named(file, cell, profile, fidelity)
    repository = search.repository_behind(matrix, named.job)
    with _trials(matrix) as trials:
        answer = search.bisect(trials, named.job, repository, good, bad)
    if as_json:
        print(json.dumps(search.as_json(answer, trials.out), indent=2))
    else:
        print(search.as_text(answer, trials.out))
    raise typer.Exit(0 if len(answer.suspects) == 1 else 1)


@app.command()
def shell(
    cell: CellId, file: File = MATRIX_FILE, profile: CellProfile = None, fidelity: CellFidelity = None
) -> None:
    """Open a shell where a cell's build stopped, with the failed command in the history."""
    from cudamatrix.commands import shell as command
    from cudamatrix.report.progress import terminal_progress
    from cudamatrix.text import plain
    from cudamatrix.trials.runner import open_trials

    def show(data: bytes) -> None:
        print(plain(data.decode(errors="replace")), end="", file=sys.stderr, flush=True)

    matrix, named = _named(file, cell, profile, fidelity)
    with ExitStack() as stack:
        with terminal_progress() as progress:  # which must let go of the terminal before the shell takes it
            trials = stack.enter_context(open_trials(matrix, progress))
            prepared = trials.prepare(named.job)
        raise typer.Exit(command.shell(trials.runner, prepared, show))


@app.command()
def export(
    cell: CellId,
    out: Annotated[Path, typer.Option(help="A new directory.")] = Path("cudamatrix-export"),
    file: File = MATRIX_FILE,
    profile: CellProfile = None,
    fidelity: CellFidelity = None,
) -> None:
    """Write a Dockerfile and context that fail or pass as the cell does, without cudamatrix."""
    from cudamatrix.commands import export as command

    command.require_vacant(out)
    matrix, named = _named(file, cell, profile, fidelity)
    with _trials(matrix) as trials:
        untracked = command.export(trials, named.job, out)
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
    from cudamatrix.commands import answers
    from cudamatrix.commands import verify as command

    matrix, chosen = command.subject(file, toolkit, platform, optional=file == MATRIX_FILE)
    with _trials(matrix) as trials:
        answer = command.verify(trials.runner, chosen, platform)
    print(json.dumps(asdict(answer), indent=2) if as_json else answers.verify_text(answer))
    raise typer.Exit(1 if answer.differences else 0)
