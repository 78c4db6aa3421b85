"""Packages from conda-forge, or from the mirror that the host's conda settings name."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Coroutine, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from cudamatrix import tarball
from cudamatrix.digest import digest
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.hostconfig import CHANNEL, channel_alias
from cudamatrix.fetch.redaction import redacted
from cudamatrix.fetch.remote import Remote, local_path
from cudamatrix.model.errors import DISK_FULL, InfrastructureError

# The network clients take a while to import, and neither planning nor an unchanged rerun has a use for them.
if TYPE_CHECKING:
    from rattler import Client, Gateway, RepoDataRecord

T = TypeVar("T")
_PIN = re.compile(r"(\S+) =*(\d+(?:\.\d+)*)")  # as in "cuda-nvcc 13.2.51.*"
_UNPACKED = 4  # times the size of the archives
# What the oldest platform has. Fixed, so that the host's own system does not change the answer.
_SYSTEM = {"linux-64": {"__unix": "0", "__linux": "5.14", "__glibc": "2.34"}, "win-64": {"__win": "10"}}


class _Python(TypedDict, total=False):
    site_packages: str  # where noarch packages go, such as lib/python3.14t/site-packages


class Package(_Python):
    name: str
    version: str
    build: str
    subdir: str
    file: str
    sha256: str
    size: int
    noarch: str | None


class Member(TypedDict):
    path: str
    is_link: bool
    sha256: str  # for a link, that of the file that it leads to


def channel_url() -> str:
    import rattler

    alias = channel_alias()
    return f"{alias.rstrip('/')}/{CHANNEL}" if alias else rattler.Channel(CHANNEL).base_url.rstrip("/")


def solve(
    downloads: DownloadCache,
    specs: Sequence[str],
    subdir: str,
    constraints: Sequence[str] = (),
    driver: str | None = None,
) -> list[Package]:
    """An environment that has `specs`. A constraint holds only if its package is needed.

    `driver` is the CUDA of the machine's driver, as CONDA_OVERRIDE_CUDA would give it.
    """
    with_driver = {"__cuda": driver} if driver else {}

    def resolve() -> list[Package]:
        import rattler

        system = []
        for name, version in (_SYSTEM[subdir] | with_driver).items():
            virtual = rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            system.append(rattler.GenericVirtualPackage(*virtual))
        subdirs: Any = [subdir, "noarch"]
        work = rattler.solve(
            [channel_url()],
            specs,
            _gateway(downloads),
            subdirs,
            virtual_packages=system,
            constraints=constraints,
        )
        records = _finish(downloads, f"solve {', '.join(specs)}", work)
        return sorted(map(_package, records), key=lambda package: package["name"])

    return downloads.pinned(("conda environment", specs, subdir, constraints, *with_driver.values()), resolve)


def look_up(
    downloads: DownloadCache,
    versions: Mapping[str, str | None],
    series: str,
    subdir: str,
    required: Sequence[str],
) -> dict[str, Package]:
    """The newest build of each package, at its version or else for this CUDA series.

    One that the channel lacks is left out. If it is `required`, that is an error and nothing is remembered.
    """

    def suits(record: RepoDataRecord) -> bool:
        if version := versions[record.name.normalized]:
            return str(record.version) == version
        return any(each.startswith(f"cuda-version >={series},") for each in record.depends)

    def resolve() -> dict[str, Package]:
        subdirs: Any = [subdir, "noarch"]
        work = _gateway(downloads).query([channel_url()], subdirs, list(versions), recursive=False)
        listed = list(chain.from_iterable(_finish(downloads, "list packages", work)))
        channel = redacted(f"{channel_url()}/{subdir}")
        if not listed:
            raise InfrastructureError(f"{channel} has no {min(versions)} at all", "Check the mirror.")
        records = list(filter(suits, listed))
        records.sort(key=lambda record: (record.version, record.build_number, record.file_name))
        found = {record.name.normalized: _package(record) for record in records}
        missing = [f"{name} {versions[name] or series}" for name in required if name not in found]
        if missing:
            raise InfrastructureError(
                f"cannot assemble CUDA {series}: {channel} has no {', '.join(missing)}",
                "A mirror may lack what conda-forge has. Use another mirror, or another release.",
            )
        return found

    if not versions:
        return {}
    return downloads.pinned(("conda packages", versions, series, subdir, required), resolve)


def dependencies(downloads: DownloadCache, names: Sequence[str]) -> dict[tuple[str, str], dict[str, str]]:
    """By name and version, what each of these x86-64 Linux packages pins. Always asks the channel."""
    subdirs: Any = ["linux-64", "noarch"]
    work = _gateway(downloads).query([channel_url()], subdirs, list(names), recursive=False)
    records = chain.from_iterable(_finish(downloads, f"list {', '.join(names)}", work))
    found = {}
    for record in sorted(records, key=lambda record: record.build_number):
        pins = filter(None, map(_PIN.match, record.depends))
        found[record.name.normalized, str(record.version)] = {pin[1]: pin[2] for pin in pins}
    return found


def size(packages: Sequence[Package]) -> int:
    """Roughly, once installed."""
    return _UNPACKED * sum(package["size"] for package in packages)


def builds_of(downloads: DownloadCache, name: str) -> list[tuple[Package, list[str]]]:
    """Each x86-64 Linux build of a package, with what it depends on. The newest is last."""

    def resolve() -> list[tuple[Package, list[str]]]:
        subdirs: Any = ["linux-64"]
        work = _gateway(downloads).query([channel_url()], subdirs, [name], recursive=False)
        records = list(chain.from_iterable(_finish(downloads, f"list the builds of {name}", work)))
        if not records:
            channel = redacted(f"{channel_url()}/linux-64")
            raise InfrastructureError(f"{channel} lists no {name}", "Check the mirror, or use another.")
        records.sort(key=lambda record: (record.version, record.build_number, record.file_name))
        return [(_package(record), record.depends) for record in records]

    return downloads.pinned(("conda builds", name), resolve)


def accepts(depends: Sequence[str], name: str, version: str) -> bool:
    """Whether a package with these dependencies names that one, and takes that version of it."""
    import rattler

    ranges = [each.split()[1] for each in depends if each.startswith(f"{name} ")]
    wanted = rattler.Version(version)
    return bool(ranges) and all(rattler.VersionSpec(each).matches(wanted) for each in ranges)


def python_spec(python: str) -> str:
    """For "3.14", or the free-threaded "3.14t"."""
    if python.endswith("t"):
        return f"python {python.removesuffix('t')}.* *_cp{python.replace('.', '')}"
    return f"python={python}"


def download(downloads: DownloadCache, package: Package) -> Path:
    return downloads.download(_url(package), package["sha256"])


def contents(downloads: DownloadCache, package: Package) -> list[Member]:
    """Only the package's list is fetched, if the channel serves parts of files."""
    from rattler.package_streaming import PackageArchive

    from cudamatrix.fetch import http

    async def members(archive: Coroutine[Any, Any, PackageArchive]) -> list[Member]:
        listed = await (await archive).paths_json()
        return [
            Member(
                path=Path(each.relative_path).as_posix(),
                is_link=each.path_type.softlink,
                sha256=(each.sha256 or b"").hex(),
            )
            for each in listed.paths
        ]

    def read() -> list[Member]:
        url = _url(package)
        if not local_path(url) and http.size_if_ranged(Remote(url)):
            archive = PackageArchive.from_url(_client(), url)
        else:
            archive = PackageArchive.from_path(download(downloads, package))
        return _finish(downloads, f"list the files of {package['file']}", members(archive))

    return downloads.pinned(("conda package's contents", package["sha256"]), read)


