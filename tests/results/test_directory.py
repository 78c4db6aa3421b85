"""What `run` and `merge` leave in an output directory that holds an earlier run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cudamatrix.model.build_environment import BuildEnvironment
from cudamatrix.model.errors import InfrastructureError, InputError
from cudamatrix.output import MARKER, claim
from cudamatrix.results import store
from cudamatrix.results.cache import Stored
from report.runs import cell, command, run_of
from source.sources import write

OUT = Path("out")
REPORTS = {MARKER, "results.json", "report.html", "junit.xml", "summary.md"}
A, B = "a/p/t/-/h", "b/p/t/-/h"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    monkeypatch.chdir(tmp_path)
    Path("matrix.toml").write_text('[matrix]\ntoolkit = ["none"]\n[build.a]\nrun = ["true"]\n')


def built(out, id, *artifacts, apart=False):
    """Gives `out` a cell's files, as the runner does."""
    entry = Stored(Path("entry.zip"))
    entry.write(
        cell(id), f"made {artifacts}", BuildEnvironment(), dict.fromkeys(artifacts, Path("matrix.toml"))
    )
    return entry.publish(out, apart=apart)


@pytest.fixture
def run(monkeypatch):
    """`cudamatrix run`, with `cells(out)` in place of the engine."""

    def run(cells, out=OUT, **about):
        def run_cells(planned, out, *rest):
            claim(out, planned.matrix.directory)
            return run_of(*cells(out), **about)

        monkeypatch.setattr("cudamatrix.commands.run.build_cells", run_cells)
        return command("run", "--out", out)

    return run


@pytest.fixture(params=["run", "merge"])
def produce(request, run):
    def merge(cells):
        run(cells, Path("shard"))
        return command("merge", "shard", "--out", OUT)

    return run if request.param == "run" else merge


def contents(directory=OUT):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def unnamed():
    """The files that results.json does not name. It must name none that is absent."""
    named = {name for each in store.read(OUT).cells for name in [each.log, *each.artifacts] if name}
    assert named <= contents().keys()
    return contents().keys() - named - REPORTS


@pytest.mark.parametrize(
    "second",
    [
        lambda out: [built(out, A, "dist/1.1.whl"), built(out, B)],
        lambda out: [cell(A, "skip"), cell(B, "error")],
        lambda out: [built(out, A, "dist"), built(out, B, "lib/b.so")],
        lambda out: [built(out, A), built(out, "producer/p/t/-/h", "unselected.whl")][:1],
    ],
    ids=["renamed", "no answer", "a file for a directory", "gone"],
)
def test_only_this_runs_files_and_the_users_remain(produce, second):
    produce(lambda out: [built(out, A, "dist/1.0.whl"), built(out, B, "lib")])
    notes = {"notes.md", "logs/notes.log", "artifacts/a@p@t@-@h/notes.txt", "repro/logs/a.log"}
    write(OUT, *notes)
    trial = built(OUT, A, "trial.whl", apart=True)
    produce(second)
    assert unnamed() == {*notes, trial.log, *trial.artifacts}
    assert all(any(path.iterdir()) for path in OUT.rglob("*") if path.is_dir())


@pytest.mark.parametrize("record", [MARKER, "results.json"])
def test_either_record_tells_which_files_are_stale(produce, record):
    produce(lambda out: [built(out, A, "1.0.whl")])
    (OUT / record).write_text("")  # earlier releases left the marker empty
    produce(lambda out: [built(out, B)])
    assert unnamed() == set()


def test_no_link_or_name_leads_a_deletion_out_of_the_directory(produce):
    produce(lambda out: [built(out, A, "1.0.whl")])
    shutil.move(OUT / "artifacts/a@p@t@-@h", "kept")
    (OUT / "artifacts/a@p@t@-@h").symlink_to(Path("kept").absolute())
    write(OUT, "notes.md")
    names = [
        "artifacts/a@p@t@-@h/1.0.whl",
        "notes.md",
        "logs/../../matrix.toml",
        os.path.abspath("matrix.toml"),
    ]
    store.write(run_of(cell(artifacts=names)), OUT)
    (OUT / MARKER).write_text("")
    produce(lambda out: [built(out, B)])
    assert all(map(os.path.exists, ["kept/1.0.whl", "matrix.toml", OUT / "notes.md"]))


@pytest.mark.parametrize("name", ["artifacts", "artifacts/b@p@t@-@h", "logs/b@p@t@-@h.log", "summary.md"])
def test_a_link_in_the_way_is_refused_and_nothing_is_lost(produce, name):
    produce(lambda out: [built(out, A)])
    Path("elsewhere").mkdir()
    (OUT / name).unlink(missing_ok=True)
    (OUT / name).parent.mkdir(exist_ok=True)
    (OUT / name).symlink_to(Path("elsewhere").absolute())
    before = contents()
    with pytest.raises(InputError, match=name):
        produce(lambda out: [built(out, B, "b.whl")])
    assert contents() == before and not contents(Path("elsewhere"))


def test_a_run_that_comes_to_nothing_leaves_the_previous_one_whole(run):
    run(lambda out: [built(out, A, "1.0.whl")])
    before = contents()

    def engine_goes_away(out):
        built(out, A, "1.1.whl")
        assert before.items() <= contents().items()  # which is what a kill would leave
        raise InfrastructureError("no engine")

    with pytest.raises(InfrastructureError):
        run(engine_goes_away)
    assert run(lambda out: [], interrupted=True).exit_code == 130
    assert contents() == before


def test_an_interrupted_run_keeps_its_finished_cells_and_clears_up_after_a_killed_one(run):
    run(lambda out: [built(out, A, "1.0.whl"), built(out, B)])
    killed = subprocess.Popen([sys.executable, "-c", ""])
    killed.wait()
    write(OUT, f".staging.{killed.pid}.partial/logs/a.log")
    assert run(lambda out: [built(out, A, "1.1.whl")], interrupted=True).exit_code == 130
    assert store.read(OUT).cells[0].artifacts == ["artifacts/a@p@t@-@h/1.1.whl"]
    assert unnamed() == set()


def test_an_interrupt_while_files_are_moved_waits_for_the_last(run, monkeypatch):
    run(lambda out: [built(out, A, "1.0.whl")])
    replace = Path.replace

    def interrupted_once(source, target):
        if target.suffix == ".whl":
            monkeypatch.setattr(Path, "replace", replace)
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", interrupted_once)
    assert run(lambda out: [built(out, B, "1.1.whl")]).exit_code == 130
    assert [each.id for each in store.read(OUT).cells] == [B] and unnamed() == set()
