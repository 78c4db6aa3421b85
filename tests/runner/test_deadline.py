"""`run --deadline`, with a script in place of each container. tests/containers/ has it on a real engine."""

import shutil
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from cudamatrix.engine.containers import Exit
from cudamatrix.execute.cell import CellSpec, CompileCache
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.errors import EngineUnavailableError, InputError
from cudamatrix.recipe import PreparedImage
from cudamatrix.results import store
from cudamatrix.runner import attempt, cells, compile_cache
from cudamatrix.runner.context import cache_directory
from cudamatrix.runner.deadline import Deadline
from fetch.loopback import serving
from report.runs import command
from runner.jobs import CAPACITY, RECIPE, Run, fake_lookups, job_of, resolved

SECONDS = 2  # of which one is for the cells
MISS = "miss 1 1000 7"


def hit(seconds):
    return f"hit {seconds} 1000 1000 7"


class Builds:
    """Each build is a function of its container's spec, which gives the compile cache's reports and an exit."""

    def __init__(self, monkeypatch):
        self.scripts, self.started, self.trimmed = {}, [], []
        self.resolving = lambda job: None
        resolver = SimpleNamespace(
            snapshot=lambda job: SimpleNamespace(digest="source"),
            resolve=self._resolve,
            with_additions=lambda cell, added: cell,
        )
        monkeypatch.setattr(cells, "open_context", self._context)
        monkeypatch.setattr(cells, "Resolver", lambda *_: resolver)
        monkeypatch.setattr(cells.Runner, "provision", lambda _, cell, share: self._provision(cell, share))
        monkeypatch.setattr(attempt, "cell_container", self._container)
        monkeypatch.setattr(attempt, "copy_artifacts", lambda *_: [])
        monkeypatch.setattr(compile_cache, "trim", lambda _, cell: self.trimmed.append(cell))

    def run(self, *options, timeout=1800, toolkits=("runfile-12.8",), **scripts):
        self.scripts, self.started = scripts, []
        builds = [f'[build.{name}]\nrun = ["true"]\ntimeout = {timeout}\n' for name in scripts]
        Path("matrix.toml").write_text("".join([f"[matrix]\ntoolkit = {list(toolkits)}\n", *builds]))
        self.printed = command("run", "-j1", *options)
        self.cells = {cell.build: cell for cell in store.read(Path(".cudamatrix")).cells}
        return self.printed.exit_code, [cell.outcome for cell in self.cells.values()]

    def _resolve(self, job, produced):
        self.resolving(job)
        return resolved(job, RECIPE)

    def _provision(self, cell, share):
        image = PreparedImage("image", {"PATH": "/usr/bin"}, {})
        return CellSpec(cell.job, cell.recipe, image, share, compile_cache=CompileCache("volume", 1))

    @contextmanager
    def _context(self, progress, refresh):
        self.refreshed = refresh
        yield SimpleNamespace(
            engine=SimpleNamespace(capacity=CAPACITY, endpoint="unix://", stopping=threading.Event()),
            downloads=DownloadCache(cache_directory(), progress),
            platforms=SimpleNamespace(find=lambda name: None),
            builder=SimpleNamespace(missing_bytes=lambda recipes: 0, start=lambda recipe: []),
            progress=progress,
        )

    @contextmanager
    def _container(self, engine, spec):
        if engine.stopping.is_set():
            raise EngineUnavailableError("the run was interrupted")
        self.started.append(spec.job.cell.build)
        yield SimpleNamespace(run=partial(self._run, engine, spec))

    def _run(self, engine, spec, stdout, stderr, timeout):
        reports, exit = self.scripts[spec.job.cell.build](spec)
        stdout(b"so far, so good\n")
        stderr("".join(["command\trun\t0\n", *(f"compile\t{report}\n" for report in reports)]).encode())
        if exit is None:
            engine.stopping.wait()
            raise EngineUnavailableError("the run was interrupted")
        stderr(f"end\t{exit.status}\n".encode())
        return exit


def passes(spec):
    return [], Exit(0, None)


def fails(spec):
    return [], Exit(1, None)


def times_out(spec):
    return [], Exit(137, "timeout")


def goes_on(spec):
    return [hit(5), MISS, MISS], None


