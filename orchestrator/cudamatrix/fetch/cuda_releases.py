"""Which releases of CUDA an index has, and what each is made of. Every call asks the network."""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from email.parser import HeaderParser
from functools import cached_property
from typing import Protocol
from xml.etree import ElementTree

from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.version import Version

from cudamatrix.fetch import condaforge, http, index, metadata, pypi
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.redaction import redacted
from cudamatrix.fetch.remote import Remote
from cudamatrix.model.cell import Release
from cudamatrix.model.errors import InfrastructureError

TOOLKIT = "cuda-toolkit"  # the metapackage, under this name everywhere
_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}
_HOST_CONFIG = "crt/host_config.h"
_CONDA_HEADERS = "cuda-crt-dev_linux-64"
_GCC_LIMIT = re.compile(r"#\s*if\s+__GNUC__\s*>\s*(\d+)\s+#\s*error -- unsupported GNU version")
_SERIES_SUFFIX = re.compile(r"-\d+-\d+$")

# A package's name and version -> the version that it asks for of each other package.
Dependencies = Mapping[tuple[str, str], Mapping[str, str]]


class Source(Protocol):
    @property
    def key(self) -> str:
        """What its answers are pinned under. A mirror has no say in it."""

    @property
    def title(self) -> str:
        """For messages, with its address."""

    def releases(self) -> Iterable[str]:
        """Such as "13.0.2"."""

    def read(self, release: str) -> Release: ...


@dataclass
class WheelIndex:
    """pip's indexes, where the extras of NVIDIA's cuda-toolkit wheel pin each component."""

    downloads: DownloadCache
    _published: dict[str, list[str]] = field(default_factory=dict)
    key = "wheels"

    @property
    def title(self) -> str:
        places = ", ".join(map(redacted, index.index_urls())) or "pip's find-links"
        return f"the package index ({places})"

    def releases(self) -> dict[str, str]:
        """Each with its wheel's version. A later revision, such as 12.8.1.1, replaces an earlier one."""
        return {_release_of(version): version for version in self._versions(TOOLKIT)}

    def read(self, release: str) -> Release:
        wheels = self._pins(release)
        holder = wheels.get("crt") or wheels.get("nvcc")  # the header moved to a wheel of its own in 13.0
        header = self._member(holder, _HOST_CONFIG) if holder else b""
        return Release(release, wheels, gcc=gcc_limit(header))

    def _versions(self, project: str) -> list[str]:
        if project not in self._published:
            self._published[project] = pypi.wheel_versions(project, "x86_64")
        return self._published[project]

    def _pins(self, release: str) -> dict[str, str]:
        fields, _ = parse_email(self._member(f"{TOOLKIT}=={self.releases()[release]}", ".dist-info/METADATA"))
        requirements = [Requirement(line) for line in fields.get("requires_dist", [])]
        pins = {}
        for extra in sorted(set(fields.get("provides_extra", [])) - {"all"}):
            if own := _own_wheel(extra, requirements):
                pins[extra] = self._as_pip_takes(*own)
        return pins

    def _as_pip_takes(self, project: str, version: str) -> str:
        """NVIDIA pins X.*, so that a post-release can replace a wheel: nvcc 13.5.79 was yanked for one."""
        repaired = [each for each in self._versions(project) if each.startswith(f"{version}.post")]
        return f"{project}=={repaired[-1] if repaired else version}"

    def _member(self, pin: str, ending: str) -> bytes:
        """Empty if the wheel has no such file."""
        project, _, version = pin.partition("==")
        with metadata.opened(self.downloads, pypi.locate_wheel(project, version, "x86_64")) as wheel:
            names = [name for name in wheel.namelist() if name.endswith(ending)]
            return wheel.read(names[0]) if names else b""


@dataclass
class CondaChannel:
    downloads: DownloadCache
    key = "conda-forge"

    @property
    def title(self) -> str:
        return f"conda-forge ({redacted(condaforge.channel_url())})"

    def releases(self) -> list[str]:
        return [version for _, version in condaforge.dependencies(self.downloads, [TOOLKIT])]

    def read(self, release: str) -> Release:
        known: dict[tuple[str, str], Mapping[str, str]] = {}
        asked: set[str] = set()
        versions = {TOOLKIT: release}
        while metapackages := {name for name, version in versions.items() if version == release} - asked:
            known |= condaforge.dependencies(self.downloads, sorted(metapackages))
            asked |= metapackages
            versions = _versions_in(known, release)
        return Release(release, packages=versions, gcc=self._newest_gcc(release, versions.get("cuda-nvcc")))

    def _newest_gcc(self, release: str, nvcc: str | None) -> int | None:
        series, wanted = release.rpartition(".")[0], {_CONDA_HEADERS: nvcc}
        for package in condaforge.look_up(self.downloads, wanted, series, "linux-64", required=()).values():
            with self.downloads.scratch() as directory:
                condaforge.extract(condaforge.download(self.downloads, package), directory)
                for header in directory.glob(f"**/{_HOST_CONFIG}"):
                    return gcc_limit(header.read_bytes())
        return None


