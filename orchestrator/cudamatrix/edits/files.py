"""Build files as text, and what the edits of every build system do to them."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from cudamatrix.finder import FINDERS
from cudamatrix.shipped import SHIPPED

Files = Mapping[str, str]  # by path; lines end in \n. An edit returns those that it changes or adds
Replacement = tuple[int, int, str]  # from, to, and what goes there

FIXED_ROOT = re.compile(
    r"(?:(?<=-[IL])|(?<![\w}).]))/(?:usr/local|opt)/cuda(?:-\d+(?:\.\d+)*)?(?![\w.$%{*-])"
)
ARCHITECTURE = re.compile(r"(?<![\w./])(?P<kind>sm|compute)_(?P<number>\d{2,3}[af]?)(?![\w.])")
_STANDARD = re.compile(r"(-std[= ](?:c|gnu)\+\+)(98|03|0x|11|1y|14|1z|17)\b")
_YEARS = {"98": 0, "03": 3, "0x": 11, "1y": 14, "1z": 17}


def replaced(text: str, replacements: Iterable[Replacement]) -> str:
    """Of two that overlap, the one that starts first wins, and then the longer."""
    pieces, position = [], 0
    in_order = sorted(dict.fromkeys(replacements), key=lambda each: (each[0], each[1] > each[0], -each[1]))
    for start, end, new in in_order:
        if start >= position:
            pieces += [text[position:start], new]
            position = end
    return "".join([*pieces, text[position:]])


def line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def next_line(text: str, position: int) -> int:
    return text.find("\n", position) + 1 or len(text)


def line_before(text: str, position: int, line: str) -> Replacement:
    """A new line above the statement that starts at `position`, indented like it."""
    indent = re.sub(r"\S", " ", text[line_start(text, position) : position])
    return position, position, f"{line}\n{indent}"


def changed(files: Files, names: Iterable[str], change: Callable[[str], str]) -> dict[str, str]:
    texts = {name: change(files[name]) for name in names}
    return {name: text for name, text in texts.items() if text != files[name]}


def reachable(entry: str, neighbours: Callable[[str], Iterable[str]]) -> list[str]:
    names = [entry]
    for name in names:
        names += [each for each in dict.fromkeys(neighbours(name)) if each not in names]
    return names


def beside(file: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), name))


def relative(target: str, file: str) -> str:
    """As `file` would name it."""
    return posixpath.relpath(f"/{target}", f"/{posixpath.dirname(file)}")


def ending_in(files: Files, written: str) -> Iterator[str]:
    """The files that a path may mean, when it starts with a variable of unknown value."""
    tail = re.split(r"[)}]", written)[-1].lstrip("./")
    return (name for name in files if tail and f"/{name}".endswith(f"/{tail}"))


def first_roots(roots: Iterable[str], *, goes_by_path: bool) -> list[str]:
    """Those for a finder to try first. The usual one must not displace the nvcc that a user put on PATH."""
    distinct = list(dict.fromkeys(roots))
    return [] if goes_by_path and distinct == ["/usr/local/cuda"] else distinct


def is_finder(text: str) -> bool:
    return "From cudamatrix, under the MIT licence." in text


def with_finder(files: Files, entry: str, system: str) -> tuple[str, dict[str, str]]:
    """Where the finder goes, and it with the lines that bring it into git and into an sdist."""
    text = (SHIPPED / "finders" / FINDERS[system]).read_text("utf-8")
    name = beside(entry, FINDERS[system])
    while files.get(name, text) != text:  # the project's own file, or an earlier release of ours
        stem, suffix = posixpath.splitext(name)
        name = f"{stem}_toolkit{suffix}"
    if name in files:
        return name, {}
    added = {name: text}
    for script in files:
        path, manifest = relative(name, script), beside(script, "MANIFEST.in")
        if posixpath.basename(script) == "setup.py" and not path.startswith("../"):
            added[manifest] = _with_line(files.get(manifest, ""), f"include {path}")
    if _is_ignored(files, name):
        rules = beside(name, ".gitignore")
        added[rules] = _with_line(files.get(rules, ""), f"!/{posixpath.basename(name)}")
    return name, added


def _is_ignored(files: Files, name: str) -> bool:
    """Many projects ignore *.cmake."""
    from pathspec import GitIgnoreSpec

    for rules in files:
        path = relative(name, rules)
        if posixpath.basename(rules) == ".gitignore" and not path.startswith("../"):
            patterns = [line for line in files[rules].splitlines() if not line.endswith("\\")]
            if GitIgnoreSpec.from_lines(patterns).match_file(path):
                return True
    return False


def _with_line(text: str, line: str) -> str:
    separator = "\n" if text and not text.endswith("\n") else ""
    return f"{text}{separator}{line}\n"


def is_older_standard(written: str, standard: int) -> bool:
    return (_YEARS[written] if written in _YEARS else int(written)) < standard


def with_standard(text: str, standard: int) -> str:
    """Raises each -std=c++NN that is older."""

    def raised(flag: re.Match[str]) -> str:
        return f"{flag[1]}{standard}" if is_older_standard(flag[2], standard) else flag[0]

    return _STANDARD.sub(raised, text)
