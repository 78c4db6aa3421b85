"""Reads setup.py, and the project's modules that take part in its build, without running them."""

import ast
import re
from collections.abc import Iterable
from pathlib import Path

from cudamatrix.init.python_module import parse
from cudamatrix.init.switches import ON

_ACCEPTED_UNLESS = {ast.Lt: ">=", ast.GtE: "<"}
_PROSE_KEYWORDS = ("description", "long_description", "keywords", "help")
_DEEPEST = 8  # names that stand for other names


class SetupScript:
    def __init__(self, root: Path, paths: Iterable[Path]) -> None:
        self._modules = [parse(path) for path in paths]
        for name in _imports(self._modules):
            stem = root.joinpath(*name.split("."))
            self._modules.append(parse(stem.parent / f"{stem.name}.py"))
        self._nodes = [node for module in self._modules for node in ast.walk(module)]
        self._calls = [node for node in self._nodes if isinstance(node, ast.Call)]
        self._assigned: dict[str, ast.expr] = {}
        for node in self._nodes:
            if isinstance(node, ast.Assign):
                self._assigned.setdefault(ast.unparse(node.targets[0]), node.value)
            elif isinstance(node, ast.AnnAssign) and node.value:
                self._assigned.setdefault(ast.unparse(node.target), node.value)

    def code(self) -> str:
        """Its names and strings, one to a line, without comments, docstrings and messages."""
        prose: set[ast.AST] = set()
        for node in self._nodes:
            if _is_prose(node):
                prose.update(ast.walk(node))
        lines = []
        for node in self._nodes:
            if node in prose:
                continue
            if isinstance(node, ast.Name | ast.Attribute):
                lines.append(ast.unparse(node))
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and "\n" not in node.value:
                lines.append(node.value)
            elif isinstance(node, ast.keyword) and node.arg == "libraries":
                libraries = self._value(node.value)
                lines += [f"-l{name}" for name in libraries] if isinstance(libraries, list) else []
        return "\n".join(lines) + "\n"

    def imports(self) -> set[str]:
        return {name.partition(".")[0] for name in _imports(self._modules)}

    def argument(self, keyword: str) -> object:
        """An argument of setup(), or None when it takes running the script to know."""
        return self._value(self.expression(keyword))

    def extensions(self, *, with_cmake: bool) -> dict[str, bool]:
        """The compiled modules whose names can be known, and for each whether it is plainly CUDA's."""
        extensions: dict[str, bool] = {}
        for call in self._calls:
            function = ast.unparse(call.func)
            definition = ast.unparse(self._assigned.get(function, call.func))
            if "Extension" not in definition and function != "extension":
                continue
            if "cmake" in definition.lower() and not with_cmake:
                continue
            named = [each.value for each in call.keywords if each.arg == "name"] or call.args
            name = self._value(named[0]) if named else None
            if isinstance(name, str) and all(part.isidentifier() for part in name.split(".")):
                is_cuda = re.search(r"cuda|\.cu\b", definition + ast.unparse(call), re.I)
                extensions[name] = extensions.get(name, False) or bool(is_cuda)
        return extensions

    def variables(self) -> dict[str, str]:
        """The environment variables that it reads, with their defaults."""
        variables: dict[str, str] = {}
        for node in self._nodes:
            if name := _variable_read(node):
                defaults = node.args[1:] if isinstance(node, ast.Call) else []
                default = self._value(defaults[0]) if defaults else None
                variables[name] = variables.get(name) or ("" if default is None else str(default))
        return variables

    def sets(self, variable: str) -> bool:
        return f"os.environ[{variable!r}]" in self._assigned

    def compared_with(self, variable: str) -> str | None:
        """The spelling of "on" that the variable is tested for."""
        for node in self._nodes:
            if not isinstance(node, ast.Compare):
                continue
            left = self._assigned.get(ast.unparse(node.left), node.left)
            if variable not in map(_variable_read, ast.walk(left)):
                continue
            for part in ast.walk(node.comparators[0]):
                if isinstance(part, ast.Constant) and str(part.value).lower() in ON:
                    return str(part.value)
        return None

    def cuda_limits(self) -> list[str]:
        """From tests such as `if cuda_version < Version("11.6"): raise ...`."""
        limits = []
        for node in self._nodes:
            match node:
                case ast.If(ast.Compare(left, [comparison], [right]), [ast.Raise()]):
                    operator = _ACCEPTED_UNLESS.get(type(comparison))
                    version = re.search(r"\b1\d\b(\.\d\b|, \d\b)?", ast.unparse(right))
                    if operator and version and re.search("cuda|nvcc|bare_metal", ast.unparse(left), re.I):
                        limits.append(operator + version[0].replace(", ", "."))
        return limits

    def expression(self, keyword: str) -> ast.expr | None:
        """An argument of setup(), as it is written."""
        for call in self._calls:
            if not ast.unparse(call.func).endswith("setup"):
                continue
            for each in call.keywords:
                if each.arg == keyword:
                    return each.value
                unpacked = self._assigned.get(ast.unparse(each.value)) if each.arg is None else None
                if isinstance(unpacked, ast.Dict):
                    for key, value in zip(unpacked.keys, unpacked.values, strict=True):
                        if self._value(key) == keyword:
                            return value
        return None

    def _value(self, node: ast.expr | None, depth: int = 0) -> object:
        if depth > _DEEPEST:
            return None
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._value(self._assigned.get(name), depth + 1)
            case ast.FormattedValue(inner):
                return self._value(inner, depth + 1)
            case ast.List(items) | ast.Tuple(items):
                values = [self._value(item, depth + 1) for item in items]
                return None if None in values else values
            case ast.JoinedStr(items):
                values = [self._value(item, depth + 1) for item in items]
                return None if None in values else "".join(map(str, values))
        return None


def _imports(modules: list[ast.Module]) -> list[str]:
    names = []
    for module in modules:
        for node in ast.walk(module):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module:
                names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return list(dict.fromkeys(names))


def _is_prose(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Constant()) | ast.Raise():
            return True
        case ast.keyword(name):
            return name in _PROSE_KEYWORDS
        case ast.Call(function):
            return ast.unparse(function).endswith(("print", "warn", "warning", "info"))
    return False


def _variable_read(node: ast.AST) -> str | None:
    """os.getenv("A"), os.environ["A"], "A" in os.environ, or a function such as check_env_flag("A")."""
    match node:
        case (
            ast.Call(source, [ast.Constant(str(name)), *_])
            | ast.Subscript(source, ast.Constant(str(name)), ast.Load())
            | ast.Compare(ast.Constant(str(name)), _, [source])
        ):
            if "env" in ast.unparse(source).lower() and re.fullmatch(r"[A-Z][A-Z0-9_]*", name):
                return name
    return None
