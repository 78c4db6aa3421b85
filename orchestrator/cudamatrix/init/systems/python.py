"""What a project that pip builds needs."""

import re
import shlex
from itertools import filterfalse
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cudamatrix.catalogue import tables
from cudamatrix.init import cmake_options, switches
from cudamatrix.init.draft import NO_ISOLATION, Draft
from cudamatrix.init.first_use import add_first_use
from cudamatrix.init.import_check import add_import_check
from cudamatrix.init.instructions import Instruction, for_cuda, instructions
from cudamatrix.init.libraries import providers
from cudamatrix.init.metadata import Metadata
from cudamatrix.init.systems import BuildSystem
from cudamatrix.init.systems.cargo import study_cargo
from cudamatrix.init.systems.cmake import study_cmake
from cudamatrix.init.systems.meson import study_meson
from cudamatrix.init.tree import Tree, read, read_toml
from cudamatrix.text import listed

_BACKENDS = {
    "setuptools": "setuptools",
    "scikit_build_core": "scikit-build-core",
    "mesonpy": "meson-python",
    "maturin": "maturin",
}
_FROM_THE_CELL = ("cmake", "ninja", "torch")  # a copy from pip would hide the one under test
_PYTHONS = ("3.12", "3.13", "3.14", "3.10", "3.9")  # in order of preference
_ASKS_CAPABILITY = re.compile(r"cuda\.(get_device_(capability|properties|name)|current_device)")
_CMAKE_OPTIONS = re.compile(r"(?!.*BUILD_ARGS)\w*CMAKE_\w*(ARGS|FLAGS|OPTIONS|OPTS)")


def draft_python(tree: Tree) -> Draft:
    metadata = Metadata(tree)
    draft = Draft(metadata.name, _BACKENDS.get(metadata.backend, "Python"), builds_auxiliary=False)
    draft.code = metadata.script.code()
    draft.runs_nvcc = bool(
        tree.own_kernels and re.search(r"nvcc|CUDAExtension|\.cu$", draft.code, re.I | re.M)
    )
    draft.cuda_limits += metadata.script.cuda_limits() + metadata.cuda_limits()
    draft.run = ["pip install -v --no-deps ."]
    told = instructions(tree, "pip", "setup.py")
    undeclared = _add_requirements(draft, metadata)
    _choose_python(draft, metadata)
    _set_switches(draft, metadata, told)
    _choose_architectures(tree, draft, metadata)
    _study_native_build(tree, draft, metadata)
    _choose_isolation(draft, metadata, told, undeclared)
    _find_version(tree, draft, metadata)
    declared = list(map(str, metadata.dependencies or []))
    if _compiles_on_install(draft, metadata) or not add_first_use(tree, draft, declared):
        add_import_check(tree, draft, metadata)
    else:
        draft.torch = metadata.accepted("torch")
    return draft


def _compiles_on_install(draft: Draft, metadata: Metadata) -> bool:
    """Naming .cu files does not show that: they may be package data."""
    has_extensions = metadata.script.expression("ext_modules") or metadata.script.expression("cmdclass")
    has_native_backend = draft.system not in ("setuptools", "Python") or draft.cmakes
    return draft.runs_nvcc and bool(has_extensions or has_native_backend or "Extension" in draft.code)


def _add_requirements(draft: Draft, metadata: Metadata) -> list[str]:
    """Returns the modules that setup.py imports, and that an isolated build would not have."""
    declared = {requirement.name for requirement in metadata.build_requirements}
    imports = metadata.script.imports()
    undeclared = ["torch"] if "torch" in imports - declared else []
    for module, requirement in providers("modules").items():
        if module in imports and Requirement(requirement).name not in declared:
            draft.build_requires.append(requirement)
            undeclared.append(module)
    for each in metadata.build_requirements:
        if each.name not in _FROM_THE_CELL:
            draft.build_requires.append(str(each))
    draft.build_requires += [each for each in metadata.backend_requirements() if each not in declared]
    if "torch" in imports | declared:
        draft.torch = metadata.accepted("torch")
    return undeclared


