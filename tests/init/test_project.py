import pytest

from cudamatrix.init.write import write_matrix
from cudamatrix.plan.cells import plan
from cudamatrix.plan.load import load
from source.sources import write

TORCH = "import os, torch\nfrom torch.utils.cpp_extension import CUDAExtension, CppExtension\n"
EXTENSION = {"ops/__init__.py": "", "ops/add.cu": "PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {}"}
SETUP = "NAME = 'ops'\nsetup(name=NAME, ext_modules=[CUDAExtension(f'{NAME}._C', ['ops/add.cu'])])\n"
KERNELS = "project(k LANGUAGES CUDA)\nadd_library(k k.cu)\n"
SCIKIT = "[build-system]\nrequires = ['scikit-build-core']\nbuild-backend = 'scikit_build_core.build'\n"


def initialised(directory, files):
    """The draft, which is also checked to be a valid matrix whose first cell can run."""
    draft = write_matrix(write(directory, **files))
    assert plan(load(directory / "matrix.toml")).cells[0].skip is None
    return draft


def extension(directory, script, **files):
    return initialised(directory, EXTENSION | files | {"setup.py": TORCH + script + "\n" + SETUP})


def cmake(directory, text, **files):
    return initialised(directory, {"CMakeLists.txt": text, "k.cu": ""} | files)


def test_a_pytorch_extension_that_asks_for_a_gpu_gets_a_simulated_one(tmp_path):
    extension(tmp_path, "use_cuda = torch.cuda.is_available()")
    tables = load(tmp_path / "matrix.toml").tables
    build = tables.build["ops"]
    assert (tables.matrix.torch, build.device, build.uses) == (["matching"], "sm_86", ["nvcc"])
    assert (build.requires, build.components) == (["numpy"], ["cublas", "cusolver", "cusparse"])
    assert build.env == {"TORCH_CUDA_ARCH_LIST": "8.6"}
    assert build.check == ["cd / && python -c 'import torch, ops._C'"]


def test_the_projects_own_switches_are_spelt_its_way(tmp_path):
    script = """
CUDA = torch.cuda.is_available() or os.getenv("FORCE_CUDA", "0") == "1"
BUILD = os.environ.get("OPS_FORCE_BUILD", "") == "TRUE"
SKIP = os.getenv("OPS_SKIP_CUDA_BUILD") or os.getenv("USE_CUDA_GRAPHS") or os.getenv("CUDA_HOME")
ARCHS = os.getenv("OPS_CUDA_ARCHS", "70;80;90").split(";")
"""
    draft = extension(tmp_path, script)
    del draft.env["TORCH_CUDA_ARCH_LIST"]
    assert draft.env == {"FORCE_CUDA": "1", "OPS_FORCE_BUILD": "TRUE"}
    assert draft.variant.env == {"OPS_CUDA_ARCHS": "80"}
    assert not draft.device


@pytest.mark.parametrize(
    ("requirement", "torch", "toolkits"),
    [
        ("torch>=2", "matching", ["package-12.8", "conda-12.8", "runfile-13.0"]),
        ("torch<2.8", "matching", ["package-12.6", "conda-12.6"]),
        ("torch==2.5.0+cu124", "2.5.0", ["package-12.4", "conda-12.4"]),
        ("torch~=2.8.0", "2.8.0", ["package-12.8", "conda-12.8"]),
        ("torch>=2.11", "matching", ["package-13.0", "conda-13.2"]),
        ("torch>=2.15", "matching", ["package-13.2", "conda-13.2"]),
        ("torch>=2.15,<2.17", "2.16.0", ["package-13.2", "conda-13.2"]),
        ("torch==2.16.0", "2.16.0", ["package-13.2", "conda-13.2"]),
        ("torch~=2.90.0", "2.90.0", ["package-13.2", "conda-13.2"]),
    ],
)
def test_the_toolkits_suit_the_pytorch(tmp_path, requirement, torch, toolkits):
    draft = extension(tmp_path, "", **{"pyproject.toml": f"[build-system]\nrequires = ['{requirement}']"})
    assert (draft.torches, draft.toolkits, draft.all_requires) == ([torch], toolkits, ["numpy"])


