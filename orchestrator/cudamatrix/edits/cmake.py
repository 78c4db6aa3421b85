"""Edits of CMake's files."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cudamatrix.edits.files import (
    ARCHITECTURE,
    FIXED_ROOT,
    Files,
    Replacement,
    beside,
    changed,
    ending_in,
    first_roots,
    is_finder,
    is_older_standard,
    line_before,
    next_line,
    reachable,
    relative,
    replaced,
    with_finder,
    with_standard,
)

ENTRIES = ("CMakeLists.txt",)
_TOKEN = re.compile(
    r"#\[(=*)\[.*?(?:\]\1\]|\Z)|#[^\n]*"
    r'|(?P<word>\[(=*)\[.*?(?:\]\3\]|\Z)|"(?:\\.|[^"\\])*"?|[()]|(?:\\.|[^\s()"#])+)',
    re.S,
)
_WIRED = re.compile(r"^\s*find_cuda\(OPTIONAL.*\n", re.M)
_CHOOSES_TOOLKIT = re.compile(r"/nvcc|(?<![\w{])CUDA_?TOOLKIT_ROOT", re.I)
# Those that some install keeps apart from cudart.
_LIBRARIES = re.compile(r"CUDA(?:::|_)(cupti|cublas|cufft|curand|cusolver|cusparse)(?:\b|_LIBRAR)", re.I)
_ARCHITECTURES_NAME = re.compile(r"ARCH|CAPABILIT|GENCODE|(^|_)(SMS?|CC)($|_)", re.I)
_ARCHITECTURES = re.compile(r"(?:(?:\d{1,2}\.?\d[af]?(?:-real|-virtual|\+PTX)?|native)(?:;|$))+")
_VARIABLE_ARCHITECTURE = re.compile(
    r"(?<![\w./])(?P<kind>sm|compute)_\$\{(?P<name>(?!supported_)\w+)\}(?![\w.$])"
)
_STANDARD = re.compile(r"((?:CXX|CUDA)_STANDARD\s+\"?|\b(?:cxx|cuda)_std_)(\d\d)\b")
_ONLY_READ = ("if", "elseif", "message", "option")


@dataclass(frozen=True)
class _Command:
    name: str
    start: int
    end: int
    arguments: list[re.Match[str]]

    @property
    def words(self) -> list[str]:
        return [argument[0].strip('"') for argument in self.arguments]


def finder(files: Files, entry: str) -> Files:
    scope = _scope(files, entry)
    commands = [command for name in scope for command in _commands(files[name])]
    code = " ".join(word for command in commands if command.name != "message" for word in command.words)
    libraries = sorted({name.lower() for name in _LIBRARIES.findall(code)})
    first = first_roots(FIXED_ROOT.findall(code), goes_by_path=not _CHOOSES_TOOLKIT.search(code))
    path, added = with_finder(files, entry, "cmake")

    edited = {entry: files[entry]} | changed(files, scope, _in_commands(_with_found_root))
    for name, text in edited.items():
        if name == entry or _is_project(text):
            edited[name] = _wired(text, relative(path, name), first, libraries)
    return edited | added


def architectures(files: Files, entry: str) -> Files:
    """Needs the finder."""
    if not _WIRED.search(files[entry]):
        return {}
    path, _ = with_finder(files, entry, "cmake")
    edited = changed(files, _scope(files, entry), _in_commands(_with_supported_architectures))
    for name, text in edited.items():
        if _is_project(text):
            edited[name] = _wired(text, relative(path, name), [], [])
    return edited


def search_directories(files: Files, entry: str) -> Files:
    """Needs the finder."""
    if "find_cuda_add_directories" in files[entry]:
        return {}
    return changed(
        files, [entry], lambda text: _WIRED.sub("\\g<0>find_cuda_add_directories()\n", text, count=1)
    )


def directory_beside(files: Files, entry: str, old: str, new: str) -> Files:
    """Repeats each argument that is ROOT/old, with ROOT/new. Not stubs, which would go on the run path."""
    directory = re.compile(rf'(?i)(\S*cuda(?!nn)\S*/){old}/?("?)')

    def repeat(text: str, command: _Command) -> Iterator[Replacement]:
        takes_list = command.name.endswith(("link_directories", "include_directories"))
        if takes_list and "stubs" not in new and not any(word.endswith(f"/{new}") for word in command.words):
            for argument in command.arguments:
                if found := directory.fullmatch(argument[0]):
                    yield argument.end(), argument.end(), f" {found[1]}{new}{found[2]}"

    return changed(files, _scope(files, entry), _in_commands(repeat))


def standard(files: Files, entry: str, year: int) -> Files:
    def raised(setting: re.Match[str]) -> str:
        return f"{setting[1]}{year}" if is_older_standard(setting[2], year) else setting[0]

    def change(text: str, command: _Command) -> Iterator[Replacement]:
        if command.name not in _ONLY_READ:
            written = text[command.start : command.end]
            yield command.start, command.end, _STANDARD.sub(raised, with_standard(written, year))

    return changed(files, _scope(files, entry), _in_commands(change))


def _commands(text: str) -> Iterator[_Command]:
    name, start, depth = "", 0, 0
    arguments: list[re.Match[str]] = []
    for token in _TOKEN.finditer(text):
        if not token["word"]:
            continue
        if depth == 0 and token[0] != "(":
            name, start, arguments = token[0].lower(), token.start(), []
            continue
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0:
            yield _Command(name, start, token.end(), arguments[1:])
        else:
            arguments.append(token)


def _in_commands(change: Callable[[str, _Command], Iterator[Replacement]]) -> Callable[[str], str]:
    return lambda text: replaced(
        text, (each for command in _commands(text) for each in change(text, command))
    )


def _scope(files: Files, entry: str) -> list[str]:
    """What add_subdirectory() and include() lead to."""

    def neighbours(name: str) -> Iterator[str]:
        for command in _commands(files[name]):
            if command.name not in ("add_subdirectory", "include") or not command.words:
                continue
            written = command.words[0]
            if command.name == "add_subdirectory":
                written = posixpath.join(written, "CMakeLists.txt")
            elif not posixpath.splitext(written)[1]:
                written += ".cmake"
            literal = beside(name, re.sub(r"^\$\{CMAKE_CURRENT_\w+_DIR\}/", "", written))
            if literal in files:
                yield literal
            elif not written.endswith("}/CMakeLists.txt"):
                yield from ending_in(files, written)

    return [name for name in reachable(entry, neighbours) if not is_finder(files[name])]


def _is_project(text: str) -> bool:
    """Then it may also be configured alone."""
    return any(command.name == "project" for command in _commands(text))


def _wired(text: str, path: str, first: list[str], libraries: list[str]) -> str:
    if _WIRED.search(text):
        return text
    lines = [f"include(${{CMAKE_CURRENT_LIST_DIR}}/{path})"]
    lines += [f"set(FIND_CUDA_FIRST {' '.join(first)})"] if first else []
    lines.append(f"find_cuda({' '.join(['OPTIONAL', *libraries])})")
    if "/" in path:
        lines = ["if(NOT COMMAND find_cuda)", *(f"  {line}" for line in lines), "endif()"]
    block = "\n".join(lines) + "\n"
    opening = next(_commands(text), None)
    if opening and opening.name == "cmake_minimum_required":
        position = next_line(text, opening.end)
        gap = "" if text[position:].startswith("\n") else "\n"
        return f"{text[:position]}\n{block}{gap}{text[position:]}"
    position = opening.start if opening else 0
    return f"{text[:position]}{block}\n{text[position:]}"


def _with_found_root(text: str, command: _Command) -> Iterator[Replacement]:
    if command.name != "message" and command.words[:1] != ["FIND_CUDA_FIRST"]:
        for argument in command.arguments:
            yield *argument.span(), FIXED_ROOT.sub("${FIND_CUDA_ROOT}", argument[0])


def _with_supported_architectures(text: str, command: _Command) -> Iterator[Replacement]:
    def computed(variable: str, values: str) -> Replacement:
        return line_before(text, command.start, f"find_cuda_architectures({variable} {values})")

    if command.name in _ONLY_READ:
        return
    if listed := _listed_architectures(command):
        values = " ".join(argument[0].strip('"').replace(";", " ") for argument in listed)
        yield computed("supported_architectures", values)
        yield listed[0].start(), listed[-1].end(), '"${supported_architectures}"'
    for argument in command.arguments:
        for flag in ARCHITECTURE.finditer(text, *argument.span()):
            yield computed(f"supported_{flag['number']}", flag["number"])
            yield *flag.span(), f"{flag['kind']}_${{supported_{flag['number']}}}"
        for flag in _VARIABLE_ARCHITECTURE.finditer(text, *argument.span()):
            yield computed(f"supported_{flag['name']}", f"${{{flag['name']}}}")
            yield *flag.span(), f"{flag['kind']}_${{supported_{flag['name']}}}"


def _listed_architectures(command: _Command) -> list[re.Match[str]]:
    """The values of a variable or a property that is a list of them."""
    words = command.words
    if "CUDA_ARCHITECTURES" in words:
        name = words.index("CUDA_ARCHITECTURES")
    elif command.name == "set" or (command.name == "list" and words[:1] == ["APPEND"]):
        name = 0 if command.name == "set" else 1
    else:
        return []
    if name >= len(words) or not _ARCHITECTURES_NAME.search(words[name]):
        return []
    listed = []
    for argument, word in zip(command.arguments[name + 1 :], words[name + 1 :], strict=True):
        if not _ARCHITECTURES.fullmatch(word):
            break
        listed.append(argument)
    is_word_size = [argument[0].strip('"') for argument in listed] in (["32"], ["64"])
    return [] if is_word_size else listed
