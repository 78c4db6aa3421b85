"""What a CMake project needs, whether it is built directly or through pip."""

import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.specifiers import SpecifierSet

from cudamatrix.catalogue import tables
from cudamatrix.init import switches
from cudamatrix.init.cmake_language import Command, Reader
from cudamatrix.init.draft import Draft
from cudamatrix.init.libraries import add_dependency
from cudamatrix.init.systems import BuildSystem
from cudamatrix.init.tree import Tree
from cudamatrix.model.errors import InputError
from cudamatrix.versions import numbers

_OLDEST = ">=3.23"  # the last before FindCUDAToolkit changed; `sweep` goes further back
_VERSION = r"[0-9]+(?:\.[0-9]+)*"
_CUDA_VERSION = re.compile(r"(\$\{)?(CMAKE_CUDA_COMPILER|CUDAToolkit|CUDA)_VERSION(_STRING|_MAJOR)?\}?")
_ACCEPTED_UNLESS = {"LESS": ">=", "GREATER_EQUAL": "<"}
_DOWNLOADS = ("fetchcontent_declare", "externalproject_add", "cpmaddpackage", "cpmfindpackage", "file")
_BACKEND = re.compile(r"(?!CMAKE_)\w*(BACKENDS?|RUNTIME|DEVICE|PLATFORM)")
_AUXILIARY_OPTION = re.compile(
    r"(?!.*(NO|SKIP|DISABLE|INSTALL)_)(\w+_)?(TESTS?|TESTING|EXAMPLES?|SAMPLES|BENCHMARKS?|DOCS?)"
)
_BOOST_LIBRARIES = re.compile(
    "atomic|chrono|context|date_time|filesystem|graph|iostreams|log|program_options|python|random|regex"
    "|serialization|system|thread|timer"
)
_TORCH_PREFIX = "-DCMAKE_PREFIX_PATH=\"$(python -c 'import torch; print(torch.utils.cmake_prefix_path)')\""


def draft_cmake(tree: Tree) -> Draft:
    draft = Draft(tree.root.name, "CMake")
    for command in Reader(tree.root, {}).commands():
        if command.name == "project" and command.arguments and "$" not in command.arguments[0]:
            draft.name = command.arguments[0]
            break
    options = study_cmake(tree, draft, tree.root, given={}, limits=[])
    configure = shlex.join(["cmake", "-S", ".", "-B", "build", "-G", "Ninja", *options])
    if draft.torch is not None:
        configure += f" {_TORCH_PREFIX}"
    draft.run = [configure, "cmake --build build"]
    draft.check = "ctest --test-dir build --output-on-failure"
    return draft


def study_cmake(
    tree: Tree, draft: Draft, root: Path, given: Mapping[str, str], limits: Iterable[str]
) -> list[str]:
    """Returns the -D options that build CUDA, for one architecture, beyond the defines that are `given`."""
    defines = _cuda_defines(Reader(root, given).commands(), given)
    if defines:
        draft.explain("run", f"CUDA is built only with {' and '.join(defines)}.")
    if draft.builds_auxiliary:
        defines |= _auxiliary_defines(tree, draft, root, defines)
    commands = Reader(root, {**given, **defines}).commands()
    architectures = _architecture_defines(commands)
    draft.has_architecture_switch |= bool(architectures)
    draft.cmakes = _versions(root, commands, limits)
    draft.set_variable("CUDAARCHS", switches.ARCHITECTURE, "One GPU architecture is enough.")
    built = [command for command in commands if _is_built(command, draft, tree)]
    draft.runs_nvcc |= _compiles_cuda(built) and _names_kernels(tree, built)
    for command in built:
        _study(command, draft, tree)
    return [f"-D{name}={value}" for name, value in (defines | architectures).items()]


def _is_built(command: Command, draft: Draft, tree: Tree) -> bool:
    """Tests and examples count only when nothing may switch them off."""
    return not tree.is_auxiliary(command.file) or (draft.builds_auxiliary and not command.conditions)


