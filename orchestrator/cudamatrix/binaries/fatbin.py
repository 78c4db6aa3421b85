"""The targets of the fat binaries that nvcc embeds.

NVIDIA does not document the format. This is what CUDA 11 to 13 write, checked against cuobjdump.
Headers are never compressed, so no payload is read.
"""

import re
import struct
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

_MAGIC = 0xBA55ED50
_CONTAINER = struct.Struct("<IHHQ")  # magic, version, size of this header, size of the entries
_ENTRY = struct.Struct("<HHIQ12xI8xQ16x")  # kind, version, size of this header, of the payload, target, flags
_ALIGNMENT = 8
_MAX_HEADER = 1 << 20
_MAX_PADDING = 1 << 16

# By kind: PTX and machine code. No driver loads the others, such as LTO IR.
_PREFIXES = {1: "compute", 2: "sm"}
_GROUP = 0x100  # the kind that `nvcc --concat` writes: its header holds those of several entries
_ENTRY_VERSION = 0x101
_SUFFIXES = {0x100000: "a", 0x200000: "f"}  # by flag


class Target(NamedTuple):
    architecture: str
    is_concatenated: bool


def targets(stream: IO[bytes], start: int, end: int) -> Iterator[Target]:
    """Of a section, which has one fat binary for each source file. Raises ValueError when it is damaged."""
    position = last_end = start
    while position + _CONTAINER.size <= end:
        stream.seek(position)
        magic, _, header_size, size = _CONTAINER.unpack(stream.read(_CONTAINER.size))
        if magic == _MAGIC and header_size >= _CONTAINER.size:
            last_end = position + header_size + size
            yield from _entries(stream, position + header_size, last_end)
            position = last_end + -size % _ALIGNMENT
        elif position - last_end < _MAX_PADDING:
            position += _ALIGNMENT
        else:
            raise ValueError("no fat binary follows")


def in_order(names: Iterable[str]) -> list[str]:
    """Machine code first, and the oldest GPU first."""
    return sorted(names, key=lambda name: (name.startswith("compute"), int(re.sub(r"\D", "", name)), name))


def _entries(stream: IO[bytes], position: int, end: int) -> Iterator[Target]:
    while position < end:
        stream.seek(position)
        header = stream.read(_ENTRY.size)
        kind, _, header_size, size, target, flags = _ENTRY.unpack(header)
        position += header_size + size
        if not 0 < header_size <= _MAX_HEADER or position > end:
            raise ValueError("an entry does not fit its fat binary")
        if kind == _GROUP:
            yield from _grouped(stream.read(max(header_size - _ENTRY.size, 0)))
        elif kind in _PREFIXES:
            yield Target(_name(kind, target, flags), is_concatenated=False)


def _grouped(headers: bytes) -> Iterator[Target]:
    """These headers do not state their sizes, so each is known by how it starts."""
    for offset in range(_ALIGNMENT, len(headers) - _ENTRY.size + 1, _ALIGNMENT):
        kind, version, _, _, target, flags = _ENTRY.unpack_from(headers, offset)
        if kind in _PREFIXES and version == _ENTRY_VERSION:
            yield Target(_name(kind, target, flags), is_concatenated=True)


def _name(kind: int, target: int, flags: int) -> str:
    suffix = next((letter for flag, letter in _SUFFIXES.items() if flags & flag), "")
    return f"{_PREFIXES[kind]}_{target}{suffix}"
