import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from cudamatrix.model.errors import Infrastructure
from cudamatrix.model.progress import Progress
from cudamatrix.provision import depot as depots
from cudamatrix.provision.depot import Depot
from provision.loopback import sha256

CONTENT = os.urandom(100_000)
SUM = sha256(CONTENT)
ANOTHER_RUN = """
import pathlib, sys
from cudamatrix.model.progress import Progress
from cudamatrix.provision.depot import Depot
depot = Depot(pathlib.Path(sys.argv[1]), Progress())
with depot.scratch():
    depot.download(sys.argv[2], sys.argv[3])
"""


@pytest.fixture
def depot(tmp_path):
    return Depot(tmp_path / "dépôt folder", Progress())


def downloaded(depot):
    return [path for path in depot.folder.glob("downloads/**/*") if path.is_file()]


def test_a_pin_is_resolved_once_and_again_once_per_refresh(depot):
    resolve = iter(range(9)).__next__
    assert [depot.pinned("key", resolve), Depot(depot.folder, Progress()).pinned("key", resolve)] == [0, 0]
    refreshing = Depot(depot.folder, Progress(), refresh=True)
    assert [each.pinned("key", resolve) for each in (refreshing, refreshing, depot)] == [1, 1, 1]


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: b"\xff", lambda old: old.replace(b"ld", b"dd")]
)
def test_a_corrupt_pin_is_resolved_again(depot, damage):
    depot.pinned("key", lambda: "old")
    (pin,) = depot.folder.glob("pins/*")
    pin.write_bytes(damage(pin.read_bytes()))
    assert depot.pinned("key", lambda: "new") == "new"


def test_a_download_keeps_its_name_and_is_fetched_once(server, depot):
    server.add("/a+b.whl", CONTENT)
    url = server.url.replace("://", "://me:secret@") + "/a%2Bb.whl?token=secret"
    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(lambda _: depot.download(url, SUM.upper()), range(4)))
    assert (path.name, path.read_bytes(), len(server.seen)) == ("a+b.whl", CONTENT, 1)
    assert not [each for each in depot.folder.rglob("*") if each.is_file() and b"secret" in each.read_bytes()]


def test_progress_counts_bytes(server, tmp_path):
    seen = []

    class Recorded(Progress):
        @contextmanager
        def task(self, title, total=None):
            yield lambda done: seen.append((title, total, done))

    Depot(tmp_path, Recorded()).download(server.add("/a", CONTENT, "cut"), SUM, "CUDA")
    assert seen[-1] == ("CUDA", len(CONTENT), len(CONTENT))


def test_a_wrong_checksum_says_both_and_leaves_nothing(server, depot):
    with pytest.raises(Infrastructure, match=f"{'0' * 64}.*{SUM}"):
        depot.download(server.add("/a", CONTENT), "0" * 64)
    assert downloaded(depot) == []


@pytest.mark.parametrize("checksum", [SUM, None])
def test_a_file_corrupted_later_is_fetched_again(server, depot, checksum, monkeypatch):
    monkeypatch.setattr(depots, "SETTLING_NS", 0)
    url = server.add("/a", CONTENT)
    depot.download(url, checksum)
    depot.download(url, checksum).write_bytes(CONTENT[::-1])
    assert depot.download(url, checksum).read_bytes() == CONTENT


def test_a_corrupt_part_costs_only_a_second_try(server, depot):
    url = server.add("/a", CONTENT, "cut", 404)
    with pytest.raises(Infrastructure):
        depot.download(url, SUM)
    downloaded(depot)[0].write_bytes(b"rubbish")
    assert depot.download(url, SUM).read_bytes() == CONTENT


def test_a_refresh_fetches_only_what_has_no_checksum(server, depot):
    for each in (depot, *[Depot(depot.folder, Progress(), refresh=True)] * 2):
        each.download(server.add("/checked", CONTENT), SUM)
        each.download(server.add("/unchecked", CONTENT), None)
    assert [path for path, _ in server.seen] == ["/checked", "/unchecked", "/unchecked"]


def test_a_run_killed_half_way_is_resumed_by_the_one_that_waited(server, depot):
    url = server.add("/a", CONTENT, "stall")
    run = subprocess.Popen([sys.executable, "-c", ANOTHER_RUN, depot.folder, url, SUM])
    with ThreadPoolExecutor(1) as pool:
        try:
            while not any(path.stat().st_size for path in downloaded(depot)):
                assert run.poll() is None
                server.closing.wait(0.02)
            waiting = pool.submit(Depot(depot.folder, Progress()).download, url, SUM)
            assert len(list(depot.folder.glob("scratch/*/"))) == 1
        finally:
            run.kill()
            run.wait()
        assert waiting.result().read_bytes() == CONTENT
    assert [bool(headers["Range"]) for _, headers in server.seen] == [False, True]
    Depot(depot.folder, Progress())
    assert list(depot.folder.glob("scratch/*")) == []


def test_a_full_disk(server, depot):
    url = server.add("/a", CONTENT, "cut", 404)
    with pytest.raises(Infrastructure):
        depot.download(url, SUM)
    (part,) = downloaded(depot)
    part.unlink()
    part.symlink_to("/dev/full")
    with pytest.raises(Infrastructure, match="is full"):
        depot.download(url, SUM)


def test_a_local_file_is_checked_and_not_copied(depot, tmp_path):
    path = tmp_path / "cuda installer.run"
    with pytest.raises(Infrastructure, match="no such file"):
        depot.download(str(path), SUM)
    path.write_bytes(CONTENT)
    assert depot.download(str(path), SUM) == depot.download(path.as_uri(), None) == path
    with pytest.raises(Infrastructure, match="wrong checksum"):
        depot.download(str(path), "0" * 64)
    assert path.exists()


def test_scratch_lasts_while_it_is_in_use(depot):
    with depot.scratch() as folder:
        (folder / "a").touch()
        Depot(depot.folder, Progress())
        assert (folder / "a").exists()
    assert list(folder.parent.iterdir()) == []


@pytest.mark.parametrize("url", ["http://[/a", "mirror/a", "http:///a"])
def test_a_malformed_url(depot, url):
    with pytest.raises(Infrastructure, match="not an HTTP URL"):
        depot.download(url, SUM)
