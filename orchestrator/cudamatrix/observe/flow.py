"""Follows what compilers and linkers read through the files made of it, to what the build left behind."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

# These name or repeat a compiler's inputs, and go into nothing: lists of dependencies, logs, and caches.
_BY_PRODUCT = re.compile(r"\.(d|dep|Tpo|log|map|gcno)$|^/cudamatrix/|/\.(cache/s?)?ccache/")
# Where CMake and Meson keep their trials, for when they run under a name that the tracer does not know.
_TRIAL = re.compile(r"/CMakeFiles/(\d[\d.]+|CMakeTmp|CMakeScratch)/|/meson-private/")
_TEMPORARY = ("/tmp/", "/var/tmp/", "/dev/shm/")
_CALLS_OF_A_PROBE = 2  # a compile and a link
_MOST_ITEMS = 1_000_000  # nodes and edges; about 200 MB at the worst


class Use(NamedTuple):
    """A toolkit file, as one tool came to it."""

    name: str
    path: str
    realpath: str
    via: str


@dataclass(eq=False, slots=True)
class Node:
    """One call of a compiler with all that it starts, another process, or a file."""

    sources: dict[Node, None] = field(default_factory=dict)
    uses: tuple[Use, ...] = ()
    is_call: bool = False
    is_file: bool = False
    is_object: bool = False
    is_trial: bool = False
    links: bool = False
    failed: bool = False
    abandoned: bool = False
    attempt: int = 0  # how many calls had failed when it began
    number: int = 0  # how many calls had begun by then
    temporary: str = ""  # its path, if that is in a temporary directory
    was_wanted: bool = False  # it was run or read, or it outlasted the command that made it


class Flow:
    def __init__(self) -> None:
        self._nodes: dict[str, Node] = {}  # the files that exist, and the processes that run
        self._items = 0
        self._failures = 0
        self._last_linked = 0  # the last attempt that got as far as a finished link
        self._last_attempt = 0
        self._attempt_uses: set[Use] = set()
        self._all_uses: set[Use] = set()
        self._calls = 0
        self._last_lasting_link = 0  # the last call, by number, to link outside the temporary directories
        self._cleaned: list[Node] = []  # since the build last went on
        self._script_directories: set[str] = set()
        self.workdir = "/src"

    def new_call(self, *, is_trial: bool) -> Node:
        self._calls += 1
        return Node(is_call=True, is_trial=is_trial, attempt=self._failures, number=self._calls)

    def add_use(self, call: Node, use: Use) -> None:
        if use in call.uses:
            return
        call.uses += (use,)
        self._items += 1
        if call.is_trial or call.attempt < self._last_attempt:
            return
        if call.attempt > self._last_attempt:
            self._last_attempt = call.attempt
            self._attempt_uses.clear()
        self._attempt_uses.add(use)

    def end_call(self, call: Node, *, succeeded: bool) -> None:
        call.failed = not succeeded
        if call.is_trial:
            return
        if succeeded:
            self._all_uses.update(call.uses)
            if call.links:
                self._last_linked = max(self._last_linked, call.attempt)
            return
        self._failures += 1
        for source in call.sources:
            source.abandoned = source.is_object

    def forget_deleted_probes(self) -> None:
        """The build compiles or links again, so what it has deleted so far were probes."""
        self._cleaned.clear()

    def record_link(self, call: Node, output: str) -> None:
        if not call.is_trial and not self._is_temporary(output) and not output.startswith("/dev/"):
            self._last_lasting_link = max(self._last_lasting_link, call.number)

    def begin_command(self) -> None:
        self._attempt_uses.clear()
        for node in self._nodes.values():
            node.was_wanted = True

    def add_script_directory(self, path: str) -> None:
        """One that a program made for itself with mkdtemp."""
        if self._is_temporary(path) and self._has_room():
            self._script_directories.add(path.rstrip("/"))

    def add_reader(self, id: str, call: Node | None) -> None:
        if self._has_room():
            self._nodes[id] = call or Node()

    def add_file(self, id: str, path: str) -> None:
        """A pipe, or a file with no name, has an empty path: it carries data, but is not left behind."""
        if _BY_PRODUCT.search(path) or not self._has_room():
            return
        self._nodes[id] = Node(
            is_file=bool(path),
            is_object=path.endswith((".o", ".obj")),
            is_trial=_TRIAL.search(path) is not None,
            attempt=self._failures,
            number=self._calls,
            temporary=path if self._is_temporary(path) else "",
        )

    def connect(self, source_id: str, target_id: str) -> None:
        source, target = self._nodes.get(source_id), self._nodes.get(target_id)
        if source is None or target is None or source in target.sources:
            return
        source.was_wanted = True
        # A call reads its own temporary files.
        if target not in source.sources and self._has_room():
            target.sources[source] = None

    def record_run(self, id: str) -> None:
        if id in self._nodes:
            self._nodes[id].was_wanted = True

    def record_move(self, id: str) -> None:
        if id in self._nodes:
            self._nodes[id].temporary = ""

    def record_cleanup(self, id: str, *, by_make: bool) -> None:
        """The file is deleted, and not by the program that had it made."""
        node = self._nodes.get(id)
        if node and (by_make or node.was_wanted or _takes_more_calls_than(1, node)):
            self._cleaned.append(node)

    def remove(self, id: str) -> None:
        self._nodes.pop(id, None)

    def uses(self, *, failed: bool) -> set[Use]:
        """What went into the products, and for a failed build what its last attempt had got to."""
        if self._items > _MOST_ITEMS:
            uses = set(self._all_uses)
        else:
            uses = _uses_behind(list(filter(self._is_product, [*self._nodes.values(), *self._cleaned])))
        return uses | self._attempt_uses if failed else uses

    def _is_product(self, node: Node) -> bool:
        # Objects stay behind when a build gives up on them, and links something else instead.
        given_up = node.is_object and (node.abandoned or node.attempt < self._last_linked)
        return node.is_file and not given_up and not self._is_forgotten_probe(node)

    def _is_forgotten_probe(self, node: Node) -> bool:
        """A small program in a script's own temporary directory, or in any if the build went on elsewhere."""
        if not node.temporary or _takes_more_calls_than(_CALLS_OF_A_PROBE, node):
            return False
        if node.number < self._last_lasting_link:
            return True
        parents = map(str, PurePosixPath(node.temporary).parents)
        return not self._script_directories.isdisjoint(parents)

    def _is_temporary(self, path: str) -> bool:
        return path.startswith(_TEMPORARY) and not path.startswith(f"{self.workdir}/")

    def _has_room(self) -> bool:
        self._items += 1
        return self._items <= _MOST_ITEMS


def _takes_more_calls_than(most: int, file: Node) -> bool:
    calls, pending, seen = 0, [file], {file}
    while pending and calls <= most:
        node = pending.pop()
        calls += node.is_call
        pending += node.sources.keys() - seen
        seen.update(node.sources)
    return calls > most


def _uses_behind(products: list[Node]) -> set[Use]:
    """What a configure step made counts only once a call of the build proper has consumed it."""
    uses: set[Use] = set()
    pending = [(node, False) for node in products]
    seen = set()
    while pending:
        step = pending.pop()
        node, consumed = step
        if step in seen or node.failed or (node.is_trial and not consumed):
            continue
        seen.add(step)
        uses.update(node.uses)
        pending += [(source, consumed or node.is_call) for source in node.sources]
    return uses
