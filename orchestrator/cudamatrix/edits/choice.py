"""Which edits are worth a build, by the failure and by the build system that had it."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from cudamatrix.catalogue import tables
from cudamatrix.edits import cmake, make, python
from cudamatrix.edits.files import Files, is_finder

_BUILD_FILE = re.compile(
    r"CMakeLists\.txt|(GNU)?[Mm]ake(file.*|\..*)|.*\.(cmake|mk|mak|make|inc|py)|MANIFEST\.in|\.gitignore"
)
_MENTIONS_CUDA = re.compile(r"(?i)cuda|nvcc")
_LACKS_ARCHITECTURE = re.compile(
    r"(?i)unsupported gpu architecture|_\d+\w?' is not defined for|unknown CUDA arch"
)
_ASKED_STANDARD = re.compile(
    r"(?i)(?:at least|need|requires?|with) \W?(?:-std=)?c\+\+ ?(1[47]|2[03])|C\+\+(\d\d) or later"
)
_USUAL_STANDARD = 17


@dataclass(frozen=True)
class Edit:
    title: str
    change: Callable[..., Files]
    root: str  # of the source: empty, or ending in a slash. The edit sees no file outside it
    entry: str  # the file at which the build starts, relative to `root`
    arguments: tuple[object, ...] = ()

    def apply(self, files: Files) -> Files:
        changes = self.change(_under(files, self.root), self.entry, *self.arguments)
        return {**files, **{self.root + name: text for name, text in changes.items()}}


@dataclass(frozen=True)
class Failure:
    cause: str
    log: str
    root: str
    workdir: str
    commands: Sequence[str]


def is_build_file(name: str) -> bool:
    return bool(_BUILD_FILE.fullmatch(posixpath.basename(name))) and not name.startswith(".git/")


def is_editable(name: str, text: str) -> bool:
    """Of a project's many Python files, only those that build."""
    is_module = name.endswith(".py") and not re.search(r"(^|/)(setup|find_\w*cuda\w*)\.py$", name)
    return not is_module or python.TORCH in text


def applied(files: Files, edits: Sequence[Edit]) -> Files:
    for edit in edits:
        files = edit.apply(files)
    return files


def has_edits(failure: Failure) -> bool:
    return bool(_plans(failure))


def candidates(files: Files, failure: Failure) -> Iterator[list[Edit]]:
    """Smallest first. Each is the edits to try together, of which the last changes something."""
    systems = list(_systems(_under(files, failure.root), failure))
    for plan in _plans(failure):
        for system, entry in systems:
            known = _edits(system, entry, failure)
            if not all(name in known for name in plan.split("+")):
                continue
            *before, last = (known[name] for name in plan.split("+"))
            prepared = applied(files, before)
            if last.apply(prepared) != prepared:
                yield [*before, last] if prepared != files else [last]


def _plans(failure: Failure) -> tuple[str, ...]:
    plans: Sequence[str] = tables.rows("edits").get(failure.cause, ())
    if _LACKS_ARCHITECTURE.search(failure.log):  # CMake's test of the compiler has its own words for that
        plans = ("finder+architectures", *plans)
    if failure.cause == "unknown" and _MENTIONS_CUDA.search(failure.log):  # a script's own message
        plans = (*plans, "finder", "finder+lib", "finder+architectures")
    return tuple(dict.fromkeys(plans))


def _edits(system: str, entry: str, failure: Failure) -> dict[str, Edit]:
    def edit(title: str, change: Callable[..., Files], *arguments: object) -> Edit:
        return Edit(f"{failure.root}{entry}: {title}", change, failure.root, entry, arguments)

    module = {"cmake": cmake, "make": make, "python": python}[system]
    asked = [int(year) for years in _ASKED_STANDARD.findall(failure.log) for year in years if year]
    year = max(asked, default=_USUAL_STANDARD)
    edits = {
        "finder": edit("look for CUDA in every kind of install", module.finder),
        "architectures": edit("take the nearest architecture where nvcc lacks one", module.architectures),
        "lib": edit("search lib as well as lib64", module.directory_beside, "lib64", "lib"),
        "stubs": edit("search the driver's stub", module.directory_beside, "lib64", "lib64/stubs"),
        "cccl": edit("search include/cccl", module.directory_beside, "include", "include/cccl"),
        "standard": edit(f"ask for no standard before C++{year}", module.standard, year),
    }
    if system == "cmake":
        edits["directories"] = edit("give every target CUDA's directories", cmake.search_directories)
    else:
        edits["library-directory"] = edit("give the linker CUDA's libraries", module.library_directory)
    if system == "python":
        edits["without-gpu"] = edit("build the kernels with a toolkit and no GPU", python.without_gpu)
    return edits if system != "python" or entry.endswith("setup.py") else {"standard": edits["standard"]}


def _systems(files: Files, failure: Failure) -> Iterator[tuple[str, str]]:
    """Each that ran, with its first file. The innermost comes first: a setup.py may run CMake or make."""
    commands = "\n".join(failure.commands)
    directories = _directories(failure)
    ran_cmake = re.search(r"\bcmake\b", commands) or re.search(
        r"CMake(Files| Error| \d)|-- Configuring", failure.log
    )
    if ran_cmake and (entry := _entry(files, directories, cmake.ENTRIES)):
        yield "cmake", entry
    ran_make = re.search(r"\bg?make\b", commands) or re.search(r"(?m)^\s*g?make(\[\d+\])?: ", failure.log)
    if ran_make and not ran_cmake:
        named = re.findall(r"\bg?make\b[^\n;&|]* -f ?(\S+)", commands)
        if entry := _entry(files, directories, (*named, *make.ENTRIES)):
            yield "make", entry
    if re.search(r"\b(pip|uv|python)[\d.]*\b", commands) or "setup.py" in failure.log:
        modules = [name for name in files if name.endswith(".py") and not is_finder(files[name])]
        if entry := _entry(files, directories, python.ENTRIES) or min(modules, key=len, default=None):
            yield "python", entry


def _directories(failure: Failure) -> list[str]:
    """Those that the commands may name, and then the one that they start in."""
    named = []
    for command in failure.commands:
        current = failure.workdir
        words = re.findall(r"[^\s;&|()\"'=]+", command)
        for before, word in zip(["", *words], words, strict=False):
            path = posixpath.normpath(posixpath.join(current, re.sub(r"^-[SCH]", "", word) or "-"))
            if before == "cd":
                current = path
            if before in ("cd", "-C", "-S") or "/" in word or word.startswith((".", "-S", "-C", "-H")):
                named.append(posixpath.dirname(path) if word.endswith("setup.py") else path)
            elif before == "cmake" and not word.startswith("-"):
                named.append(path)
    return [*reversed(named), posixpath.normpath(failure.workdir)]


def _entry(files: Files, directories: list[str], names: Sequence[str]) -> str | None:
    for directory in directories:
        for name in names:
            if (path := posixpath.normpath(posixpath.join(directory, name))) in files:
                return path
    # A script that the commands call knows where the build is.
    others = [
        name for name in files if posixpath.basename(name) in names and _MENTIONS_CUDA.search(files[name])
    ]
    return min(others, key=lambda name: (name.count("/"), name), default=None)


def _under(files: Files, root: str) -> Files:
    return {name.removeprefix(root): text for name, text in files.items() if name.startswith(root)}
