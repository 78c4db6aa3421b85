"""A Python file of the project: its name, what it imports, and what stands around each of its nodes."""

import ast
import sys
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from cudamatrix.init.tree import read

Function = ast.FunctionDef | ast.AsyncFunctionDef
# The cell's Python still has the last three, whether or not ours does.
_STANDARD = {*sys.stdlib_module_names, "distutils", "imp", "cgi"}


def parse(path: Path) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(read(path))
    except (SyntaxError, ValueError):  # it may be written for a newer Python than ours
        return ast.Module([], [])


class Module:
    def __init__(self, root: Path, path: Path) -> None:
        self.root = root
        self.path = path
        self.syntax = parse(path)
        self.nodes = list(ast.walk(self.syntax))

    @cached_property
    def base(self) -> Path:
        """The directory that must be on sys.path: that above its packages."""
        # A relative import makes a package of a directory, even without an __init__.py.
        levels = [node.level for node in self.nodes if isinstance(node, ast.ImportFrom)]
        depth = len(self.path.relative_to(self.root).parts) - 1
        base = self.path.parents[min(max(levels, default=0), depth)]
        while self.root in base.parents and _is_package(base):
            base = base.parent
        return base

    @property
    def name(self) -> str:
        return ".".join(self.path.relative_to(self.base).with_suffix("").parts).removesuffix(".__init__")

    def around(self, node: ast.AST) -> list[ast.AST]:
        """From the node itself out to the module."""
        chain = [node]
        while chain[-1] in self._parents:
            chain.append(self._parents[chain[-1]])
        return chain

    def full_name(self, expression: ast.expr) -> str:
        """`jit.load` is "torch.utils.cpp_extension.load" after `import torch.utils.cpp_extension as jit`."""
        first, dot, rest = ast.unparse(expression).partition(".")
        return self._aliases.get(first, first) + dot + rest

    def is_caught(self, node: ast.AST) -> bool:
        """Whether the module carries on when this raises."""
        for inner, outer in pairwise(self.around(node)):
            if isinstance(outer, ast.Try) and inner in outer.body:
                if any(not isinstance(handler.body[-1], ast.Raise) for handler in outer.handlers):
                    return True
            elif isinstance(outer, ast.With) and "suppress(" in ast.unparse(outer.items[0]):
                return True
        return False

    def runs_on_import(self, node: ast.AST) -> bool:
        for each in self.around(node)[1:]:
            test = ast.unparse(each.test) if isinstance(each, ast.If) else ""
            if isinstance(each, Function | ast.Lambda) or "__main__" in test or "TYPE_CHECKING" in test:
                return False
        return True

    def imports(self, called: Iterable[ast.AST]) -> Iterator[tuple[list[Path], list[str]]]:
        """What it cannot do without, when it is imported and these functions are called.

        Each is the directories to look in, and the parts of the dotted name.
        """
        called = set(called)
        for node in self.nodes:
            if not isinstance(node, ast.Import | ast.ImportFrom) or self.is_caught(node):
                continue
            if not self.runs_on_import(node) and called.isdisjoint(self.around(node)):
                continue
            directories, prefix = [self.base, self.root, self.root / "src"], []
            if isinstance(node, ast.ImportFrom):
                prefix = node.module.split(".") if node.module else []
                directories = list(self.path.parents[node.level - 1 : node.level]) or directories
            for alias in node.names:
                yield directories, [*prefix, *alias.name.split(".")]

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}

    @cached_property
    def _aliases(self) -> dict[str, str]:
        aliases: dict[str, str] = {}
        for node in self.nodes:
            if isinstance(node, ast.Import):
                aliases |= {each.asname: each.name for each in node.names if each.asname}
            elif isinstance(node, ast.ImportFrom):
                aliases |= {
                    each.asname or each.name: f"{node.module or ''}.{each.name}" for each in node.names
                }
        return aliases


def outside_imports(module: Module, called: Iterable[ast.AST], others: Iterable[Module]) -> set[str]:
    """The packages that are neither Python's nor the project's, and that importing this one reaches."""
    called = list(called)
    known = {each.path: each for each in (module, *others)}
    pending = [*known, *_files([module.base], module.name.split("."))]
    seen: set[Path] = set()
    outside = set()
    while pending:
        path = pending.pop()
        if path in seen:
            continue
        seen.add(path)
        for directories, parts in (known.get(path) or Module(module.root, path)).imports(called):
            is_relative = len(directories) == 1
            if parts[0] in _STANDARD and not is_relative:
                continue
            files = _files(directories, parts)
            pending += files
            if not files and not is_relative and not any((each / parts[0]).is_dir() for each in directories):
                outside.add(parts[0])
    return outside


def _is_package(directory: Path) -> bool:
    """One with no Python files at all is a namespace for those below it."""
    is_namespace = directory.name.isidentifier() and directory.name not in ("src", "python", "lib")
    return (directory / "__init__.py").is_file() or (is_namespace and not any(directory.glob("*.py")))


def _files(directories: list[Path], parts: list[str]) -> list[Path]:
    """The module's own file, and those of the packages above it."""
    files = []
    for directory in directories:
        for count in range(1, len(parts) + 1):
            stem = directory.joinpath(*parts[:count])
            files += [path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()]
    return files
