"""Edits of setup.py, with or without PyTorch."""

import ast
import posixpath
import re
import sys
import warnings
from collections.abc import Iterator

from cudamatrix.edits.files import (
    FIXED_ROOT,
    Files,
    Replacement,
    changed,
    first_roots,
    line_start,
    next_line,
    relative,
    replaced,
    with_finder,
    with_standard,
)

ENTRIES = ("setup.py",)
TORCH = "cpp_extension"
_ROOT = "cuda_toolkit_root"
_WIRED = re.compile(r"from find_(?:torch_)?cuda\w* import (?=.*use_toolkit)")
_ROOT_VARIABLE = re.compile(r"CUDA_?(?:TOOLKIT_?|INSTALL_?)?(?:HOME|PATH|ROOT|DIR|ROOT_DIR|PREFIX)")
_ARCHITECTURE_FLAG = re.compile(r"(?:^|arch(?:itecture)?[= ]|code[= ]\W{0,3})(?:sm|compute)_(?:\d|$|[{%])")
_ARCHITECTURE_LIST = re.compile(r"(?:\d{1,2}\.\da?(?:\+PTX)?[; ]*)+")


class _Script:
    """A syntax tree that knows where each node is in the text. Empty for what is not Python 3."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._lines = text.split("\n")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # of the project's invalid escapes
                self.module = ast.parse(text)
        except (SyntaxError, ValueError):
            self.module = ast.Module([], [])
        self.parents = {child: node for node in ast.walk(self.module) for child in ast.iter_child_nodes(node)}

    def span(self, node: ast.expr | ast.stmt | ast.keyword) -> tuple[int, int]:
        assert node.end_lineno and node.end_col_offset is not None
        return self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno, node.end_col_offset)

    def source(self, node: ast.expr) -> str:
        return self.text[slice(*self.span(node))]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def strings(self) -> Iterator[tuple[ast.expr, str]]:
        """Each literal that is no docstring, and its value. An f-string has {} for each field."""
        for node, parent in self.parents.items():
            if isinstance(parent, ast.Expr) or any(
                isinstance(each, ast.JoinedStr) for each in self.ancestors(node)
            ):
                continue
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node, node.value
            elif isinstance(node, ast.JoinedStr):
                parts = [str(part.value) if isinstance(part, ast.Constant) else "{}" for part in node.values]
                yield node, "".join(parts)

    def whole_string(self, node: ast.expr) -> ast.expr:
        """The expression that a literal is a part of, through +, %, / and format()."""
        parent = self.parents[node]
        if isinstance(parent, ast.BinOp):
            return self.whole_string(parent)
        call = self.parents.get(parent)
        if isinstance(parent, ast.Attribute) and parent.attr == "format" and isinstance(call, ast.Call):
            return self.whole_string(call)
        return node

    def _offset(self, line: int, utf8_column: int) -> int:
        before = sum(map(len, self._lines[: line - 1])) + line - 1
        return before + len(self._lines[line - 1].encode()[:utf8_column].decode())


def finder(files: Files, entry: str) -> Files:
    script = _Script(files[entry])
    if _WIRED.search(script.text) or not script.module.body:
        return {}
    torch_import = _first_torch_import(script) if TORCH in script.text else None
    path, added = with_finder(files, entry, "torch" if torch_import else "setuptools")
    literals = [value for _, value in script.strings()]
    roots = list(dict.fromkeys(root for value in literals for root in FIXED_ROOT.findall(value)))
    if torch_import:
        call = f'{_ROOT} = use_toolkit() or "{roots[0]}"' if roots else "use_toolkit()"
    else:
        variables = list(dict.fromkeys(filter(_ROOT_VARIABLE.fullmatch, literals)))
        looks_on_path = "PATH" in literals or "which" in script.text
        lists = {"variables": variables, "roots": first_roots(roots, goes_by_path=looks_on_path)}
        arguments = [f"{key}={_list(values)}" for key, values in lists.items() if values]
        call = f"{f'{_ROOT} = ' if roots else ''}use_toolkit({', '.join(arguments)})"
    lines = [
        "sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))  # pip leaves it out",
        f"from {posixpath.basename(path).removesuffix('.py')} import use_toolkit",
        "",
        call,
    ]
    wiring = (
        _at_torch_import(script, torch_import, lines) if torch_import else _at_top(script, ["", *lines, ""])
    )
    uses = [each for each in _with_found_root(script) if each[0] >= wiring[0]]
    return {entry: replaced(script.text, [*_imports(script, "os", "sys"), wiring, *uses])} | added


def architectures(files: Files, entry: str) -> Files:
    """Needs the finder."""
    script = _Script(files[entry])
    wired = _WIRED.search(script.text)
    if not wired or "supported_architectures" in script.text:
        return {}
    calls = []
    for node, value in script.strings():
        whole = script.whole_string(node)
        statement = next(each for each in script.ancestors(node) if isinstance(each, ast.stmt))
        is_list = _ARCHITECTURE_LIST.fullmatch(value) and "ARCH_LIST" in ast.unparse(statement)
        is_tested = isinstance(script.parents[whole], ast.Compare)
        start, end = script.span(whole)
        if (_ARCHITECTURE_FLAG.search(value) or is_list) and not is_tested and start > wired.end():
            calls.append((start, end, f"supported_architectures({script.source(whole)})"))
    imported = wired.end(), wired.end(), "supported_architectures, "
    return {entry: replaced(script.text, [imported, *calls])} if calls else {}


def without_gpu(files: Files, entry: str) -> Files:
    """Needs PyTorch's finder. A machine with a toolkit builds the kernels, as one with a GPU does."""
    text = files[entry]
    call = re.search(rf"^( *)(?:{_ROOT} = )?use_toolkit\(\)", text, re.M)
    if not call or "has_cuda_toolkit" in text:
        return {}
    script, tests = _Script(text), []
    for node, parent in script.parents.items():
        if isinstance(node, ast.Call) and script.source(node) == "torch.cuda.is_available()":
            either = "has_cuda_toolkit or torch.cuda.is_available()"
            is_alone = isinstance(parent, ast.If | ast.Assign)
            if script.span(node)[0] > call.end() and not _asks_the_gpu(parent):
                tests.append((*script.span(node), either if is_alone else f"({either})"))
    start = call.end(1)
    end = call.end() if _ROOT not in call[0] else start
    line = "has_cuda_toolkit = bool(use_toolkit())" + ("" if end > start else f"\n{call[1]}")
    return {entry: replaced(text, [(start, end, line), *tests])} if tests else {}


