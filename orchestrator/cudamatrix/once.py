"""Computes each thing once in a run."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from cudamatrix.model.errors import ImpossibleCellError, InfrastructureError

T = TypeVar("T")


class Once:
    """Remembers failures as well as answers, so that a dead mirror is waited for once, not for each cell."""

    def __init__(self) -> None:
        self._known: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = {}

    def __call__(self, key: object, make: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._known:
                try:
                    self._known[key] = make()
                except (InfrastructureError, ImpossibleCellError) as error:
                    self._known[key] = error
        known = self._known[key]
        if isinstance(known, Exception):
            raise known.with_traceback(None)
        return cast("T", known)
