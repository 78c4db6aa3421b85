"""A build system is one module, which the registry finds."""

import sys

import pytest

from cudamatrix.init import systems
from cudamatrix.init.write import write_matrix
from cudamatrix.model.errors import InputError
from cudamatrix.plan.cells import plan
from cudamatrix.plan.load import load
from source.sources import write

SCONS = """
from cudamatrix.init.draft import Draft
from cudamatrix.init.systems import BuildSystem


def draft_scons(tree):
    draft = Draft(tree.root.name, "SCons", requires=["scons"], run=["scons"], check="scons test")
    draft.add_code(tree, "SConstruct", "SConscript")
    return draft


SYSTEM = BuildSystem(45, ("SConstruct",), draft_scons)
"""
PROJECT = {"SConstruct": "Command('k', 'k.cu', 'nvcc $SOURCE -lcufft')  # -lcurand", "k.cu": ""}


@pytest.fixture
def scons(tmp_path, monkeypatch):
    directory = write(tmp_path / "modules", **{"scons.py": SCONS})
    monkeypatch.setattr(systems, "__path__", [*systems.__path__, str(directory)])
    yield
    del sys.modules[f"{systems.__name__}.scons"], systems.scons


def test_without_its_module_a_build_system_is_unknown(tmp_path):
    with pytest.raises(InputError, match="that builds something"):
        write_matrix(write(tmp_path, **PROJECT))


def test_one_module_gives_a_whole_matrix(tmp_path, scons):
    project = write(tmp_path / "fft", **PROJECT)
    assert write_matrix(project).system == "SCons"
    matrix = load(project / "matrix.toml")
    build = matrix.tables.build["fft"]
    assert (build.run, build.components, build.uses) == (["scons"], ["cufft"], ["nvcc"])
    assert plan(matrix).cells[0].skip is None


def test_it_is_found_in_a_subdirectory(tmp_path, scons):
    write(tmp_path / "top/gpu", **PROJECT)
    assert write_matrix(tmp_path / "top").workdir == "gpu"


@pytest.mark.parametrize(("other", "chosen"), [("meson.build", "Meson"), ("Makefile", "SCons")])
def test_its_rank_decides_beside_another(tmp_path, scons, other, chosen):
    assert write_matrix(write(tmp_path / "both", **PROJECT, **{other: "nvcc k.cu"})).system == chosen


def test_the_error_names_its_file(tmp_path, scons):
    with pytest.raises(InputError, match=r"Cargo\.toml, SConstruct, configure\.ac"):
        write_matrix(write(tmp_path / "empty", "README"))


def test_meson(tmp_path):
    files = {"meson.build": "dependency('cuda')", "meson.options": "option('cuda', type: 'feature')"}
    assert write_matrix(write(tmp_path, **files)).run[0] == "meson setup build -Dcuda=enabled"


def test_autoconf(tmp_path):
    draft = write_matrix(write(tmp_path, **{"configure.ac": "AC_ARG_WITH([cuda], [nvcc])"}))
    assert draft.run == ["autoreconf --install", "./configure --with-cuda", "make"]


def test_only_a_standalone_project_is_looked_for_below_cmake(tmp_path):
    files = {"CMakeLists.txt": "project(k)", "part/Makefile": "nvcc", "python/setup.py": "run('nvcc')"}
    draft = write_matrix(write(tmp_path, **files))
    assert draft.workdir == "python"
    assert not any("part" in decision for decision in draft.decisions)