def _choose_isolation(
    draft: Draft, metadata: Metadata, told: list[Instruction], undeclared: list[str]
) -> None:
    """As the README has it. Where that is silent, pip's default, if it can work."""
    needs_the_cells = bool(undeclared) or draft.torch is not None
    unisolated = [each for each in told if NO_ISOLATION in each.arguments]  # some are for a dependency
    if any(_installs_from_source(each, metadata.name) or _names(each, metadata.name) for each in unisolated):
        is_isolated = False
    elif any(_installs_from_source(each, metadata.name) for each in told):
        is_isolated = True
    else:
        is_isolated = not (needs_the_cells or unisolated or any(each.program == "setup.py" for each in told))

    if not is_isolated:
        draft.run[0] = draft.run[0].replace("--no-deps", f"{NO_ISOLATION} --no-deps")
    elif needs_the_cells:
        draft.variant.options.insert(0, NO_ISOLATION)
        if undeclared:
            draft.decisions.append(
                f"The README's `pip install` isolates the build, and setup.py imports {listed(undeclared)}. "
                f"If it fails there, so it does for users: add {NO_ISOLATION} to the README and to `run`."
            )
    elif draft.system != "scikit-build-core" and any(
        each.name == "cmake" for each in metadata.build_requirements
    ):
        draft.cmakes = draft.cmakes[-1:]  # pip's own comes before the cell's


def _names(instruction: Instruction, name: str) -> bool:
    packages = [re.split(r"[\[=<>~@]", word)[0] for word in instruction.arguments]
    return canonicalize_name(name) in map(canonicalize_name, packages)


def _installs_from_source(instruction: Instruction, name: str) -> bool:
    if instruction.program != "pip" or instruction.arguments[:1] != ["install"]:
        return False
    for word in instruction.arguments:
        is_own_repository = word.startswith("git+") and canonicalize_name(name) in canonicalize_name(word)
        if is_own_repository or re.fullmatch(r"\./?(\[.*\])?", word):
            return True
    return False


def _choose_python(draft: Draft, metadata: Metadata) -> None:
    accepted = draft.python = metadata.requires_python
    default = tables.platform_of(None).python
    if f"{default}.2" not in accepted:
        draft.pythons = [version for version in _PYTHONS if f"{version}.99" in accepted][:1]
        if not draft.pythons:
            draft.decisions.append(f"The project requires Python {accepted}. Set `python` under [matrix].")


def _set_switches(draft: Draft, metadata: Metadata, told: list[Instruction]) -> None:
    script = metadata.script
    variables = script.variables()
    # A command with no variables is what most users run, so the others count only if they are about CUDA.
    candidates = sorted((each.env for each in told if each.arguments[:1] == ["install"]), key=bool)
    for name, value in for_cuda(candidates).items():
        if name in variables and name not in ("MAX_JOBS", "TORCH_CUDA_ARCH_LIST"):
            draft.set_variable(name, value, "Users are told to set it.")
    cuda_switches = _cuda_switches(metadata)
    for name, default in variables.items():
        on = script.compared_with(name) or switches.on_value(default)
        if name in cuda_switches and default.lower() not in switches.ON:
            draft.set_variable(name, on, "The project's switch for building CUDA.")
        elif switches.forces_source_build(name):
            draft.set_variable(name, on, "Without it, the build may download a wheel.")

    if re.search(r"cuda\.(is_available|device_count)", draft.code) and not _is_forced(draft, metadata):
        draft.simulate_gpu("The build asks PyTorch whether there is a GPU.")
    flags = switches.cuda_switches(re.findall(r"^--[\w-]+$", draft.code, re.M))
    if flags and not cuda_switches and "sys.argv" in draft.code:
        documented = " ".join(word for each in told for word in each.arguments)
        if passed := [flag for flag in flags if flag in documented]:
            draft.run[0] += "".join(f" --config-settings=--build-option={flag}" for flag in passed)
        else:
            draft.decisions.append(f"setup.py takes {listed(flags)}. If CUDA needs that, pass it in `run`.")