def test_an_extension_that_only_registers_operators_is_loaded_by_its_package(tmp_path):
    draft = extension(tmp_path, "", **{"ops/add.cu": "TORCH_LIBRARY(ops, m) {}"})
    assert draft.check.endswith("import torch, ops'")


def test_a_backend_is_chosen_and_what_is_switched_off_is_not_installed(tmp_path):
    text = """
project(k CXX)
set(BACKEND "cpu" CACHE STRING "One of cpu, CUDA")
set(COMPUTE_CAPABILITY "" CACHE STRING "Such as cufft's")
option(WITH_MPI "Use MPI and cusparse" OFF)
include(CTest)
if(${BACKEND} STREQUAL "cuda")
  enable_language(CUDA)
  add_library(k k.cu)
  target_link_libraries(k CUDA::cublas) #[[ CUDA::curand
  CUDA::nppc ]]
  find_package(Boost REQUIRED COMPONENTS program_options)
else()
  find_package(BLAS REQUIRED)
endif()
if(WITH_MPI OR WIN32)
  find_package(MPI REQUIRED)
endif()
if(BUILD_TESTING)
  FetchContent_Declare(tests GIT_REPOSITORY somewhere)
endif()
find_package(Rare REQUIRED)
"""
    draft = cmake(tmp_path, text, **{"k.cu": "/*\n#include <cufft.h>\n*/"})
    assert draft.run[0].endswith("-DBACKEND=cuda -DBUILD_TESTING=OFF -DCOMPUTE_CAPABILITY=86")
    assert (draft.packages, draft.components) == (
        ["libboost-program-options-dev", "libboost-dev"],
        ["cublas"],
    )
    assert (draft.network, draft.runs_nvcc) == (False, True)
    assert ["requires Rare" in decision for decision in draft.decisions] == [True]
    assert "# To decide: The build requires Rare" in (tmp_path / "matrix.toml").read_text()


def test_a_header_only_library_builds_its_tests(tmp_path):
    text = 'option(K_BUILD_TESTS "" OFF)\nif(K_BUILD_TESTS)\nadd_subdirectory(tests)\nendif()'
    draft = initialised(tmp_path, {"CMakeLists.txt": text, "tests/CMakeLists.txt": KERNELS, "tests/k.cu": ""})
    assert (draft.run[0].split()[-1], draft.runs_nvcc) == ("-DK_BUILD_TESTS=ON", True)


@pytest.mark.parametrize(
    ("text", "toolkits"),
    [
        (
            "find_package(CUDAToolkit 12.9 REQUIRED)",
            "package-12.9 runfile-12.9 conda-12.9 wheel-13.0 package-13.0",
        ),
        (
            'set(CMAKE_CUDA_ARCHITECTURES "70;80")',
            "package-12.8 runfile-12.8 conda-12.8 wheel-13.0 package-13.0",
        ),
        (
            'set(CMAKE_CUDA_FLAGS "-arch=sm_35")',
            "distro-11.8 conda-12.8 wheel-13.0 package-12.8 package-13.0",
        ),
        (
            "if(CUDA_VERSION VERSION_LESS 13.0)\nmessage(FATAL_ERROR old)\nendif()",
            "package-13.0 runfile-13.0 conda-13.1 wheel-13.0",
        ),
    ],
)
def test_the_toolkits_are_those_that_the_project_supports(tmp_path, text, toolkits):
    assert cmake(tmp_path, KERNELS + text).toolkits == toolkits.split()


