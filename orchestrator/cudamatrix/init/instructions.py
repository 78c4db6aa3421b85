"""The build commands that a project's README and install guides give to its users.

They are never run as they stand. A build system takes from them the options that its own files know.
"""

import os
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cudamatrix.init import switches, systems
from cudamatrix.init.tree import Tree, read

_GUIDE = re.compile(r"(?i).*(readme|install|build|compil|getting.?started|quick.?start)[\w-]*")
_GUIDE_SUFFIXES = ("", ".md", ".markdown", ".rst", ".txt", ".adoc")
_OTHER_SYSTEM = re.compile(r"(?i)windows|mac_?os|android|docker|\bios\b")
_MOST_GUIDES = 20
_PROMPT = re.compile(r"^\s*(?:(?:\([\w.-]+\) ?)?(?:[\w.-]+@\S+?)?[$>%]\s+)?")
_INLINE_CODE = re.compile(r"`([^`\n]+)`")
_CLONE = re.compile(r"git clone .*/([\w.-]+)")
_CD_IN_PROSE = re.compile(
    r"\b(?:In|Inside|From|(?i:enter|(?:go|change|move|navigate) (?:in)?to))"
    r" the `+([\w./-]+)`+ (?:sub-?)?(?:directory|folder)"
)
# As in `make -C src`, `cmake -S src`, `cmake ..` and `pip install ./python`.
_DIRECTORY_ARGUMENT = re.compile(r"(?:^| )(?:-[CS] ?|(?<!-B )(?=\.\.?(?:[/ \[]|$)))([\w./-]+)")
_PLACEHOLDER = re.compile(r"<[^<>\n]*>")
_VARIABLE = re.compile(r"([A-Za-z_]\w*)=(.*)", re.S)
_PLAIN = re.compile(r"[\w+][\w.,;:+ -]*", re.A)
_STANDS_FOR_MORE = re.compile(r"(?i)xx|your|\.\.\.")
_NAMES_A_PLACE = re.compile(r"(?i).*(_(DIR|PATH|ROOT|HOME|PREFIX|COMPILER|EXECUTABLE|FILE))|CC|CXX|NVCC")
_OTHER_BACKEND = re.compile(r"(?i)(?<![a-z])(hip|hipblas|rocm|metal|sycl|vulkan|opencl|ocl|musa)(?![a-z])")
_LEAST_CUDA = re.compile(
    r"(?i)\bCUDA(?: toolkit)?[ :*]*(?:version |v)?"
    r"(?:(?:>=|≥) ?(\d\d?)|(\d\d?)[.\dx]*(?:\+| (?:or|and) (?:later|newer|above|higher)))"
)


@dataclass(frozen=True)
class Instruction:
    program: str
    arguments: list[str]
    env: dict[str, str]  # what stands before the program
    directory: str = "."  # of the project that it builds


def instructions(tree: Tree, *programs: str) -> list[Instruction]:
    """Those for the project in this directory. The README's come first."""
    found = []
    for owner in filter(None, (tree, tree.top)):
        for guide in _guides(owner):
            told = _in_guide(owner, guide, programs)
            found += [each for each in told if owner.root / each.directory == tree.root]
    return found


def documented_subdirectory(tree: Tree) -> Path | None:
    """Where the README builds, unless it also builds in the top directory."""
    programs = [program for system in systems.registry() for program in system.programs]
    directories = []
    for readme in _guides(tree)[:1]:
        for each in _in_guide(tree, readme, programs):
            directory = tree.root / each.directory
            if _is_built_with(directory, each.program) and tree.is_main(directory / "file"):
                directories.append(directory)
    return directories[0] if directories and tree.root not in directories else None


def guides_text(tree: Tree) -> str:
    return "\n".join(map(read, _guides(tree)))


def least_cuda(tree: Tree) -> list[str]:
    """The oldest major version that the guides ask for. A higher one may be for a single feature."""
    majors = [int("".join(groups)) for groups in _LEAST_CUDA.findall(guides_text(tree))]
    return [f">={min(majors)}"] if majors else []


def settings_in(words: Iterable[str]) -> dict[str, str]:
    """The words of the form NAME=VALUE."""
    return {match[1]: match[2] for match in map(_VARIABLE.fullmatch, words) if match}


def best_for_cuda(candidates: Iterable[Mapping[str, str]]) -> Mapping[str, str]:
    """Of the settings of several commands, those that a user who wants CUDA would pass.

    A command that leaves the architectures to the project is preferred, since its defaults are under test.
    """
    suitable = [each for each in candidates if not _is_for_another_backend(each)]
    suitable.sort(key=lambda each: (not _selects_cuda(each), any(map(switches.names_architectures, each))))
    return suitable[0] if suitable else {}