def _cuda_switches(metadata: Metadata) -> list[str]:
    return [name for name in switches.cuda_switches(metadata.script.variables()) if "_" in name]


def _is_forced(draft: Draft, metadata: Metadata) -> bool:
    """Whether it builds CUDA without a GPU."""
    return any("FORCE" in name or _ASKS_CAPABILITY.search(draft.code) for name in _cuda_switches(metadata))


def _choose_architectures(tree: Tree, draft: Draft, metadata: Metadata) -> None:
    """The project's own list stays. One is passed only in place of an answer from the user's GPU."""
    variables = metadata.script.variables()
    asks_capability = _ASKS_CAPABILITY.search(draft.code)
    has_own_list = switches.differs_from_one(draft.code) and not asks_capability
    # nvcc takes 86 for 8.6, and a script that converts it has a dot to remove.
    is_for_nvcc = re.search(r"(?m)(sm|compute)_([{%]|$)", draft.code) and "." not in draft.code.splitlines()
    for name in filter(switches.names_architectures, variables):
        default = variables[name]
        if name == "TORCH_CUDA_ARCH_LIST":
            has_flags = has_own_list and ("gencode" in draft.code or metadata.script.sets(name))
            draft.has_own_torch_architectures = bool(switches.architectures_in(default)) or has_flags
            continue
        example = default or _example(tree, name)
        if not example and draft.torch is not None and not name.endswith("ARCHITECTURES") and not is_for_nvcc:
            example = switches.DOTTED_ARCHITECTURE  # PyTorch's spelling, unless the name is CMake's
        value = switches.one_architecture(name, example)
        if value is None or name in draft.env:
            continue
        if switches.differs_from_one(default) or (has_own_list and not default):
            draft.variant.env[name] = value
        elif not switches.architectures_in(default):
            draft.set_variable(name, value, "It stands for the user's GPU.")
            draft.is_told_architecture = True

    can_be_told = any(map(switches.names_architectures, variables)) or _is_forced(draft, metadata)
    if asks_capability and not can_be_told:
        draft.decisions.append(
            f"The build calls torch.{asks_capability[0]}(), which needs a real GPU. "
            "If the cells fail there, make it read TORCH_CUDA_ARCH_LIST first."
        )


def _example(tree: Tree, variable: str) -> str:
    """A list of architectures that the project's own text gives to a variable: some want 86, others 8.6."""
    for path in filterfalse(tree.is_vendored, tree.named("*.md", "*.rst", "*.sh", "*.py")):
        if example := re.search(rf"{variable}=[\"']?(\d[\d.;, ]*)", read(path)):
            return example[1]
    return ""


def _study_native_build(tree: Tree, draft: Draft, metadata: Metadata) -> None:
    """The build system behind the Python one."""
    declared = {requirement.name for requirement in metadata.build_requirements}
    runs_cmake = re.search(r"^cmake\b|^CMake(Build|Extension)", draft.code, re.M)
    has_backend = declared & {"scikit-build-core", "scikit-build", "py-build-cmake"}
    if draft.system == "scikit-build-core" or has_backend or "skbuild" in metadata.script.imports():
        _study_cmake(tree, draft, metadata, "CMAKE_ARGS")
    elif runs_cmake or "cmake" in declared:
        variables = filter(_CMAKE_OPTIONS.fullmatch, metadata.script.variables())
        _study_cmake(tree, draft, metadata, next(variables, None))
    elif draft.system == "meson-python":
        for option in study_meson(tree, draft):
            draft.run[0] += f" --config-settings=setup-args={shlex.quote(option)}"
    elif draft.system == "maturin" or "setuptools-rust" in declared:
        manifest = tree.root / metadata.setting("tool.maturin.manifest-path", _nearest(tree, "Cargo.toml"))
        options = study_cargo(tree, draft, manifest)
        draft.run[0] = f"CARGO_NET_OFFLINE=true {draft.run[0]}"
        if options and draft.system == "maturin":
            # maturin's command line replaces the features of pyproject.toml.
            features = [
                each for each in metadata.setting("tool.maturin.features", []) if isinstance(each, str)
            ]
            value = shlex.join(["--features", ",".join([*features, *options])])
            draft.set_variable("MATURIN_PEP517_ARGS", value, "The crate's feature for CUDA.")
    elif re.search(r"^make\b", draft.code, re.M):
        draft.code += re.sub(r"#.*", "", read(_nearest(tree, "Makefile")))


