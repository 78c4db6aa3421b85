"""Joins the user's terminal to a command in a running container."""

import os
import select
import shutil
import signal
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from cudamatrix.engine.containers import Container
from cudamatrix.engine.stream import Stream
from cudamatrix.model.errors import InfrastructureError


def interact(container: Container, command: Sequence[str]) -> int:
    """Returns the command's status. Without a terminal, the command reads standard input to its end."""
    engine = container.engine
    terminal = sys.stdin.isatty() and os.name == "posix"  # a Windows console has no raw mode of this kind
    env = {"TERM": os.environ.get("TERM", "xterm")} if terminal else {}
    with engine.calling("open a shell") as api:
        id = api.exec_create(container.id, list(command), stdin=True, tty=terminal, environment=env)["Id"]
        stream = Stream(api.exec_start(id, tty=terminal, socket=True))

        def resize(*_: object) -> None:
            columns, lines = shutil.get_terminal_size()
            with suppress(InfrastructureError), engine.calling("resize the terminal") as api:
                api.exec_resize(id, lines, columns)

        if terminal:
            resize()
            signal.signal(signal.SIGWINCH, resize)
            with _raw(sys.stdin.fileno()):
                _relay(stream.socket)
        else:
            stream.socket.sendall(sys.stdin.buffer.read())
            stream.end_input()
            for descriptor, data in stream.frames():
                os.write(descriptor, data)
        return int(api.exec_inspect(id)["ExitCode"] or 0)


@contextmanager
def _raw(descriptor: int) -> Iterator[None]:
    import termios  # here, because Windows has neither
    import tty

    saved = termios.tcgetattr(descriptor)
    tty.setraw(descriptor, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(descriptor, termios.TCSADRAIN, saved)


def _relay(channel: socket.socket) -> None:
    keyboard = sys.stdin.fileno()
    while True:
        ready, _, _ = select.select([channel, keyboard], [], [])
        if keyboard in ready:
            if not (typed := os.read(keyboard, 4096)):
                return
            channel.sendall(typed)
        if channel in ready:
            if not (data := channel.recv(65536)):
                return
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
