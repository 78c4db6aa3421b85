"""Finds where a project compiles CUDA on first use, and a call that makes it do so."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cudamatrix.init.python_module import Function, Module
from cudamatrix.init.tree import Tree, read

_LOADER = re.compile(r"(?:^|\.)cpp_extension\.(load|load_inline|_jit_compile)$")
_NAMES_CUDA = re.compile(r"\.cu\b|cuda_sources|with_cuda=True")
_DEEPEST = 4  # wrappers that call wrappers


@dataclass(frozen=True)
class Call:
    module: Module
    node: ast.Call

    @property
    def function(self) -> Function | None:
        """The outermost one around it."""
        return next(
            (each for each in self.module.around(self.node)[::-1] if isinstance(each, Function)), None
        )

    @property
    def place(self) -> str:
        return f"{self.module.path.relative_to(self.module.root).as_posix()}:{self.node.lineno}"

    def is_run_with(self, node: ast.AST) -> bool:
        """Whether that is in the same function, or runs when the module is imported."""
        return self.function in self.module.around(node) or self.module.runs_on_import(node)


@dataclass(frozen=True)
class Trigger:
    """Importing `module`, and then making `call` if there is one, compiles an extension."""

    module: Module
    call: str
    chain: list[Call]  # from that of PyTorch's loader outwards

    @property
    def loader(self) -> str:
        first = self.chain[0]
        return first.module.full_name(first.node.func).rpartition(".")[2]


def find_triggers(tree: Tree) -> tuple[list[Trigger], list[Call]]:
    """Also returns the calls that nothing is known to trigger."""
    search = _Search(tree)
    triggers: dict[tuple[Path, str], Trigger] = {}
    unreached = []
    for call in search.calls("cpp_extension"):
        if not _LOADER.search(call.module.full_name(call.node.func)):
            continue
        found = list(search.triggers([call]))
        for trigger in found:
            if any(_NAMES_CUDA.search(read(each.module.path)) for each in trigger.chain):
                triggers.setdefault((trigger.module.path, trigger.call), trigger)
        if not found and _NAMES_CUDA.search(read(call.module.path)):
            unreached.append(call)
    return list(triggers.values()), unreached


class _Search:
    def __init__(self, tree: Tree) -> None:
        self._root = tree.root
        paths = [path for path in tree.named("*.py") if tree.is_main(path) and path.name != "setup.py"]
        self._texts = {path: read(path) for path in paths}
        self._modules: dict[Path, Module] = {}

    def calls(self, word: str) -> Iterator[Call]:
        """All those in the files that have this word."""
        for path, text in self._texts.items():
            if word not in text:
                continue
            if path not in self._modules:
                self._modules[path] = Module(self._root, path)
            module = self._modules[path]
            yield from (Call(module, node) for node in module.nodes if isinstance(node, ast.Call))

    def triggers(self, chain: list[Call]) -> Iterator[Trigger]:
        call = chain[-1]
        module, function = call.module, call.function
        if not all(part.isidentifier() for part in module.name.split(".")):
            return
        if module.runs_on_import(call.node):
            yield Trigger(module, "", chain)
        elif function and (written := _without_arguments(module, function)):
            yield Trigger(module, written, chain)
        elif function and len(chain) < _DEEPEST:
            for caller in self._callers(module, function):
                further = list(self.triggers([*chain, caller]))
                if not further and _has_literal_arguments(caller.node):
                    repeated = ast.Call(ast.Name(function.name), caller.node.args, caller.node.keywords)
                    further = [Trigger(module, ast.unparse(repeated), chain)]
                yield from further

    def _callers(self, module: Module, function: Function) -> Iterator[Call]:
        # It may be imported from its own file, or from any package above that.
        homes = {"", *module.path.relative_to(self._root).with_suffix("").parts}
        for call in self.calls(function.name):
            path, dot, name = call.module.full_name(call.node.func).rpartition(".")
            is_ours = path.rpartition(".")[2] in homes if dot else call.module is module
            if name == function.name and is_ours and call.function is not function:
                yield call


def _without_arguments(module: Module, function: Function) -> str | None:
    """How to call a function or a method, if that takes no arguments."""
    owners = [each for each in module.around(function) if isinstance(each, ast.ClassDef)]
    if not owners:
        return f"{function.name}()" if _required(function) == 0 else None
    owner = owners[-1]
    decorators = set(map(ast.unparse, function.decorator_list))
    if _required(function) > ("staticmethod" not in decorators):
        return None
    if decorators & {"staticmethod", "classmethod"}:
        return f"{owner.name}.{function.name}()"
    if any(
        isinstance(each, Function) and each.name == "__init__" and _required(each) > 1 for each in owner.body
    ):
        return None
    if function.name == "__init__":
        return f"{owner.name}()"
    is_property = any(each.endswith("property") for each in decorators)
    return f"{owner.name}().{function.name}{'' if is_property else '()'}"


def _required(function: Function) -> int:
    """The number of its parameters that have no default. What it passes on unseen counts as one."""
    parameters = function.args
    positional = len(parameters.posonlyargs) + len(parameters.args) - len(parameters.defaults)
    return positional + parameters.kw_defaults.count(None) + (parameters.vararg is not None)


def _has_literal_arguments(call: ast.Call) -> bool:
    try:
        for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
            ast.literal_eval(argument)
    except (ValueError, TypeError):
        return False
    return True
