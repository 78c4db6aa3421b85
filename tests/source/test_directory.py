import os
import random
import shutil
import subprocess
import sys

import pytest

from cudamatrix.fetch import cache
from cudamatrix.model.errors import InfrastructureError, InputError
from cudamatrix.output import MARKER
from cudamatrix.source import dates, listing, store
from source.sources import commit, files, git, stored, take, write


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "project", "main.cu")


def test_the_working_files_of_a_repository(tmp_path, project):
    write(project, "deleted", "kept.log", "out/kept", "vendor/blob.so")
    commit(project)
    (project / "deleted").unlink()
    write(project, "new", "new.log", "out/new", "private", "sub/a.log", "sub/b.tmp")
    write(project, **{".gitignore": "*.log\nout/", "sub/.gitignore": "!a.log\n*.tmp"})
    write(project, **{".git/info/exclude": "private"})
    kept = {"main.cu", "kept.log", "out/kept", "vendor/blob.so", "new", "sub/a.log"}
    assert files(take(tmp_path)) == kept | {".gitignore", "sub/.gitignore"}


@pytest.mark.parametrize("seed", range(3))
def test_ignore_rules_agree_with_git(tmp_path, project, seed):
    chance = random.Random(seed)
    directories = ["", "a/", "b/", "a/a/", "a/b/", "a/b/c/", "b/x.d/"]
    patterns = "* */ a a/ /a b b/ a/b a/* a/** **/b a/**/x.c *.c *.d x.* /x.c y [xy]* [!a-b] ?.c ** c/ /*"
    write(project, *(directory + name for directory in directories for name in ("x.c", "y")))
    for directory in ("", "a/", "a/b/"):
        lines = [chance.choice(["", "!"]) + line for line in chance.sample(patterns.split(), 4)]
        write(project, **{f"{directory}.gitignore": "\n".join(lines)})
    found = files(take(tmp_path))
    git(project, "init", "-q")
    assert found == set(git(project, "ls-files", "--others", "--exclude-standard").splitlines())


def test_a_host_without_git(tmp_path, project, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InfrastructureError, match="git is not installed"):
        take(tmp_path)


def test_a_git_file_that_leads_nowhere_is_passed_over(tmp_path, project):
    write(project, "core/a.h", **{"core/.git": "gitdir: ../.git/modules/core"})
    assert files(take(tmp_path)) == {"main.cu", "core/a.h"}


def test_a_subdirectory_inherits_rules_unless_they_ignore_all_of_it(tmp_path, project):
    commit(write(project, "sub/a", "sub/a.log", "fetched/a", **{".gitignore": "*.log\nfetched"}))
    assert files(take(tmp_path, "project/sub")) == files(take(tmp_path, "project/fetched")) == {"a"}


@pytest.mark.integration
def test_submodules_are_included(tmp_path, project):
    commit(write(tmp_path / "library", "lib.h", "tracked.o"))
    commit(project)
    git(project, "submodule", "add", "-q", "../library", "third")
    write(project, "third/new.h", "third/stale.o")
    assert files(take(tmp_path)) == {
        "main.cu",
        ".gitmodules",
        "third/lib.h",
        "third/tracked.o",
        "third/new.h",
    }


def test_modes_links_and_odd_names_are_kept(tmp_path, project):
    odd = {"a b/c/ünï\n.cu", os.fsdecode(b"\xff.cu")}
    write(project, *odd)
    (project / "main.cu").chmod(0o750)
    (project / "outside").symlink_to(write(tmp_path / "secrets", "key"))
    (project / "dangling").symlink_to("nowhere")
    (project / "loop").symlink_to("loop")
    (project / "empty").mkdir()
    commit(project)
    os.mkfifo(project / "fifo")
    entries = {entry.name: entry for entry in take(tmp_path).entries() if not entry.name.startswith(".git")}
    assert set(entries) == odd | {"a b", "a b/c", "main.cu", "outside", "dangling", "loop", "empty"}
    assert list(entries)[:2] == ["a b", "a b/c"]
    assert (entries["main.cu"].mode, entries["outside"].link) == (0o755, str(tmp_path / "secrets"))


