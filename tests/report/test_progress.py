import io
import time
from contextlib import nullcontext
from itertools import pairwise
from types import SimpleNamespace

import pytest
import rich.progress
from rich.console import Console

from cudamatrix.model.progress import Headway
from cudamatrix.report import bars, progress
from report.runs import cell


@pytest.mark.parametrize(
    ("headway", "words"),
    [
        (Headway(0), "still at work"),
        (Headway(12), "12 files compiled"),
        (Headway(0, 293), "0 of about 293 files compiled"),
        (Headway(120, 293, 4200), "120 of about 293 files compiled, about 1 h 10 min left"),
    ],
)
def test_headway_in_words(headway, words):
    assert progress.describe_headway(headway) == words


def test_a_log_has_lines_about_a_long_cell_and_none_about_a_quick_one(capsys, monkeypatch):
    with progress.Lines().building("quick", lambda: Headway(1)):
        pass
    monkeypatch.setattr(progress, "_FIRST_HEADWAY", 0.01)
    with progress.Lines().building("long", lambda: Headway(3, 9, 120)):
        time.sleep(0.3)
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "long, after 1 s: 3 of about 9 files compiled, about 2 min left"
    assert not [line for line in lines if "quick" in line]


def test_a_terminal_has_a_bar_for_as_long_as_a_long_cell_builds(monkeypatch):
    monkeypatch.setattr(bars, "_REFRESH", 0.01)
    display = rich.progress.Progress(console=Console(file=io.StringIO()))
    with bars.Bars(display).building("long", lambda: Headway(3, 9)):
        time.sleep(0.3)
        (task,) = (task for task in display.tasks if task.visible)
    assert (task.description, task.completed, task.fields["amount"]) == (
        "long",
        3,
        "3/9 files",
    )
    assert not [task for task in display.tasks if task.visible]


@pytest.mark.parametrize(("full", "fewest", "most"), [(False, 35, 55), (True, 12_000, 12_000)])
def test_a_log_of_thousands_of_cells_is_short_and_never_silent_for_long(
    capsys, monkeypatch, full, fewest, most
):
    now, log, heard = 0, [], [0]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now))
    monkeypatch.setattr(progress, "repeating", lambda action, pause: nullcontext())
    lines = progress.Lines(full)
    lines.planned(3000)
    for now in range(3000):
        result = cell(f"b{now}/p/t/-/none", "fail" if now > 1000 else "pass")
        with lines.task(f"run setup of b{now}"):
            lines.note(f"{result.id} needs cublas. Fetching that, and running it again.")
        lines.finished(result)
        if said := capsys.readouterr().err.splitlines():
            log += said
            heard.append(now)
    assert fewest <= len(log) <= most
    assert max(later - earlier for earlier, later in pairwise(heard)) <= 300
    assert "[1002/3000] b1001/p/t/-/none failed at link: lib-dir-not-searched, 0.0 s" in log
    lines.note("The deadline has come.")
    assert capsys.readouterr().err == "The deadline has come.\n"
