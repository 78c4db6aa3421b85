"""What a CMake project needs, whether it is built directly or through pip."""

import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.specifiers import SpecifierSet

from cudamatrix.catalogue import tables
from cudamatrix.init import cmake_options
from cudamatrix.init.cmake_language import Command, Reader
from cudamatrix.init.draft import Draft
from cudamatrix.init.libraries import add_dependency, included_headers
from cudamatrix.init.systems import BuildSystem
from cudamatrix.init.tree import Tree
from cudamatrix.model.errors import InputError
from cudamatrix.versions import numbers

_OLDEST = ">=3.23"  # the last before FindCUDAToolkit changed; `sweep` goes further back
_VERSION = r"[0-9]+(?:\.[0-9]+)*"
_CUDA_VERSION = re.compile(r"(\$\{)?(CMAKE_CUDA_COMPILER|CUDAToolkit|CUDA)_VERSION(_STRING|_MAJOR)?\}?")
_ACCEPTED_UNLESS = {"LESS": ">=", "GREATER_EQUAL": "<"}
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
    leading, given, told = cmake_options.documented(tree)
    options, one_architecture = study_cmake(tree, draft, tree.root, given=given, told=[told], limits=[])
    if "--preset" in leading:  # an older CMake may not know the file's format
        draft.cmakes = draft.cmakes[-1:]
    configure = shlex.join(["cmake", "-S", ".", "-B", "build", *leading, *options])
    if draft.needs_nvcc_on_path:
        configure += ' -DCMAKE_CUDA_COMPILER="$(command -v nvcc)"'
    if draft.torch is not None:
        configure += f" {_TORCH_PREFIX}"
    draft.run = [configure, 'cmake --build build -j "$(nproc)"']
    draft.variant.options += map(shlex.quote, one_architecture)
    draft.check = "ctest --test-dir build --output-on-failure"
    return draft


def study_cmake(
    tree: Tree,
    draft: Draft,
    root: Path,
    given: Mapping[str, str],
    told: Iterable[Mapping[str, str]],
    limits: Iterable[str],
) -> tuple[list[str], list[str]]:
    """Returns the -D options of the users' build, and those that narrow it to one architecture.

    CMake gets the defines that are `given` in any case. `told` has those of each command in the README.
    """
    defines = cmake_options.given_architectures(given) | cmake_options.choose(tree, draft, root, given, told)
    commands = Reader(root, {**given, **defines}).commands()
    draft.cmakes = _versions(root, commands, limits)
    built = [each for each in commands if draft.builds_auxiliary or not tree.is_auxiliary(each.file)]
    draft.builds_auxiliary &= any(tree.is_auxiliary(command.file) for command in built)
    draft.runs_nvcc |= cmake_options.compiles_cuda(built) and cmake_options.names_kernels(tree, built)
    for command in built:
        _study(command, draft, tree, cmake_options.is_download(command, built))
    one_architecture = cmake_options.choose_architectures(draft, built, defines)
    added = {name: value for name, value in defines.items() if given.get(name) != value}
    return _as_options(added), _as_options(one_architecture)


def _as_options(defines: Mapping[str, str]) -> list[str]:
    return [f"-D{name}={value}" for name, value in defines.items()]


def _study(command: Command, draft: Draft, tree: Tree, downloads: bool) -> None:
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
    elif downloads:
        draft.network = True
        draft.explain("network", "CMake downloads dependencies. A cell with the network is never cached.")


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
        # Lua's Torch has the same name.
        headers = included_headers(tree, draft)
        if "REQUIRED" in rest or any(header.startswith(("torch/", "ATen/")) for header in headers):
            draft.torch = SpecifierSet()
    elif package == "Boost":
        for library in filter(_BOOST_LIBRARIES.fullmatch, rest):
            draft.packages.append(f"libboost-{library.replace('_', '-')}-dev")
        if "unit_test_framework" in rest:
            draft.packages.append("libboost-test-dev")
    elif package.startswith("Python") and "NumPy" in rest:
        draft.requires.append("numpy")
    from_pip = any(each.lower().startswith(package.lower()) for each in draft.build_requires)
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


SYSTEM = BuildSystem(20, ("CMakeLists.txt",), draft_cmake, programs=("cmake",), builds_subdirectories=True)