def test_products_of_the_host_stay_out(tmp_path, project):
    stale = (
        "__pycache__/a.pyc b/CMakeCache.txt b/x m/meson-private/x m/x a.egg-info/x env/pyvenv.cfg env/x"
        " .nox/x .tox/x a.o p/a.so liba.so.1 build/lib.linux/x dist/a.whl .cudamatrix/x old/.cudamatrix-out"
        " old/x CMakeCache.txt CMakeFiles/x matrix.toml results/x"
    )
    write(project, *stale.split(), "setup.py", "CMakeLists.txt", "tools/build/lib/x")
    shutil.copy(shutil.which("true"), project / "program")
    take(project, ".")
    taken = take(project, ".", leave_out=[project / "results"])
    assert {each.name for each in taken.entries() if "tools" not in each.name} == {
        "main.cu",
        "setup.py",
        "CMakeLists.txt",
    }
    assert "tools/build/lib/x" in files(taken)


@pytest.mark.integration
def test_the_digest_follows_content_and_not_time_place_or_commits(tmp_path, project):
    commit(project)
    write(project, **{"main.cu": "edit"})
    first = take(tmp_path).digest
    commit(project)
    os.utime(project / "main.cu", (0, 0))
    shutil.copytree(project, tmp_path / "copy")
    assert take(tmp_path).digest == take(tmp_path, "copy").digest == first
    digests = {first}
    for change in (
        lambda: write(project, **{"main.cu": "tide"}),
        lambda: (project / "main.cu").chmod(0o755),
        lambda: (project / "main.cu").rename(project / "other.cu"),
        lambda: (project / "link").symlink_to("other.cu"),
    ):
        change()
        digests.add(take(tmp_path).digest)
    assert len(digests) == 5


def test_a_rerun_reads_only_what_was_touched(tmp_path, project, monkeypatch):
    read = []
    monkeypatch.setattr(cache, "SETTLING_NS", 0)
    monkeypatch.setattr(listing, "sha256_of", lambda path: read.append(path) or cache.sha256_of(path))
    write(project, "other")
    first = take(tmp_path).digest
    read.clear()
    write(project, other="next")
    assert take(tmp_path).digest != first
    assert read == [str(project / "other")]


@pytest.mark.parametrize("change", [lambda path: path.write_text("longer"), lambda path: path.unlink()])
def test_what_is_sent_is_what_was_digested(tmp_path, project, change):
    taken = take(tmp_path)
    change(project / "main.cu")
    assert take(tmp_path).digest != taken.digest
    assert [entry.content.read_text() for entry in taken.entries()] == ["text"]


def test_files_narrows_the_copy_and_the_digest(tmp_path, project):
    write(project, "one/a", "one/a.md", "two/a")
    first = take(tmp_path, files=["one", "*.cu", "!*.md"], workdir="one")
    write(project, "two/b")
    assert files(first) == {"one/a", "main.cu"}
    assert take(tmp_path, files=["one", "*.cu", "!*.md"]).digest == first.digest


@pytest.mark.parametrize(
    ("key", "value"),
    [("source", "~gone"), ("files", ["gone"]), ("workdir", "gone"), ("workdir", "main.cu")],
)
def test_mistakes_name_the_file_and_the_key(tmp_path, project, key, value):
    with pytest.raises(InputError, match=rf"matrix\.toml: build\.mine\.{key}: "):
        take(tmp_path, **{key: value})


def test_nothing_that_the_repository_names_is_run(tmp_path, project):
    commit(write(project, **{".gitattributes": "* filter=mine"}))
    hook = write(project / ".git/hooks", **{"post-index-change": f"#!/bin/sh\ntouch {tmp_path}/ran"})
    (hook / "post-index-change").chmod(0o755)
    for key in ("core.fsmonitor", "filter.mine.clean", "filter.mine.process"):
        git(project, "config", key, str(hook / "post-index-change"))
    git(project, "config", "filter.mine.required", "true")
    write(project, **{"main.cu": "next"})
    assert next(take(tmp_path).entries(["main.cu"])).mtime == dates.EDITED
    assert not (tmp_path / "ran").exists()


