"""The command line. Thin: each command imports what it needs when it runs, so that start-up stays quick."""

import atexit
import gc
import os
import signal
import stat
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import cudamatrix
from cudamatrix.cli import diagnosing, investigating, machine, running, setting_up, stored
from cudamatrix.model.errors import CudamatrixError

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]

TASKS = {
    "Set up a project": ("init", "finder", "ci", "schema"),
    "Run the matrix": ("list", "run"),
    "Work with results": ("report", "diff", "merge", "expect"),
    "Look into a cell": ("why", "fix", "sweep", "shell", "export", "bisect"),
    "Answer a bug report": ("diagnose", "repro", "collect"),
    "Look after the machine": ("doctor", "clean", "compile-cache", "verify"),
}


class _CommandsByTask(TyperGroup):
    """typer's own rich_help_panel needs rich, which would double the time of --help."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for task, names in TASKS.items():
            rows = [(name.ljust(width), self.commands[name].get_short_help_str(limit=200)) for name in names]
            with formatter.section(task):
                formatter.write_dl(rows)


app = typer.Typer(
    name="cudamatrix",
    cls=_CommandsByTask,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for group in (setting_up, running, stored, investigating, diagnosing, machine):
    app.add_typer(group.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cudamatrix {cudamatrix.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
    verbose: Annotated[
        bool,
        typer.Option("--verbose", help="Print every step's output, and tracebacks. Anywhere in the line."),
    ] = False,
) -> None:
    """Build a project against every kind of CUDA install, and see what it really used."""


def _interrupt(number: int, frame: object) -> None:
    # Only once: nox follows a SIGINT with a SIGTERM, which must not cut the clean-up short.
    for each in _SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    if number == getattr(signal, "SIGHUP", None):
        # The terminal is gone, and a write to it would fail before the results are saved.
        for descriptor in (1, 2):
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    raise KeyboardInterrupt


def _handle_signals() -> None:
    for number in _SIGNALS:
        under_nohup = number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, _interrupt)


def _log_everything() -> None:
    import logging

    logging.basicConfig(format="%(relativeCreated)7.0f ms %(message)s")
    logging.getLogger("cudamatrix").setLevel(logging.DEBUG)


def main() -> None:
    # Modules and cells live until the end, so searching them for garbage is a fifth of a quick command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    _handle_signals()
    verbose = "--verbose" in sys.argv
    if verbose:
        _log_everything()
    try:
        app([argument for argument in sys.argv[1:] if argument != "--verbose"], prog_name="cudamatrix")
    except KeyboardInterrupt:
        sys.exit(130)
    except (CudamatrixError, OSError) as error:
        if verbose:
            sys.excepthook(type(error), error, error.__traceback__)
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, CudamatrixError) else 3)
