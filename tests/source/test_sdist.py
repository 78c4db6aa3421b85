import io
import os
import shutil
import tarfile

import pytest

from cudamatrix.model.errors import InputError
from cudamatrix.model.matrix import SdistSource
from cudamatrix.source import dates
from source.sources import files, take, write


def archive(*members):
    """Each is a file's name, or a link's name and target."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for member in members:
            info = tarfile.TarInfo(member if isinstance(member, str) else member[0])
            if not isinstance(member, str):
                info.type, info.linkname = tarfile.SYMTYPE, member[1]
            tar.addfile(info, io.BytesIO())
    return buffer.getvalue()


def publish(server, version, **options):
    server.publish("my-lib", f"my_lib-{version}.tar.gz", archive(f"top/{version}"), **options)


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_an_archive_loses_its_top_directory_and_nothing_else(tmp_path, kind):
    top = write(tmp_path / "lib-1", "configure", "lib.egg-info/PKG-INFO", **{".gitignore": "*"})
    (top / "configure").chmod(0o755)
    path = shutil.make_archive(str(top), kind, tmp_path, "lib-1")
    taken = take(tmp_path, SdistSource(sdist=path.rpartition("/")[2]))
    assert files(taken) == {"configure", "lib.egg-info/PKG-INFO", ".gitignore"}
    assert [entry.mode for entry in taken.entries() if entry.name == "configure"] == [0o755]


def test_files_keep_their_dates_but_for_those_that_mean_untracked(tmp_path):
    top = write(tmp_path / "lib-1", "a.pyx", "a.c", "b.c")
    for name, date in {"a.pyx": 10**9, "a.c": 10**9 + 1, "b.c": dates.UNTRACKED}.items():
        os.utime(top / name, (date, date))
    shutil.make_archive(str(top), "gztar", tmp_path, "lib-1")
    for _ in ("unpacked", "from the cache"):
        taken = take(tmp_path, SdistSource(sdist="lib-1.tar.gz"))
        found = {entry.name: entry.mtime for entry in taken.entries()}
        assert found == {"a.pyx": 10**9, "a.c": 10**9 + 1, "b.c": dates.TRACKED}
        assert not taken.untracked


def test_a_requirement_is_pinned(tmp_path, server):
    for version in ("1.9", "1.10", "1.11rc1", "2.0"):
        publish(server, version)
    publish(server, "1.12", yanked=True)
    source = SdistSource(sdist="My.Lib<2")
    assert files(take(tmp_path, source)) == {"1.10"}
    publish(server, "1.13")
    server.seen.clear()
    assert (files(take(tmp_path, source)), server.seen) == ({"1.10"}, [])
    assert files(take(tmp_path, source, refresh=True)) == {"1.13"}
    assert files(take(tmp_path, SdistSource(sdist="my-lib==1.12"))) == {"1.12"}


def test_a_requirement_with_a_url(tmp_path, server):
    url = server.add("/a.tar.gz", archive("top/a", ("top/link", "/etc")))
    assert files(take(tmp_path, SdistSource(sdist=f"lib @ {url}"))) == {"a", "link"}


@pytest.mark.parametrize(
    ("sdist", "said"),
    [
        ("other", "Check the name"),
        ("my-lib==3", "nearest versions are 1.0"),
        ("my-lib===odd", "nearest versions are 1.0"),
        ("my-lib=1", "neither"),
        ("gone.tar.gz", "no archive"),
    ],
)
def test_mistakes(tmp_path, server, sdist, said):
    publish(server, "1.0")
    with pytest.raises(InputError, match=said):
        take(tmp_path, SdistSource(sdist=sdist))


@pytest.mark.parametrize("content", [b"", b"<html>", archive(*map(str, range(999)))[:-900]], ids=len)
def test_a_damaged_archive(tmp_path, content):
    (tmp_path / "a.tar.gz").write_bytes(content)
    with pytest.raises(InputError, match="cannot unpack"):
        take(tmp_path, SdistSource(sdist="a.tar.gz"))


def test_nothing_is_written_outside(tmp_path):
    door = ("top/door", str(tmp_path))
    for members in (
        ["../../../../escaped"],
        [door, "top/door/escaped"],
        [door, ("top/door/escaped", "a")],
        [(f"{tmp_path}/escaped", "a")],
    ):
        (tmp_path / "a.tar.gz").write_bytes(archive(*members))
        with pytest.raises(InputError, match="cannot unpack"):
            take(tmp_path, SdistSource(sdist="a.tar.gz"))
        assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tar.gz", "downloads"]