@pytest.fixture
def builds(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("CUDAMATRIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    builds = Builds(monkeypatch)
    builds.run(warm_up=fails)  # the first run's imports would take a part of the deadline
    return builds


def test_finished_cells_are_kept_and_the_same_command_goes_on(builds):
    ended = builds.run("--deadline", SECONDS, a=passes, b=goes_on, c=passes)
    assert ended == (4, ["pass", "unfinished", "unfinished"])
    stopped, waiting = builds.cells["b"], builds.cells["c"]
    assert "reused 1 compile step, and added 2" in stopped.reason and "before its build" in waiting.reason
    assert Path(".cudamatrix", stopped.log).read_text() == "so far, so good\n"
    assert "2 cells unfinished at the deadline" in builds.printed.stdout
    junit = ElementTree.parse(".cudamatrix/junit.xml")
    assert len(list(junit.iter("skipped"))) == 2 and junit.getroot().get("failures") == "0"
    assert not builds.trimmed

    assert builds.run("--deadline", SECONDS, a=passes, b=passes, c=passes) == (0, ["pass"] * 3)
    assert builds.started == ["b", "c"] and len(builds.trimmed) == 1


def test_it_stops_while_a_version_is_being_resolved(builds):
    never, started = threading.Event(), time.monotonic()
    builds.resolving = lambda job: never.wait()
    assert builds.run("--deadline", SECONDS, a=passes) == (4, ["unfinished"])
    assert time.monotonic() - started < 5 * SECONDS


def test_a_cell_on_the_latest_toolkit_keeps_its_id_and_is_cut_off_with_its_log(builds):
    assert builds.run("--deadline", SECONDS, toolkits=["distro-latest"], a=goes_on) == (4, ["unfinished"])
    cell = builds.cells["a"]
    assert (cell.toolkit, cell.resolved.toolkit) == ("distro-latest", "11.8.0") and cell.log


def test_an_empty_index_is_the_error_of_the_cells_that_need_it(builds, monkeypatch):
    with serving(monkeypatch) as server:
        code, _ = builds.run(toolkits=["wheel-latest", "runfile-12.8"], a=passes)
    latest, fixed = store.read(Path(".cudamatrix")).cells
    assert (code, latest.outcome, latest.resolved.toolkit, fixed.outcome) == (3, "error", None, "pass")
    assert server.url in latest.reason


def test_a_failure_waits_for_the_last_run_to_decide_the_exit_code(builds):
    assert builds.run("--deadline", SECONDS, a=fails, b=goes_on) == (4, ["fail", "unfinished"])
    assert "1 unexpected outcome and 1 cell unfinished" in builds.printed.stdout
    assert builds.run("--deadline", SECONDS, a=fails, b=passes) == (1, ["fail", "pass"])


@pytest.mark.parametrize("options", [(), ("--no-cache",), ("--refresh",)])
def test_what_the_result_cache_would_not_give_is_kept_until_the_run_is_whole(builds, options):
    run = partial(builds.run, "--deadline", SECONDS, *options, a=times_out, b=passes)
    assert run(c=goes_on) == (4, ["fail", "pass", "unfinished"])
    assert run(c=passes) == (1, ["fail", "pass", "pass"])
    assert builds.started == ["c"] and not builds.refreshed
    run(c=passes)
    assert builds.started == (["a", "b", "c"] if options else ["a"])


@pytest.mark.parametrize(("stored", "cause"), [(14 * 3600, None), (16 * 3600, "timeout")])
def test_a_resumed_build_is_held_to_its_timeout_with_no_rerun(builds, stored, cause):
    builds.run("--deadline", 600, timeout=15 * 3600, a=lambda spec: ([hit(stored)], Exit(0, None)))
    assert builds.started == ["a"] and builds.cells["a"].cause == cause
    assert builds.cells["a"].seconds_saved == stored


def test_an_estimated_verdict_is_not_what_a_run_with_no_deadline_gets(builds):
    def quick_unless_cached(spec):
        return [hit(2000)] if spec.compile_cache else [], Exit(0, None)

    assert builds.run("--deadline", 600, a=quick_unless_cached) == (1, ["fail"])
    assert "no time to try without the compile cache" in builds.cells["a"].notes[0]
    assert builds.run(a=quick_unless_cached) == (0, ["pass"])
    assert builds.started == ["a", "a"]


def test_a_rerun_that_the_deadline_stopped_is_not_tried_again(builds):
    def killed_with_the_cache(spec):
        return [], Exit(137, "out-of-memory") if spec.compile_cache else None

    assert builds.run("--deadline", SECONDS, a=killed_with_the_cache) == (4, ["unfinished"])
    assert "will begin again" in builds.cells["a"].reason
    assert builds.run("--deadline", SECONDS, a=killed_with_the_cache) == (1, ["fail"])


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), float("inf")])
def test_a_wrong_deadline(seconds):
    with pytest.raises(InputError, match="--deadline"):
        Deadline(seconds, time.monotonic())


def test_an_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(Deadline(1e30, time.monotonic()).limit(1 / number for number in (1, 0)))


def test_another_machine_with_the_same_pins_finds_a_finished_cell(tmp_path, monkeypatch):
    fake_lookups(monkeypatch)
    job = job_of(setup=["true"], requires=["numpy"], axes={"torch": "2.8.0"})

    def key_on(machine):
        (tmp_path / machine / "project").mkdir(parents=True)
        (tmp_path / machine / "project/main.c").write_text("int main(void) {}")
        return Run(tmp_path / machine).key(job)

    first = key_on("first")
    shutil.copytree(tmp_path / "first/cache/pins", tmp_path / "second/cache/pins")
    assert key_on("second") == first != key_on("without pins")