def test_an_option_reaches_cmake_through_a_backend_that_wraps_another(tmp_path):
    wrapper = "[build-system]\nrequires = ['wrap']\nbuild-backend = 'wrap'\n[project]\nname = 'k-cu12'\n"
    files = {"pyproject.toml": wrapper + SCIKIT.replace("build-system", "tool.wrap"), "src/k/__init__.py": ""}
    draft = cmake(tmp_path, f'option(K_CUDA "")\nif(K_CUDA)\n{KERNELS}endif()', **files)
    assert (draft.env["CMAKE_ARGS"], draft.build_requires) == ("-DK_CUDA=ON", ["wrap", "scikit-build-core"])
    assert (len(draft.cmakes), draft.toolkits[-1]) == (2, "conda-12.8")
    assert (draft.check_enabled, draft.check.split()[-1]) == (True, "k'")


MONOREPO = {
    "pyproject.toml": "[tool.ruff]",
    ".gitmodules": '[submodule "a"]\n\tpath = extern/a\n[submodule "b"]\n\tpath = extern/b\n',
    "extern/a/README": "",
    "gpu_bindings/pyproject.toml": "[project]\nname = 'gpu-bindings'\n[tool.setuptools_scm]\nroot = '..'\n"
    "[build-system]\nrequires = ['setuptools_scm']",
    "gpu_bindings/setup.py": "import os\nhome = os.environ['CUDA_HOME']",
    "gpu_bindings/gpu/bindings/__init__.py": "",
    "kernels/Makefile": "all:\n\tnvcc k.cu",
}


def test_the_top_of_a_monorepo_gets_a_workdir(tmp_path):
    draft = initialised(tmp_path, MONOREPO)
    assert (draft.source, draft.workdir, draft.hints[0]) == (".", "gpu_bindings", "path-and-home")
    assert draft.check.endswith("import gpu.bindings'")
    others, submodules = draft.decisions
    assert "kernels, add a build with that `workdir`" in others
    assert "empty: extern/b." in submodules


def test_the_source_is_setuptools_scms_root(tmp_path):
    draft = initialised(write(tmp_path, **MONOREPO) / "gpu_bindings", {})
    assert (draft.source, draft.workdir) == ("..", "gpu_bindings")


CRATE = {
    "Cargo.toml": "[package]\nname = 'k'\n[features]\ncuda = []\n[build-dependencies]\nbindgen = '0.70'",
    "build.rs": 'cc::Build::new().cuda(true); // cufft\nprintln!("cargo:rustc-link-lib=dylib=curand");',
    "k.cu": "",
}


def test_cargo(tmp_path):
    draft = initialised(tmp_path, CRATE)
    assert (draft.setup, draft.run) == (["cargo fetch"], ["cargo build --offline --features cuda"])
    assert (draft.packages, draft.components) == (["rustc-web", "cargo-web", "libclang-dev"], ["curand"])


def test_maturin(tmp_path):
    pyproject = SCIKIT.replace("scikit-build-core", "maturin").replace("scikit_build_core.build", "maturin")
    pyproject += "[tool.maturin]\nfeatures = ['python']\nmodule-name = 'k._native'"
    draft = initialised(tmp_path, CRATE | {"pyproject.toml": pyproject})
    assert (draft.env, draft.setup) == ({"MATURIN_PEP517_ARGS": "--features python,cuda"}, ["cargo fetch"])
    assert draft.check.endswith("import k._native'")


def test_make_variables(tmp_path):
    flags = "ARCH= -gencode arch=compute_30,code=sm_30 \\\n -gencode arch=compute_52,code=sm_52\n"
    makefile = f"GPU=0\n{flags}ifeq ($(GPU), 1)\nLIBS = -lcuda\nendif\nk.o:\n\tnvcc $(ARCH) k.cu"
    draft = initialised(tmp_path, {"Makefile": makefile, "k.cu": "#include <cuda.h>"})
    assert (draft.run, draft.variant.options) == (["make GPU=1"], ["ARCH=-arch=sm_86"])
    assert (draft.toolkits[0], draft.device) == ("package-12.8", True)


