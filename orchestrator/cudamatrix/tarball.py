"""Files on their way to the engine, as a tar stream that is never whole in memory or on disk."""

import os
import stat
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cudamatrix.model.errors import InfrastructureError

_CHUNK = 1 << 20
USUAL_DATE = 1_700_000_000  # not 0, which a zip file, and so a wheel, cannot hold


@dataclass(frozen=True, slots=True)
class Entry:
    """A file (`content`), a symbolic link (`link`) or, with neither, a directory. Root owns it."""

    name: str
    content: Path | bytes | None = None
    link: str | None = None
    mode: int = 0o755
    mtime: int = USUAL_DATE


def entry_of(path: Path, name: str) -> Entry:
    """What is at `path`, with its mode and time. A link is not followed."""
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        return Entry(name, link=os.readlink(path))
    content = None if stat.S_ISDIR(status.st_mode) else path
    return Entry(name, content, mode=status.st_mode & 0o777, mtime=int(status.st_mtime))


def tree(directory: Path, name: str) -> Iterator[Entry]:
    """The whole of `directory`, placed at `name`."""
    yield Entry(name)
    for parent, directories, files in os.walk(directory):
        for child in sorted(directories + files):
            path = Path(parent, child)
            yield entry_of(path, f"{name}/{path.relative_to(directory).as_posix()}")


def stream(entries: Iterable[Entry]) -> Iterator[bytes]:
    pending = bytearray()
    for entry in entries:
        for piece in _member(entry):
            pending += piece
            if len(pending) >= _CHUNK:
                yield bytes(pending)
                pending.clear()
    yield bytes(pending) + bytes(2 * tarfile.BLOCKSIZE)


def _member(entry: Entry) -> Iterator[bytes]:
    info = tarfile.TarInfo(entry.name.lstrip("/"))
    info.mode, info.mtime = entry.mode, entry.mtime
    if entry.link is not None:
        info.type, info.linkname = tarfile.SYMTYPE, entry.link
    elif entry.content is None:
        info.type = tarfile.DIRTYPE
    else:
        info.size = len(entry.content) if isinstance(entry.content, bytes) else entry.content.stat().st_size
    yield info.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")
    if isinstance(entry.content, bytes):
        yield entry.content
    elif entry.content is not None:
        yield from _read_exactly(entry.content, info.size)
    yield bytes(-info.size % tarfile.BLOCKSIZE)


def _read_exactly(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        while size:
            if not (piece := file.read(min(size, _CHUNK))):
                raise InfrastructureError(
                    f"{path} changed while it was being copied", "Run the command again."
                )
            size -= len(piece)
            yield piece
