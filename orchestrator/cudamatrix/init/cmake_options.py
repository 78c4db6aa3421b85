"""Chooses the -D options with which a CMake project's users build its CUDA."""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path

from cudamatrix.init import switches
from cudamatrix.init.cmake_language import Command, Reader
from cudamatrix.init.cmake_presets import preset_variables
from cudamatrix.init.draft import Draft
from cudamatrix.init.instructions import best_for_cuda, for_cuda, instructions
from cudamatrix.init.libraries import is_provided
from cudamatrix.init.tree import Tree, read
from cudamatrix.text import listed

_DEFINE = re.compile(r"(?:-D|\S*cmake\.define\.)(\w+)(?::\w+)?=(.*)")
_NOT_CONFIGURING = re.compile(r"--(build|install|version|help|list)|-[EPA]$|Visual Studio|Xcode|.*TOOLCHAIN")
_CMAKES_OWN = re.compile(r"BUILD_SHARED_LIBS|CMAKE_(BUILD_TYPE|CUDA_ARCHITECTURES|\w+_STANDARD|POLICY_\w+)")
_BACKEND = re.compile(r"(?!CMAKE_|\w*STATIC)\w*(BACKENDS?|RUNTIME|DEVICE|PLATFORM)")
_AUXILIARY_OPTION = re.compile(
    r"(?i)(?!.*(NO|SKIP|DISABLE|INSTALL)_)(\w+_)?(TESTS?|TESTING|EXAMPLES?|SAMPLES|BENCHMARKS?|DOCS?)"
)
_DOWNLOADS = ("fetchcontent_declare", "externalproject_add", "cpmaddpackage", "cpmfindpackage", "file")
# These ask through cudart, which a simulated GPU cannot answer.
_ASKS_THE_GPU = re.compile(
    r"(?i)^(?!set_property|.*march).*(arch|sm\b).*\b(native|auto)\b"
    r"|^try_run\(.*(cuda|capab|gpu)|nvcc.* --?run\b|cudaGetDeviceProperties",
    re.M,
)


def documented(tree: Tree) -> tuple[list[str], dict[str, str], dict[str, str]]:
    """The options for the README's preset or generator, the preset's variables, and the command's defines."""
    commands = []
    for each in instructions(tree, "cmake"):
        has_path_or_option = any(word.startswith(("-", ".")) for word in each.arguments)
        if has_path_or_option and not any(map(_NOT_CONFIGURING.match, each.arguments)):
            commands.append(each.arguments)
    has_ninja = commands and {"Ninja", "-GNinja"}.intersection(commands[0])
    generator = ["-G", "Ninja"] if has_ninja else []

    candidates: list[tuple[list[str], dict[str, str], dict[str, str]]] = []
    for arguments in commands:
        preset = _preset_in(arguments)
        if preset is None:
            candidates.append((generator, {}, defines_in(arguments)))
        elif (variables := preset_variables(tree.root, preset)) is not None:
            candidates.append((["--preset", preset], variables, defines_in(arguments)))
    settings = [given | defines for _, given, defines in candidates]
    best = dict(best_for_cuda(settings))
    return candidates[settings.index(best)] if best in settings else (generator, {}, {})


def _preset_in(words: list[str]) -> str | None:
    for before, word in pairwise(["", *words]):
        if before == "--preset" or word.startswith("--preset="):
            return word.removeprefix("--preset=")
    return None


def defines_in(words: list[str]) -> dict[str, str]:
    joined = [
        f"-D{word}" if before == "-D" else word for before, word in zip(["", *words], words, strict=False)
    ]
    return {match[1]: match[2] for match in map(_DEFINE.fullmatch, joined) if match}


def choose(
    tree: Tree, draft: Draft, root: Path, given: Mapping[str, str], told: Iterable[Mapping[str, str]]
) -> dict[str, str]:
    """What the README says, what turns CUDA on, and what the project refuses to go without."""
    own_files = "\n".join(map(read, tree.named("CMakeLists.txt", "*.cmake")))
    defines = {}
    for name, value in for_cuda(told).items():
        is_known = _CMAKES_OWN.fullmatch(name) or re.search(rf"\b{name}\b", own_files)
        if is_known and (value.lower() in switches.OFF or not _AUXILIARY_OPTION.fullmatch(name)):
            defines[name] = value
    if defines:
        draft.explain("run", f"Users are told to pass {listed(list(defines))}.")

    switch = _cuda_defines(Reader(root, {**given, **defines}).commands(), {**given, **defines})
    if switch:
        draft.explain("run", f"CUDA is built only with {listed(list(switch))}.")
    defines |= switch
    defines |= _required_defines(draft, Reader(root, {**given, **defines}).commands(), {**given, **defines})
    if draft.builds_auxiliary:
        defines |= _auxiliary_defines(tree, draft, root, {**given, **defines})
    return defines


