from contextlib import nullcontext
from dataclasses import replace

import pytest

from cudamatrix.execute import cell
from cudamatrix.execute.cell import CellSpec, CompileCache, Share
from cudamatrix.recipe import SOURCE, WORK, PreparedImage
from runner.jobs import RECIPE, job_of

IMAGE = PreparedImage("image", {}, {SOURCE: "source-volume"})


@pytest.fixture
def request_for(monkeypatch):
    """What the engine would be asked for."""
    monkeypatch.setattr(cell, "container", lambda engine, spec: nullcontext(spec))

    def request_for(job, recipe=RECIPE, image=IMAGE, **options):
        with cell.cell_container(None, CellSpec(job, recipe, image, **options)) as spec:
            return spec

    return request_for


@pytest.mark.parametrize("written", ["python", "python/", "./python"])
def test_a_workdir_is_the_same_however_it_is_written(written):
    assert cell.workdir(job_of(workdir=written)) == "/src/python"


def test_each_command_is_one_argument_and_comes_after_what_it_needs(request_for):
    job = replace(job_of(run=["echo 'a b'\nmake", "hold:"], check=["./a.out"]), unset=("CONDA_PREFIX",))
    spec = request_for(job, replace(RECIPE, systems=("/second", "/first")), share=Share(1, 4))
    assert spec.command[2:] == [
        "system:/second",
        "system:/first",
        f"source:{SOURCE}",
        "unset:CONDA_PREFIX",
        "workdir:/src",
        "cpus:1/4",
        "run:echo 'a b'\nmake",
        "run:hold:",
        "check:./a.out",
        "survey:/cuda-12.8",
    ]


def test_a_cell_has_no_network_or_gpu_and_writes_to_no_volume_but_its_compile_cache(request_for):
    spec = request_for(job_of())
    assert (spec.network, spec.gpu, spec.confined) == ("none", False, True)
    assert (spec.read_only, spec.writable) == (IMAGE.volumes, {})
    cached = request_for(job_of(), compile_cache=CompileCache("objects", 5))
    assert list(cached.writable.values()) == ["objects"]
    assert f"compile-cache:5:{cell.COMPILE_CACHE}" in cached.command


def test_a_source_that_setup_left_in_the_image_is_not_covered(request_for):
    assert request_for(job_of()).scratch == [WORK]
    spec = request_for(job_of(), image=replace(IMAGE, volumes={}))
    assert spec.scratch == [] and f"source:{SOURCE}" not in spec.command


def test_a_builds_own_memory_limit_replaces_its_share(request_for):
    assert request_for(job_of(), share=Share(memory=5)).memory == 5
    assert request_for(job_of(memory=100), share=Share(memory=5)).memory == 100 << 20
