"""Chooses the module that `check` imports, and installs what importing it needs."""

import re
from pathlib import Path

from packaging.requirements import Requirement

from cudamatrix.init.draft import Draft
from cudamatrix.init.metadata import Metadata
from cudamatrix.init.tree import Tree, read
from cudamatrix.text import listed

# These bring CUDA libraries or a PyTorch of their own, or compile CUDA when they are installed.
_BRINGS_CUDA = re.compile(
    r"nvidia-|cupy|pycuda|cuda-toolkit|tensorflow|triton|torch|flash-attn|xformers|.*-cu(da)?1\d|.*\[.*cu"
)
_PKG_RESOURCES = re.compile(r"^(from|import) pkg_resources\b", re.MULTILINE)
_DEFINES_MODULE = re.compile(r"(PYBIND11|NB|BOOST_PYTHON)_MODULE|PyInit_|PyModule_Create|PyMODINIT_FUNC")
_OPENS_LIBRARY = re.compile(r"\b(CDLL|PyDLL|LoadLibrary|load_library|dlopen)\(")
_PACKAGE_PARENTS = ("src", "python", "lib", "bindings")


def add_import_check(tree: Tree, draft: Draft, metadata: Metadata) -> None:
    package = _package(tree, metadata)
    module = package
    if draft.torch is None or _defines_module(tree):
        module = _compiled_module(metadata, package) or package
    modules = [module or re.sub(r"\W", "_", metadata.name)]
    if draft.torch is not None:
        modules.insert(0, "torch")  # which loads the libraries that an extension links
    # In the source directory, Python would find the package without its compiled part.
    draft.check = f"cd / && python -c 'import {', '.join(modules)}'"
    if module not in (None, package) and draft.torch is None and _is_plain_library(tree, metadata):
        load = f'ctypes.CDLL(importlib.util.find_spec("{module}").origin)'
        draft.check = f"cd / && python -c 'import ctypes, importlib.util; {load}'"
        draft.explain("check", "The extension is a plain library, which defines no Python module.")
    if module is None:
        draft.decisions.append(
            "The name to import is not plain from the files. Correct `check` and enable it."
        )
        return

    stands_alone = "." not in module and module != package
    dependencies = [] if stands_alone else metadata.dependencies
    if dependencies is None:
        draft.explain("check", "To enable it, add what the package imports to `requires`.")
        return
    from_the_cell = ("cmake", "ninja") if draft.torch is None else ("cmake", "ninja", "torch")
    needed = [each for each in dependencies if each.name not in from_the_cell]
    if heavy := [each.name for each in needed if _is_heavy(each)]:
        draft.explain(
            "check", f"To enable it, add the dependencies to `requires`. {listed(heavy)} may bring CUDA."
        )
        return
    draft.requires += map(str, needed)
    if any(_PKG_RESOURCES.search(read(path)) for path in tree.named("__init__.py")):
        draft.requires.append("setuptools<81")  # which still has it, and which such packages seldom declare
    draft.check_enabled = True


def _defines_module(tree: Tree) -> bool:
    """An extension that only registers PyTorch operators cannot be imported. Its package loads it."""
    sources = filter(tree.is_main, tree.named("*.c", "*.cpp", "*.cc", "*.cxx", "*.cu", "*.h", "*.hpp"))
    return any(_DEFINES_MODULE.search(read(path)) for path in sources)


def _is_plain_library(tree: Tree, metadata: Metadata) -> bool:
    """setuptools also builds libraries that the package opens with ctypes or CFFI."""
    is_generated = tree.named("*.pyx", "*.pyx.in", "*.i", "*.rs", "*.f90", "*.pyf")
    if is_generated or _defines_module(tree) or metadata.script.expression("cffi_modules"):
        return False
    return any(_OPENS_LIBRARY.search(read(path)) for path in tree.named("*.py"))


def _is_heavy(requirement: Requirement) -> bool:
    return bool(requirement.url or _BRINGS_CUDA.match(str(requirement)))


def _compiled_module(metadata: Metadata, package: str | None) -> str | None:
    name = metadata.setting("tool.maturin.module-name")
    # The name of an extension that CMake builds is often a placeholder.
    extensions = metadata.script.extensions(with_cmake=package is None)
    candidates = [each for each, is_cuda in extensions.items() if is_cuda] or list(extensions)
    # Of several, any may be one that is built only on request.
    if len(candidates) == 1 or (candidates and not package):
        prefix = metadata.script.argument("ext_package")
        name = f"{prefix}.{candidates[0]}" if prefix else candidates[0]
    return name if name and re.fullmatch(r"[\w.]+", name) else None


def _package(tree: Tree, metadata: Metadata) -> str | None:
    """The package that is named like the project, or else the only one."""
    for path in metadata.setting("tool.scikit-build.wheel.packages", []):
        if Path(path).name.isidentifier():
            return str(Path(path).name)
    directories = {path.parent for path in tree.named("__init__.py") if tree.is_main(path)}
    packages = []
    for directory in sorted(directories - {tree.root}):
        parts = list(directory.relative_to(tree.root).parts)
        while len(parts) > 1 and parts[0] in _PACKAGE_PARENTS:
            del parts[0]
        if all(part.isidentifier() for part in parts):
            packages.append(".".join(parts))
    project = re.sub(r"-cu(da)?\d+x?$", "", metadata.name.lower())
    for package in packages:
        if re.sub(r"[._]", "", package.lower()) == re.sub(r"[-._]", "", project):
            return package
    top_level = [package for package in packages if "." not in package]
    return top_level[0] if len(top_level) == 1 else None
