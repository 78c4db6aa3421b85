"""Says what led a tool to a file: a flag, a variable, or its own defaults."""

from pathlib import PurePosixPath

from cudamatrix.catalogue import watch
from cudamatrix.observe.tools import Directory, FileKind, Role, Tool

_VARIABLES = {"header": watch.HEADER_VARIABLES, "library": watch.LIBRARY_VARIABLES}
_SYSTEM_HEADERS = ("/usr/include/", "/usr/local/include/")


def attribute(tool: Tool, file_kind: FileKind, path: str, real_directory: str) -> tuple[str, str]:
    """Returns `via`, and the file's path as that way of finding it spells it."""
    given = _calls_by_the_build(tool)
    if any(each.has_on_command_line(path) for each in given):
        return "flag", _normalized(path)
    places = _search_path(tool, given, file_kind)
    for via, directory in places:
        if directory.real == real_directory:
            return via, _normalized(f"{directory.path}/{PurePosixPath(path).name}")
    for via, directory in places:
        if file_kind == "header":  # in a subdirectory, such as nvtx3/
            leads_there = directory.real == real_directory.rpartition("/")[0]
        else:  # gcc tries DIRECTORY/../lib for LIBRARY_PATH
            leads_there = path.startswith(f"{directory.path.rstrip('/')}/../")
        if leads_there:
            return via, _normalized(path)
    # libclang gets its flags from a function call, which cannot be seen.
    if tool.role == "parser" and not path.startswith(_SYSTEM_HEADERS):
        return "flag", _normalized(path)
    return "default", _normalized(path)


def attribute_program(tool: Tool) -> tuple[str, str]:
    """A program that was looked up in PATH gets its bare name as its first argument."""
    by_path = tool.args and "/" in tool.args[0]
    return ("flag" if by_path else "env:PATH"), _normalized(tool.path)


def _calls_by_the_build(tool: Tool) -> list[Tool]:
    """The calls whose flags are the build's. nvcc adds its own, and gcc turns LIBRARY_PATH into -L."""
    last = _innermost(tool, "nvcc") or _innermost(tool, "driver")
    return last.chain if last else [tool]


def _innermost(tool: Tool, role: Role) -> Tool | None:
    return next((each for each in reversed(tool.chain) if each.role == role), None)


def _search_path(tool: Tool, given: list[Tool], file_kind: FileKind) -> list[tuple[str, Directory]]:
    """In the order in which they are searched."""
    places = []
    for each in given:
        places += [("flag", directory) for directory in each.flag_directories(file_kind)]
    driver = _innermost(tool, "driver") or tool
    if given[-1].role == "nvcc":
        places += _from_variables(given[-1], watch.NVCC_VARIABLES)
        places += [("default", directory) for directory in driver.flag_directories(file_kind)]
    if tool.role == "parser":
        places += _from_variables(tool, watch.PARSER_VARIABLES)
    return places + _from_variables(driver, _VARIABLES[file_kind])


def _from_variables(tool: Tool, names: tuple[str, ...]) -> list[tuple[str, Directory]]:
    places = []
    for name in names:
        places += [(f"env:{name}", directory) for directory in tool.directories.get(name, {}).values()]
    return places


def _normalized(path: str) -> str:
    """Drops "." and doubled slashes. Never "..", which may cross a link."""
    return str(PurePosixPath("/" + path.lstrip("/")))