def _cuda_defines(commands: list[Command], given: Mapping[str, str]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for command in commands:
        if setting := command.setting():
            settings.setdefault(*setting)
    if switches.cuda_switches(name for name, value in given.items() if value.lower() in switches.ON):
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


def _auxiliary_defines(tree: Tree, draft: Draft, root: Path, defines: dict[str, str]) -> dict[str, str]:
    """Tests and examples bring dependencies, but they are all that a header-only library compiles."""
    defaults = {}
    for command in Reader(root, defines).commands():
        setting = command.setting()
        if setting and _AUXILIARY_OPTION.fullmatch(setting[0]) and not tree.is_vendored(command.file):
            defaults[setting[0]] = setting[1].lower()
    all_off = {name: "OFF" for name, default in defaults.items() if default not in switches.OFF}
    if _names_kernels(tree, Reader(root, defines | all_off).commands()):
        draft.builds_auxiliary = not defaults
        return all_off
    for name in defaults:
        only_one = all_off | {name: "ON"}
        if _names_kernels(tree, Reader(root, defines | only_one).commands()):
            draft.explain("run", f"No .cu file is compiled without {name}.")
            return only_one
    return {}


def _architecture_defines(commands: list[Command]) -> dict[str, str]:
    defines = {}
    for command in commands:
        if setting := command.setting():
            if value := switches.one_architecture(*setting):
                defines[setting[0]] = value
        elif command.name == "if":
            # Such a project fills in a list of its own when the user gives none, whatever CUDAARCHS says.
            for name in command.arguments:
                if name.endswith("CUDA_ARCHITECTURES") and name.isidentifier():
                    defines.setdefault(name, switches.ARCHITECTURE)
    return defines


def _compiles_cuda(commands: list[Command]) -> bool:
    for command in commands:
        if command.name in ("project", "enable_language") and "CUDA" in command.arguments:
            return True
        if command.name.startswith(("cuda_add_", "cuda_compile", "cuda_wrap_srcs")):
            return True
    return False


def _names_kernels(tree: Tree, commands: list[Command]) -> bool:
    """Some projects enable the language only to find the toolkit."""
    for command in commands:
        names_one = any(argument.endswith(".cu") for argument in command.arguments)
        if names_one or (command.name == "aux_source_directory" and _compiles_cuda(commands)):
            return bool(tree.kernels)
    return False


def _study(command: Command, draft: Draft, tree: Tree) -> None:
    name, arguments = command.name, command.arguments
    if name == "message":
        if arguments[:1] == ["FATAL_ERROR"] and command.conditions:
            draft.cuda_limits += _limits_of_refusal(command.conditions[-1])
        return
    if name.endswith("option") or name in ("if", "elseif") or not arguments:
        return
    if name == "set" and "CACHE" in arguments:
        arguments = arguments[: arguments.index("CACHE")]  # the rest is its description
    line = " ".join(arguments)
    draft.code += f"{name}({line})\n"
    if name == "find_package":
        _find_package(command, draft, tree)
    elif name in ("pkg_check_modules", "pkg_search_module"):
        for module in filter(str.islower, arguments[1:]):
            add_dependency(draft, re.split("[<>=]", module)[0], required="REQUIRED" in arguments)
    elif name in ("project", "enable_language") and "Fortran" in arguments:
        draft.packages.append("gfortran")
    elif name in _DOWNLOADS and re.search(r"GIT(HUB)?_REPOSITORY|\bURL\b|^DOWNLOAD|^gh:", line):
        draft.network = True
        draft.explain("network", "CMake downloads dependencies. A cell with the network is never cached.")
    elif "native" in arguments and "CUDA_ARCHITECTURES" in line and not draft.has_architecture_switch:
        draft.simulate_gpu("The architecture `native` is that of the machine's GPU.")


def _limits_of_refusal(condition: list[str]) -> list[str]:
    match condition:
        case [variable, comparison, version] if _CUDA_VERSION.fullmatch(variable):
            operator = _ACCEPTED_UNLESS.get(comparison.removeprefix("VERSION_"))
            if operator and re.fullmatch(_VERSION, version):
                return [operator + version]
    return []


def _find_package(command: Command, draft: Draft, tree: Tree) -> None:
    package, *rest = command.arguments
    if package in ("CUDA", "CUDAToolkit") and rest and re.fullmatch(_VERSION, rest[0]):
        draft.cuda_limits.append(f">={rest[0]}")
    elif package == "Torch" and draft.torch is None:
        draft.torch = SpecifierSet()
    elif package == "Boost":
        for library in filter(_BOOST_LIBRARIES.fullmatch, rest):
            draft.packages.append(f"libboost-{library.replace('_', '-')}-dev")
        if "unit_test_framework" in rest:
            draft.packages.append("libboost-test-dev")
    elif package.startswith("Python") and "NumPy" in rest:
        draft.requires.append("numpy")
    from_pip = any(each.lower().startswith(package.lower()) for each in draft.requires)
    required = "REQUIRED" in rest
    if not from_pip and (required or not tree.is_vendored(command.file)) and "QUIET" not in rest:
        add_dependency(draft, package, required=required and not command.conditions and "$" not in package)


def _versions(root: Path, commands: list[Command], limits: Iterable[str]) -> list[str]:
    clauses = list(limits)
    for command in commands:
        if command.name != "cmake_minimum_required":
            continue
        if versions := re.findall(_VERSION, " ".join(command.arguments)):
            clauses.append(f">={versions[0]}")
            if numbers(versions[-1]) < (3, 5):  # CMake 4 refuses such a project
                clauses.append("<4")
    try:
        return oldest_and_newest(SpecifierSet(",".join(clauses)))
    except ValueError as error:
        raise InputError(f"{root}: the project's CMake version is not valid: {error}") from None


def oldest_and_newest(accepted: SpecifierSet) -> list[str]:
    """The last patch of the oldest series, and the newest release."""
    known = tables.cmake_versions()
    versions = list((accepted & _OLDEST).filter(known)) or list(accepted.filter(known))
    if not versions:
        raise InputError(
            f"the project asks for CMake {accepted}, and the known releases are {known[0]} to {known[-1]}",
            "Check cmake_minimum_required, or upgrade cudamatrix.",
        )
    series = numbers(versions[0])[:2]
    oldest = [version for version in versions if numbers(version)[:2] == series][-1]
    return list(dict.fromkeys([oldest, versions[-1]]))


SYSTEM = BuildSystem(20, ("CMakeLists.txt",), draft_cmake, builds_subdirectories=True)
