"""Live bars for downloads, tasks and cells."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console
from rich.table import Column
from rich.text import Text

from cudamatrix.model.progress import Headway, Progress
from cudamatrix.model.results import Result
from cudamatrix.report.colour import STYLES
from cudamatrix.report.progress import FirstFailures, is_about_a_cell, repeating, time_left
from cudamatrix.report.status import describe, status_of
from cudamatrix.text import count, one_line, plain

_REFRESH = 3  # seconds; a cell that ends sooner never gets a bar of its own
_MOST_NOTES_ON_CELLS = 10


class _Amount(rich.progress.DownloadColumn):
    def render(self, task: rich.progress.Task) -> Text:
        if "amount" in task.fields:
            return Text(task.fields["amount"])
        if task.fields.get("cells"):
            return Text(f"{task.completed:,.0f}/{task.total:,.0f}")
        return super().render(task) if task.total or task.completed else Text()


class Bars(Progress):
    """Only notes, and the first cell with each cause, stay on the screen."""

    def __init__(self, bars: rich.progress.Progress) -> None:
        self._bars = bars
        self._cells = bars.add_task("cells", total=0, visible=False, cells=True, line="")
        self._planned = self._notes_on_cells = 0
        self._first_failures = FirstFailures()

    def note(self, text: str) -> None:
        if is_about_a_cell(text):
            self._notes_on_cells += 1
            if self._notes_on_cells > _MOST_NOTES_ON_CELLS:
                return
        self._bars.console.print(Text(plain(text)), soft_wrap=True)

    @contextmanager
    def task(self, title: str, total: int | None = None) -> Iterator[Callable[..., None]]:
        task = self._bars.add_task(one_line(title), total=total, line="")
        try:
            yield lambda done, line="": self._bars.update(task, completed=done, line=one_line(line))
        finally:
            self._bars.remove_task(task)

    @contextmanager
    def building(self, id: str, headway: Callable[[], Headway]) -> Iterator[None]:
        task = self._bars.add_task(one_line(id), total=None, visible=False, amount="", line="")

        def refresh(elapsed: float) -> None:
            now = headway()
            # One more than the files, for the link and the checks: rich stops the clock of a full bar.
            total = now.total + 1 if now.total else None
            amount = f"{now.files:,}/{now.total:,} files" if now.total else count(now.files, "file")
            self._bars.update(task, completed=now.files, total=total, amount=amount, line=time_left(now))
            self._bars.update(task, visible=True)

        try:
            with repeating(refresh, lambda elapsed: _REFRESH):
                yield
        finally:
            self._bars.remove_task(task)

    def planned(self, cells: int) -> None:
        self._planned += cells
        self._bars.update(self._cells, total=self._planned, visible=True)

    def finished(self, result: Result) -> None:
        self._bars.advance(self._cells)
        if not result.cached and self._first_failures.admits(result):
            line = Text(one_line(f"{result.id} {describe(result)}"), STYLES[status_of(result)])
            self._bars.console.print(line, soft_wrap=True)


@contextmanager
def live_bars() -> Iterator[Bars]:
    console = Console(stderr=True)
    # Folded and not cut, since it is their ends that tell two ids apart.
    title = Column(overflow="fold", max_width=min(56, console.width * 2 // 5))
    latest = Column(no_wrap=True, ratio=1)
    with rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False, table_column=title),
        rich.progress.BarColumn(bar_width=10),
        _Amount(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.fields[line]}", "dim", markup=False, table_column=latest),
        expand=True,
        console=console,
        transient=True,
        redirect_stdout=False,
    ) as bars:
        yield Bars(bars)
