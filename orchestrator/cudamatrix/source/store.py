"""The sources in the cache: copies of a working directory's files, and the eviction of what is unused."""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cudamatrix.digest import digest
from cudamatrix.fetch.cache import DownloadCache, sha256_of

HASH_LENGTH = 32
_DAY = 24 * 3600
OLD_FILE_SECONDS = 2 * _DAY  # a run that began before an edit still needs the file as it was
UNUSED_SOURCE_SECONDS = 14 * _DAY


class Copies:
    """One source's files, each named by its hash, so that an edit adds one file and alters none."""

    def __init__(self, directory: Path, downloads: DownloadCache) -> None:
        self.directory = directory
        self._downloads = downloads
        self._present = set(os.listdir(directory))
        self._used: set[str] = set()

    def keep(self, path: str, expected: str) -> str:
        """The hash of the copy, which is not the expected one if the file has just been saved again."""
        content = expected if expected in self._present else self._copy(path)
        self._present.add(content)
        self._used.add(content)
        return content

    def use(self, content: str) -> bool:
        """Whether there is a copy with this hash. If so, it stays."""
        self._used.add(content)
        return content in self._present

    def move(self, path: Path) -> str:
        """Takes in a file from elsewhere in the cache, and gives its hash."""
        content = sha256_of(path)[:HASH_LENGTH]
        with self._downloads.writing():
            path.chmod(0o644)
            path.replace(self.directory / content)
        self._present.add(content)
        self._used.add(content)
        return content

    def evict_old_files(self) -> None:
        """The cache's record says since when each file has been no part of the source."""
        record, now = self.directory.with_suffix(".json"), time.time()
        before = self._downloads.read(record) or {}
        unused_since = {}
        for name in self._present - self._used:
            since = before.get(name, now)
            if now - since > OLD_FILE_SECONDS:
                (self.directory / name).unlink(missing_ok=True)
            else:
                unused_since[name] = since
        if unused_since != before:
            self._downloads.write(record, unused_since)

    def _copy(self, path: str) -> str:
        partial, sha256 = f"{self.directory}/partial", hashlib.sha256()
        with open(path, "rb") as original, self._downloads.writing():
            with open(partial, "wb") as copy:
                while piece := original.read(1 << 18):
                    sha256.update(piece)
                    copy.write(piece)
            content = sha256.hexdigest()[:HASH_LENGTH]
            os.replace(partial, f"{self.directory}/{content}")
        return content


@contextmanager
def place(downloads: DownloadCache, key: object) -> Iterator[Path]:
    """The path of one source in the cache, locked. It may not exist yet."""
    directory = downloads.directory / "sources" / digest(key)
    with downloads.locked(directory):
        yield directory
        with downloads.writing():
            os.utime(directory)
    _evict_unused(downloads)


@contextmanager
def copies(downloads: DownloadCache, key: object) -> Iterator[Copies]:
    with place(downloads, key) as directory:
        with downloads.writing():
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)  # the originals may be private
        kept = Copies(directory, downloads)
        yield kept
        kept.evict_old_files()


def _evict_unused(downloads: DownloadCache) -> None:
    for directory in filter(_is_unused, (downloads.directory / "sources").iterdir()):
        with downloads.locked(directory):
            if _is_unused(directory):
                directory.with_suffix(".json").unlink(missing_ok=True)
                shutil.rmtree(directory, ignore_errors=True)


def _is_unused(directory: Path) -> bool:
    # CUDAMATRIX_CACHE may name a directory that holds other things. Ours are named by digests.
    if re.fullmatch(r"[0-9a-f]{24}", directory.name):
        with suppress(FileNotFoundError):
            return time.time() - directory.stat().st_mtime > UNUSED_SOURCE_SECONDS
    return False
