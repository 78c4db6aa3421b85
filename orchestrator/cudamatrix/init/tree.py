"""The files of a project, listed once and read as text."""

import fnmatch
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli

from cudamatrix.model.errors import InputError
from cudamatrix.output import is_generated

_LONGEST = 1 << 20  # characters read of each file
# A comment goes on after a backslash. What follows a message there may be another command.
_PROSE = re.compile(r"#(\\\n|.)*|((?<=\becho)\b|\$\((info|warning|error) ).*?(?=\\?$)", re.M)
_VENDORED = {"third_party", "third-party", "thirdparty", "3rdparty", "extern", "external", "vendor", "deps"}
_AUXILIARY = {"test", "example", "sample", "benchmark", "bench", "benche", "doc", "demo", "tutorial"}


def read(path: Path) -> str:
    """Empty for a file that is missing or cannot be read."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_LONGEST)


def read_code(path: Path) -> str:
    """Without the comments and messages of a Makefile, or of any language whose comments start with `#`."""
    return _PROSE.sub("", read(path)).replace("\\\n", " ")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomli.loads(read(path))
    except tomli.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid: {error}", "Fix it first.") from None


def lookup(table: dict[str, Any], dotted_key: str, default: Any = None) -> Any:
    *parents, last = dotted_key.split(".")
    for key in parents:
        table = table.get(key, {})
    return table.get(last, default)


class Tree:
    def __init__(self, root: Path, top: "Tree | None" = None) -> None:
        self.root = root
        self.top = top  # for a project that lies inside another, whose README may say how to build it

    @cached_property
    def files(self) -> list[Path]:
        """Shallowest first, without hidden directories, environments and build trees."""
        files: list[Path] = []
        for parent, directories, names in os.walk(self.root):
            if parent != str(self.root) and is_generated({*directories, *names}):
                directories.clear()
                continue
            directories[:] = [name for name in directories if not name.startswith(".")]
            files += [Path(parent, name) for name in names]
        return sorted(files, key=lambda path: (len(path.parts), path))

    @cached_property
    def kernels(self) -> list[Path]:
        return self.named("*.cu")

    @cached_property
    def own_kernels(self) -> list[Path]:
        """Without those of tests and examples, which a build may rightly leave out."""
        return [path for path in self.kernels if not self.is_auxiliary(path)]

    def named(self, *globs: str) -> list[Path]:
        pattern = re.compile("|".join(map(fnmatch.translate, globs)))
        return [path for path in self.files if pattern.match(path.name)]

    def has(self, *names: str) -> bool:
        return any((self.root / name).is_file() for name in names)

    def is_vendored(self, path: Path) -> bool:
        return any(name in _VENDORED for name in self._directories(path))

    def is_auxiliary(self, path: Path) -> bool:
        """Whether it belongs to the tests, examples or docs."""
        return any(name.removesuffix("s") in _AUXILIARY for name in self._directories(path))

    def is_main(self, path: Path) -> bool:
        return not self.is_vendored(path) and not self.is_auxiliary(path)

    def _directories(self, path: Path) -> list[str]:
        return [name.lower() for name in path.parts[len(self.root.parts) : -1]]
