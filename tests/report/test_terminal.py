import io
import itertools
import os
import pty
import shlex
import subprocess
import sys
import time

import pytest

from cudamatrix.model.results import Run
from cudamatrix.report.grid import grid
from cudamatrix.report.overview import Overview
from cudamatrix.report.progress import terminal_progress
from cudamatrix.report.rerun import rerun_command
from cudamatrix.report.terminal import print_results
from cudamatrix.report.used import binaries_of
from cudamatrix.results.diff import diff
from cudamatrix.text import plain
from report.runs import cell, command, extension_run, reference_run, run_of, unruly_run, wheel_run


def drawn(cells):
    return [plain(line) for line in grid(cells)]


def test_the_reference_matrix_fits_one_band_of_100_columns(tmp_path, capsys):
    print_results(Overview(reference_run(left_out=7), tmp_path))
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines[:-1])) <= 100
    (row,) = (line for line in lines if line.startswith("library-path"))
    assert "".join(row.split()[1:]) == "...l" * 4 + "..hl" + "...l" * 2
    assert "passes with hints: n=none p=path h=cuda-home l=library-path" in lines
    assert "    /opt/conda/lib/: libcudart_static.a" in lines
    assert lines[-3] == "644 cells: 368 passed, 276 failed as expected"
    assert lines[-2].startswith("7 cells left out by pairwise")


def test_a_wide_matrix_is_folded_and_loses_no_cell():
    names = [
        f"{'b' * 64}/p/{'t' * 60}{toolkit}/-/hints{hints}" for toolkit in range(9) for hints in range(40)
    ]
    lines = drawn([cell(name, "fail") for name in names])
    assert max(map(len, lines)) <= 100
    assert sum(line.count("X") for line in lines[:-1]) == len(names)


def test_a_long_table_joins_the_rows_that_an_axis_makes_no_difference_to(tmp_path, capsys):
    print_results(Overview(extension_run(), tmp_path))
    lines = capsys.readouterr().out.splitlines()
    rows = [" ".join(line.split()) for line in lines if " sm_86 " in line and "3.31.6" in line]
    assert rows == [
        "3.31.6 sm_86 (all) (all) 2.8.0 n p . . n p . . n p",
        f"3.31.6 sm_86 (all) (all) matching{' n p' * 5}",
    ]
    assert "otherwise:         ? passed without using CUDA, . failed as expected" in lines
    assert lines[-2].startswith("160 with a simulated GPU, 480 of 640 compiles reused")
    assert lines[-1].startswith("All as expected, but 160 cells passed without using CUDA.")


def test_axes_too_wide_for_the_rows_get_tables_of_their_own():
    choices = [[f"{name}={name * 30}{number}" for number in (1, 2)] for name in "abcd"]
    cells = [cell("/".join(["a/p/t/-/h", *axes]), "fail") for axes in itertools.product(*choices)]
    lines = drawn(cells)
    assert max(map(len, lines)) <= 100
    assert sum(line.count("X") for line in lines[:-1]) == 16


def test_binaries_that_need_the_same_share_a_line():
    (built,) = (each for each in wheel_run().cells if each.binaries)
    binary = built.binaries[0]
    alike = [binary.model_copy(update={"path": f"{number}.so"}) for number in range(30)]
    other = binary.model_copy(update={"path": "old.so", "architectures": ["sm_52"]})
    lines = binaries_of(built.model_copy(update={"binaries": [*alike, other]}))
    assert [line.partition(":")[0] for line in lines] == ["0.so (and 29 more)", "old.so"]


def test_says_what_was_loaded_and_what_could_not_be(tmp_path, capsys):
    print_results(Overview(wheel_run(), tmp_path))
    text = capsys.readouterr().out
    assert "/opt/conda/lib/: libcudart.so.12.4.127" in text
    assert "dist/a.whl/a/_c.so: It runs on Ampere" in text
    assert "The wheel needs glibc 2.34. That rules out RHEL 8," in text
    assert "note: could not load libcudart.so.12; searched /lib, /usr/lib" in text


def test_the_rerun_command_selects_optional_axes(tmp_path):
    (matrix := tmp_path / "m.toml").write_text(
        '[matrix]\ntoolkit = ["runfile-12.8"]\npython = ["3.10", "3.13"]\naxes = { opt = ["-O2", "-O3"] }\n'
        '[build.mylib]\nrun = ["true"]\n'
    )
    wanted = cell(f"{cell().id}/opt=-O3/python=3.10")
    options = shlex.split(rerun_command(wanted, Run(matrix=str(matrix))))[2:]
    assert command("list", *options).stdout == f"{wanted.id}\n"


