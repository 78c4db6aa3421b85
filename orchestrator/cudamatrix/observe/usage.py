"""Gathers the toolkit files that went into a build's products into a cell's `found`."""

import re

from cudamatrix.catalogue import watch
from cudamatrix.catalogue.tables import Platform
from cudamatrix.model.results import Copy, Found
from cudamatrix.observe.attribution import attribute, attribute_program
from cudamatrix.observe.flow import Flow, Use
from cudamatrix.observe.owners import Owners
from cudamatrix.observe.tools import FileKind, Tool

_LIBRARY = re.compile(r"lib(?P<stem>.+?)\.(?:a|so(?P<version>\.[\d.]+)?)|(?P<windows_stem>.+)\.lib")
_MOST_USES, _MOST_COPIES, _LONGEST_PATH = 10_000, 20, 4096


class Usage:
    def __init__(self, owners: Owners) -> None:
        self.flow = Flow()
        self.build_failed = True  # until it is known to have passed
        self._owners = owners
        self._uses: dict[Use, Use] = {}  # one object for each, in the order in which they were first seen

    def record_open(self, tool: Tool, path: str, realpath: str, real_directory: str) -> None:
        file_kind = self.kind_of(tool, path, realpath)
        if file_kind is None or max(len(path), len(realpath)) > _LONGEST_PATH:
            return
        # Asking nvcc its version is no use of it. A wrapper script stands for the nvcc that it calls.
        nvccs = [each for each in tool.chain if each.role == "nvcc"]
        if nvccs:
            via, spelt = attribute_program(nvccs[0])
            self._add(tool, Use("nvcc", spelt, nvccs[-1].realpath, via))
        name = path.rpartition("/")[2]
        if file_kind == "header" and name not in watch.headers():
            name = path.rpartition("/include/")[2]
        via, spelt = attribute(tool, file_kind, path, real_directory)
        self._add(tool, Use(name, spelt, realpath, via))

    def kind_of(self, tool: Tool, path: str, realpath: str = "") -> FileKind | None:
        """None for what is no toolkit file. A file that does not exist has no `realpath`."""
        name = path.rpartition("/")[2]
        if name in watch.headers():
            # The kernel has a linux/cuda.h, and PyTorch a torch/cuda.h.
            is_namesake = name == "cuda.h" and realpath and not realpath.endswith("/include/cuda.h")
            return None if is_namesake else "header"
        library = _LIBRARY.fullmatch(name)
        if library is None:
            # A project's own cuda_utils.h has the name of a toolkit's header, but not the place.
            is_header = "/include/" in path and self._owners.toolkit_of(realpath)
            return "header" if is_header else None
        # A versioned name that nobody asked for is a dependency of some library, or of the tool itself.
        if library["version"] and not any(word.endswith(name) for word in tool.words):
            return None
        stem = library["stem"] or library["windows_stem"]
        return "library" if self._owners.is_cuda_library(stem, realpath) else None

    def found(self, platform: Platform) -> dict[str, Found]:
        result = {}
        for name, by_realpath in sorted(self._reported_uses().items()):
            copies = [self._copy(use, platform) for use in by_realpath.values()]
            # Sorted, because a parallel build opens them in any order.
            copies.sort(key=lambda copy: (copy.toolkit is None, copy.realpath))
            result[name] = Found(**copies[0].model_dump(), others=copies[1:_MOST_COPIES])
        return result

    @property
    def mixed(self) -> bool:
        return self._owners.are_mixed(self._realpaths())

    @property
    def release(self) -> str | None:
        """Of the toolkit that most of `found` is from."""
        installs = [self._owners.install_of(realpath) for realpath in self._realpaths()]
        releases = [install.release for install in installs if install]
        return max(releases, key=releases.count, default=None)

    def _add(self, tool: Tool, use: Use) -> None:
        if use in self._uses or len(self._uses) < _MOST_USES:
            self.flow.add_use(tool.call, self._uses.setdefault(use, use))

    def _reported_uses(self) -> dict[str, dict[str, Use]]:
        """By name, then by real path."""
        uses = self.flow.uses(failed=self.build_failed)
        # An entry header says enough about its directory. Any other stands in where there is none.
        entered = {_include_directory(use) for use in uses if use.name in watch.headers()}
        entered.discard("")
        counted: dict[str, dict[str, Use]] = {}
        for use in self._uses:
            is_redundant = use.name not in watch.headers() and _include_directory(use) in entered
            if use in uses and not is_redundant:
                counted.setdefault(use.name, {}).setdefault(use.realpath, use)
        return counted

    def _realpaths(self) -> list[str]:
        realpaths: list[str] = []
        for by_realpath in self._reported_uses().values():
            realpaths += by_realpath
        return realpaths

    def _copy(self, use: Use, platform: Platform) -> Copy:
        how, colon, variable = use.via.partition(":")
        return Copy(
            path=platform.spell(use.path),
            realpath=platform.spell(use.realpath),
            toolkit=self._owners.name_of(use.realpath),
            via=how + colon + platform.variables.get(variable, variable),
        )


def _include_directory(use: Use) -> str:
    directory, include, _ = use.realpath.rpartition("/include/")
    return directory + include
