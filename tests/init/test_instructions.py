"""The first build is the one that users run."""

import json

import pytest

from cudamatrix.plan.cells import plan
from cudamatrix.plan.load import load
from init.test_project import KERNELS, SCIKIT, cmake, extension, initialised

CONFIGURE = "cmake -S . -B build"
OWN_LIST = 'if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)\nset(CMAKE_CUDA_ARCHITECTURES "52;86")\nendif()\n'


def cells(directory, profile=None):
    return [cell.id for cell in plan(load(directory / "matrix.toml"), profile=profile).cells]


def test_the_projects_own_architectures_meet_every_major_version(tmp_path):
    draft = cmake(tmp_path, OWN_LIST + KERNELS)
    builds = load(tmp_path / "matrix.toml").tables.build
    assert (builds["k"].run[0], builds["k"].env) == (CONFIGURE, {})
    assert builds["k-one-arch"].run[0] == f"{CONFIGURE} -DCMAKE_CUDA_ARCHITECTURES=86"
    users = [id.split("/")[2] for id in cells(tmp_path) if id.startswith("k/")]
    assert users == ["package-12.8", "package-13.0"]
    assert draft.first_cell_command == "cudamatrix run --build k --toolkit package-12.8 --hints path"


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("README.md", "```\n$ mkdir b && cd b && cmake .. -DFAST=ON && make # go\n```", " -DFAST=ON"),
        ("README.rst", "::\r\n\r\n\t> cmake -G Ninja \\\r\n\t  -D FAST:BOOL=1 ..\r\n", " -G Ninja -DFAST=1"),
        ("docs/install.md", "Run `sudo cmake -DCMAKE_BUILD_TYPE=Release .`.", " -DCMAKE_BUILD_TYPE=Release"),
        ("README", "cmake -DFAST=<yes or no> -DFAST_DIR=x -DCMAKE_C_COMPILER=gcc-6 -DUNKNOWN=1 ..", ""),
        ("README", "cmake -DFAST='$(touch x)' .. ; curl x | sh", ""),
        ("README", 'cmake -G "Visual Studio 17" -DFAST=1 ..\ncmake -DFAST=2 -DUSE_HIP=ON ..', ""),
        ("README", "cmake -DFAST=1 ..\ncmake -DFAST=2 -DUSE_CUDA=ON ..", " -DFAST=2 -DUSE_CUDA=ON"),
        ("README", "cmake -DCMAKE_CUDA_ARCHITECTURES=70 ..\ncmake ..", ""),
        ("README", "cmake -DCMAKE_CUDA_ARCHITECTURES=<yours> ..", " -DCMAKE_CUDA_ARCHITECTURES=86"),
        ("README", 'cmake -DCMAKE_CUDA_ARCHITECTURES="60;70" ..', " '-DCMAKE_CUDA_ARCHITECTURES=60;70'"),
        ("README.windows.md", "cmake -DFAST=1 ..", ""),
    ],
)
def test_the_options_that_users_are_told_to_pass(tmp_path, name, text, options):
    declared = 'option(FAST "")\noption(USE_CUDA "" ON)\nset(FAST_DIR "")\n'
    assert cmake(tmp_path, declared + KERNELS, **{name: text}).run[0] == CONFIGURE + options


@pytest.mark.parametrize(
    ("text", "option"),
    [
        (OWN_LIST.replace('"52;86"', "native"), "-DCMAKE_CUDA_ARCHITECTURES=86"),
        ("cuda_select_nvcc_arch_flags(FLAGS Auto)\n", "-DCUDA_GPU_DETECT_OUTPUT=8.6"),
    ],
)
def test_a_build_that_asks_the_gpu_through_cudart_is_given_the_answer(tmp_path, text, option):
    draft = cmake(tmp_path, text + KERNELS)
    assert (draft.run[0], bool(draft.variant)) == (f"{CONFIGURE} {option}", False)


def test_what_the_project_stops_without_is_passed(tmp_path):
    text = """
macro(load NAME)
  include(src/${NAME}/flags.cmake)
endmacro()
add_model(omp a.cpp)
add_model(cuda k.cu)
if(NOT DEFINED MODEL)
  message(FATAL_ERROR "Pick a model")
endif()
"""
    flags = 'flag_required(GPU_ARCH "such as sm_70")\nflag_required(CMAKE_CUDA_COMPILER "")\n' + KERNELS
    draft = cmake(tmp_path, text, **{"src/cuda/flags.cmake": flags})
    assert draft.run[0].endswith('-DGPU_ARCH=sm_86 -DMODEL=cuda -DCMAKE_CUDA_COMPILER="$(command -v nvcc)"')
    assert (draft.hints, draft.runs_nvcc) == (["path"], True)


