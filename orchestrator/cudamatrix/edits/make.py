"""Edits of Makefiles."""

import posixpath
import re
from collections.abc import Callable, Iterator

from cudamatrix.edits.files import (
    ARCHITECTURE,
    FIXED_ROOT,
    Files,
    beside,
    changed,
    ending_in,
    first_roots,
    is_finder,
    reachable,
    relative,
    with_finder,
    with_standard,
)

ENTRIES = ("GNUmakefile", "makefile", "Makefile")
_INCLUDE = re.compile(r"^ *[-s]?include +(.+)", re.M)
_RECURSION = re.compile(r"\$[({]MAKE[)}]|\bmake +-C|(?:&&|;) *make\b")
_WIRED = re.compile(r"^include .*find_cuda\w*\.mk$", re.M)
_FIRST = re.compile(r"^FIND_CUDA_FIRST := .*", re.M)
_REFERENCE = r"\$(?:\((?:[^()]|\([^()]*\))*\)|\{[^{}]*\})"  # $(NAME), ${NAME} or $(function $(NAME))
_CUDA_ROOT = r"[^\s,=]*(?i:cuda(?!nn)|nvcc)[^\s,=]*?"
_ROOT_VARIABLE = re.compile(r"\$[({](\w+)[)}]\"?/bin/nvcc|\$[({]((?i:cuda(?!nn))\w*)[)}]\"?/(?:include|lib)")
_ROOT_ASSIGNMENT = re.compile(
    rf"^[ \t]*(?:export )?(\w+)[ \t]*\?=[ \t]*\"?{FIXED_ROOT.pattern}/?\"?[ \t]*$", re.M
)
_WHICH_NVCC = r"(?:which|command -v|type -p) nvcc(?: *2> */dev/null)?"
_CUDA_LIBRARY = re.compile(r"(?<![\w-])-l(?:cu(?!rl|rses|ps)|nv|npp)\w+")


def finder(files: Files, entry: str) -> Files:
    scope = _scope(files, entry)
    code = "\n".join(_without_comments(files[name]) for name in scope)
    variables = _root_variables(code)
    roots = first_roots(FIXED_ROOT.findall(code), goes_by_path="nvcc" in code and "/nvcc" not in code)
    first = [*(f"$({name})" for name in variables), *roots]
    # Without a default of its own, the variable was for the user to set.
    unset = [name for name in variables if not re.search(rf"\b{name}[ \t]*[?:]*=", code)]
    path, added = with_finder(files, entry, "make")

    edited = {entry: files[entry]} | changed(files, scope, _in_code(_with_found_root))
    for name, text in edited.items():
        lines = [f"FIND_CUDA_FIRST := {' '.join(first)}"] if first else []
        lines.append(_include(path, name))
        if unset:  # with no toolkit it stays unset, which may be what turns CUDA off
            defaults = [f"{variable} ?= $(FIND_CUDA_ROOT)" for variable in unset]
            lines += ["ifneq ($(FIND_CUDA_NVCC),)", *defaults, "endif"]
        edited[name] = _starting_with(text, lines)
    return edited | added


def architectures(files: Files, entry: str) -> Files:
    """Needs the finder."""
    if not _WIRED.search(files[entry]):
        return {}
    path, _ = with_finder(files, entry, "make")
    edited = changed(files, _scope(files, entry), _in_code(_with_supported_architectures))
    # Only the first include searches, and users may run make in any directory.
    first = _FIRST.findall(files[entry])
    return {name: _starting_with(text, [*first, _include(path, name)]) for name, text in edited.items()}


def directory_beside(files: Files, entry: str, old: str, new: str) -> Files:
    """Repeats each flag that names ROOT/old, with ROOT/new."""
    prefix = "-L ?" if new.endswith("stubs") else "-[LI] ?|-isystem ?|-Wl,-rpath[=,]"
    flag = re.compile(rf"(?<![\w,-])((?:{prefix}){_CUDA_ROOT}/){old}/?(\"?)(?=\s|$)")

    def repeat(line: str) -> str:
        is_there = re.search(rf"/{new}/?\"?(\s|$)", line)
        return line if is_there else flag.sub(rf"\g<0> \1{new}\2", line)

    return changed(files, _scope(files, entry), _in_code(repeat))


