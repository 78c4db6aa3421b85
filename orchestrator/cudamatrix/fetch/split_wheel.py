"""A release's wheels for several Pythons, as the files that they all have alike and those of each alone.

Only the wanted files are downloaded, from an index that serves parts of files. A `channel` is a directory of
PyTorch's own index, in place of the package index.
"""

from collections.abc import Iterator, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from cudamatrix import tarball
from cudamatrix.fetch import http, index, metadata, pypi
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.index import Distribution
from cudamatrix.fetch.redaction import redacted
from cudamatrix.fetch.remote import local_path
from cudamatrix.model.errors import InfrastructureError

EVERY_FILE = "*"
_BULK = 16 << 20  # bytes of one request


def varying_files(
    downloads: DownloadCache, project: str, version: str, python: str, arch: str, channel: str | None = None
) -> list[str]:
    """Those that some Python's wheel lacks or has with other content. EVERY_FILE if we cannot compare."""

    def checksums(wheel: Distribution) -> set[tuple[str, int, int]]:
        with metadata.opened(downloads, wheel.remote) as contents:
            return {(each.filename, each.CRC, each.file_size) for each in contents.infolist()}

    def compare(wheels: Sequence[Distribution]) -> list[str]:
        with (
            downloads.progress.task(f"compare the wheels of {project} {version}"),
            ThreadPool(len(wheels)) as pool,  # whose threads, unlike an executor's, hold up no exit
        ):
            listings = pool.map(checksums, wheels)
        return sorted({name for name, _, _ in set.union(*listings) - set.intersection(*listings)})

    def look_up() -> list[str]:
        own = _wheel(project, version, python, arch, channel)
        wheels = _for_each_python(project, version, arch, channel)
        if own not in wheels or not (local_path(own.remote.url) or http.size_if_ranged(own.remote)):
            return [EVERY_FILE]
        names = [wheel.remote.name for wheel in wheels]
        return downloads.pinned(("files that vary", names), lambda: compare(wheels))

    return downloads.pinned(("files that vary", project, version, python, arch), look_up)


def common_files(
    downloads: DownloadCache,
    project: str,
    version: str,
    arch: str,
    varying: Sequence[str],
    directory: str,
    channel: str | None = None,
) -> Iterator[tarball.Entry]:
    if EVERY_FILE in varying:
        return iter([tarball.Entry(directory)])
    for wheel in _for_each_python(project, version, arch, channel):
        return _unpacked(downloads, wheel, varying, directory, own=False)
    raise _gone(project, version, channel)


def own_files(
    downloads: DownloadCache,
    project: str,
    version: str,
    python: str,
    arch: str,
    varying: Sequence[str],
    directory: str,
    channel: str | None = None,
) -> Iterator[tarball.Entry]:
    wheel = _wheel(project, version, python, arch, channel)
    return _unpacked(downloads, wheel, varying, directory, own=True)


def _wheel(project: str, version: str, python: str, arch: str, channel: str | None) -> Distribution:
    for wheel in pypi.matching_wheels(project, SpecifierSet(f"==={version}"), python, arch, channel):
        return wheel
    raise _gone(project, version, channel)


def _gone(project: str, version: str, channel: str | None) -> InfrastructureError:
    place = redacted(index.pytorch_url(channel)) if channel else "the package index"
    reason = "The index lists a nightly for about 60 days. " if Version(version).is_devrelease else ""
    return InfrastructureError(f"{place} no longer has {project} {version}", f"{reason}Run with --refresh.")


def _for_each_python(project: str, version: str, arch: str, channel: str | None) -> list[Distribution]:
    """Not the free-threaded ones, which few cells have: each wheel leaves fewer files in common."""

    def is_for_a_cell(wheel: Distribution) -> bool:
        linux = [tag for tag in wheel.tags if "linux" in tag.platform and tag.platform.endswith(arch)]
        return wheel.version == Version(version) and any(tag.abi == tag.interpreter for tag in linux)

    return sorted(index.distributions(project, is_for_a_cell, channel), key=lambda wheel: wheel.remote.name)


def _unpacked(
    downloads: DownloadCache, wheel: Distribution, varying: Sequence[str], directory: str, *, own: bool
) -> Iterator[tarball.Entry]:
    """zipfile checks each file against its CRC. The wheel's own hash would take all of it."""
    yield tarball.Entry(directory)
    with metadata.opened(downloads, wheel.remote, _BULK) as contents, downloads.scratch() as scratch:
        for member in contents.infolist():
            if member.is_dir() or own != (member.filename in varying or EVERY_FILE in varying):
                continue
            with downloads.writing():
                path = Path(contents.extract(member, scratch))
            mode = 0o755 if member.external_attr >> 16 & 0o100 else 0o644
            yield tarball.Entry(f"{directory}/{path.relative_to(scratch).as_posix()}", path, mode=mode)
            path.unlink()
