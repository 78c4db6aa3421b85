"""Reads the catalogue's files into types."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

import tomli

from cudamatrix.catalogue import DEFAULT_PLATFORM as DEFAULT_PLATFORM
from cudamatrix.model.cell import Release, Toolkit
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.versions import numbers

_DIRECTORY = Path(__file__).parent


@dataclass(frozen=True)
class Platform:
    name: str
    image: str
    python: str
    gcc: int
    compilers: Sequence[int]
    clang: int | None = None
    clangs: Sequence[int] = ()
    arch: str = "x86_64"
    system: str = "linux"
    origin: str | None = None
    suite: str | None = None
    repository: str | None = None
    published: str | None = None
    key: Mapping[str, str] = field(default_factory=dict)
    distro: str | None = None
    site: str | None = None
    pip: str = "/opt/venv/bin/pip"
    wheels: str | None = None
    lib: str = "lib"
    lacks: Sequence[str] = ()
    separator: str = ":"
    variables: Mapping[str, str] = field(default_factory=dict)
    drives: Mapping[str, str] = field(default_factory=dict)
    cannot: Mapping[str, str] = field(default_factory=dict)
    emulation: Literal["wine"] | None = None
    packaging: Literal["deb", "rpm"] = "deb"

    def spell(self, path: str) -> str:
        """A path of the container, as the platform's programs write it."""
        for drive, directory in self.drives.items():
            if path.startswith(directory):
                path = f"{drive}/{path.removeprefix(directory)}"
        return path.replace("/", "\\") if self.drives else path

    @property
    def library_directory(self) -> str:
        """Where the platform's own packages put libraries."""
        return "/usr/lib64" if self.packaging == "rpm" else f"/usr/lib/{self.arch}-linux-gnu"

    @property
    def wheel_tag(self) -> str:
        return self.wheels or self.arch

    @property
    def nvidia_arch(self) -> str:
        """NVIDIA calls Arm servers sbsa."""
        return "sbsa" if self.arch == "aarch64" else self.arch

    @property
    def debian_arch(self) -> str:
        """Which is also the engine's name for it."""
        return "arm64" if self.arch == "aarch64" else "amd64"


@dataclass(frozen=True)
class Layout:
    name: str
    cupti: Mapping[str, str]
    pkgconfig: str | None = None
    links: Mapping[str, str] = field(default_factory=dict)
    loader: Mapping[str, str] = field(default_factory=dict)
    component_loader: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    directories: Sequence[str] = ()
    version_file: bool = False


@dataclass(frozen=True)
class Component:
    name: str
    default: bool = False
    separate: bool = False
    since: str = "0"
    needs: Sequence[str] = ()
    part_of: str | None = None
    wheels: Sequence[str] = ()
    version_from: str | None = None
    pins: Mapping[str, str] = field(default_factory=dict)
    conda: Sequence[str] = ()
    slices: Sequence[str] = ()
    slices_since: Mapping[str, Sequence[str]] = field(default_factory=dict)
    fill: Mapping[str, str] = field(default_factory=dict)
    import_libraries: Sequence[str] = ()
    deb: Sequence[str] = ()
    dev_apart_since: str | None = None
    rpm: Sequence[str] = ()
    distro: Sequence[str] = ()
    megabytes: int = 0
    headers: Sequence[str] = ()
    libraries: Sequence[str] = ()
    stub: bool = False
    files: Sequence[str] = ()

    @property
    def is_large(self) -> bool:
        """Whether an assembled install keeps it in a volume of its own, and fetches it only when needed."""
        return self.megabytes >= 50

    @property
    def has_shared_libraries(self) -> bool:
        return bool(self.libraries) and not (self.part_of or self.stub)


@dataclass(frozen=True)
class Series:
    name: str
    gcc: int
    release: str | None = None
    tried: Sequence[str] = ()


@cache
def rows(name: str) -> dict[str, Any]:
    return tomli.loads((_DIRECTORY / f"{name}.toml").read_text("utf-8"))


@cache
def platforms() -> dict[str, Platform]:
    return {name: Platform(name, **row) for name, row in rows("platforms").items()}


def native_platform(arch: str) -> Platform:
    """The platform on which this engine does our own work, such as compiling the tracer."""
    for platform in platforms().values():
        if platform.arch == arch:
            return platform
    raise InfrastructureError(
        f"the engine runs on {arch}, for which there is no CUDA", "Use an x86-64 or Arm engine."
    )


def platform_of(name: str | None) -> Platform:
    """For how paths and variables are written. An image is some Linux, like the default."""
    return platforms().get(name or "", platforms()[DEFAULT_PLATFORM])


@cache
def components() -> dict[str, Component]:
    return {name: Component(name, **row) for name, row in rows("components").items()}


@cache
def series() -> dict[str, Series]:
    """Oldest first."""
    found = {name: dict(row) for name, row in rows("series").items()}
    for release in releases().values():
        if release.gcc:  # Spack may list a runfile before the index has the wheels
            found.setdefault(release.name.rpartition(".")[0], {})["gcc"] = release.gcc
    return {name: Series(name, **found[name]) for name in sorted(found, key=numbers)}


def series_of(release: str) -> Series:
    """For advice, one that the catalogue lacks gets an earlier one's GCC. A skip asks `newest_gcc`."""
    name = ".".join(release.split(".")[:2])
    known = list(series().values())
    earlier = [row for row in known if numbers(row.name) <= numbers(name)]
    nearest = earlier[-1] if earlier else known[0]
    return nearest if nearest.name == name else Series(name, nearest.gcc)


def release_of(toolkit: Toolkit) -> Release:
    """Only its name, for one that neither the catalogue nor a source describes."""
    name = str(toolkit.release)
    return toolkit.read or releases().get(name, Release(name))


def newest_gcc(toolkit: Toolkit) -> int | None:
    """None where its header has not been read: a newer release may accept more than those before it."""
    if toolkit.wanted or not toolkit.release:
        return None
    is_newer = numbers(toolkit.series) > numbers(list(series())[-1])
    return release_of(toolkit).gcc or (None if is_newer else series_of(toolkit.release).gcc)


@cache
def layouts() -> dict[str, Layout]:
    return {name: Layout(name, **row) for name, row in rows("layouts").items()}


@cache
def hints() -> dict[str, dict[str, str]]:
    return rows("hints")


@cache
def _generated() -> Any:
    return json.loads((_DIRECTORY / "releases.json").read_bytes())


@cache
def releases() -> dict[str, Release]:
    """Oldest first."""
    return {name: Release(name, **row) for name, row in _generated()["cuda"].items()}


def releases_with_wheels() -> list[str]:
    """Of CUDA 12 and later."""
    return [name for name, release in releases().items() if release.wheels and numbers(name) >= (12,)]


def nvidia_wheels(component: str | None = None) -> list[str]:
    """The projects on the package index that hold a component, or any, in any release."""
    pins: list[str] = []
    for row in [components()[component]] if component else components().values():
        pins += row.pins.values()
        for release in releases().values():
            pins += [release.wheels[extra] for extra in row.wheels if extra in release.wheels]
    return sorted({pin.partition("==")[0] for pin in pins})


def cmake_versions() -> list[str]:
    """The CMake wheels known when the catalogue was last refreshed, oldest first."""
    return list(_generated()["cmake"])
