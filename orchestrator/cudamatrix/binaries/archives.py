"""Finds ELF files in wheels, tarballs and static libraries, by content and whatever their names."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Protocol

from cudamatrix.binaries import elf, fatbin
from cudamatrix.model.results import Binary

MAX_UNPACKED = 16 << 30  # bytes, for one artifact; PyTorch's wheel unpacks to under 2 GiB
MAX_DEPTH = 3  # a static library, in a wheel, in a tarball
_CHUNK = 1 << 20
_LEAST_MEMBER = 64 << 10  # tarfile keeps every header in memory, so their number is limited too

_ELF, _ZIP, _AR = b"\x7fELF", b"PK\3\4", b"!<arch>\n"
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
_AR_HEADER = 60
# RuntimeError is how zipfile refuses an encrypted member, or a compression that it lacks.
_DAMAGED = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
)


class _Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


Members = Iterator[tuple[str, _Readable]]


class Search:
    """One artifact's search, which unpacks a limited number of bytes, and one member at a time."""

    def __init__(self) -> None:
        self._allowance = MAX_UNPACKED
        self._met_damage = False

    @property
    def is_whole(self) -> bool:
        return self._allowance >= 0 and not self._met_damage

    @contextmanager
    def _past_damage(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGED:
            self._met_damage = True

    def binaries(self, name: str, stream: IO[bytes], depth: int = 0) -> Iterator[Binary]:
        start = stream.read(tarfile.BLOCKSIZE)
        stream.seek(0)
        if start.startswith(_ELF):
            if binary := elf.describe(name, stream):
                yield binary
        elif depth >= MAX_DEPTH:
            return
        elif start.startswith(_AR):
            yield from _as_one(name, list(self._inside(name, _ar_members(stream), depth)))
        elif start.startswith(_ZIP):
            yield from self._inside(name, self._zip_members(stream), depth)
        elif _may_be_tar(start):
            yield from self._inside(name, self._tar_members(stream), depth)

    def _inside(self, name: str, members: Members, depth: int) -> Iterator[Binary]:
        with self._past_damage():
            for member, content in members:
                with self._past_damage():
                    yield from self._member(f"{name}/{member}", content, depth + 1)
                if self._allowance < 0:
                    return

    def _member(self, name: str, content: _Readable, depth: int) -> Iterator[Binary]:
        chunk = content.read(tarfile.BLOCKSIZE)
        if not chunk.startswith((_ELF, _ZIP, _AR)) and not _may_be_tar(chunk):
            return
        # A copy, since each backward seek in a compressed member would unpack it again.
        with TemporaryFile() as copy:
            while chunk:
                self._allowance -= copy.write(chunk)
                if self._allowance < 0:
                    return
                chunk = content.read(_CHUNK)
            copy.seek(0)
            yield from self.binaries(name, copy, depth)

    def _zip_members(self, stream: IO[bytes]) -> Members:
        with zipfile.ZipFile(stream) as archive:
            for member in archive.infolist():
                with self._past_damage(), archive.open(member) as content:
                    yield member.filename, content

    def _tar_members(self, stream: IO[bytes]) -> Members:
        try:
            archive = tarfile.open(fileobj=stream, tarinfo=_BoundedTarInfo)  # noqa: SIM115 - entered below
        except tarfile.ReadError:  # some other compressed file
            return
        with archive:
            for member in archive:
                self._allowance -= max(member.size, _LEAST_MEMBER)  # to pass over one is to unpack it
                if self._allowance < 0:
                    return
                if member.isfile() and (content := archive.extractfile(member)):
                    # A name that is not UTF-8 holds surrogates, which results.json cannot.
                    yield member.name.removeprefix("./").encode(errors="replace").decode(), content


class _BoundedTarInfo(tarfile.TarInfo):
    """tarfile reads a long name or an extended header whole, whatever size that claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> object:
        if self.size > _CHUNK and not self.isfile():
            raise tarfile.ReadError("an oversized header")
        return super()._proc_member(archive)  # type: ignore[misc]  # tarfile's hook for subclasses


def _may_be_tar(start: bytes) -> bool:
    return start.startswith(_COMPRESSED) or start[257:262] == b"ustar"


def _ar_members(stream: IO[bytes]) -> Members:
    position = stream.seek(len(_AR))
    while header := stream.read(_AR_HEADER):
        size = abs(int(header[48:58]))
        yield "", _Slice(stream, size)
        position = stream.seek(position + _AR_HEADER + size + size % 2)


class _Slice:
    """The next `size` bytes of a stream."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream = stream
        self._left = size

    def read(self, size: int) -> bytes:
        chunk = self._stream.read(min(size, self._left))
        self._left -= len(chunk)
        return chunk


def _as_one(name: str, objects: list[Binary]) -> Iterator[Binary]:
    """A static library is one binary to its user, however many objects it has."""
    if objects:
        architectures = {architecture for each in objects for architecture in each.architectures}
        concatenated = any(each.concatenated for each in objects)
        yield Binary(path=name, architectures=fatbin.in_order(architectures), concatenated=concatenated)
