"""cudamatrix's nox sessions, for any project's noxfile. The only public module.

import cudamatrix.nox

cudamatrix.nox.add_sessions()
"""

from __future__ import annotations

import signal
import sys
from pathlib import Path

import nox

from cudamatrix.model.errors import CudamatrixError
from cudamatrix.plan.axes import grids
from cudamatrix.plan.load import load

__all__ = ["add_sessions"]


def add_sessions(matrix: str | Path = "matrix.toml") -> None:
    """Adds `matrix`, `toolkit(NAME)` for each toolkit of the matrix, and `repro`.

    `matrix` is relative to the noxfile. Arguments after `--` go to the command.
    """

    @nox.session(name="matrix", venv_backend="none")
    def every_cell(session: nox.Session) -> None:
        """Build every cell of the matrix."""
        _command(session, "run", "-f", str(matrix))

    @nox.session(venv_backend="none", default=False)
    def repro(session: nox.Session) -> None:
        """Reproduce a bug report: nox -s repro -- REPORT."""
        _command(session, "repro", "-f", str(matrix))

    def toolkit(session: nox.Session, name: str) -> None:
        """Build the cells of one toolkit."""
        _command(
            session, "run", "-f", str(matrix), "--toolkit", name, "--out", f".cudamatrix/toolkits/{name}"
        )

    if names := _toolkits(Path(matrix)):
        nox.session(venv_backend="none", default=False)(nox.parametrize("name", names, ids=names)(toolkit))


def _toolkits(path: Path) -> list[str]:
    try:
        return list(dict.fromkeys(name for grid in grids(load(path), None) for name in grid.toolkit))
    except CudamatrixError:
        return []  # `nox -s matrix` says what is wrong; the noxfile's other sessions must still work


def _command(session: nox.Session, *arguments: str) -> None:
    # nox passes on Ctrl-C but not SIGTERM, and by default leaves no time to remove containers.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        session.run(
            sys.executable,
            "-m",
            "cudamatrix",
            *arguments,
            *session.posargs,
            external=True,
            terminate_timeout=120,
        )
    finally:
        signal.signal(signal.SIGTERM, before)
