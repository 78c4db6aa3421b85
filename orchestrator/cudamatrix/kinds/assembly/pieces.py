"""Takes conda-forge's packages and NVIDIA's wheels apart, and undoes what their packagers changed.

A piece is a file or link, named as in a flat toolkit: under bin/, include/, lib/, nvvm/ or pkgconfig/.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

from cudamatrix import tarball
from cudamatrix.fetch import condaforge, wheels
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.tarball import Entry

ByComponent = Mapping[str, Mapping[str, Entry]]  # and then by the piece's name

# The group that matches is the piece's name.
_CONDA = re.compile(r"targets/[^/]+/((?:include|lib)/.+)|((?:bin|nvvm)/.+)|lib/(pkgconfig/.+)")
_CONDA_WINDOWS = re.compile(r"Library/lib/(?:x64/)?([^/]+\.lib)")
_WHEEL = re.compile(r"nvidia/[^/]+/((?:bin|include|lib|nvvm)/.+)(?<!\.py)")


class Placing(Protocol):
    """A layout. It is a dataclass, so that it can be part of a key."""

    def entries(self, by_component: ByComponent) -> Iterator[Entry]: ...


@dataclass(frozen=True)
class Part:
    """The archives that hold one component."""

    component: str
    packages: Sequence[condaforge.Package]
    wheels: Sequence[str]  # as project==version
    wheel_tag: str
    lacking: Sequence[str] = ()  # other packages of it, which the channel does not have
    for_running: bool = False  # only its shared libraries are installed

    @property
    def is_published(self) -> bool:
        return bool(self.packages or self.wheels or self.lacking)

    @property
    def is_lacking(self) -> bool:
        return bool(self.lacking) or not self.is_published

    def installs(self, name: str) -> bool:
        return not self.for_running or ".so." in name or name.endswith(".dll")


class Download(NamedTuple):
    component: str
    archives: Sequence[Path]
    placeholders: Mapping[str, Entry]  # for the archives that were left out
    keeps: Callable[[str], bool]  # by a piece's name


def placed(downloads: DownloadCache, parts: Sequence[Part], placing: Placing) -> Iterator[Entry]:
    """Downloads at once, and unpacks when the entries are read."""
    fetched = []
    for part in parts:
        archives = [condaforge.download(downloads, package) for package in part.packages]
        archives += [wheels.fetch(downloads, pin, part.wheel_tag) for pin in part.wheels]
        fetched.append(Download(part.component, archives, {}, part.installs))
    return entries(downloads, fetched, placing)


def entries(downloads: DownloadCache, fetched: Sequence[Download], placing: Placing) -> Iterator[Entry]:
    """The archives stay unpacked only while these are being read."""
    with downloads.scratch() as scratch:
        by_component = {}
        for component, archives, placeholders, keeps in fetched:
            named = {**placeholders, **_unpacked(archives, scratch / component)}
            by_component[component] = {name: piece for name, piece in named.items() if keeps(name)}
        # Where both come from cudart's one wheel, the shared library is the runtime's.
        for name in by_component.get("runtime", ()):
            by_component.get("cudart", {}).pop(name, None)
        yield from placing.entries(chained(by_component))


def _unpacked(archives: Sequence[Path], scratch: Path) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for archive in archives:
        directory = scratch / archive.name
        if archive.suffix == ".whl":
            wheels.unpack(archive, directory)
            named = of_wheel(_files(directory))
        else:
            condaforge.extract(archive, directory)
            named = of_conda(directory)
        for piece in named:
            found.setdefault(piece.name, piece)
    return found


def name_in_package(path: str) -> str | None:
    """The piece that a file of a conda package is, if any."""
    if match := _CONDA.fullmatch(path):
        return match[match.lastindex or 0]
    match = _CONDA_WINDOWS.fullmatch(path)
    return f"lib/x64/{match[1]}" if match else None


def of_conda(directory: Path) -> Iterator[Entry]:
    for entry in _files(directory):
        name = name_in_package(entry.name)
        if name == "bin/nvcc.profile":
            yield replace(entry, name=name, content=_unpatched(directory))
        elif name:
            yield replace(entry, name=name)


def of_wheel(files: Iterable[Entry]) -> Iterator[Entry]:
    for entry in files:
        if not (match := _WHEEL.fullmatch(entry.name)):
            continue
        name = re.sub(r"^lib/(?=libnvvm\.so)", "nvvm/lib64/", match[1])
        name = re.sub(r"^(?=include/nvvm\.h$)", "nvvm/", name)
        if name == "bin/nvcc.profile" and isinstance(entry.content, Path):
            yield replace(entry, name=name, content=_with_targets(entry.content.read_bytes()))
        else:
            yield replace(entry, name=name)
        if versioned := re.fullmatch(r"(.+\.so)\.[\d.]+", name):  # a wheel cannot hold this link
            yield Entry(versioned[1], link=name.rpartition("/")[2])


def _with_targets(profile: bytes) -> bytes:
    """From 13.3 on, the Linux wheel's nvcc.profile names its own flat directories, not the installer's."""
    if b'"-L$(TOP)/lib"' not in profile:
        return profile
    profile = profile.replace(b"$(TOP)/include", b"$(TOP)/$(_TARGET_DIR_)/include")
    return profile.replace(b"-L$(TOP)/lib", b"-L$(TOP)/$(_TARGET_DIR_)/lib$(_TARGET_SIZE_)")


def chained(by_component: ByComponent) -> ByComponent:
    """NVIDIA links libX.so to the soname, and that to the file. conda links both to the file."""
    everything = [piece for named in by_component.values() for piece in named.values()]
    sonames = {}
    for piece in everything:
        stem, versioned, _ = piece.name.rpartition(".so.")
        if piece.link and versioned:
            sonames[f"{stem}.so", piece.link] = piece.name.rpartition("/")[2]

    def relinked(piece: Entry) -> Entry:
        soname = sonames.get((piece.name, piece.link or ""))
        return replace(piece, link=soname) if soname else piece

    return {
        component: {name: relinked(piece) for name, piece in named.items()}
        for component, named in by_component.items()
    }


def _files(directory: Path) -> Iterator[Entry]:
    for entry in tarball.tree(directory, "."):
        if entry.content or entry.link:
            yield replace(entry, name=entry.name.removeprefix("./"))


def _unpatched(directory: Path) -> bytes:
    """conda's recipe travels in its package, and its patch shows all of NVIDIA's nvcc.profile."""
    patch = next(directory.glob("info/recipe/**/nvcc.profile.patch"), None)
    text = patch.read_text("utf-8") if patch else ""
    hunk = text.partition("\n@@ -1,")[2].splitlines()[1:]
    before = "\n".join(line[1:] for line in hunk if not line.startswith("+"))
    after = "\n".join(line[1:] for line in hunk if not line.startswith("-"))
    if after.strip() != (directory / "bin/nvcc.profile").read_text("utf-8").strip():
        raise InfrastructureError(
            "cannot undo conda's patch of nvcc.profile", "Use `--fidelity vendor` for this toolkit."
        )
    return before.rstrip().encode() + b"\n"
