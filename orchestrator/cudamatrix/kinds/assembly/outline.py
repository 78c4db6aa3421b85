"""Every piece of a whole toolkit: the small ones as they are, and placeholders for the large."""

from collections.abc import Iterator, Sequence
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

from cudamatrix.catalogue import tables
from cudamatrix.fetch import condaforge, wheels
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.kinds.assembly import pieces
from cudamatrix.kinds.assembly.pieces import Part, Placing
from cudamatrix.kinds.assembly.placeholders import catalogued_names, placeholder
from cudamatrix.model.errors import NotPublishedError
from cudamatrix.tarball import Entry

_SMALL_PACKAGE = 5 * 10**6  # bytes. The -dev packages, with the headers and the .pc files, are smaller.
_AT_A_TIME = 6
_NOT_IN_EVERY_WHEEL = ("lib/stubs/", "bin/")  # those of NVML and of cu++filt have only a header


def placed(downloads: DownloadCache, parts: Sequence[Part], placing: Placing) -> Iterator[Entry]:
    """Downloads and lists at once, and unpacks when the entries are read."""
    # Python waits for a ThreadPoolExecutor's work before it exits, even after a deadline or an interrupt.
    with ThreadPool(_AT_A_TIME) as threads:
        fetched = threads.map(partial(_download, downloads), parts, chunksize=1)
    return pieces.entries(downloads, fetched, placing)


def _download(downloads: DownloadCache, part: Part) -> pieces.Download:
    row = tables.components()[part.component]
    arch = "aarch64" if part.wheel_tag == "aarch64" else "x86_64"
    archives: list[Path] = []
    named: list[Entry] = []
    is_lacking = part.is_lacking
    for package in part.packages:
        if not row.is_large or package["size"] <= _SMALL_PACKAGE:
            archives.append(condaforge.download(downloads, package))
        elif not row.default:
            named += _of_package(condaforge.contents(downloads, package), row.name, arch)
    for pin in part.wheels:
        try:
            if not row.is_large:
                archives.append(wheels.fetch(downloads, pin, part.wheel_tag))
            elif not row.default:
                named += _of_wheel(wheels.contents(downloads, pin, part.wheel_tag), row.name, arch)
        except NotPublishedError:
            if row.default:
                raise
            is_lacking = True
    names = list(catalogued_names(row, windows=part.wheel_tag.startswith("win")))
    if not is_lacking:
        is_of_wheels = not (part.packages or row.is_large or part.wheel_tag.startswith("win"))
        names = [name for name in names if is_of_wheels and name.startswith(_NOT_IN_EVERY_WHEEL)]
    named = [*(placeholder(name, row.name, arch) for name in names), *named]
    is_covered = row.default and row.is_large and not part.is_lacking  # its own volume always lies on top
    keeps = (lambda name: name.startswith("pkgconfig/")) if is_covered else part.installs
    return pieces.Download(row.name, archives, {piece.name: piece for piece in named}, keeps)


def _of_package(contents: Sequence[condaforge.Member], component: str, arch: str) -> Iterator[Entry]:
    """A package's list does not say where a link leads, but gives it the checksum of that file."""
    members = {}
    for member in contents:
        if name := pieces.name_in_package(member["path"]):
            members[name] = member
    links = {name: member["sha256"] for name, member in members.items() if member["is_link"]}
    for name, member in members.items():
        if member["is_link"]:
            continue
        aliases = [link for link, sha256 in links.items() if sha256 == member["sha256"]]
        sonames = [alias.rpartition("/")[2] for alias in aliases if ".so." in alias]
        yield placeholder(name, component, arch, min(sonames, key=len, default=None))
        for alias in aliases:
            yield Entry(alias, link=name.rpartition("/")[2])


def _of_wheel(paths: Sequence[str], component: str, arch: str) -> Iterator[Entry]:
    for piece in pieces.of_wheel(Entry(path, b"") for path in paths):
        yield piece if piece.link else placeholder(piece.name, component, arch)
