import socketserver
import subprocess
import threading

import pytest

from cudamatrix.model.errors import InfrastructureError, InputError
from cudamatrix.model.matrix import GitSource
from cudamatrix.source import dates
from fetch.loopback import serving
from source.sources import commit, files, git, stored, take, unpacked, write


@pytest.fixture
def project(tmp_path):
    """The tag v1 has `old`; main, one commit on, has `new` too."""
    project = write(tmp_path / "project", "old")
    commit(project)
    git(project, "tag", "-a", "-m", "First", "v1")
    commit(write(project, "new"))
    git(project, "config", "uploadpack.allowFilter", "true")
    return project


@pytest.fixture
def daemon(tmp_path):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            server.connections += 1
            command = ["git", "daemon", "--inetd", "--export-all", f"--base-path={tmp_path}"]
            subprocess.run([*command, "--log-destination=none"], stdin=self.request, stdout=self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.connections, server.url = 0, f"git://127.0.0.1:{server.server_address[1]}/project"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(params=["local", pytest.param("remote", marks=pytest.mark.integration)])
def address(request, project, daemon):
    return daemon.url if request.param == "remote" else "project"


@pytest.mark.integration
def test_a_branch_a_tag_or_a_commit(tmp_path, project, address):
    first = git(project, "rev-parse", "HEAD~")
    write(project, "uncommitted")
    old = [take(tmp_path, GitSource(git=address, ref=ref)) for ref in ("v1", first, first[:8])]
    new = [take(tmp_path, GitSource(git=address, ref=ref)) for ref in ("main", "HEAD")]
    assert [files(each) for each in old + new] == [{"old"}] * 3 + [{"old", "new"}] * 2
    assert len({each.digest for each in old + new}) == 2
    cells = [unpacked(each, tmp_path) for each in (old[0], new[0])]
    assert [git(cell, "describe", "--dirty") for cell in cells] == ["v1", git(project, "describe")]
    assert git(cells[1], "log", "-1", "--format=%H", "--", "old") == first
    assert {entry.mtime for entry in new[0].entries(["old", "new"])} == {dates.TRACKED}


@pytest.mark.integration
def test_a_commit_on_no_branch(tmp_path, project, address):
    git(project, "update-ref", "refs/pull/1/head", commit(write(project, "proposed")))
    git(project, "reset", "-q", "--hard", "HEAD~")
    assert "proposed" in files(take(tmp_path, GitSource(git=address, ref="pull/1/head")))


@pytest.mark.parametrize("ref", ["v9", "abcdef12", "0" * 40])
def test_an_unknown_ref(tmp_path, address, ref):
    with pytest.raises(InputError, match=r"build\.mine\.source: .* has no branch, tag or commit"):
        take(tmp_path, GitSource(git=address, ref=ref))


@pytest.mark.integration
def test_submodules_of_submodules(tmp_path, project, address):
    commit(write(tmp_path / "inner", "inner.h"))
    commit(write(tmp_path / "outer", "outer.h"))
    for parent, child in ((tmp_path / "outer", "inner"), (project, "outer")):
        git(parent, "submodule", "add", "-q", f"../{child}")
        commit(parent)
    taken = take(tmp_path, GitSource(git=address), files=["outer", "!.gitmodules"])
    assert files(taken) == {"outer/outer.h", "outer/inner/inner.h"}
    assert git(unpacked(taken, tmp_path), "status", "--porcelain") == ""
    whole = unpacked(take(tmp_path, GitSource(git=address)), tmp_path)
    git(whole, "submodule", "update", "--init", "--recursive")
    assert git(whole / "outer/inner", "rev-parse", "HEAD") == git(tmp_path / "inner", "rev-parse", "HEAD")


@pytest.mark.integration
def test_the_cache_keeps_no_address_of_a_remote(tmp_path, project, daemon):
    git(project, "update-ref", "refs/pull/1/head", commit(project))
    git(project, "reset", "-q", "--hard", "HEAD~")
    take(tmp_path, GitSource(git=daemon.url, ref="pull/1/head"))
    kept = [path for path in (tmp_path / "downloads").rglob("*") if path.is_file()]
    assert kept
    assert not [path for path in kept if daemon.url.encode() in path.read_bytes()]


def test_a_local_commit_that_is_tagged_later(tmp_path, project):
    take(tmp_path, GitSource(git="project"))
    git(project, "tag", "v2")
    assert git(unpacked(take(tmp_path, GitSource(git="project")), tmp_path), "describe", "--tags") == "v2"


@pytest.mark.integration
def test_a_remote_branch_is_pinned_and_a_local_one_is_not(tmp_path, project, daemon):
    remote, local = GitSource(git=daemon.url, ref="main"), GitSource(git=project.as_uri(), ref="main")
    before = take(tmp_path, remote).digest
    assert take(tmp_path, local).digest == before
    commit(project)
    daemon.connections = 0
    assert (take(tmp_path, remote).digest, daemon.connections) == (before, 0)
    assert take(tmp_path, remote, refresh=True).digest == take(tmp_path, local).digest != before


@pytest.mark.integration
def test_a_corrupt_checkout_is_made_again(tmp_path, address):
    first = take(tmp_path, GitSource(git=address))
    path = stored(first, "old")
    path.write_text("torn")
    assert (take(tmp_path, GitSource(git=address)).digest, path.read_text()) == (first.digest, "text")


def test_a_directory_that_is_no_repository(tmp_path):
    with pytest.raises(InputError, match="not a git repository"):
        take(tmp_path, GitSource(git="missing"))


@pytest.mark.parametrize("user", ["", "me:secret@"])
@pytest.mark.integration
def test_a_server_that_refuses_gives_no_prompt_and_shows_no_secret(tmp_path, monkeypatch, user):
    with serving(monkeypatch) as server, pytest.raises(InfrastructureError, match="cannot fetch") as raised:
        server.login = "another"
        take(tmp_path, GitSource(git=server.url.replace("://", f"://{user}") + "/project"))
    assert "secret" not in str(raised.value)