def for_cuda(candidates: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """The best command's settings, without paths and placeholders."""
    chosen = {}
    for name, value in best_for_cuda(candidates).items():
        if switches.names_architectures(name) and len(switches.architectures_in(value)) < 2:
            chosen[name] = switches.users_architecture(name, value)  # an example, for them to replace
        elif is_plain(value) and not _NAMES_A_PLACE.fullmatch(name):
            chosen[name] = value
    return chosen


def is_plain(value: str) -> bool:
    """Neither a placeholder, nor a path on the author's machine, nor anything for a shell to expand."""
    return bool(_PLAIN.fullmatch(value)) and not _STANDS_FOR_MORE.search(value)


def _selects_cuda(settings: Mapping[str, str]) -> bool:
    turned_on = [name for name, value in settings.items() if value.lower() in switches.ON]
    return bool(switches.cuda_switches(turned_on)) or "cuda" in map(str.lower, settings.values())


def _is_for_another_backend(settings: Mapping[str, str]) -> bool:
    turned_off = [name for name, value in settings.items() if value.lower() in switches.OFF]
    if switches.cuda_switches(turned_off):
        return True
    for name, value in settings.items():
        if name in turned_off:
            continue
        if _OTHER_BACKEND.search(f"{name}={value}") or switches.turns_cuda_off(name):
            return True
        if value.lower() in ("cpu", "omp", "openmp", "serial") and not _selects_cuda(settings):
            return True
    return False


def _guides(tree: Tree) -> list[Path]:
    guides = []
    for path in tree.files:
        top, *below = path.relative_to(tree.root).parts
        if below and top.lower() not in ("doc", "docs"):
            continue
        is_guide = _GUIDE.fullmatch(path.stem) and path.suffix.lower() in _GUIDE_SUFFIXES
        is_about_the_docs = below and path.stem.lower() == "readme"
        if is_guide and not is_about_the_docs and not _OTHER_SYSTEM.search("/".join([top, *below])):
            guides.append(path)
    return sorted(guides, key=lambda path: path.stem.lower() != "readme")[:_MOST_GUIDES]


def _in_guide(tree: Tree, guide: Path, programs: Sequence[str]) -> Iterator[Instruction]:
    """A `cd` holds to the end of its paragraph or code block."""
    text = re.sub(r"\\[ \t]*\n", " ", read(guide))
    checkouts = {name.lower().removesuffix(".git") for name in (tree.root.name, *_CLONE.findall(text))}
    current = "."
    for line in _CD_IN_PROSE.sub(r"`cd \1`", text).splitlines():
        if not line.strip() or line.lstrip().startswith("```"):
            current = "."
        if not any(program in line for program in ("cd ", *programs)):
            continue
        for each in _parse(line):
            if each.program == "cd" and each.arguments:
                first, _, rest = each.arguments[0].partition("/")
                current = rest if first.lower() in checkouts else posixpath.join(current, each.arguments[0])
            elif each.program in programs:
                yield replace(each, directory=_directory_of(tree, each, current))


def _directory_of(tree: Tree, instruction: Instruction, current: str) -> str:
    """One with no build file is most likely the checkout under another name, or a build tree."""
    argument = _DIRECTORY_ARGUMENT.search(" ".join(instruction.arguments))
    directory = posixpath.normpath(posixpath.join(current, argument[1] if argument else "."))
    is_inside = not directory.startswith(("..", "/"))
    return directory if is_inside and _is_built_with(tree.root / directory, instruction.program) else "."


def _is_built_with(directory: Path, program: str) -> bool:
    names = [name for system in systems.registry() if program in system.programs for name in system.files]
    return any(os.path.isfile(directory / name) for name in names)


def _parse(line: str) -> Iterator[Instruction]:
    """Code blocks are marked in many ways, or not at all, so every line is tried as a command."""
    for code in [*_INLINE_CODE.findall(line), _PROMPT.sub("", line)]:
        lexer = shlex.shlex(_PLACEHOLDER.sub("...", code), posix=True, punctuation_chars=";&|")
        lexer.whitespace_split = True
        try:
            words = list(lexer)
        except ValueError:  # prose, with an apostrophe
            continue
        command: list[str] = []
        for word in [*words, ";"]:
            if word.strip(";&|"):
                command.append(word)
            else:
                yield from _instruction(command)
                command = []


def _instruction(words: list[str]) -> Iterator[Instruction]:
    for position, word in enumerate(words):
        if word in ("sudo", "env", "uv") or _VARIABLE.fullmatch(word):
            continue
        program, arguments = re.sub(r"3[.\d]*$", "", word), words[position + 1 :]
        if program == "python" and arguments[:2] == ["-m", "pip"]:
            program, arguments = "pip", arguments[2:]
        elif program == "python" and arguments[:1] == ["setup.py"]:
            program, arguments = "setup.py", arguments[1:]
        yield Instruction(program.removeprefix("./"), arguments, settings_in(words[:position]))
        return
