"""Runs work on a few threads, each piece as soon as what it waits for is ready."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from cudamatrix.engine.connection import Capacity
from cudamatrix.execute.cell import Share

T = TypeVar("T")
_GIB = 1 << 30
_MEMORY_PER_CELL = 2 * _GIB  # what nvcc or a large C++ file takes


def shares(engine: Capacity, jobs: int | None, cells: int) -> list[Share]:
    """The memory limit does not depend on how many cells happen to be left, so neither does an outcome."""
    most = jobs or max(1, min(engine.cpus, engine.memory // _MEMORY_PER_CELL))
    memory = max(engine.memory * 9 // 10 // most, min(_MEMORY_PER_CELL, engine.memory))
    count = min(most, cells)
    return [Share(index, count, memory) for index in range(count)]


class Schedule(Generic[T]):
    def __init__(self) -> None:
        self._ready: SimpleQueue[Callable[[Share], T] | None] = SimpleQueue()
        self._done: SimpleQueue[Future[T]] = SimpleQueue()
        self.count = 0

    def add(self, work: Callable[[Share], T], after: Sequence[Future[Any]]) -> None:
        self.count += 1
        self._wait(work, after)

    def results(self, shares: Sequence[Share]) -> Iterator[T]:
        """In the order in which they finish. An interrupt need not wait for these threads."""
        for share in shares:
            threading.Thread(target=self._serve, args=[share], daemon=True).start()
        try:
            for _ in range(self.count):
                yield self._done.get().result()
        finally:
            for _ in shares:
                self._ready.put(None)

    def _wait(self, work: Callable[[Share], T], after: Sequence[Future[Any]]) -> None:
        if after:
            after[0].add_done_callback(lambda _: self._wait(work, after[1:]))
        else:
            self._ready.put(work)

    def _serve(self, share: Share) -> None:
        while work := self._ready.get():
            outcome: Future[T] = Future()
            try:
                outcome.set_result(work(share))
            except BaseException as error:
                outcome.set_exception(error)
            self._done.put(outcome)
