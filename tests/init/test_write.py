import subprocess
import sys

import pytest

from cudamatrix.catalogue.tables import cmake_versions
from cudamatrix.init.write import write_demo, write_matrix
from cudamatrix.model.errors import InputError
from cudamatrix.plan.load import load
from source.sources import write

NEWEST = cmake_versions()[-1]
UNISOLATED = {"README.md": "pip install --no-build-isolation ."}


def initialised(directory, files):
    project = write_matrix(write(directory, **files))
    tables = load(directory / "matrix.toml").tables
    (build,) = tables.build.values()
    return project.system, tables, build


def pyproject(backend, *requires, rest=""):
    return {
        "pyproject.toml": f"[build-system]\nbuild-backend = '{backend}'\nrequires = {list(requires)}\n{rest}"
    }


def test_setuptools_is_read_and_not_run(tmp_path):
    script = (
        "import numpy\nopen('ran', 'w')\nNEEDS = ['cython>=3']\nsetup(name='my.lib', setup_requires=NEEDS)"
    )
    options = "[options]\nsetup_requires =\n  cffi; python_version < '4'  # why\n  ninja"
    system, tables, build = initialised(tmp_path, {"setup.py": script, "setup.cfg": options, "Makefile": ""})
    assert (system, list(tables.build), tables.matrix.cmake) == ("setuptools", ["my-lib"], None)
    assert build.requires == ["numpy", "cython>=3", 'cffi; python_version < "4"']
    assert build.run == ["pip install -v --no-build-isolation --no-deps ."]
    assert tables.matrix.toolkit[:4] == ["package-12.8", "runfile-12.8", "conda-12.8", "wheel-13.0"]


def test_scikit_build_core_gets_the_cmakes_that_it_accepts_from_the_cell(tmp_path):
    rest = "[tool.scikit-build]\ncmake.version = '>=3.26'"
    files = pyproject("scikit_build_core.build", "scikit-build-core", "CMake<3.29", "ninja", rest=rest)
    system, tables, build = initialised(
        tmp_path, files | {"CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)"}
    )
    assert (system, build.requires) == ("scikit-build-core", [])
    assert tables.matrix.cmake == ["3.26.4", "3.28.4"]


def test_meson_python_gets_patchelf(tmp_path):
    meson = {"meson.build": "dependency('cuda', modules: ['cublas', 'cufft'])"}
    system, tables, build = initialised(tmp_path, pyproject("mesonpy", "meson-python") | meson | UNISOLATED)
    assert (system, build.requires) == ("meson-python", ["meson-python", "patchelf"])
    assert (build.components, tables.matrix.cmake) == (["cublas", "cufft"], None)


@pytest.mark.parametrize(
    ("minimum", "cmakes"),
    [
        ("3.18", ["3.23.3", NEWEST]),
        ("3.25.2 FATAL_ERROR", ["3.25.2", NEWEST]),
        ("2.8.12", ["3.23.3", "3.31.10"]),
        ("3.1...3.20", ["3.23.3", NEWEST]),
    ],
)
def test_cmake(tmp_path, minimum, cmakes):
    text = f"\ufeffCMAKE_MINIMUM_REQUIRED (VERSION {minimum})\r\nproject(kernels CUDA)\r\n"
    system, tables, build = initialised(tmp_path, {"CMakeLists.txt": text, "pyproject.toml": "[tool.ruff]"})
    assert (system, list(tables.build), tables.matrix.cmake, build.setup) == (
        "CMake",
        ["kernels"],
        cmakes,
        [],
    )


@pytest.mark.parametrize("name", ['a "b"\n[c]', "核", "-x"])
def test_make_in_a_directory_of_any_name(tmp_path, name):
    system, _, build = initialised(tmp_path / name, {"Makefile": "LIBS = -lcurand -lnvidia-ml # -lcufft"})
    assert (system, build.run, build.components) == ("Make", ["make"], ["nvml", "curand"])


def test_components_are_those_that_the_project_names(tmp_path):
    files = {
        "CMakeLists.txt": "target_link_libraries(a CUDA::cuFile CUDA::cudart ${CUDA_cusparse_LIBRARY})",
        "src/a.cu": "#include <nvtx3/nvToolsExt.h>\n// #include <cufft.h>",
        "src/a.pxd": 'cdef extern from "cublas_v2.h":',
        "README.md": "#include <npp.h>",
        "cmake/FindCUDAToolkit.cmake": "nvjpeg",
        "env/pyvenv.cfg": "",
        "env/lib/a.h": "#include <curand.h>",
    }
    assert initialised(tmp_path, files)[2].components == ["nvtx", "cublas", "cufile", "cusparse"]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"README.md": ""}, "CMakeLists.txt, .* or Makefile that builds something"),
        ({"pyproject.toml": "[project"}, "pyproject.toml is not valid"),
        ({"pyproject.toml": "build-system = 1"}, "pyproject.toml is not valid"),
        (pyproject("setuptools.build_meta", "a; rm x"), "requirement"),
        ({"CMakeLists.txt": "cmake_minimum_required(VERSION 99)"}, "CMake >=99"),
    ],
)
def test_what_cannot_be_read_gets_a_message_and_no_matrix(tmp_path, files, said):
    with pytest.raises(InputError, match=said):
        write_matrix(write(tmp_path, **files))
    assert not (tmp_path / "matrix.toml").exists()


@pytest.mark.parametrize(
    ("command", "taken"),
    [(write_matrix, "matrix.toml"), (write_demo, "matrix.toml"), (write_demo, "bindings")],
)
def test_nothing_is_overwritten(tmp_path, command, taken):
    (write(tmp_path, "Makefile") / taken).symlink_to("dangling")
    with pytest.raises(InputError, match="already exists"):
        command(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"Makefile", taken}


@pytest.mark.integration
def test_the_demo_from_the_command_line(tmp_path):
    command = [sys.executable, "-m", "cudamatrix", "init", "--demo"]
    assert [subprocess.run(command, cwd=tmp_path).returncode for _ in range(2)] == [0, 2]
    builds = load(tmp_path / "matrix.toml").tables.build.values()
    assert all((tmp_path / build.source).is_dir() for build in builds)
    assert not list(tmp_path.rglob("__pycache__"))
