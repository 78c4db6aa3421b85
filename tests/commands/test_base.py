import pytest

from commands.repositories import commit, git
from cudamatrix.commands import base, run
from cudamatrix.model.errors import InputError
from cudamatrix.model.progress import Progress
from cudamatrix.model.results import Results
from cudamatrix.plan.load import load
from cudamatrix.plan.selection import Selection
from cudamatrix.runner.cells import Options

MATRIX = '[matrix]\ntoolkit = ["runfile-12.8"]\n[build.mylib]\nrun = ["true"]\n'


def planned(top):
    return run.plan(load(top / "matrix.toml"), None, Selection(), None, "assembled")


def test_the_base_is_where_the_branch_began(tmp_path):
    fork = commit(tmp_path, "First", {"matrix.toml": MATRIX})
    commit(tmp_path, "Later on main", {})
    git(tmp_path, "switch", "--create", "mine", fork)
    commit(tmp_path, "Mine", {})
    assert base.with_base(planned(tmp_path), "main").about.base == fork


def test_says_why_there_is_no_base(tmp_path):
    top = tmp_path / "whole"
    commit(top, "First", {"matrix.toml": MATRIX})
    commit(top, "Second", {})
    git(tmp_path, "clone", "--depth=1", top.as_uri(), "shallow")
    git(top, "checkout", "--orphan", "apart")
    commit(top, "Apart", {})
    for where, ref, message in [
        (top, "absent", "no branch, tag or commit 'absent'"),
        (top, "--help", "no branch, tag or commit"),
        (top, "main", "no history in common"),
        (tmp_path / "shallow", "HEAD^", "fetch-depth: 0"),
    ]:
        with pytest.raises(InputError, match=message):
            base.with_base(planned(where), ref)


def test_every_source_in_the_repository_is_the_bases_and_no_other(tmp_path, monkeypatch):
    top, sources = tmp_path / "project", {}
    (tmp_path / "outside").mkdir()
    builds = {
        "inside": '"lib"',
        "outside": '"../outside"',
        "clone": '{ git = "." }',
        "remote": '{ git = "https://example.org/a" }',
        "published": '{ sdist = "a==1" }',
    }
    tables = "".join(f'[build.{name}]\nrun = ["true"]\nsource = {each}\n' for name, each in builds.items())
    first = commit(top, "First", {"matrix.toml": MATRIX + tables, "lib/file": "old"})
    commit(top, "Second", {"lib/file": "new"})

    def look(at_base, *arguments):
        assert at_base.matrix.path == top / "matrix.toml"  # which names the compile cache
        jobs = {job.cell.build: job for job in at_base.jobs}
        sources["inside"] = (jobs["inside"].checkout.source / "file").read_text()
        sources["outside"] = jobs["outside"].checkout.source
        sources["clone"] = git(jobs["clone"].build.source.git, "rev-parse", "HEAD")
        sources["remote"] = jobs["remote"].build.source.git
        sources["published"] = jobs["published"].build.source.sdist
        return Results(cells=[])

    monkeypatch.setenv("CUDAMATRIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(base, "run", look)
    base.build_base(base.with_base(planned(top), first), Options(), Progress())
    assert list(sources.values()) == ["old", tmp_path / "outside", first, "https://example.org/a", "a==1"]
    assert not git(top, "status", "--porcelain")


def test_a_base_whose_submodule_is_gone_has_no_answer(tmp_path, monkeypatch):
    top = tmp_path / "project"
    commit(top, "First", {"matrix.toml": MATRIX})
    commit(tmp_path / "library", "First", {"file": "text"})
    git(top, "submodule", "add", tmp_path / "library", "library")
    first = commit(top, "Add the library", {})
    git(top, "rm", "library")
    commit(top, "Remove it", {})
    (tmp_path / "library").rename(tmp_path / "gone")

    monkeypatch.setenv("CUDAMATRIX_CACHE", str(tmp_path / "cache"))
    assert base.build_base(base.with_base(planned(top), first), Options(), Progress()).cells == []
