"""`list` and `schema` as a user runs them."""

import json
import os
import subprocess
import sys

import jsonschema
import pytest
import tomli

from cudamatrix.plan.schema import matrix_schema

AXES = 'toolkit = ["runfile-12.8", "wheel-13.0"]\ncmake = ["-", "3.31"]\nhints = ["none", "path"]'
REST = """
[profile.pr]
pairwise = true
[[exclude]]
when = { toolkit = "wheel-*", cmake = "-", hints = "path" }
reason = "no\\n\\u001b[31mnvcc"
"""


def cudamatrix(*arguments, **env):
    command = [sys.executable, "-m", "cudamatrix", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | env, check=False)


@pytest.mark.integration
def test_list_prints_ids_and_plain_reasons(write):
    done = cudamatrix("list", "-f", write(REST, axes=AXES), "--toolkit", ">=13", "--cmake", "-")
    assert done.stdout.splitlines() == [
        "lib/debian-12/wheel-13.0/-/none",
        "lib/debian-12/wheel-13.0/-/path  skip: no nvcc",
    ]


@pytest.mark.integration
def test_json_is_alone_on_stdout_and_equal_in_every_process(write):
    arguments = ("list", "-f", write(REST, axes=AXES), "--json", "--profile", "pr")
    done = cudamatrix(*arguments, PYTHONHASHSEED="1")
    cells = json.loads(done.stdout)
    assert f"left out {8 - len(cells)}" in done.stderr
    assert [cell for cell in cells if "reason" in cell] == [
        {
            "id": "lib/debian-12/wheel-13.0/-/path",
            "build": "lib",
            "platform": "debian-12",
            "toolkit": "wheel-13.0",
            "cmake": "-",
            "hints": "path",
            "reason": "no\n\x1b[31mnvcc",
        }
    ]
    assert cudamatrix(*arguments, PYTHONHASHSEED="2").stdout == done.stdout


@pytest.mark.integration
def test_an_empty_shard_is_fine_and_an_empty_selection_is_not(write):
    done = cudamatrix("list", "-f", write(), "--shard", "2/2", "--json")
    assert (done.returncode, json.loads(done.stdout)) == (0, [])
    done = cudamatrix("list", "-f", write(), "--hints", "path")
    assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.integration
def test_list_imports_nothing_heavy(write):
    imported = cudamatrix("list", "-f", write(), PYTHONPROFILEIMPORTTIME="1").stderr.split()
    assert "cudamatrix.plan.cells" in imported
    assert not {"docker", "requests", "rich", "jinja2", "cudamatrix.model.results"} & set(imported)


def test_each_key_is_described_in_one_sentence():
    schema = matrix_schema()
    for table in (schema, *schema["$defs"].values()):
        for key, described in table["properties"].items():
            sentence = described.get("description", "")
            assert sentence[:1].isupper() and sentence.endswith(".") and ". " not in sentence, key


@pytest.mark.integration
def test_the_results_schema():
    schema = json.loads(cudamatrix("schema", "results").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    assert list(schema["properties"]) == ["schema", "run", "history", "cells"]


@pytest.mark.parametrize("rest", ["rnu = 1", "cmake = [3.20]", 'workdir = ".."', '[profile."a b"]'])
def test_the_schema_refuses(write, rest):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(tomli.loads(write(rest).read_text("utf-8")), matrix_schema())
