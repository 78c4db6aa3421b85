"""The logs that a report carries: the head and the tail of each, within a budget."""

import os
from collections.abc import Sequence, Set
from pathlib import Path

from cudamatrix.model.results import Result
from cudamatrix.output import stored_file
from cudamatrix.report.status import grouped, unexpected
from cudamatrix.text import plain

BUDGET = 8_000_000  # bytes of log in one report
_LARGEST = (128_000, 16_000, 8_000)  # of an unexpected or changed cell, an expected failure, any other
_SMALLEST = 2_000


def shortened_logs(cells: Sequence[Result], directory: Path, changed: Set[str]) -> dict[str, str]:
    """Cell id -> text. The cells that need looking into are served first."""
    logs: dict[str, str] = {}
    left = BUDGET
    logged = [cell for cell in cells if cell.log]
    ranks = grouped(logged, lambda cell: _rank(cell, changed))
    for rank, here in sorted(ranks.items()):
        for served, cell in enumerate(here):
            if left < _SMALLEST:
                return logs
            path = stored_file(directory, cell.log)
            if path:
                share = min(_LARGEST[rank], max(_SMALLEST, left // (len(here) - served)))
                logs[cell.id] = _head_and_tail(path, share)
                left -= len(logs[cell.id].encode())
    return logs


def _rank(cell: Result, changed: Set[str]) -> int:
    if unexpected(cell) or cell.id in changed:
        return 0
    return 1 if cell.outcome == "fail" else 2


def _head_and_tail(path: Path, limit: int) -> str:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size <= limit:
            content = file.read(limit)
        else:
            head = file.read(limit // 4)
            file.seek(len(head) - limit, os.SEEK_END)
            tail = file.read(limit - len(head))
            content = head + f"\n[... {size - limit:,} bytes left out ...]\n".encode() + tail
    return plain(content.decode("utf-8", "replace"))