def _study_cmake(tree: Tree, draft: Draft, metadata: Metadata, options_variable: str | None) -> None:
    settings = metadata.setting("tool.scikit-build.cmake", {})
    root = tree.root / settings.get("source-dir", _nearest(tree, "CMakeLists.txt").parent)
    limits = [str(metadata.accepted("cmake")), f">={settings.get('minimum-version', 3)}"]
    if settings.get("version", "CMakeLists.txt") != "CMakeLists.txt":
        limits.append(settings["version"])

    # What setup.py passes may be anything.
    given = dict.fromkeys(re.findall(r"^-D(\w+)", draft.code, re.M), "${unknown}")
    given |= dict(re.findall(r"^-D(\w+)(?::\w+)?=(\w+)$", "\n".join(settings.get("args", [])), re.M))
    for name, value in settings.get("define", {}).items():
        if not isinstance(value, dict):  # which takes it from the environment
            given[name] = str(value)
    told = []
    for each in instructions(tree, "pip"):
        if defines := cmake_options.defines_in(" ".join([*each.env.values(), *each.arguments]).split()):
            told.append(defines)
    for_cuda_only = [each for each in told if switches.cuda_switches(each)]
    options, one_architecture = study_cmake(tree, draft, root, given, for_cuda_only, limits)

    if options_variable:
        if options:
            draft.set_variable(options_variable, shlex.join(options), "Options for CMake.")
        if one_architecture:
            draft.variant.env[options_variable] = shlex.join(one_architecture)
        return
    if draft.is_told_architecture:
        draft.set_variable("CUDAARCHS", switches.ARCHITECTURE, "It stands for the user's GPU.")
    for option in options:
        name = option.removeprefix("-D").partition("=")[0]
        if name not in draft.code and not switches.names_architectures(name):
            draft.lacks_switch = True
            draft.decisions.append(f"CMake needs {option} to build CUDA. Make setup.py pass it on.")


def _nearest(tree: Tree, name: str) -> Path:
    return next(filter(tree.is_main, tree.named(name)), tree.root / name)


def _find_version(tree: Tree, draft: Draft, metadata: Metadata) -> None:
    """setuptools-scm takes the version from PKG-INFO, or else from the repository at its `root`."""
    if tree.has("PKG-INFO") or not re.search("setuptools-scm|hatch-vcs", " ".join(draft.build_requires)):
        return
    root = metadata.setting("tool.setuptools_scm.root") or metadata.setting(
        "tool.hatch.version.raw-options.root"
    )
    root = root or next(iter(re.findall(r"^\.\.(?:/\.\.)*$", draft.code, re.M)), ".")
    if re.fullmatch(r"\.\.(/\.\.)*/?", root):
        draft.source = root.rstrip("/")
        draft.explain("source", "setuptools-scm looks for the repository there.")
    if not any((directory / ".git").exists() for directory in (tree.root, *tree.root.parents)):
        reason = "There is no git repository to take the version from."
        draft.set_variable("SETUPTOOLS_SCM_PRETEND_VERSION", "0.0.0", reason)


def _is_project(tree: Tree) -> bool:
    """Other projects have a pyproject.toml too, for their linters."""
    pyproject = read_toml(tree.root / "pyproject.toml")
    return "build-system" in pyproject or "project" in pyproject or tree.has("setup.py")


SYSTEM = BuildSystem(
    10,
    ("pyproject.toml", "setup.py"),
    draft_python,
    _is_project,
    programs=("pip", "setup.py"),
    is_standalone=True,
)
