"""Gathers where the dynamic loader looked during `check`, and what it mapped, into a cell's `loaded`."""

import posixpath
import re
from typing import NamedTuple

from cudamatrix.model.results import Copy, Loaded
from cudamatrix.observe.owners import Owners

# auditwheel puts a hash in the name of a library that it copies into a wheel.
_SHARED_LIBRARY = re.compile(r"lib(?P<stem>.+?)(?:-[0-9a-f]{8})?\.so(?:\.(?P<major>\d+)[\d.]*)?")
# These carry CUDA's major version in their names. cuFFT, cuRAND, cuSOLVER and cuSPARSE count on their own.
_NUMBERED_AS_CUDA = re.compile(r"cudart|cublas(Lt)?|nvblas|nvrtc(-builtins)?|nvJitLink|nvfatbin|npp\w+")
# The driver is no part of a toolkit, and these have releases of their own.
_INDEPENDENT = re.compile(r"lib(cuda\.|nvidia-|cudnn|nccl|cusparseLt|cutensor|nvshmem)")
_SYSTEM_DIRECTORY = re.compile(r"(/usr)?/lib(64|/\w+-linux-gnu)?")
# The loader tries these below each directory, for builds that suit the processor.
_HARDWARE = re.compile(r"(/glibc-hwcaps/[^/]+|/(tls|haswell|xeon_phi|avx512_1|x86_64|aarch64|atomics))+")
_MOST_NAMES, _MOST_COPIES, _MOST_DIRECTORIES, _MOST_THREADS, _LONGEST_PATH = 200, 20, 500, 1000, 4096


class LibraryOpen(NamedTuple):
    """The loader opens one candidate."""

    asked: str
    path: str
    realpath: str  # empty if there is no such file
    how: str  # search, direct or unknown
    has_cache: str  # whether ld.so.cache is mapped
    library_path: str


class Loads:
    def __init__(self, owners: Owners) -> None:
        self.observed = True  # False where the kernel offers no way to watch
        self._owners = owners
        self._copies: dict[str, dict[str, Copy]] = {}  # by name, then by real path
        self._searched: dict[str, dict[str, None]] = {}  # by name, since it was last loaded
        self._opened: dict[str, tuple[str, Copy]] = {}  # by thread
        self._mapped: set[str] = set()  # real paths

    def record_open(self, thread: str, opening: LibraryOpen) -> None:
        self._opened.pop(thread, None)
        directory, name = posixpath.split(opening.path)
        library = _SHARED_LIBRARY.fullmatch(name)
        if library is None or max(len(opening.path), len(opening.realpath)) > _LONGEST_PATH:
            return
        if not self._owners.is_cuda_library(library["stem"], opening.realpath):
            return
        if opening.realpath and len(self._opened) < _MOST_THREADS:
            via = _via(opening, after_misses=name in self._searched)
            toolkit = self._owners.name_of(opening.realpath)
            self._opened[thread] = (
                name,
                Copy(path=opening.path, realpath=opening.realpath, toolkit=toolkit, via=via),
            )
        # The loader does not map a file that it has already, as under another name, and searches no further.
        if opening.realpath in self._mapped:
            self._searched.pop(name, None)
            return
        # A file that exists may still be refused, as one for another architecture is.
        if name in self._searched or len(self._searched) < _MOST_NAMES:
            searched = self._searched.setdefault(name, {})
            if len(searched) < _MOST_DIRECTORIES:
                searched[directory] = None

    def record_mapping(self, thread: str) -> None:
        if thread not in self._opened:
            return
        name, copy = self._opened.pop(thread)
        self._searched.pop(name, None)
        if name in self._copies or len(self._copies) < _MOST_NAMES:
            copies = self._copies.setdefault(name, {})
            if len(copies) < _MOST_COPIES:
                copies.setdefault(copy.realpath, copy)
                self._mapped.add(copy.realpath)

    def loaded(self) -> dict[str, Loaded]:
        result = {}
        for name, copies in sorted(self._copies.items()):
            first, *others = copies.values()
            result[name] = Loaded(**first.model_dump(), others=others)
        return result

    def not_loaded(self) -> dict[str, list[str]]:
        """The libraries whose last search failed, with the directories in the order of that search."""
        result = {}
        for name, searched in sorted(self._searched.items()):
            result[name] = [each for each in searched if not _is_hardware_variant(each, searched)]
        return result

    def warnings(self, built_against: str | None) -> list[str]:
        """`built_against` is a release or a series, such as 12.8.1."""
        realpaths = []
        majors: set[str | None] = set()
        for name, copies in self._copies.items():
            if not _INDEPENDENT.match(name):
                realpaths += list(copies)
                majors.update(self._major(name, realpath) for realpath in copies)
        warnings = []
        if built_against and majors - {None, built_against.partition(".")[0]}:
            warnings.append("loaded-other-major")
        if self._owners.are_mixed(realpaths):
            warnings.append("loaded-mixed")
        return warnings

    def _major(self, name: str, realpath: str) -> str | None:
        # The real name comes first: libcudart.so.11.0 may be somebody's link to libcudart.so.12.
        for each in (posixpath.basename(realpath), name):
            library = _SHARED_LIBRARY.fullmatch(each)
            if library and library["major"] and _NUMBERED_AS_CUDA.fullmatch(library["stem"]):
                return library["major"]
        install = self._owners.install_of(realpath)
        return install.release.partition(".")[0] if install and install.release else None


def _via(opening: LibraryOpen, *, after_misses: bool) -> str:
    directory = posixpath.normpath(posixpath.dirname(opening.asked))
    entries = re.split("[:;]", opening.library_path) if opening.library_path else []
    in_variable = directory in map(posixpath.normpath, entries)
    has_cache = opening.has_cache == "1"
    searching = opening.how == "search"
    if opening.how == "unknown":  # under an emulator
        searching = in_variable or after_misses
    if not searching:
        return "ldconfig" if has_cache else "path"
    if in_variable:
        return "env:LD_LIBRARY_PATH"
    # The system's directories come after the cache.
    return "default" if has_cache and _SYSTEM_DIRECTORY.fullmatch(directory) else "rpath"


def _is_hardware_variant(directory: str, searched: dict[str, None]) -> bool:
    return any(directory.startswith(each) and _HARDWARE.fullmatch(directory, len(each)) for each in searched)
