import io
import os
import tarfile

import pytest

from cudamatrix.execute import artifacts
from cudamatrix.execute.artifacts import copy_artifacts
from cudamatrix.model.errors import InfrastructureError, NotFoundError
from source.sources import write


class Directory:
    """Gives a path as the engine does: a tar stream whose names begin with the path's last part."""

    def __init__(self, root, rename=lambda member: member):
        self._root = root
        self._rename = rename

    def get(self, path):
        place, stream = self._root / path.lstrip("/"), io.BytesIO()
        if not os.path.lexists(place):
            raise NotFoundError(path)
        with tarfile.open(fileobj=stream, mode="w") as archive:
            archive.add(place, place.name, filter=self._rename)
        stream.seek(0)
        yield from iter(lambda: stream.read(700), b"")


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "src", "dist/a.whl", "dist/b.txt", "dist/old/c.whl", "python/dist/d.whl")


def copied(source, *globs, workdir="/src", **options):
    """The content of each file that came out, and the globs that matched nothing."""
    into = source.parent / "out"
    unmatched = copy_artifacts(Directory(source.parent, **options), workdir, globs, into)
    files = [path for path in into.rglob("*") if not path.is_dir()]
    return {path.relative_to(into).as_posix(): path.read_text() for path in files}, unmatched


@pytest.mark.parametrize(
    ("glob", "names"),
    [
        ("dist/*.whl", {"dist/a.whl"}),
        ("./dist/a.whl", {"dist/a.whl"}),
        ("dist/", {"dist/a.whl", "dist/b.txt", "dist/old/c.whl"}),
        ("**/*.whl", {"dist/a.whl", "dist/old/c.whl", "python/dist/d.whl"}),
        (".", {"dist/a.whl", "dist/b.txt", "dist/old/c.whl", "python/dist/d.whl"}),
    ],
)
def test_what_a_glob_takes(source, glob, names):
    assert copied(source, glob) == (dict.fromkeys(names, "text"), [])


def test_names_are_relative_to_the_workdir(source):
    assert copied(source, "dist/*.whl", workdir="/src/python") == ({"dist/d.whl": "text"}, [])


def test_a_glob_that_matches_no_regular_file_is_reported(source):
    for name, target in (("out", "../../etc/passwd"), ("loop", "loop.whl"), ("directory", "dist")):
        (source / f"{name}.whl").symlink_to(target)
    assert copied(source, "*.whl", "build/*", "dist/a.*") == ({"dist/a.whl": "text"}, ["*.whl", "build/*"])


def test_a_symbolic_link_comes_out_as_a_copy_of_its_file(source):
    (source / "dist/libx.so.1").symlink_to("/src/dist/b.txt")
    (source / "libx.so").symlink_to("dist/libx.so.1")
    assert copied(source, "*.so") == ({"libx.so": "text"}, [])


def test_a_hard_link_comes_out_though_its_first_name_does_not_match(source):
    os.link(source / "dist/b.txt", source / "dist/z.so")
    assert copied(source, "dist/*.so") == ({"dist/z.so": "text"}, [])


def test_a_program_stays_executable_and_loses_its_special_bits(source):
    (source / "dist/a.whl").chmod(0o4777)
    copied(source, "dist/a.whl")
    assert (source.parent / "out/dist/a.whl").stat().st_mode & 0o7777 == 0o755


@pytest.mark.parametrize("prefix", ["../", "dist/../../", "/"])
def test_no_name_leads_outside(source, prefix):
    def rename(member):
        member.name = prefix + member.name
        return member

    assert copied(source, "dist", rename=rename) == ({}, ["dist"])


@pytest.mark.parametrize(("limit", "value"), [("MOST_FILES", 2), ("MOST_BYTES", 11)])
def test_too_much_is_refused_and_a_file_counts_once(source, monkeypatch, limit, value):
    monkeypatch.setattr(artifacts, limit, value)
    assert len(copied(source, "dist/*.whl", "dist/*.*")[0]) == 2
    with pytest.raises(InfrastructureError, match="Narrow"):
        copied(source, "dist")