def directory_beside(files: Files, entry: str, old: str, new: str) -> Files:
    """Repeats ROOT/old in a list, with ROOT/new. Elsewhere, lib takes the place of an absent lib64."""
    script = _Script(files[entry])
    replacements = []
    for path in _cuda_paths(script, old):
        source, parent = script.source(path), script.parents[path]
        other = new.join(source.rsplit(old, 1))
        start, end = script.span(path)
        is_run_path = "runtime_" in getattr(script.parents.get(parent), "arg", "") or "rpath" in source
        if other in script.text or (is_run_path and "stubs" in new):
            continue
        if isinstance(parent, ast.List):
            replacements.append((end, end, f", {other}"))
        elif isinstance(parent, ast.Call) and getattr(parent.func, "attr", "") == "append":
            assert isinstance(parent.func, ast.Attribute)
            extended = f"{script.source(parent.func.value)}.extend([{source}, {other}])"
            replacements.append((*script.span(parent), extended))
        elif new == "lib" and "-L" not in source:
            either = f"{source} if os.path.isdir({source}) else {other}"
            is_alone = isinstance(parent, ast.Assign | ast.Dict | ast.Return | ast.Call | ast.keyword)
            replacements += [*_imports(script, "os"), (start, end, either if is_alone else f"({either})")]
    return changed(files, [entry], lambda text: replaced(text, replacements))


def library_directory(files: Files, entry: str) -> Files:
    """For an extension that is given ROOT/include, and no library directory."""
    script = _Script(files[entry])
    replacements = []
    for path in _cuda_paths(script, "include"):
        keyword = next((each for each in script.ancestors(path) if isinstance(each, ast.keyword)), None)
        call = script.parents[keyword] if keyword and keyword.arg == "include_dirs" else None
        if (
            keyword
            and isinstance(call, ast.Call)
            and "library_dirs" not in [each.arg for each in call.keywords]
        ):
            directories = ", ".join(
                name.join(script.source(path).rsplit("include", 1)) for name in ("lib64", "lib")
            )
            start = script.span(keyword)[0]
            indent = script.text[line_start(script.text, start) : start]
            separator = " " if indent.strip() else f"\n{indent}"
            replacements.append((start, start, f"library_dirs=[{directories}],{separator}"))
    return changed(files, [entry], lambda text: replaced(text, replacements))


def standard(files: Files, entry: str, year: int) -> Files:
    """Also in the modules that compile on first use. Given no -std, PyTorch adds the one it needs."""

    def change(text: str) -> str:
        script, replacements = _Script(text), []
        for node, value in script.strings():
            source = script.source(node)
            start, end = script.span(node)
            if with_standard(source, year) == source:
                continue
            if TORCH in text and " " not in value and isinstance(script.parents[node], ast.List):
                replacements.append(_without_element(text, start, end))
            else:
                replacements.append((start, end, with_standard(source, year)))
        return replaced(text, replacements)

    modules = [name for name in files if name.endswith(".py") and not relative(name, entry).startswith("../")]
    scope = [name for name in modules if name == entry or posixpath.basename(name) != "setup.py"]
    return changed(files, scope, change)