def test_marks_fidelity_and_emulation():
    arm = cell("a/debian-12-arm64/runfile-13.0/-/none", emulation="qemu", fidelity="assembled")
    wine = cell("a/windows-wine/wheel-12.8/-/none", emulation="wine", fidelity="vendor")
    text = "\n".join(drawn([arm, wine]))
    assert "debian-12-arm64 (emulated" in text and "Wine, not MSVC" in text
    assert "13.0*" in text and "12.8*" not in text


def test_an_unexpected_cell_comes_with_what_to_do_next(tmp_path, capsys):
    (tmp_path / "a.log").touch()
    errors = [cell(f"b/p/t/-/h{number}", "error", reason="the mirror is down") for number in range(9)]
    failure = cell(outcome="fail", excerpt="cannot find -lcupti", log="a.log")
    print_results(Overview(run_of(failure, *errors), tmp_path))
    text = capsys.readouterr().out
    assert f"failed at link: lib-dir-not-searched\n  | cannot find -lcupti\n  log: {tmp_path}/a.log\n" in text
    assert f"cudamatrix why {failure.id}" in text and rerun_command(errors[0], Run()) in text
    assert text.count("the mirror is down") == 1


def test_nothing_from_a_cell_controls_the_terminal(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr("cudamatrix.report.terminal.is_terminal", lambda stream: True)
    for module in ("terminal", "grid", "screen"):
        monkeypatch.setattr(f"cudamatrix.report.{module}.paint", lambda text, style: text)
    results = unruly_run(tmp_path)
    print_results(Overview(results, tmp_path, diff(run_of(cell(), cell(results.cells[1].id)), results)))
    with terminal_progress() as progress:
        for each in results.cells:
            progress.finished(each)
    for line in "".join(capsys.readouterr()).split("\n"):
        assert line.isprintable() and not line.lstrip().startswith("::")


def test_prints_to_an_ascii_stream(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), "ascii"))
    print_results(Overview(run_of(cell(outcome="fail", excerpt="café")), tmp_path))
    assert b"| caf?" in stream.buffer.getvalue()


def test_the_rerun_command_selects_just_that_cell(tmp_path):
    (matrix := tmp_path / "it's a.toml").write_text(
        '[matrix]\ntoolkit = ["runfile-12.8", "conda-12.8"]\n[profile.all]\nhints = ["none", "path"]\n'
        '[build.mylib]\nrun = ["true"]\n'
    )
    run = Run(matrix=str(matrix), profile="all", fidelity="vendor")
    program, verb, *options = shlex.split(rerun_command(cell(), run))
    assert (program, verb) == ("cudamatrix", "run") and "vendor" in options
    assert command("list", *options).stdout == f"{cell().id}\n"


def test_plain_progress_has_no_line_for_a_cached_or_skipped_cell(capsys):
    with terminal_progress() as progress:
        progress.planned(3)
        for each in (cell(cached=True), cell(outcome="skip"), cell(seconds=2)):
            progress.finished(each)
    assert capsys.readouterr() == ("", f"[3/3] {cell().id} passed, 2.0 s\n")


def test_plain_progress_says_how_far_a_long_task_has_come(capsys, monkeypatch):
    monkeypatch.setattr("cudamatrix.report.progress._INTERVAL", 0.01)
    said, deadline = "", time.monotonic() + 10
    with terminal_progress() as progress, progress.task("install") as report:
        report(3_000_000, "unpacking")
        while "unpacking" not in said and time.monotonic() < deadline:
            time.sleep(0.02)
            said += capsys.readouterr().err
    assert "install: 3 MB fetched; unpacking" in said
    assert "install: done in" in capsys.readouterr().err


ON_A_TERMINAL = """
from pathlib import Path
from cudamatrix.report.overview import Overview
from cudamatrix.report.progress import terminal_progress
from cudamatrix.report.terminal import print_results
from report.runs import cell, run_of
with terminal_progress() as progress, progress.task("[b]fetch", 2_000_000) as done:
    progress.planned(2)
    done(1_000_000)
    progress.finished(cell(outcome="fail"))
    with progress.task("[b]install") as report:
        report(5, "[b]unpacking")
        progress.note("[b]noted")
print_results(Overview(run_of(cell()), Path()))
"""


@pytest.mark.parametrize("no_colour", ["", "1"])
@pytest.mark.integration
def test_a_terminal_gets_bars_and_colour_unless_told_not_to(no_colour):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": no_colour, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", ON_A_TERMINAL], stdout=theirs, stderr=theirs, env=env, check=True)
    os.set_blocking(ours, False)
    with open(ours, "rb") as screen, open(theirs):
        shown = screen.read().decode()
    assert all(text in shown for text in ("[b]fetch", "[b]install", "[b]noted", "1/2", "failed at link"))
    assert ("\x1b[32m" in shown) == (not no_colour)
