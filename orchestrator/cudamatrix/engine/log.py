"""A log of any length, kept in bounded memory."""

_KEPT_AT_EACH_END = 8 * 1024 * 1024 - 100


class Log:
    """Keeps the beginning and the end, where a build says what it is doing and why it stopped."""

    def __init__(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()
        self._dropped = 0

    def write(self, data: bytes) -> None:
        room = _KEPT_AT_EACH_END - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if (excess := len(self._tail) - _KEPT_AT_EACH_END) > 0:
            del self._tail[:excess]
            self._dropped += excess

    def text(self) -> str:
        gap = f"\n[cudamatrix left out {self._dropped:,} bytes here]\n".encode() if self._dropped else b""
        return b"".join((self._head, gap, self._tail)).decode(errors="replace")
