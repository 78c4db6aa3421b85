"""Lists the commands that a CMake project may run on Linux, as far as reading can tell."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from cudamatrix.init.switches import OFF
from cudamatrix.init.tree import read

_TOKEN = re.compile(
    r"#\[(=*)\[.*?(?:\]\1\]|\Z)|#[^\n]*"  # comments, the only tokens with no named group
    r"|\[(=*)\[(?P<bracketed>.*?)(?:\]\2\]|\Z)"
    r'|"(?P<quoted>(?:\\.|[^"\\])*)"?'
    r'|(?P<bare>[()]|(?:\\.|[^\s()"#])+)',
    re.S,
)
_FALSE = re.compile("|".join([*OFF, "ignore", "(.*-)?notfound"]), re.I)
_PLATFORM = {"UNIX": "ON", "LINUX": "ON", "PROJECT_IS_TOP_LEVEL": "ON", "CMAKE_SYSTEM_NAME": "Linux"}
_PLATFORM |= dict.fromkeys(("WIN32", "MSVC", "MINGW", "APPLE", "ANDROID", "IOS", "EMSCRIPTEN"), "OFF")
_SWITCH = re.compile(r"(?!CMAKE_)(\w+_)?(ENABLE|BUILD|WITH|USE)_\w+")
_FILE_PLACES = ("CMAKE_CURRENT_LIST_DIR", "CMAKE_CURRENT_FUNCTION_LIST_DIR")
_JOINTS = {"AND", "OR"}
_DEEPEST = 30  # files that include one another


@dataclass(frozen=True)
class Command:
    name: str
    arguments: list[str]
    file: Path
    conditions: list[list[str]]  # of the blocks around it whose outcome is unknown, outermost first

    def setting(self) -> tuple[str, str] | None:
        """The name and default of what a user can set with -D, if this declares one."""
        if not self.arguments:
            return None
        if self.name == "include" and self.arguments[0] == "CTest":
            return "BUILD_TESTING", "ON"
        if self.name.endswith("option"):  # projects wrap option() in macros of their own
            return self.arguments[0], self.arguments[2] if len(self.arguments) > 2 else "OFF"
        if self.name == "set" and "CACHE" in self.arguments and "INTERNAL" not in self.arguments:
            return self.arguments[0], ";".join(self.arguments[1 : self.arguments.index("CACHE")])
        return None


@dataclass
class _Block:
    """An if() and its branches. None stands for an outcome that cannot be known."""

    condition: list[str]
    taken: bool | None
    settled: bool | None = False  # whether an earlier branch was taken


class Reader:
    """Follows add_subdirectory() and include(), and passes over the branches that options rule out."""

    def __init__(self, root: Path, defines: Mapping[str, str]) -> None:
        self._root = root
        self._values: dict[str, str | None] = {**_PLATFORM, **defines}
        self._candidates: defaultdict[str, list[str]] = defaultdict(list)
        self._blocks: list[_Block] = []
        self._seen: set[Path] = set()
        self._module_directories = [root / "cmake"]

    def commands(self) -> list[Command]:
        places = dict.fromkeys(("CMAKE_SOURCE_DIR", "CMAKE_CURRENT_SOURCE_DIR"), self._root)
        return list(self._read(self._root / "CMakeLists.txt", places, 0))

    def _read(self, file: Path, inherited: dict[str, Path], depth: int) -> Iterator[Command]:
        text = read(file)
        if not text or file.resolve() in self._seen or depth > _DEEPEST:
            return
        self._seen.add(file.resolve())
        # The directories that CMake's own variables stand for, which each file inherits.
        places = inherited | dict.fromkeys(_FILE_PLACES, file.parent)
        directory = places["CMAKE_CURRENT_SOURCE_DIR"]
        for name, written in _parse(text):
            arguments = [self._expand(argument, places) for argument in written]
            if name in ("if", "elseif") and written[1:2] == ["STREQUAL"]:
                arguments[0] = written[0].strip("${}")  # the same to CMake, and it keeps the variable's name
            self._branch(name, arguments)
            around = self._blocks[:-1] if name in ("if", "elseif") else self._blocks
            if any(block.taken is False for block in around):
                continue
            unknown = [block.condition for block in around if block.taken is None]
            command = Command(name, arguments, file, unknown)
            yield command
            if not arguments:
                continue
            self._assign(command)
            if name == "project":
                places["PROJECT_SOURCE_DIR"] = places[f"{arguments[0]}_SOURCE_DIR"] = directory
                self._values["PROJECT_NAME"] = arguments[0]
            elif name == "add_subdirectory":
                for child in self._subdirectories(directory, arguments[0]):
                    yield from self._read_subdirectory(child, places, depth + 1)
            # A project's own copy of a Find module names everything that it could ever find.
            elif name == "include" and not Path(arguments[0]).name.startswith("Find"):
                modules = [each / f"{arguments[0]}.cmake" for each in self._module_directories]
                for path in (*self._for_cuda(directory, arguments[0]), *modules):
                    yield from self._read(path, places, depth + 1)

    def _read_subdirectory(
        self, directory: Path, inherited: dict[str, Path], depth: int
    ) -> Iterator[Command]:
        """What it sets holds only inside it, unless that goes to the cache."""
        places = inherited | {"CMAKE_CURRENT_SOURCE_DIR": directory}
        commands = list(self._read(directory / "CMakeLists.txt", places, depth))
        for command in commands:
            if command.name == "set" and command.arguments and "CACHE" not in command.arguments:
                self._values[command.arguments[0]] = None
        yield from commands

    def _subdirectories(self, directory: Path, argument: str) -> list[Path]:
        """For a variable of unknown value: all that it was ever set to, and any directory named for CUDA."""
        if "$" not in argument:
            return [directory / argument]
        candidates = self._candidates[argument.strip("${}")]
        return [directory / each for each in candidates] + sorted(directory.glob("*cuda*"))

    def _for_cuda(self, directory: Path, argument: str) -> list[Path]:
        """In a path such as src/${BACKEND}/flags.cmake, a variable of unknown value is taken for CUDA."""
        written = self._candidates.get(argument.strip("${}"), []) if argument.startswith("$") else []
        return [directory / re.sub(r"\$\{\w+\}", "cuda", each) for each in written or [argument]]

    def _expand(self, argument: str, places: Mapping[str, Path]) -> str:
        def value(reference: re.Match[str]) -> str:
            name = reference[1]
            if name in places:
                return str(places[name])
            known = self._values.get(name)
            return known if known and len(known) < 200 else reference[0]

        return re.sub(r"\$\{(\w+)\}", value, argument)

    def _assign(self, command: Command) -> None:
        name, *values = command.arguments
        setting = command.setting()
        if "CMAKE_MODULE_PATH" in command.arguments:
            self._module_directories += [self._root / each.rpartition(";")[2] for each in values]
        elif setting and "FORCE" not in values:
            self._values.setdefault(setting[0], None if command.conditions else setting[1])
        elif command.name in ("set", "unset"):
            value = ";".join(values[: values.index("CACHE")] if "CACHE" in values else values)
            self._values[name] = value if values and not command.conditions else None
            self._candidates[name].append(value)
        elif command.name in ("list", "string") and values:
            # Which argument names the output depends on the subcommand.
            outputs = [values[0], values[-1], *(each for each in values if each in self._values)]
            self._values |= dict.fromkeys(outputs if command.name == "string" else values[:1])
        elif command.name not in ("if", "elseif"):  # a macro may set it
            self._values.setdefault(name, None)

    def _branch(self, name: str, arguments: list[str]) -> None:
        if name == "if":
            self._blocks.append(_Block(arguments, self._holds(arguments)))
        elif name in ("function", "macro", "foreach", "while"):
            self._blocks.append(_Block([], None))
        elif name in ("endif", "endfunction", "endmacro", "endforeach", "endwhile") and self._blocks:
            self._blocks.pop()
        elif name in ("elseif", "else") and self._blocks:
            block = self._blocks[-1]
            block.settled = _any([block.settled, block.taken])
            block.condition = arguments if name == "elseif" else []
            holds = self._holds(arguments) if name == "elseif" else True
            block.taken = _not(_any([block.settled, _not(holds)]))

    def _holds(self, condition: list[str]) -> bool | None:
        # CMake does not give AND the usual precedence: `1 OR 1 AND 0` is false.
        if "(" in condition or _JOINTS.issubset(condition):
            return None
        if _JOINTS.intersection(condition):
            groups = groupby(condition, _JOINTS.__contains__)
            outcomes = [self._holds(list(words)) for is_joint, words in groups if not is_joint]
            return _any(outcomes) if "OR" in condition else _not(_any([_not(each) for each in outcomes]))
        match condition:
            case ["NOT", *rest]:
                return _not(self._holds(rest))
            case ["DEFINED", name] if self._values.get(name) is not None:
                return True
            case [name] if name not in self._values and _SWITCH.fullmatch(name):
                return False  # only the user could have set it
            case [name]:
                value = name if name in ("ON", "OFF", "0", "1") else self._values.get(name)
                return None if value is None or "$" in value else not _FALSE.fullmatch(value)
            case [name, "STREQUAL", literal] if (value := self._values.get(name)) is not None:
                return None if "$" in value + literal or literal in self._values else value == literal
        return None


def _parse(text: str) -> Iterator[tuple[str, list[str]]]:
    name, depth = "", 0
    arguments: list[str] = []
    for match in _TOKEN.finditer(text):
        token = match[0]
        if not match.lastgroup:
            continue
        if depth == 0:
            if token == "(":
                depth, arguments = 1, []
            else:
                name = token.lower()
            continue
        depth += {"(": 1, ")": -1}.get(token, 0)
        if depth == 0:
            yield name, arguments
        else:
            arguments.append(match[match.lastgroup])


def _any(outcomes: list[bool | None]) -> bool | None:
    if True in outcomes:
        return True
    return None if None in outcomes else False


def _not(outcome: bool | None) -> bool | None:
    return None if outcome is None else not outcome