def _without_element(text: str, start: int, end: int) -> Replacement:
    line = text[line_start(text, start) : next_line(text, end)]
    if line.strip().rstrip(",") == text[start:end]:
        return line_start(text, start), next_line(text, end), ""
    after = re.compile(r"\s*,[ \t]*").match(text, end)
    before = re.search(r",[ \t]*\Z", text[:start])
    if before and not (after and text[after.end()] != "\n"):
        return before.start(), end, ""
    return start, after.end() if after else end, ""


def _cuda_paths(script: _Script, last: str) -> Iterator[ast.expr]:
    """The expressions that give ROOT/last."""
    for node, value in script.strings():
        if value.rstrip("/").rpartition("/")[2] != last:
            continue
        path, parent = script.whole_string(node), script.parents[node]
        if (
            isinstance(parent, ast.Call)
            and parent.args[-1:] == [node]
            and "join" in script.source(parent.func)
        ):
            path = parent
        elif path is node and "/" not in value:  # such as a dictionary's key
            continue
        caller = script.parents[path]
        if isinstance(caller, ast.Call) and script.source(caller.func) == "str":
            path = caller
        statement = next(each for each in script.ancestors(node) if isinstance(each, ast.stmt))
        context = script.source(path) if last == "include" else ast.unparse(statement)
        if re.search(r"(?i)cuda(?!nn)|nvcc|toolkit", context):
            yield path


def _asks_the_gpu(node: ast.AST) -> bool:
    return isinstance(node, ast.If | ast.IfExp) and "get_device_" in ast.unparse(node)


def _with_found_root(script: _Script) -> Iterator[Replacement]:
    for node, value in script.strings():
        source = script.source(node)
        is_message = any(isinstance(each, ast.Raise | ast.Assert) for each in script.ancestors(node))
        if is_message or not FIXED_ROOT.search(value) or "\n" in source:
            continue
        if FIXED_ROOT.fullmatch(value):
            yield *script.span(node), _ROOT
        elif isinstance(node, ast.JoinedStr):
            yield *script.span(node), FIXED_ROOT.sub(f"{{{_ROOT}}}", source)
        else:
            escaped = source.lstrip("uU").replace("{", "{{").replace("}", "}}")
            yield *script.span(node), "f" + FIXED_ROOT.sub(f"{{{_ROOT}}}", escaped)


def _list(values: list[str]) -> str:
    return "[" + ", ".join(f'"{value}"' for value in values) + "]"


def _opening(script: _Script) -> list[ast.stmt]:
    """The docstring, and the imports from the standard library that follow it."""
    statements = []
    for statement in script.module.body:
        is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        modules = [module.partition(".")[0] for module in _modules(statement)]
        if not (is_docstring or (modules and set(modules) <= sys.stdlib_module_names - {"distutils"})):
            break
        statements.append(statement)
    return statements


def _modules(statement: ast.AST) -> list[str]:
    if isinstance(statement, ast.ImportFrom):
        return [statement.module or "."]
    return [alias.name for alias in statement.names] if isinstance(statement, ast.Import) else []


def _at_top(script: _Script, lines: list[str]) -> Replacement:
    if opening := _opening(script):
        position = next_line(script.text, script.span(opening[-1])[1])
    else:
        position = line_start(script.text, script.span(script.module.body[0])[0])
    if script.text[position : position + 1] == "\n" and not lines[-1]:
        lines = lines[:-1]
    return position, position, "".join(f"{line}\n" for line in lines)


def _imports(script: _Script, *modules: str) -> list[Replacement]:
    statements = [each for each in _opening(script) if isinstance(each, ast.Import)]
    bound = {alias.name.partition(".")[0] for each in statements for alias in each.names if not alias.asname}
    return [_at_top(script, [f"import {module}"]) for module in modules if module not in bound]


def _first_torch_import(script: _Script) -> ast.stmt | None:
    def order(statement: ast.stmt) -> tuple[bool, int]:
        return any(
            isinstance(each, ast.FunctionDef) for each in script.ancestors(statement)
        ), statement.lineno

    statements = [node for node in script.parents if isinstance(node, ast.stmt)]
    imports = [each for each in statements if any(name.split(".")[0] == "torch" for name in _modules(each))]
    return min(imports, key=order, default=None)


def _at_torch_import(script: _Script, statement: ast.stmt, lines: list[str]) -> Replacement:
    """Where PyTorch is known to be there, and before the script has taken its CUDA_HOME."""
    start, end = script.span(statement)
    indent = script.text[line_start(script.text, start) : start]
    if isinstance(statement, ast.Import):
        position = next_line(script.text, end)
    else:
        position = line_start(script.text, start)
        lines = ["import torch", *lines] if indent else lines  # the script may handle its ImportError
    block = "".join(f"{indent}{line}\n" if line else "\n" for line in lines)
    return position, position, f"\n{block}" + ("" if script.text[position : position + 1] == "\n" else "\n")
