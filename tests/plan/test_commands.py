"""`list` and `schema` as a user runs them, and the reference pages."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import tomli
from typer.testing import CliRunner

from cudamatrix.catalogue import tables
from cudamatrix.cli import app
from cudamatrix.model import matrix
from cudamatrix.plan.checks import PLACEHOLDERS
from cudamatrix.plan.load import load
from cudamatrix.plan.schema import matrix_schema

DOCS = Path(__file__).parents[2] / "docs"
REFERENCE = (DOCS / "matrix.md").read_text("utf-8")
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


def test_the_published_schema_is_current():
    published = (DOCS / "matrix.schema.json").read_text("utf-8")
    printed = CliRunner().invoke(app, ["schema"]).stdout
    assert json.loads(published) == json.loads(printed), "run: cudamatrix schema > docs/matrix.schema.json"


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


def test_the_examples_of_the_reference_make_one_valid_matrix(tmp_path):
    text = "\n".join(re.findall(r"```toml\n(.*?)```", REFERENCE, re.DOTALL))
    (tmp_path / "matrix.toml").write_text(text, "utf-8")
    assert load(tmp_path / "matrix.toml").tables.model_fields_set == set(matrix.Tables.model_fields)
    jsonschema.validate(tomli.loads(text), matrix_schema())
    for words, output in re.findall(r"```console\n\$ cudamatrix (list.*?)\n(.*?)```", REFERENCE, re.DOTALL):
        assert (
            CliRunner().invoke(app, [*shlex.split(words), "-f", str(tmp_path / "matrix.toml")]).stdout
            == output
        )


@pytest.mark.parametrize("rest", ["rnu = 1", "cmake = [3.20]", 'workdir = ".."', '[profile."a b"]'])
def test_the_schema_refuses(write, rest):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(tomli.loads(write(rest).read_text("utf-8")), matrix_schema())


def test_the_reference_has_every_key_hint_component_and_placeholder():
    keys = {key for table in matrix_schema()["$defs"].values() for key in table["properties"]}
    words = {*keys, *tables.hints(), *tables.components(), *(f"{{{name}}}" for name in PLACEHOLDERS)}
    assert {word for word in words if f"`{word}`" not in REFERENCE} == set()
