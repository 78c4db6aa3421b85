"""git's index: read from the user's repository, and written with the sizes and dates of a cell's files."""

import hashlib
import os
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from cudamatrix.source.git import git

SUBMODULE = 0o160000

# https://git-scm.com/docs/index-format
_STAT = struct.Struct(">8xI12xI8xI")  # of its ten fields: mtime, mode and size
_ASSUME_UNCHANGED, _EXTENDED, _LONGEST_NAME = 0x8000, 0x4000, 0xFFF
_SKIP_WORKTREE, _INTENT_TO_ADD = 0x4000, 0x2000


class Tracked(NamedTuple):
    """A line of an index, or of a tree."""

    name: str
    mode: int
    object_id: str
    stage: int = 0  # 1 to 3 in a conflict
    tag: str = "H"  # of `git ls-files -v`


class Stat(NamedTuple):
    """What git compares with a file to see that it is unchanged. The default matches no file."""

    date: int = 0
    size: int = 0
    intent_to_add: bool = False


def read(directory: Path) -> list[Tracked]:
    """What is tracked under `directory`, by names relative to it."""
    entries = []
    for line in git(directory, "ls-files", "-z", "--stage", "-v").split("\0")[:-1]:
        fields, _, name = line.partition("\t")
        tag, mode, object_id, stage = fields.split()
        entries.append(Tracked(name, int(mode, 8), object_id, int(stage), tag))
    return entries


def read_tree(directory: Path, commit: str, *names: str) -> list[Tracked]:
    """The same for a commit: all of it, or only `names`."""
    entries = []
    paths = [f"./{name}" for name in names]  # so that a leading colon is no pathspec magic
    for line in git(directory, "ls-tree", "-r", "-z", commit, "--", *paths).split("\0")[:-1]:
        fields, _, name = line.partition("\t")
        mode, _, object_id = fields.split()
        entries.append(Tracked(name, int(mode, 8), object_id))
    return entries


def encode(entries: Iterable[tuple[Tracked, Stat]], algorithm: str) -> bytes:
    """No command of git's writes an index for files that are somewhere else."""
    records = []
    for entry, stat in entries:
        name = os.fsencode(entry.name)
        record = _STAT.pack(stat.date, entry.mode, stat.size & 0xFFFFFFFF) + bytes.fromhex(entry.object_id)
        record += _flags(entry, stat, len(name)) + name
        records.append((name, entry.stage, record + bytes(8 - len(record) % 8)))
    records.sort()
    content = b"DIRC" + struct.pack(">II", 3, len(records)) + b"".join(record for _, _, record in records)
    return content + hashlib.new(algorithm, content).digest()


def _flags(entry: Tracked, stat: Stat, length: int) -> bytes:
    flags = entry.stage << 12 | min(length, _LONGEST_NAME)
    if entry.tag.islower():
        flags |= _ASSUME_UNCHANGED
    extended = _SKIP_WORKTREE if entry.tag in "Ss" else 0
    if stat.intent_to_add:
        extended |= _INTENT_TO_ADD
    return struct.pack(">HH", flags | _EXTENDED, extended) if extended else struct.pack(">H", flags)