def library_directory(files: Files, entry: str) -> Files:
    """Of the root whose include/ the Makefile names."""
    scope = _scope(files, entry)
    code = "\n".join(_without_comments(files[name]) for name in scope)
    include = re.search(rf"-I ?({_CUDA_ROOT})/include\b", code)
    if not include or f"{include[1]}/lib" in code:
        return {}
    flags = f"-L{include[1]}/lib64 -L{include[1]}/lib"

    def with_flags(line: str) -> str:
        return _CUDA_LIBRARY.sub(lambda library: f"{flags} {library[0]}", line, count=1)

    return changed(files, scope, _in_code(with_flags))


def standard(files: Files, entry: str, year: int) -> Files:
    return changed(files, _scope(files, entry), _in_code(lambda line: with_standard(line, year)))


def _scope(files: Files, entry: str) -> list[str]:
    """The Makefile, what it includes, and those below it if it runs make again."""

    def neighbours(name: str) -> Iterator[str]:
        code = _without_comments(files[name])
        for written in " ".join(_INCLUDE.findall(code)).split():
            literal = [path for path in (beside(name, written), beside(entry, written)) if path in files]
            yield from literal[:1] or ending_in(files, written)
        if _RECURSION.search(code):
            words = set(re.findall(r"[\w.+-]+", code))
            for other in files:
                *directories, base = relative(other, name).split("/")
                if base in ENTRIES and directories and (directories[0] in words or "wildcard" in words):
                    yield other

    return [name for name in reachable(entry, neighbours) if not is_finder(files[name])]


def _root_variables(code: str) -> list[str]:
    used = [before_nvcc or other for before_nvcc, other in _ROOT_VARIABLE.findall(code)]
    return list(dict.fromkeys([*used, *_ROOT_ASSIGNMENT.findall(code)]))


def _with_found_root(line: str) -> str:
    """$(shell) does not see what a Makefile exports before GNU Make 4.4, so it is told where nvcc is."""
    if line.startswith("FIND_CUDA_FIRST"):
        return line
    line = FIXED_ROOT.sub("$(FIND_CUDA_ROOT)", line)
    line = re.sub(rf"\$\(shell {_WHICH_NVCC}\)|`{_WHICH_NVCC}`", "$(FIND_CUDA_NVCC)", line)
    # `where` is for the cmd.exe of Windows, which has no `export`.
    return re.sub(r"\$\(shell (?=(?:\S+ )*?(?:nvcc\b|\$\(NVCC\)))(?!PATH=|where )", _with_path, line)


def _with_path(call: re.Match[str]) -> str:
    return f'{call[0]}export PATH="$(PATH)"; ' if 'export PATH="' not in call.string else call[0]


def _with_supported_architectures(line: str) -> str:
    if re.match(r"\s*(else +)?ifn?eq\b", line) or "cuda_architectures" in line:
        return line
    line = re.sub(
        rf"(?<![\w./])(sm|compute)_({_REFERENCE})(?![\w.$])", r"\1_$(call cuda_architectures,\2)", line
    )
    return ARCHITECTURE.sub(r"\g<kind>_$(call cuda_architectures,\g<number>)", line)


def _in_code(change: Callable[[str], str]) -> Callable[[str], str]:
    """From a change of one line to one of a file, which leaves its comments alone."""
    return lambda text: re.sub(r"^(?:\\.|[^#\n])+", lambda code: change(code[0]), text, flags=re.M)


def _without_comments(text: str) -> str:
    return re.sub(r"(?<!\\)#.*", "", text)


def _include(path: str, makefile: str) -> str:
    return f"include $(dir $(lastword $(MAKEFILE_LIST))){posixpath.normpath(relative(path, makefile))}"


def _starting_with(text: str, lines: list[str]) -> str:
    """Below a comment that heads the file. Every edited file has them, since another may include it."""
    if _WIRED.search(text):
        return text
    heading = re.match(r"(?:#.*\n)+\n+|#!.*\n|", text)
    position = heading.end() if heading else 0
    return text[:position] + "\n".join(lines) + "\n\n" + text[position:]