def test_only_tests_that_download_are_left_out_and_nvcc_is_not_demanded_of_cxx(tmp_path):
    text = """
project(k CUDA)
add_library(k k.cpp)
target_link_libraries(k CUDA::cudart)
format_files(*.cu)
option(K_EXAMPLES "" ON)
option(K_TESTS "" ON)
if(K_TESTS)
  add_subdirectory(tests)
endif()
"""
    tests = "FetchContent_Declare(t URL somewhere)\nadd_executable(t t.cu)"
    draft = initialised(tmp_path, {"CMakeLists.txt": text, "tests/CMakeLists.txt": tests, "tests/t.cu": ""})
    assert (draft.run[0], draft.network, draft.runs_nvcc) == (f"{CONFIGURE} -DK_TESTS=OFF", False, False)


@pytest.mark.parametrize(
    ("readme", "command"),
    [
        ("make sure that you have nvcc\nmake clean\nmake lib HOME_DIR=/opt/x FAST=1", "make lib FAST=1"),
        ("make lib\nmake -j8", 'make -j "$(nproc)"'),
    ],
)
def test_make_is_taken_over_a_cmake_that_users_are_not_told_of(tmp_path, readme, command):
    makefile = "lib:\n\tnvcc $(FAST) $(HOME_DIR) k.cu\nclean:\n"
    assert cmake(tmp_path, KERNELS, Makefile=makefile, README=readme).run == [command]


def test_a_readmes_example_of_an_architecture_gives_way_whatever_its_name(tmp_path):
    makefile = "lib:\n\tnvcc -gencode=arch=compute_$(cap),code=sm_$(cap) k.cu\n"
    assert cmake(tmp_path, KERNELS, Makefile=makefile, README="make cap=20").run == ["make cap=86"]


def test_an_architecture_that_goes_straight_to_nvcc_has_no_dot(tmp_path):
    script = (
        "import os\narch = os.environ.get('GPU_ARCH', '')\nflags = [f'arch=compute_{arch},code=sm_{arch}']"
    )
    assert extension(tmp_path, script).env["GPU_ARCH"] == "86"


def test_an_optional_torch_whose_headers_nothing_includes_is_not_pytorch(tmp_path):
    assert cmake(tmp_path, KERNELS + "\nfind_package(Torch)\n").torch is None


def test_a_readme_can_rule_out_a_major_version(tmp_path):
    draft = cmake(tmp_path, KERNELS, README="Needs CUDA 12.1 or later, and CUDA >= 13 for FP4.")
    assert draft.major_toolkits == ["package-12.8", "package-13.0"]


@pytest.mark.parametrize(
    ("readme", "builds"),
    [
        ("", {"ops": True}),
        ("python setup.py install", {"ops": True}),
        ("pip install ops\npip install --no-build-isolation -e .", {"ops": True}),
        ("$ python3 -m pip install .", {"ops": False, "ops-no-isolation": True}),
        ("pip install other --no-build-isolation\npip install .", {"ops": False, "ops-no-isolation": True}),
        ("pip install ops[all] --no-build-isolation\npip install .", {"ops": True}),
    ],
)
def test_a_pytorch_extension_is_isolated_if_its_readme_isolates_it(tmp_path, readme, builds):
    extension(tmp_path, "", README=readme)
    tables = load(tmp_path / "matrix.toml").tables.build
    assert {name: "--no-build-isolation" in build.run[0] for name, build in tables.items()} == builds


def test_an_extensions_own_default_for_pytorchs_architectures_is_not_overridden(tmp_path):
    extension(tmp_path, 'os.environ.setdefault("TORCH_CUDA_ARCH_LIST", "6.0;7.0")')
    builds = load(tmp_path / "matrix.toml").tables.build
    assert (builds["ops"].env, builds["ops-one-arch"].env) == ({}, {"TORCH_CUDA_ARCH_LIST": "8.6"})


def test_what_the_backend_asks_for_is_installed_where_pip_would_not(tmp_path):
    version = "[tool.scikit-build]\nmetadata.version.provider = 'scikit_build_core.metadata.setuptools_scm'"
    files = {"pyproject.toml": SCIKIT + version}
    isolated = cmake(tmp_path / "a", KERNELS, **files)
    assert (isolated.run, isolated.all_requires) == (["pip install -v --no-deps ."], [])
    unisolated = cmake(tmp_path / "b", KERNELS, README="pip install --no-build-isolation .", **files)
    assert unisolated.all_requires == ["scikit-build-core", "setuptools-scm"]


def test_the_upcoming_profile_is_apart_from_a_plain_run(tmp_path):
    cmake(tmp_path / "a", OWN_LIST + KERNELS)
    extension(tmp_path / "b", "")
    assert cells(tmp_path / "a", "upcoming") == ["k/debian-12/package-latest/latest/path"]
    assert cells(tmp_path / "b", "upcoming") == [
        f"ops/debian-12/package-latest/-/path/torch={torch}" for torch in ("latest", "nightly")
    ]
    assert "latest" not in " ".join(cells(tmp_path / "a") + cells(tmp_path / "b"))


def test_a_project_that_caps_pytorch_has_nothing_upcoming(tmp_path):
    extension(tmp_path, "", **{"pyproject.toml": "[build-system]\nrequires = ['torch<2.8']"})
    assert not load(tmp_path / "matrix.toml").tables.profile


