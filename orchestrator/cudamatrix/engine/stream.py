"""The socket of an attached container or command, over a Unix socket, TCP, TLS or SSH."""

import socket
import ssl
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

STDOUT = 1
_HEADER = struct.Struct(">BxxxL")  # the descriptor's number, and the frame's size


class Stream:
    def __init__(self, attached: Any) -> None:
        self._attached = attached  # the SDK closes the socket when this is collected
        self.socket = getattr(attached, "_sock", attached)  # it wraps every kind of socket but TLS and SSH
        self.socket.settimeout(None)

    def frames(self) -> Iterator[tuple[int, bytes]]:
        """The SDK's own reader polls before each read, and so waits for bytes that TLS already holds."""
        with suppress(OSError), self.socket.makefile("rb") as reader:
            while len(header := reader.read(_HEADER.size)) == _HEADER.size:
                descriptor, size = _HEADER.unpack(header)
                yield descriptor, reader.read(size)

    def end_input(self) -> None:
        self._shutdown(socket.SHUT_WR)

    def close(self) -> None:
        """Also wakes a thread that is reading."""
        with suppress(OSError, EOFError):
            self._shutdown(socket.SHUT_RDWR)
        with suppress(OSError, EOFError):
            self.socket.close()

    def _shutdown(self, how: int) -> None:
        if isinstance(self.socket, ssl.SSLSocket):
            # Its own would stop decrypting what is still to come.
            # https://github.com/ansible-collections/community.docker/issues/605
            socket.socket.shutdown(self.socket, how)
        else:
            self.socket.shutdown(how)