def _cuda_defines(commands: list[Command], given: Mapping[str, str]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for command in commands:
        if setting := command.setting():
            settings.setdefault(*setting)
    if switches.cuda_switches(name for name, value in given.items() if value.lower() in switches.ON):
        return {}
    if "cuda" in map(str.lower, given.values()):
        return {}
    # The first is the project's own, and the rest are its parts' or its dependencies'.
    for name in switches.cuda_switches(settings)[:1]:
        return {} if settings[name].lower() in switches.ON else {name: "ON"}
    # A choice of backends, which its description or its STRINGS property lists.
    for name in filter(_BACKEND.fullmatch, settings):
        mentions = [" ".join(command.arguments) for command in commands if name in command.arguments]
        if choices := re.findall(r"\bcuda\b", " ".join(mentions), re.I):
            return {name: choices[-1]}  # the last is the likeliest to be a comparison, with its exact case
    return dict.fromkeys(switches.cuda_switches(_undeclared(commands))[:1], "ON")


def _undeclared(commands: list[Command]) -> list[str]:
    """The variables that are tested and never set."""
    assigned: list[str] = []
    tested: list[str] = []
    for command in commands:
        if command.name == "set":
            assigned += command.arguments[:1]
        elif command.name in ("if", "elseif"):
            tested += filter(str.isidentifier, command.arguments)
    return [word for word in tested if "_" in word and word not in assigned]


def _required_defines(draft: Draft, commands: list[Command], given: Mapping[str, str]) -> dict[str, str]:
    """Values for the variables that the project stops without."""
    defines = {}
    for name, description in _required(commands).items():
        if name in given:
            continue
        if switches.names_architectures(name):
            defines[name] = switches.users_architecture(name, description)
        elif name == "CMAKE_CUDA_COMPILER":
            draft.needs_nvcc_on_path = True
        elif choice := _cuda_choice(name, commands):
            defines[name] = choice
    if defines:
        draft.explain("run", f"The project stops without {listed(list(defines))}.")
    return defines


def _required(commands: list[Command]) -> dict[str, str]:
    """By name, with what the project says of each."""
    required = {}
    for command in commands:
        if command.name == "message" and command.arguments[:1] == ["FATAL_ERROR"]:
            match command.conditions:
                # CMake fills in its own variables, so a test of one is about the machine.
                case [["NOT", "DEFINED", name] | ["NOT", name]] if not name.startswith("CMAKE_"):
                    required[name] = " ".join(command.arguments)
        elif command.name.endswith("_required") and command.arguments:  # a macro of the project's
            required[command.arguments[0]] = " ".join(command.arguments)
    return {name: text for name, text in required.items() if name.isidentifier()}


def _cuda_choice(name: str, commands: list[Command]) -> str | None:
    """The project's word for CUDA, if it stands among the choices, as in register_model(cuda ...)."""
    for command in commands:
        if name in command.arguments or command.name.endswith(f"_{name.lower()}"):
            for argument in command.arguments:
                if argument.lower() == "cuda":
                    return argument
    return None


def _auxiliary_defines(tree: Tree, draft: Draft, root: Path, defines: dict[str, str]) -> dict[str, str]:
    """Tests and examples stay as the project has them, unless they need what a cell cannot have."""

    def commands(options: Mapping[str, str]) -> list[Command]:
        return Reader(root, {**defines, **options}).commands()

    defaults = {}
    for command in commands({}):
        setting = command.setting()
        if setting and _AUXILIARY_OPTION.fullmatch(setting[0]) and not tree.is_vendored(command.file):
            defaults[setting[0]] = setting[1].lower()
    off = {name: "OFF" for name in defaults if defaults[name] not in switches.OFF and name not in defines}
    least = _outside_needs(commands(off))
    for name in list(off):
        others = {other: "OFF" for other in off if other != name}
        if _outside_needs(commands(others)) <= least:
            off = others
    # They are all that a header-only library compiles.
    by_default = commands(off)
    if not names_kernels(tree, by_default) and not _builds_on_the_toolkit(by_default):
        for name in sorted(defaults, key=lambda name: _outside_needs(commands(off | {name: "ON"}))):
            if names_kernels(tree, commands(off | {name: "ON"})):
                draft.explain("run", f"No .cu file is compiled without {name}.")
                return off | {name: "ON"}
    if off:
        draft.explain("run", f"Unlike users, it leaves out what needs a download: {listed(list(off))}.")
    return off


def _builds_on_the_toolkit(commands: list[Command]) -> bool:
    """Whether a library with code of its own, which may all be C++, links the toolkit's."""
    libraries = [command.arguments for command in commands if command.name == "add_library"]
    has_code = any(not {"INTERFACE", "ALIAS", "IMPORTED"}.intersection(each) for each in libraries)
    return has_code and any(word.startswith("CUDA::") for command in commands for word in command.arguments)


def _outside_needs(commands: list[Command]) -> int:
    """The number of downloads, empty submodules and packages that we do not know."""
    count = 0
    for command in commands:
        first = "".join(command.arguments[:1])
        if command.name == "find_package":
            count += "REQUIRED" in command.arguments and not is_provided(first)
        elif command.name == "add_subdirectory":
            count += "$" not in first and not read(command.file.parent / first / "CMakeLists.txt")
        else:
            count += is_download(command, commands)
    return count


def is_download(command: Command, commands: list[Command]) -> bool:
    line = " ".join(command.arguments)
    if command.name not in _DOWNLOADS or not re.search(r"GIT(HUB)?_REPOSITORY|\bURL\b|^DOWNLOAD|^gh:", line):
        return False
    return command.name != "fetchcontent_declare" or not _is_never_populated(command.arguments[0], commands)


def _is_never_populated(content: str, commands: list[Command]) -> bool:
    """Whether that happens only inside macros that nothing calls."""
    called = {command.name for command in commands}
    places, macro = [], None
    for command in commands:
        if command.name in ("macro", "function", "endmacro", "endfunction"):
            macro = None if command.name.startswith("end") else "".join(command.arguments[:1]).lower()
        elif re.fullmatch("fetchcontent_(populate|makeavailable)", command.name):
            places += [macro] * (content in command.arguments)
    return bool(places) and all(macro and macro not in called for macro in places)


def given_architectures(given: Mapping[str, str]) -> dict[str, str]:
    """Those of a preset or of pyproject.toml outrank the project's defaults, as they do for users."""
    architectures = {}
    for name, value in given.items():
        if switches.names_architectures(name) and value and "$" not in value:
            architectures[name] = switches.ARCHITECTURE if value.lower() == "native" else value
    return architectures


def choose_architectures(draft: Draft, commands: list[Command], defines: dict[str, str]) -> dict[str, str]:
    """Returns the defines that narrow the project's own list to one architecture.

    Where the project would ask the user's GPU instead, `defines` gains the answer.
    """
    one = _architecture_defines(commands)
    settings = dict(filter(None, map(Command.setting, commands)))
    defaults = [f"set({name} {value})" for name, value in settings.items() if name in one]
    evidence = "\n".join([draft.code, *defaults])
    if told := [name for name in defines if switches.names_architectures(name)]:
        draft.is_told_architecture = True
        several = [name for name in told if switches.differs_from_one(defines[name])]
        return {name: switches.users_architecture(name, defines[name]) for name in several}
    if switches.differs_from_one("\n".join(defaults)):
        return one
    if _ASKS_THE_GPU.search(evidence):
        if "cuda_select_nvcc_arch_flags(" in draft.code:  # FindCUDA's, which keeps its answer there
            one = {"CUDA_GPU_DETECT_OUTPUT": switches.DOTTED_ARCHITECTURE}
        if not one:
            draft.simulate_gpu("The build asks which GPU the machine has.")
            return {}
        defines |= one
        draft.is_told_architecture = True
        draft.explain(
            "run", f"The project would ask the user's GPU, and {listed(list(one))} stands for that."
        )
        return {}
    if "nvidia-smi" in evidence:  # which a simulated GPU answers
        return {}
    if switches.differs_from_one(evidence):
        return one
    if blank := [name for name in one if settings.get(name) == ""]:
        defines |= {name: one[name] for name in blank}
        draft.explain("run", f"{listed(blank)} has no default, and stands for the user's GPU.")
    return {}


def _architecture_defines(commands: list[Command]) -> dict[str, str]:
    defines = {}
    for command in commands:
        if setting := command.setting():
            if value := switches.one_architecture(*setting):
                defines[setting[0]] = value
        elif command.name == "if":
            # Such a project fills in a list of its own when the user gives none.
            for name in command.arguments:
                if name.endswith("CUDA_ARCHITECTURES") and name.isidentifier():
                    defines.setdefault(name, switches.ARCHITECTURE)
    return defines


def compiles_cuda(commands: list[Command]) -> bool:
    for command in commands:
        if command.name in ("project", "enable_language") and "CUDA" in command.arguments:
            return True
        if command.name.startswith(("cuda_add_", "cuda_compile", "cuda_wrap_srcs")):
            return True
    return False


def names_kernels(tree: Tree, commands: list[Command]) -> bool:
    """Some projects enable the language only to find the toolkit, or list *.cu only for a formatter."""
    for command in commands:
        kernels = tree.kernels if tree.is_auxiliary(command.file) else tree.own_kernels
        for argument in command.arguments:
            if argument.endswith(".cu") and (kernels or tree.is_auxiliary(tree.root / argument)):
                return True
        if command.name == "aux_source_directory" and kernels and compiles_cuda(commands):
            return True
    return False
