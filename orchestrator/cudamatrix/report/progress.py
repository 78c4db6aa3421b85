"""Progress on stderr: lines that grow ever fewer, and on a terminal live bars."""

import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cudamatrix.model.progress import Headway, Progress
from cudamatrix.model.results import Result
from cudamatrix.report.colour import is_terminal
from cudamatrix.report.status import describe, unexpected
from cudamatrix.text import count, one_line, plain

_SMALLEST_DOWNLOAD_SHOWN = 10**7  # bytes; a toolkit comes as dozens of small downloads
_INTERVAL = 20  # seconds between two lines about one task
_WIDEST = 120
_FIRST_HEADWAY, _RAREST_HEADWAY = 30, 300  # seconds before the first line about a build, and between two
_FREE_LINES = 30  # after so many, a log gets a line only now and then
# Seconds between those. CircleCI and Travis CI end a job that has printed nothing for ten minutes,
# and the next event may be _RAREST_HEADWAY away.
_SHORTEST_SILENCE, _LONGEST_SILENCE = 60, 290
_MOST_CAUSES = 5
_CELL_ID = re.compile(r"(?<!\S)[^/\s]+(/[^/\s]+){4}")


def is_about_a_cell(note: str) -> bool:
    """There may be one such note for every cell, and the cell's result has it too."""
    return _CELL_ID.search(note) is not None


class FirstFailures:
    """Picks the cells that are worth a line at once, in a run of any size."""

    def __init__(self) -> None:
        self._causes: set[str] = set()

    def admits(self, result: Result) -> bool:
        cause = result.cause or result.outcome
        if not unexpected(result) or cause in self._causes or len(self._causes) == _MOST_CAUSES:
            return False
        self._causes.add(cause)
        return True


def describe_headway(headway: Headway) -> str:
    """Such as "120 of about 293 files compiled, about 1 h 10 min left"."""
    if headway.total:
        text = f"{headway.files:,} of about {count(headway.total, 'file')} compiled"
    else:
        text = f"{count(headway.files, 'file')} compiled" if headway.files else "still at work"
    return ", ".join(filter(None, [text, time_left(headway)]))


def time_left(headway: Headway) -> str:
    return "" if headway.seconds_left is None else f"about {_duration(headway.seconds_left)} left"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


@contextmanager
def repeating(action: Callable[[float], None], pause: Callable[[float], float]) -> Iterator[None]:
    """Calls `action` after each `pause`, in a thread. Both take the seconds that have passed."""
    started, ended = time.monotonic(), threading.Event()

    def repeat() -> None:
        while not ended.wait(pause(time.monotonic() - started)):
            action(time.monotonic() - started)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


class Lines(Progress):
    """For a CI log or a pipe."""

    def __init__(self, full: bool = False) -> None:
        self._full = full
        self._lock = threading.RLock()
        self._planned = self._finished = self._unexpected = self._printed = 0
        self._started = self._last_line = time.monotonic()
        self._first_failures = FirstFailures()

    def note(self, text: str) -> None:
        if is_about_a_cell(text):
            self._routine(text)
        else:
            self._print(text)

    def _print(self, text: str) -> None:
        with self._lock:
            self._printed += 1
            self._last_line = time.monotonic()
            print(plain(text), file=sys.stderr, flush=True)

    def _routine(self, text: str) -> None:
        with self._lock:
            if self._full or self._printed < _FREE_LINES:
                self._print(text)
            elif self._has_been_silent():
                self._print(f"{self._tally()}. Now: {text}" if self._planned else text)

    def _has_been_silent(self) -> bool:
        now = time.monotonic()
        silence = min(max(_SHORTEST_SILENCE, (now - self._started) / 4), _LONGEST_SILENCE)
        return now - self._last_line >= silence

    def _place(self) -> str:
        return f"[{self._finished}/{max(self._planned, self._finished)}]"

    def _tally(self) -> str:
        elapsed = _duration(time.monotonic() - self._started)
        return f"{self._place()} {self._unexpected:,} unexpected after {elapsed}"

    @contextmanager
    def task(self, title: str, total: int | None = None) -> Iterator[Callable[..., None]]:
        title, started = one_line(title), time.monotonic()
        latest = ""

        def report(done: int, line: str = "") -> None:
            nonlocal latest
            fetched = f"{done / 1e6:,.0f} MB fetched" if done >= 10**6 else ""
            latest = "; ".join(filter(None, [fetched, line[:_WIDEST]]))

        def say_latest(elapsed: float) -> None:
            self._routine(one_line(f"{title}: {latest or 'still at work'}"))

        if total is not None and total < _SMALLEST_DOWNLOAD_SHOWN:
            yield report
            return
        self._routine(f"{title} ({total / 1e6:,.1f} MB) ..." if total else f"{title} ...")
        with repeating(say_latest, lambda elapsed: _INTERVAL):
            yield report
        self._routine(f"{title}: done in {time.monotonic() - started:.1f} s")

    @contextmanager
    def building(self, id: str, headway: Callable[[], Headway]) -> Iterator[None]:
        def say_headway(elapsed: float) -> None:
            self._routine(one_line(f"{id}, after {_duration(elapsed)}: {describe_headway(headway())}"))

        # Ever more seldom, so that a build of hours does not fill the log.
        with repeating(say_headway, lambda elapsed: min(max(_FIRST_HEADWAY, elapsed / 5), _RAREST_HEADWAY)):
            yield

    def planned(self, cells: int) -> None:
        with self._lock:
            self._planned += cells

    def finished(self, result: Result) -> None:
        with self._lock:
            self._finished += 1
            self._unexpected += unexpected(result)
            if result.cached or result.outcome in ("skip", "unfinished"):
                return
            line = one_line(f"{self._place()} {result.id} {describe(result)}, {result.seconds:.1f} s")
            if self._first_failures.admits(result):
                self._print(line)
            elif self._full or self._planned <= _FREE_LINES:
                self._routine(line)
            elif self._has_been_silent():
                self._print(self._tally())


@contextmanager
def terminal_progress(full: bool = False) -> Iterator[Progress]:
    """With `full`, a log has a line for every event."""
    if not is_terminal(sys.stderr):
        yield Lines(full)
        return
    from cudamatrix.report.bars import live_bars  # rich takes longer to import than a cached rerun takes

    with live_bars() as bars:
        yield bars
