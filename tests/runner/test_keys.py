"""Each input of a cell changes the key of its result, or is listed with the reason that it need not."""

from dataclasses import fields, replace

import pytest

from cudamatrix.model.axes import all_axes
from cudamatrix.model.cell import Cell, Toolkit
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Build
from runner.jobs import RECIPE, RUNFILE, Run, fake_lookups, job_of, resolved
from source.sources import write

BUILD_CHANGES = {
    "source": "sub",
    "files": ["*.cu"],
    "workdir": "sub",
    "packages": ["libboost-dev"],
    "components": ["cublas"],
    "compiler": "gcc-11",
    "device": "sm_86",
    "requires": ["cython"],
    "setup": ["true"],
    "run": ["ninja"],
    "check": ["true"],
    "uses": ["nvcc"],
    "env": {"A": "1"},
    "network": True,
    "artifacts": ["*.so"],
    "gpu": True,
    "driver_stub": True,
    "compile_cache": "never",
    "memory": 100,
    "timeout": 1,
}
# These say which cells there are. A cell's own value of each is in its id.
AXIS_LISTS = {*all_axes(), "axes"} - {"build"}
ORIGIN = {"from_"}  # what it names takes the place of the source, whose content is in the recipe


def result_key(job, recipe):
    return resolved(job, recipe).key()


def unchanged_by(changes, key_of):
    """The names of the changes that leave the key as it was."""
    return [name for name, value in changes.items() if key_of(**{name: value}) == key_of()]


@pytest.fixture
def run(tmp_path, monkeypatch):
    fake_lookups(monkeypatch)
    run = Run(tmp_path)
    write(run.directory, "kernel.cu", "sub/other.c")
    return run


def test_each_key_of_a_build_changes_the_key(run):
    def key_of(**changed):
        job = job_of(**changed)
        return run.key(job)

    assert Build.model_fields.keys() == BUILD_CHANGES.keys() | AXIS_LISTS | ORIGIN
    assert unchanged_by(BUILD_CHANGES, key_of) == []


def test_each_field_of_a_toolkit_changes_the_key():
    changes = dict.fromkeys((field.name for field in fields(Toolkit)), "other")
    job = job_of()

    def key_of(**changed):
        return result_key(replace(job, toolkit=replace(RUNFILE, **changed)), RECIPE)

    assert unchanged_by(changes, key_of) == []


def test_each_field_of_a_job_changes_the_key():
    job = job_of()
    changes = {
        "cell": job_of(cmake="3.31").cell,
        "build": job_of(run=["ninja"]).build,
        "toolkit": replace(RUNFILE, root="/opt/cuda"),
        "hints": {"CUDA_HOME": "{root}"},
        "unset": ("CONDA_PREFIX",),
    }
    in_recipe_or_source = {"fidelity", "producer", "checkout", "edits", "installation"}
    assert changes.keys() | in_recipe_or_source == {field.name for field in fields(Job)}
    assert unchanged_by(changes, lambda **changed: result_key(replace(job, **changed), RECIPE)) == []


def test_each_edit_of_a_source_changes_the_key(run):
    edits = [(), (("kernel.cu", b"a"),), (("kernel.cu", b"b"),), (("new.cu", b"a"),)]
    assert len({run.key(replace(job_of(), edits=each)) for each in edits}) == len(edits)


def test_each_axis_of_a_cell_changes_the_key():
    job = job_of()
    changes = dict.fromkeys((field.name for field in fields(Cell)), "other")
    changes["optional"] = (("linkage", "static"),)

    def key_of(**changed):
        return result_key(replace(job, cell=replace(job.cell, **changed)), RECIPE)

    assert unchanged_by(changes, key_of) == ["skip", "excluded"]  # such a cell is never run


def test_the_content_of_the_source_changes_the_key(run, tmp_path):
    job = job_of()
    before = run.key(job)
    assert Run(tmp_path).key(job) == before
    write(run.directory, **{"kernel.cu": "edited"})
    assert Run(tmp_path).key(job) != before


def test_a_longer_list_of_an_axis_leaves_the_cells_that_were_there():
    longer = job_of(python=["3.10", "3.13"], hints=["none", "cuda-home"])
    assert result_key(longer, RECIPE) == result_key(job_of(), RECIPE)
