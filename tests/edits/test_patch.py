"""A patch of files as users save them applies with the real git, and changes no other byte."""

import json
import subprocess

import pytest

from cudamatrix.edits.patch import patch, saved_like, text_of

SAVED = {
    "plain": (b"a\nold\nb\n", b"a\nnew\nmore\nb\n"),
    "CRLF": (b"a\r\nold\r\nb\r\n", b"a\r\nnew\r\nmore\r\nb\r\n"),
    "mixed": (b"a\nold\r\nb\r\n", b"a\nnew\r\nmore\r\nb\r\n"),
    "BOM": (b"\xef\xbb\xbfold\n", b"\xef\xbb\xbfnew\nmore\n"),
    "no final newline": (b"a\nold", b"a\nnew\nmore"),
    "form feed and CR": (b"a\x0cb\rc\nold\n", b"a\x0cb\rc\nnew\nmore\n"),
    "Latin-1 nearby": (b"# \xe9\na\nold\n", b"# \xe9\na\nnew\nmore\n"),
    "Latin-1 in the line": (b"old # \xe9\n", b"new\nmore # \xe9\n"),
}


@pytest.mark.parametrize("name", ["Makefile", 'sub dir/é "x".mk'])
@pytest.mark.parametrize("saved", SAVED)
def test_it_applies(saved, name, tmp_path):
    original, wanted = SAVED[saved]
    edited = saved_like(original, text_of(original).replace("old", "new\nmore"))
    assert edited == wanted
    file = tmp_path / name
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(original)
    file.chmod(0o755)
    text = json.loads(json.dumps(patch({name: original}, {name: edited, "new/file": b"added\n"})))
    subprocess.run(["git", "apply"], input=text.encode(), cwd=tmp_path, check=True)
    assert (file.read_bytes(), (tmp_path / "new/file").read_bytes()) == (wanted, b"added\n")
    assert file.stat().st_mode & 0o100
    assert ("GIT binary patch" in text) == (saved == "Latin-1 in the line")
