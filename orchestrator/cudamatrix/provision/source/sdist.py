"""An sdist, from the package index or from an archive, unpacked without running any of it."""

from __future__ import annotations

import errno
import lzma
import os
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from cudamatrix.model.errors import DISK_FULL, BadInput
from cudamatrix.provision import pypi
from cudamatrix.provision.depot import Depot
from cudamatrix.provision.downloads import Remote, redacted
from cudamatrix.provision.source.kept import kept
from cudamatrix.provision.source.listing import Listing

_SUFFIXES = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar", ".zip")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, KeyError, RuntimeError)


def unpacked(sdist: str, base: Path, depot: Depot) -> Listing:
    """`base` is what a path is relative to."""
    archive = _archive(sdist, base, depot)
    tree, _ = kept(depot, ("sdist", depot.checksum(archive)), lambda folder: (_unpack(archive, folder), None))
    return tree


def _archive(sdist: str, base: Path, depot: Depot) -> Path:
    if "://" not in sdist and (sdist.endswith(_SUFFIXES) or "/" in sdist):
        if not (path := base / os.path.expanduser(sdist)).is_file():
            raise BadInput(f"there is no archive at {path}", "A path is relative to the matrix file.")
        return path
    try:
        requirement = Requirement(sdist)
    except InvalidRequirement:
        raise BadInput(
            f"{redacted(sdist)!r} is neither a requirement nor the path of an archive",
            'Write it as "name==1.2", "name @ URL" or "dist/name-1.2.tar.gz".',
        ) from None
    if requirement.url:
        url, _, sha256 = requirement.url.partition("#sha256=")
        return depot.download(url, sha256 or None)
    name = canonicalize_name(requirement.name)
    version = depot.pinned(
        ("sdist", name, str(requirement.specifier)), lambda: str(_best(requirement).version)
    )

    def locate() -> Remote:
        return _best(Requirement(f"{name}=={version}")).remote

    return depot.fetched(("sdist", name, version), locate)


def _best(requirement: Requirement) -> pypi.Distribution:
    """The newest that matches. As with pip, a yanked one is taken only by its exact version."""
    exact = any(each.operator in ("==", "===") and "*" not in each.version for each in requirement.specifier)
    sdists = list(
        pypi.distributions(requirement.name, lambda each: not each.tags and (exact or not each.yanked))
    )
    versions = sorted({each.version for each in sdists})
    if matching := list(requirement.specifier.filter(versions)):
        return next(each for each in sdists if each.version == matching[-1])
    named = next(
        (each.version.removesuffix(".*") for each in requirement.specifier if each.operator != "==="), "0"
    )
    raise BadInput(f"the package index has no sdist of {requirement}", pypi.nearest(Version(named), versions))


def _unpack(archive: Path, folder: Path) -> Path:
    try:
        extract = _unzip if archive.suffix == ".zip" else _untar
        extract(archive, folder)
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            raise
        reason = ascii(str(error).partition("\n")[0])[1:-1]
        raise BadInput(f"cannot unpack {archive}: {reason}", "It is damaged, unsafe or no sdist.") from None
    tops = list(folder.iterdir())
    return tops[0] if len(tops) == 1 and tops[0].is_dir() and not tops[0].is_symlink() else folder


def _untar(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as tar:
        members = [each for each in tar if not each.isdev()]
        _need_room(sum(each.size for each in members), folder)
        # Links come last, so that nothing is ever written through one.
        tar.extractall(folder, [each for each in members if not each.issym()], filter="data")
    for link in filter(tarfile.TarInfo.issym, members):
        path = folder.resolve() / link.name
        if os.path.realpath(path.parent) != str(path.parent) or not path.is_relative_to(folder.resolve()):
            raise tarfile.TarError(f"{link.name} would be written outside the archive's folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(link.linkname)


def _unzip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as zipped:
        _need_room(sum(each.file_size for each in zipped.infolist()), folder)
        for member in zipped.infolist():
            path = zipped.extract(member, folder)
            if member.external_attr >> 16 & 0o100:
                os.chmod(path, 0o755)


def _need_room(size: int, folder: Path) -> None:
    if size > shutil.disk_usage(folder).free:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