def _url(package: Package) -> str:
    return f"{channel_url()}/{package['subdir']}/{package['file']}"


def extract(archive: Path, directory: Path) -> None:
    from rattler import package_streaming

    if archive.suffix == ".conda":
        package_streaming.extract(archive, directory)
    else:
        shutil.unpack_archive(archive, directory, "bztar")  # rattler's own function refuses a path


def program(downloads: DownloadCache, name: str) -> Path:
    """The x86-64 Linux program of a package that needs no other."""
    (package,) = [each for each in solve(downloads, [name], "linux-64") if each["name"] == name]
    place = downloads.directory / "programs" / package["sha256"]
    if not place.exists():
        place.parent.mkdir(exist_ok=True)
        with downloads.scratch() as directory:
            extract(download(downloads, package), directory)
            (directory / "bin" / name).replace(place)
    return place


def prefix(
    downloads: DownloadCache, packages: Sequence[Package], location: str, name: str
) -> Iterator[tarball.Entry]:
    """Downloads at once. The entries, under `name`, are an environment that works at `location`."""
    archives = [(package, download(downloads, package)) for package in packages]

    def entries() -> Iterator[tarball.Entry]:
        with downloads.scratch() as scratch:
            yield from tarball.tree(_install(downloads, archives, scratch, location), name)

    return entries()


def _install(
    downloads: DownloadCache, archives: Sequence[tuple[Package, Path]], scratch: Path, location: str
) -> Path:
    """No package's script runs on the host."""
    import rattler

    records = []
    for package, archive in archives:
        kind: Any = package["noarch"]
        name, version, sha256 = package["name"], package["version"], bytes.fromhex(package["sha256"])
        record = rattler.PackageRecord(
            name,
            version,
            rattler.BuildString(package["build"]),
            0,
            package["subdir"],
            noarch=kind,
            sha256=sha256,
            python_site_packages_path=package.get("site_packages"),
        )
        records.append(
            rattler.RepoDataRecord(record, package["file"], archive.as_uri(), redacted(channel_url()))
        )
    subdir: Any = next(package["subdir"] for package, _ in archives if package["subdir"] != "noarch")
    work = rattler.install(
        records,
        scratch / "prefix",
        cache_dir=scratch / "packages",
        platform=rattler.Subdir(subdir),
        execute_link_scripts=False,
        show_progress=False,
        alternative_target_prefix=location,
    )
    _finish(downloads, "install packages", work)
    return scratch / "prefix"


def _gateway(downloads: DownloadCache) -> Gateway:
    import rattler

    return rattler.Gateway(downloads.directory / "repodata" / digest(channel_url()), client=_client())


def _client() -> Client:
    import rattler

    middleware: Any = [rattler.networking.RetryMiddleware(3), rattler.networking.AuthenticationMiddleware()]
    return rattler.Client(middleware, timeout=120)


def _package(record: RepoDataRecord) -> Package:
    package = Package(
        name=record.name.normalized,
        version=str(record.version),
        build=str(record.build),
        subdir=record.subdir,
        file=record.file_name,
        sha256=(record.sha256 or b"").hex(),
        size=record.size or 0,
        noarch="python" if record.noarch.python else "generic" if record.noarch.generic else None,
    )
    if record.python_site_packages_path:
        package["site_packages"] = record.python_site_packages_path
    return package


def _finish(downloads: DownloadCache, action: str, work: Coroutine[Any, Any, T]) -> T:
    import asyncio

    try:
        return asyncio.run(work)
    except Exception as error:  # rattler's exceptions share no base
        for number in DISK_FULL:
            if f"(os error {number})" in str(error):
                raise downloads.write_failure(OSError(number, os.strerror(number))) from error
        raise InfrastructureError(
            redacted(f"cannot {action} from conda-forge: {error}"),
            "`cudamatrix doctor` checks each download source.",
        ) from error
