"""The build systems that `init` knows. Each is one module of this package, with a `SYSTEM`."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from cudamatrix.init.draft import Draft
from cudamatrix.init.tree import Tree


@dataclass(frozen=True)
class BuildSystem:
    rank: int  # in a directory that has several, the lowest that builds CUDA is taken
    files: tuple[str, ...]  # any of them marks a project's top directory
    draft: Callable[[Tree], Draft]
    is_project: Callable[[Tree], bool] = lambda tree: True  # for a file that other tools use too
    programs: tuple[str, ...] = ()  # with which a README tells users to build
    builds_subdirectories: bool = False  # so a project below this one is only a part of it
    is_standalone: bool = False  # even below one that `builds_subdirectories`


def registry() -> list[BuildSystem]:
    modules = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return sorted((module.SYSTEM for module in modules), key=lambda system: system.rank)


def build_files() -> list[str]:
    return [name for system in registry() for name in system.files]


def found_in(tree: Tree) -> list[BuildSystem]:
    return [system for system in registry() if tree.has(*system.files) and system.is_project(tree)]