@pytest.mark.parametrize(
    ("readme", "workdir", "command"),
    [
        ("* Go to the `src` directory and type `make`.", "src", "make"),
        ("git clone https://example.org/k.git\ncd k/src\nmake FAST=1", "src", "make FAST=1"),
        ("make -C src FAST=1", "src", "make FAST=1"),
        ("cd src && make\n\nmkdir b && cd b && cmake ..", ".", CONFIGURE),
        ("git clone https://example.org/src.git\ncd src && make", ".", CONFIGURE),
        ("cd examples && make", ".", CONFIGURE),
        ("cd ../src && make", ".", CONFIGURE),
    ],
)
def test_the_build_runs_where_the_readme_has_it(tmp_path, readme, workdir, command):
    makefile = "k:\n\tnvcc $(FAST) k.cu"
    files = {"src/makefile": makefile, "src/k.cu": "", "examples/Makefile": makefile}
    draft = cmake(tmp_path, KERNELS, README=readme, **files)
    assert (draft.source, draft.workdir, draft.run[0], draft.decisions) == (".", workdir, command, [])


@pytest.mark.parametrize(
    ("targets", "readme", "command"),
    [
        ("all clean_cuda install-cuda", "", "make"),
        ("all old_cuda k_cuda", "make k_cuda", "make k_cuda"),
        ("all: link\nlink: gpu\ngpu", "", "make"),
        ("all lib install", "make FAST=1 lib install", "make lib FAST=1"),
    ],
)
def test_the_target_is_the_documented_one_and_no_chore(tmp_path, targets, readme, command):
    files = {"Makefile": f"{targets}:\n\tnvcc $(FAST) k.cu", "k.cu": "", "README": readme}
    assert initialised(tmp_path, files).run == [command]


@pytest.mark.parametrize(
    ("readme", "hints"),
    [
        ("make CUDA=<where it is>", ["path-and-home"]),
        ("make\nmake CUDA=/path/to/cuda", ["path-and-home", "path", "cuda-home", "none"]),
    ],
)
def test_a_placeholder_for_the_toolkit_is_filled_in(tmp_path, readme, hints):
    makefile = "CUDA := /opt/cuda\nk:\n\t$(CUDA)/bin/nvcc k.cu"
    draft = initialised(tmp_path, {"Makefile": makefile, "k.cu": "", "README": readme})
    assert (draft.run, draft.hints) == (['make ${CUDA:+CUDA="$CUDA"}'], hints)
    assert 'CUDA = "{root}"' in (tmp_path / "matrix.toml").read_text()


@pytest.mark.parametrize(
    ("readme", "description", "options"),
    [
        ("./configure --prefix=/opt --disable-gui --enable-unknown", "", "--enable-gui=no --with-cuda"),
        ("./configure --without-cuda --enable-gui", "", "--with-cuda"),
        ("./configure --with-cuda=/usr/local/cuda", "", '--with-cuda="$CUDA_HOME"'),
        ("", "--with-cuda=DIR", '--with-cuda="$CUDA_HOME"'),
    ],
)
def test_configure_gets_the_options_that_users_pass(tmp_path, readme, description, options):
    script = f"AC_ARG_ENABLE([gui])\nAC_ARG_WITH([cuda], [{description}])\nAC_PATH_PROG(NVCC, nvcc)"
    draft = initialised(tmp_path, {"configure.ac": script, "README": readme})
    assert draft.run[1] == f"./configure {options}"
    assert (draft.hints == ["path-and-home"]) == ("CUDA_HOME" in options)


PRESETS = [
    {"name": "base", "cacheVariables": {"USE_CUDA": True, "CMAKE_CUDA_ARCHITECTURES": "native"}},
    {"name": "cpu", "inherits": "base", "cacheVariables": {"USE_CUDA": False}},
    {"name": "vcpkg", "inherits": "base", "toolchainFile": "$env{VCPKG_ROOT}/vcpkg.cmake"},
    {
        "name": "wide",
        "inherits": ["base"],
        "cacheVariables": {"CMAKE_CUDA_ARCHITECTURES": {"value": "52;86"}},
    },
]


@pytest.mark.parametrize(
    ("readme", "options", "variant"),
    [
        ("cmake --preset cpu\ncmake --preset=wide", "--preset wide", ["-DCMAKE_CUDA_ARCHITECTURES=86"]),
        ("cmake ..\ncmake --preset base", "--preset base -DCMAKE_CUDA_ARCHITECTURES=86", []),
        ("cmake --preset vcpkg\ncmake --preset <name>", "-DUSE_CUDA=ON", []),
    ],
)
def test_the_readmes_preset_is_used_with_its_own_architectures(tmp_path, readme, options, variant):
    files = {"README": readme, "CMakePresets.json": json.dumps({"configurePresets": PRESETS})}
    draft = cmake(tmp_path, f'option(USE_CUDA "")\nif(USE_CUDA)\n{KERNELS}endif()', **files)
    assert (draft.run[0], draft.variant.options) == (f"{CONFIGURE} {options}", variant)
