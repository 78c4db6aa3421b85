"""What a wheel requires and holds, read without downloading the wheel where the index allows that."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from packaging.metadata import parse_email
from packaging.requirements import Requirement

from cudamatrix.fetch import http
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.index import Distribution
from cudamatrix.fetch.redaction import redacted
from cudamatrix.fetch.remote import Remote, local_path
from cudamatrix.model.errors import InfrastructureError


def requirements(downloads: DownloadCache, wheel: Distribution, python: str, arch: str) -> list[Requirement]:
    return applicable(map(Requirement, _requires_dist(downloads, wheel)), python, arch)


def applicable(declared: Iterable[Requirement], python: str, arch: str) -> list[Requirement]:
    """Those that apply to this CPython on Linux, without their markers."""
    python = python.removesuffix("t")
    environment = {
        "extra": "",
        "implementation_name": "cpython",
        "os_name": "posix",
        "platform_machine": arch,
        "platform_python_implementation": "CPython",
        "platform_system": "Linux",
        "python_full_version": f"{python}.0",
        "python_version": python,
        "sys_platform": "linux",
    }
    kept = []
    for requirement in declared:
        if requirement.marker is None or requirement.marker.evaluate(environment):
            requirement.marker = None
            kept.append(requirement)
    return kept


def _requires_dist(downloads: DownloadCache, wheel: Distribution) -> list[str]:
    """A published wheel never changes, so not even a refresh reads it again."""

    def read() -> list[str]:
        with downloads.progress.task(f"read the metadata of {wheel.remote.name}"):
            fields, _ = parse_email(_read(downloads, wheel))
        return fields.get("requires_dist", [])

    return downloads.pinned(("requirements", wheel.remote.sha256 or wheel.remote.url), read, changing=False)


def _read(downloads: DownloadCache, wheel: Distribution) -> bytes:
    remote = wheel.remote
    if wheel.metadata_url:  # PEP 658
        return http.get(Remote(wheel.metadata_url, options=remote.options)).content
    with opened(downloads, remote) as contents:
        names = [name for name in contents.namelist() if name.endswith(".dist-info/METADATA")]
        return contents.read(min(names, key=lambda name: name.count("/")))


@contextmanager
def opened(downloads: DownloadCache, remote: Remote, at_a_time: int = 1 << 17) -> Iterator[zipfile.ZipFile]:
    """zipfile makes many small reads, so each request is for `at_a_time` bytes."""
    size = None if local_path(remote.url) else http.size_if_ranged(remote)
    archive: Path | io.BufferedReader
    if size:
        archive = io.BufferedReader(_RemoteFile(remote, size), at_a_time)
    else:
        archive = downloads.fetched(remote.url, lambda: remote)
    try:
        with zipfile.ZipFile(archive) as contents:
            yield contents
    except (zipfile.BadZipFile, ValueError):
        raise InfrastructureError(f"{redacted(remote.url)} is not a wheel", "Check the mirror.") from None


class _RemoteFile(io.RawIOBase):
    """A file on a server, of which only the parts that are read are fetched."""

    def __init__(self, remote: Remote, size: int) -> None:
        self._remote = remote
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = max(origins[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._size)
        if end <= self._position:
            return 0
        part = http.get(self._remote, Range=f"bytes={self._position}-{end - 1}").content
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)
