from dataclasses import replace

import pytest

from cudamatrix.model.cell import Toolkit
from runner.jobs import RUNFILE, job_of


def test_equal_jobs_are_one_key_however_they_were_made():
    beside = Toolkit("two", "runfile", "12.8.1", without=("nvcc",), beside=(RUNFILE,))
    written = job_of(beside, env={"A": "1", "B": "2"}, source={"git": "url"}, **{"from": {"mine": ["a"]}})
    written = replace(written, hints={"X": "1", "Y": "2"})
    plain = job_of(source={"git": "url", "ref": "HEAD"}, **{"from": {"mine": ["a"]}})
    assert plain not in {written}

    build = plain.build.model_copy(update={"env": {"B": "2", "A": "1"}})
    cell = replace(plain.cell, toolkit="two")
    changed = replace(plain, cell=cell, build=build, toolkit=replace(beside), hints={"Y": "2", "X": "1"})
    assert changed in {written}


def test_a_job_keeps_the_hints_that_it_was_given():
    hints = {"CUDA_HOME": "{root}"}
    job = replace(job_of(), hints=hints)
    hints.clear()
    assert job.hints == {"CUDA_HOME": "{root}"}
    with pytest.raises(TypeError):
        job.hints["CUDA_HOME"] = "other"