def test_the_global_gitignore_counts_in_a_repository_and_outside_one(tmp_path, project, monkeypatch):
    monkeypatch.setenv("HOME", str(write(tmp_path / "home", **{".config/git/ignore": ".env"})))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    write(project, ".env", "notes")
    assert files(take(tmp_path)) == {"main.cu", "notes"}
    git(project, "init", "-q")
    write(tmp_path / "home", **{".gitconfig": "[core]\nexcludesFile = ~/mine", "mine": ".env\nnotes"})
    assert files(take(tmp_path)) == {"main.cu"}


def test_empty_directories_are_kept_unless_ignored(tmp_path, project):
    write(project, "cache/a", **{".gitignore": "out/\ncache/"})
    for name in ("obj/x86", ":odd", "out/bin", "cache/empty"):
        (project / name).mkdir(parents=True)
    directories = {entry.name for entry in take(tmp_path).entries() if not entry.content}
    assert directories == {"obj", "obj/x86", ":odd"}


def test_a_generated_directory_gives_only_what_is_tracked(tmp_path, project):
    commit(write(project, "results/kept"))
    write(project, f"results/{MARKER}", "results/new")
    assert files(take(tmp_path)) == {"main.cu", "results/kept"}


@pytest.mark.integration
@pytest.mark.parametrize("redirect", ["> run.log", "2>&1 | tee run.log"])
def test_our_own_log_is_no_source(tmp_path, project, redirect):
    program = "from source.sources import *; import pathlib; print(files(take(pathlib.Path('..'))))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = f'{sys.executable} -c "{program}" {redirect}'
    subprocess.run(command, shell=True, cwd=project, env=environment, check=True)
    assert (project / "run.log").read_text() == "{'main.cu'}\n"


def test_one_file_is_read_as_it_was(tmp_path, project):
    (write(project, "sub/a") / "sub/link").symlink_to("../main.cu")
    (project / "loop").symlink_to("loop")
    taken = take(tmp_path)
    write(project, **{"main.cu": "saved later"})
    found = [taken.read(name) for name in ("./main.cu", "sub/link", "sub", "loop", "missing")]
    assert found == [b"text", b"text", None, None, None]
    assert (len(files(taken)), taken.size) == (4, 8)


def test_a_damaged_copy_is_never_sent_and_is_made_again(tmp_path, project):
    stored(take(tmp_path), "main.cu").write_text("torn")
    with pytest.raises(InfrastructureError, match=r"main\.cu is damaged"):
        list(take(tmp_path).entries())
    assert take(tmp_path).read("main.cu") == b"text"


def test_old_files_and_unused_sources_are_evicted(tmp_path, project, monkeypatch):
    old = next(take(tmp_path).entries()).content
    write(project, **{"main.cu": "next"})
    new = next(take(tmp_path).entries()).content
    assert old.exists()
    monkeypatch.setattr(store, "OLD_FILE_SECONDS", 0)
    take(tmp_path)
    assert list(new.parent.iterdir()) == [new]
    os.utime(new.parent, (0, 0))
    take(tmp_path, files=["*.cu"])
    assert not new.parent.exists()


def test_the_manifest_tells_what_to_send_again(tmp_path, project):
    write(project, "a/b/edited", "a/same", "gone/file", "mode")
    before = take(tmp_path).manifest()
    write(project, **{"a/b/edited": "next"})
    shutil.rmtree(project / "gone")
    (project / "mode").chmod(0o755)
    taken = take(tmp_path)
    after = taken.manifest()
    assert list(after) == [entry.name for entry in taken.entries()]
    assert before.keys() - after.keys() == {"gone", "gone/file"}
    changed = {name for name in after if after[name] != before[name]}
    assert [entry.name for entry in taken.entries(changed)] == ["a", "a/b", "a/b/edited", "mode"]
    assert [entry.name for entry in taken.entries({"a/b", "a"})] == ["a", "a/b"]