@dataclass
class Repository:
    """NVIDIA's debs or rpms. Only versions are taken from here: apt and dnf check the signatures."""

    root: str  # NVIDIA's host, or a mirror
    key: str  # its directory there, such as repos/debian12/x86_64
    packaging: str

    @property
    def title(self) -> str:
        return f"NVIDIA's repository ({redacted(self.root)}/{self.key})"

    def releases(self) -> list[str]:
        return [version for name, version in self._dependencies if name == TOOLKIT]

    def read(self, release: str) -> Release:
        return Release(release, packages=_versions_in(self._dependencies, release))

    @cached_property
    def _dependencies(self) -> Dependencies:
        found = {}
        try:
            for name, version, needed in self._rpms() if self.packaging == "rpm" else self._debs():
                if _SERIES_SUFFIX.search(name):
                    without_suffix = {_SERIES_SUFFIX.sub("", each): needed[each] for each in needed}
                    found[_SERIES_SUFFIX.sub("", name), version] = without_suffix
        except (OSError, EOFError, zlib.error, ElementTree.ParseError):
            raise InfrastructureError(f"the index of {self.title} is damaged", "Check the mirror.") from None
        return found

    def _debs(self) -> Iterator[tuple[str, str, dict[str, str]]]:
        text = gzip.decompress(self._get("Packages.gz")).decode(errors="replace")
        for paragraph in re.split(r"\n\s*\n", text):
            fields = HeaderParser().parsestr(paragraph)
            needed = re.findall(r"([\w.+-]+) \(>?= ([\d.]+)", fields.get("Depends", ""))
            yield fields.get("Package", ""), fields.get("Version", "").partition("-")[0], dict(needed)

    def _rpms(self) -> Iterator[tuple[str, str, dict[str, str]]]:
        files = ElementTree.fromstring(self._get("repodata/repomd.xml"))
        for location in files.iterfind("{*}data[@type='primary']/{*}location"):
            packages = ElementTree.fromstring(gzip.decompress(self._get(location.get("href", ""))))
            for package in packages:
                entries = package.iterfind("{*}format/{*}requires/{*}entry[@ver]")
                needed = {entry.get("name", ""): entry.get("ver", "") for entry in entries}
                for version in package.iterfind("{*}version"):
                    yield package.findtext("{*}name", ""), version.get("ver", ""), needed

    def _get(self, path: str) -> bytes:
        return http.get(Remote(f"{self.root}/{self.key}/{path}")).content


def runfile(directory: str, arch: str) -> tuple[str, str]:
    """The name and the MD5 of the Linux runfile, from the list in a release's directory on NVIDIA's host."""
    url = f"{directory}/docs/sidebar/md5sum.txt"
    for md5, name in re.findall(r"(?m)^([0-9a-f]{32})\s+(cuda_[\w.]+\.run)\s*$", http.get(Remote(url)).text):
        is_arm = bool(re.search("sbsa|arm64|aarch64", name))
        if is_arm == (arch == "sbsa") and "ppc64" not in name:
            return name, md5
    raise InfrastructureError(
        f"{redacted(url)} lists no {arch} runfile", "Give one as `runfile` in a [toolkit.NAME]."
    )


def gcc_limit(host_config: bytes) -> int | None:
    """The newest major version of GCC that the header accepts."""
    match = _GCC_LIMIT.search(host_config.decode(errors="replace"))
    return int(match[1]) if match else None


def _release_of(version: str) -> str:
    parsed = Version(version)
    return f"{parsed.major}.{parsed.minor}.{parsed.micro}"


def _own_wheel(extra: str, requirements: Iterable[Requirement]) -> tuple[str, str] | None:
    """Its project and version. Newer metadata lists under an extra what its wheel depends on too."""
    listed = [each for each in requirements if f'extra == "{extra}"' in str(each.marker)]
    word = "runtime" if extra == "cudart" else extra
    candidates = [each for each in listed if word in each.name.split("-")] or listed
    if not candidates:
        return None
    environment = _LINUX | {"extra": extra}
    on_linux = [each for each in candidates if each.marker and each.marker.evaluate(environment)]
    wheel = (on_linux or candidates)[0]
    # A range, as nvjitlink has, starts at the version that the release shipped.
    bounds = [each.version for each in wheel.specifier if each.operator in ("==", ">=", "~=")]
    return (wheel.name, bounds[0].removesuffix(".*")) if bounds else None


def _versions_in(dependencies: Dependencies, release: str) -> dict[str, str]:
    """What cuda-toolkit asks for, through the metapackages, which all have the release's own version."""
    versions = {TOOLKIT: release}
    metapackages = [TOOLKIT]
    while metapackages:
        for name, version in dependencies.get((metapackages.pop(), release), {}).items():
            if version == release and name not in versions:
                metapackages.append(name)
            versions.setdefault(name, version)
    return versions
