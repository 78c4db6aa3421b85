"""The source in a cell is the user's, and an edit costs the edit."""

import re
import tarfile

from containers.project import engine
from source.sources import commit, git

NONE = {"toolkits": ["none"]}


def test_nothing_left_from_a_build_on_the_host_decides_the_outcome(new_project):
    files = {
        "Makefile": "ptx: k.ptx\nk.ptx: k.cu\n\t/usr/local/cuda/bin/nvcc -ptx k.cu\n"
        "embedded: k.inc\nk.inc: k.cu\n\tfalse\n"
        "main.o: main.c\n\tcc -MMD -I/usr/local/cuda/include -c main.c\n-include main.d\n",
        "k.cu": "this is not CUDA",
        "k.ptx": "// left over",
        "k.inc": "// left over",
        "main.d": "main.o: main.c /opt/cuda-on-the-host/include/cuda.h\n",
        "main.o": "",
    }
    ran = new_project({name: f"make {name}" for name in ("ptx", "embedded", "main.o")}, files).run()
    assert [cell["outcome"] for cell in ran.cells] == ["fail", "fail", "pass"]


def test_git_answers_as_on_the_host_and_a_commit_reruns_only_the_cells_that_ask_it(new_project):
    ask = "git describe --tags --dirty && git status --short && git archive HEAD | tar t"
    builds = {
        "asks": ask,
        "checks": {"run": ["true"], "check": ["git rev-parse HEAD"]},
        "plain": "cat main.c",
    }
    project = new_project(builds, {".gitignore": ".cudamatrix/"}, **NONE)
    commit(project.directory)
    git(project.directory, "tag", "v1.0")
    (project.directory / "new.h").write_text("never added")
    assert project.run().log("asks").splitlines()[1:3] == ["v1.0", "?? new.h"]

    git(project.directory, "commit", "--allow-empty", "-m", "later")
    ran = project.run()
    assert [cell["cached"] for cell in ran.cells] == [False, False, True]
    assert ran.log("asks").splitlines()[1] == git(project.directory, "describe", "--tags").strip()
    assert ran.log("asks").count("new.h") == 1


def test_of_a_large_source_only_the_edits_are_sent_again(new_project):
    files = {f"d{number % 20}/f{number}": str(number) for number in range(2400)}
    show = "find . -type f -name 'f1' -o -name 'f2' -o -name d3 -type f -o -name new | sort; cat d1/f1; test ! -e d4"
    project = new_project({"a": show, "b": {"setup": ["true"], "run": [show]}}, files, **NONE)
    assert "copy the source" in project.run().stderr

    directory = project.directory
    (directory / "d1/f1").write_text("edited")
    (directory / "d2/f2").rename(directory / "d2/new")
    for gone in ("d3", "d4"):
        for path in (directory / gone).iterdir():
            path.unlink()
        (directory / gone).rmdir()
    (directory / "d3").write_text("a file in place of a directory")
    ran = project.run()
    assert (ran.code, "copy the source" in ran.stderr) == (0, False), ran.stdout
    for build in "ab":
        assert ran.log(build).splitlines()[1:] == ["./d1/f1", "./d2/new", "./d3", "edited"]

    for volume in engine().volumes.list(filters={"label": "cudamatrix.title=copy the source"}):
        volume.remove()
    assert project.run("--no-cache").log("a") == ran.log("a")


def test_an_export_holds_only_the_untracked_files_that_the_cell_reads(new_project):
    files = {".env": "TOKEN=SEKRET", "deep/credentials.json": "SEKRET", "needed.txt": "read by the build"}
    builds = {
        "a": {"setup": ["true"], "run": ["cat needed.txt"]},
        "b": {"run": [":"], "check": ["cat needed.txt"]},
    }
    project = new_project(builds, files, **NONE)
    for build in builds:
        exported = project.call("export", f"{build}/debian-12/none/-/none", "--out", build)
        assert re.search(r"holds the untracked needed\.txt", exported.stdout), exported.stderr
        for archive in (project.directory / build).glob("*.tar"):
            with tarfile.open(archive) as tar:
                source = [each for each in tar if each.isfile() and each.name.startswith("src/")]
                texts = {each.name: tar.extractfile(each).read() for each in source}
            archive.unlink()
            assert not any(b"SEKRET" in text for text in texts.values())
            if texts:
                assert (texts["src/.env"], texts["src/needed.txt"]) == (b"", b"read by the build")


def test_a_build_that_needs_the_files_of_an_earlier_commit_has_no_verdict(new_project):
    project = new_project({"a": "git diff HEAD~"}, {".gitignore": ".cudamatrix/"}, **NONE)
    commit(project.directory)
    project.write(files={"main.c": "edited"})
    commit(project.directory)
    assert project.run().cell()["outcome"] == "error"