def test_a_project_with_no_sign_of_cuda_is_told_so(tmp_path):
    draft = initialised(tmp_path, {"setup.py": "'''Uses nvcc.'''\nsetup(name='k', description='cublas')"})
    assert (draft.components, draft.runs_nvcc) == ([], False)
    assert "no use of CUDA" in draft.decisions[-1]
    assert load(tmp_path / "matrix.toml").tables.build["k"].uses == ["*"]


def test_a_cmake_switch_that_is_never_declared(tmp_path):
    assert cmake(tmp_path, f"if(USE_CUDA)\n{KERNELS}endif()").run[0].endswith("-DUSE_CUDA=ON")


def test_a_package_that_imports_pkg_resources_gets_a_setuptools_that_has_it(tmp_path):
    files = {"pkg/__init__.py": "from pkg_resources import get_distribution"}
    draft = extension(tmp_path, "", **files)
    assert draft.check_enabled and "setuptools<81" in draft.requires


def test_the_source_never_grows_to_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "lib").mkdir()
    draft = initialised(tmp_path / "sample", {"Makefile": "a:\n\tnvcc -L../lib k.cu", "k.cu": ""})
    assert draft.source == "."


def test_a_command_after_a_message_counts(tmp_path):
    draft = initialised(tmp_path, {"Makefile": "k:\n\techo -lcufft && \\\n\tnvcc k.cu", "k.cu": ""})
    assert (draft.runs_nvcc, draft.components) == (True, [])


@pytest.mark.parametrize(("files", "hours"), [(10, 0.5), (96, 15), (293, 14), (2000, 100)])
def test_the_timeout_leaves_room_for_slow_kernels_on_one_job(tmp_path, files, hours):
    cmake(tmp_path, KERNELS, **{f"k{number}.cu": "" for number in range(files - 1)})
    (build,) = load(tmp_path / "matrix.toml").tables.build.values()
    assert build.timeout >= 1.5 * hours * 3600


def test_a_library_that_ctypes_opens_is_not_imported(tmp_path):
    script = "setup(name='k', ext_modules=[Extension('k._cuda', ['k.cu'], libraries=['cuda'])])"
    draft = initialised(tmp_path, {"setup.py": script, "k.cu": "", "k/__init__.py": "ctypes.CDLL(path)"})
    assert 'ctypes.CDLL(importlib.util.find_spec("k._cuda").origin)' in draft.check
    assert draft.device


WORKSPACE = {
    "Makefile": "HAS_NVCC := $(shell command -v nvcc)\nlint:\n\truff check",
    "rust/Cargo.toml": "[workspace]\nmembers = ['crates/*']\n"
    "[workspace.dependencies]\nk = { path = 'crates/k' }",
    "rust/crates/app/Cargo.toml": "[package]\nname = 'app'\n[dependencies]\nk.workspace = true",
} | {f"rust/crates/k/{name}": text for name, text in CRATE.items()}


@pytest.mark.parametrize(
    ("start", "source", "workdir", "feature"),
    [(".", ".", "rust", "cuda"), ("rust/crates/app", "../..", "crates/app", "k/cuda")],
)
def test_the_build_script_may_be_in_another_member_of_a_workspace(tmp_path, start, source, workdir, feature):
    draft = initialised(write(tmp_path, **WORKSPACE) / start, {})
    assert (draft.source, draft.workdir, draft.runs_nvcc) == (source, workdir, True)
    assert draft.run == [f"cargo build --offline --features {feature}"]


@pytest.mark.parametrize(
    ("extra", "majors"),
    [("nvidia-cuda-nvrtc~=13.0", "13"), ("nvidia-cuda-nvrtc-cu12", "12"), ("cupy-cuda12x", "12 13")],
)
def test_the_toolkits_own_wheels_say_which_cuda_is_meant(tmp_path, extra, majors):
    text = f"[project]\nname = 'k'\noptional-dependencies.all = ['{extra}']"
    draft = initialised(tmp_path, {"pyproject.toml": text})
    assert [toolkit[-4:-2] for toolkit in draft.major_toolkits] == majors.split()
