import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from cudamatrix.model.errors import InputError
from cudamatrix.model.results import Results
from cudamatrix.results import store
from report.runs import cell, copy_at, reference_run, run_of

STORED = Path(__file__).with_name("schema-1.json")
SCHEMA = Path(__file__).parents[2] / "docs/results.schema.json"


def test_what_is_written_is_read_back(tmp_path):
    odd = cell(excerpt="\udc80 \x00 é", found={"cuda.h": copy_at("/opt/\udcff/cuda.h")}, later={"field": 1})
    for results in (run_of(), run_of(odd, *reference_run().cells[:9], profile="nightly")):
        store.write(results, tmp_path / "new")
        assert store.read(tmp_path / "new") == store.read(tmp_path / "new/results.json") == results


def test_the_stored_schema_1_file_opens():
    """That file is never edited: every release must open it."""
    results = store.read(STORED)
    assert [each.outcome for each in results.cells] == ["pass", "pass", "fail", "error", "skip"]
    assert results.cells[0].found["libcudart_static.a"].via == "env:LIBRARY_PATH"
    assert results.cells[1].found["cuda.h"].others[0].toolkit == "distro-11.8"


def test_the_published_schema_is_current_and_accepts_our_files(tmp_path):
    schema = json.loads(SCHEMA.read_text())
    assert schema == Results.model_json_schema(), "run: python scripts/generate_docs.py"
    store.write(store.read(STORED), tmp_path)
    for path in (STORED, tmp_path / "results.json"):
        jsonschema.validate(json.loads(path.read_text()), schema)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_with_only_the_first_fields_opens_however_it_was_saved(tmp_path, encoding):
    only = cell().model_dump(include={"id", "build", "platform", "toolkit", "cmake", "hints", "outcome"})
    (tmp_path / "results.json").write_text(json.dumps({"schema": 1, "cells": [only]}), encoding)
    assert store.read(tmp_path) == run_of(cell())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not JSON"),
        (b"\xff\x00\x81", "not JSON"),
        (b"[" * 200_000, "not JSON"),
        (b"[]", 'no "schema"'),
        (b'{"schema": true, "cells": []}', 'no "schema"'),
        (b'{"schema": 2, "cells": 7}', "schema 2, from a newer cudamatrix"),
        (b'{"schema": 1, "cells": [{"id": "a"}]}', "cells.0.build"),
        (b'{"schema": 1, "cells": [], "run": {"shard": {"index": 3, "count": 2}}}', "no shard 3 of 2"),
        (json.dumps(run_of(cell(), cell()).model_dump()).encode(), "2 times"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_bad_input(tmp_path, content, message):
    (tmp_path / "results.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        store.read(tmp_path)


def test_an_absent_or_huge_file_is_bad_input(tmp_path):
    with pytest.raises(InputError, match=r"results\.json: No such file"):
        store.read(tmp_path)
    with (tmp_path / "results.json").open("wb") as sparse:
        sparse.truncate(store.MAX_BYTES)
    with pytest.raises(InputError, match="limit of 2 GB"):
        store.read(tmp_path)


@pytest.mark.parametrize(("on_signal", "ending"), [("SIG_IGN", b"cannot write"), ("SIG_DFL", b"")])
def test_a_write_that_is_refused_or_killed_keeps_the_previous_file(tmp_path, on_signal, ending):
    """A limit on file size fails the write as a full disk does, or with SIGXFSZ kills it half way."""
    store.write(run_of(cell()), tmp_path)
    program = (
        "import pathlib, resource, signal, sys; from cudamatrix.results import store;"
        "results = store.read(pathlib.Path(sys.argv[1]));"
        f"signal.signal(signal.SIGXFSZ, signal.{on_signal});"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000));"
        "store.write(results, pathlib.Path(sys.argv[2]))"
    )
    ended = subprocess.run([sys.executable, "-c", program, STORED, tmp_path], capture_output=True)
    assert ended.returncode != 0 and ending in ended.stderr
    assert store.read(tmp_path) == run_of(cell())
    assert len(list(tmp_path.iterdir())) == (1 if ending else 2)
    store.write(run_of(), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["results.json"]
