"""What each failure leads to in each build system. tests/test_finder.py runs the finders."""

import ast

import pytest

from cudamatrix.edits.choice import Failure, applied, candidates

MAKE, CMAKE, PIP = ["make"], ["cmake -B build"], ["pip install ."]
ARCHITECTURE, NOT_LOCATED = "gpu-arch-unsupported", "toolkit-not-located"
SCRIPT = "from setuptools import Extension\n"
TORCH = "import torch\nfrom torch.utils.cpp_extension import CUDA_HOME, CUDAExtension\n"


def edited(files, cause, commands, log="", workdir="."):
    first = next(candidates(files, Failure(cause, log, "", workdir, commands)))
    result = applied(files, first)
    assert applied(result, first) == result  # for a project that has taken the patch
    for name in result:
        if name.endswith(".py"):
            ast.parse(result[name])
    return result


@pytest.mark.parametrize(
    ("cause", "before", "after"),
    [
        ("lib-dir-name-wrong", "L = -L$(CUDA)/lib64 -lcudart", "L = -L$(CUDA)/lib64 -L$(CUDA)/lib -lcudart"),
        ("lib-dir-not-searched", "I = -I${CUDA}/include\nL = -lcurl -lcudart", "-lcurl -L${CUDA}/lib64 -L${CUDA}/lib -lcudart"),
        ("driver-stub-not-searched", "L = -L$(CUDA)/lib64 -Wl,-rpath=$(CUDA)/lib64", "lib64 -L$(CUDA)/lib64/stubs -Wl,-rpath=$(CUDA)/lib64\n"),
        ("cccl-moved", "I = -I/usr/local/cuda/include/ -Iinclude", "include/ -I/usr/local/cuda/include/cccl -Iinclude\n"),
        ("cxx-standard-too-old", "F = -std=c++11 -std=c99 # -std=c++11", "F = -std=c++17 -std=c99 # -std=c++11"),
    ],
)  # fmt: skip
def test_a_small_edit_of_a_makefile_needs_no_finder(cause, before, after):
    files = edited({"Makefile": f"{before}\n"}, cause, MAKE)
    assert list(files) == ["Makefile"] and after in files["Makefile"]


def test_a_makefile_keeps_its_own_variable_and_its_own_toolkit_first():
    files = {
        "app/Makefile": "include ../common.mk\nNVCC = $(TOP)/bin/nvcc\n",
        "common.mk": "# Settings\n\nTOP ?= /usr/local/cuda-11.2\nSDK = /usr/local/cuda-samples\n",
        "other/Makefile": "TOP = /usr/local/cuda\n",
    }
    result = edited(files, NOT_LOCATED, ["make -C app"])
    assert result["common.mk"] == (
        "# Settings\n\nFIND_CUDA_FIRST := $(TOP) /usr/local/cuda-11.2\n"
        "include $(dir $(lastword $(MAKEFILE_LIST)))app/find_cuda.mk\n\n"
        "TOP ?= $(FIND_CUDA_ROOT)\nSDK = /usr/local/cuda-samples\n"
    )
    assert result["other/Makefile"] == files["other/Makefile"]


def test_architectures_in_a_makefile_and_those_below_it():
    files = {
        "Makefile": "all:\n\t$(MAKE) -C src\n",
        "src/Makefile": "ifeq ($(A),sm_35)\nF = -arch=sm_35 -code=sm_$(N) k.sm_35.o\nendif\n",
    }
    text = edited(files, ARCHITECTURE, MAKE)["src/Makefile"]
    assert text.startswith(
        "include $(dir $(lastword $(MAKEFILE_LIST)))../find_cuda.mk\n\nifeq ($(A),sm_35)\n"
    )
    assert "-arch=sm_$(call cuda_architectures,35) -code=sm_$(call cuda_architectures,$(N)) k.sm_35.o" in text


def test_cmake_is_wired_before_project_and_the_finder_is_not_ignored():
    files = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10) # old\nproject(a)\nadd_subdirectory(src)\n",
        "src/CMakeLists.txt": 'set(CMAKE_CUDA_COMPILER "/usr/local/cuda/bin/nvcc")\nlink_libraries(CUDA::cupti)\n',
        ".gitignore": "*.cmake",
        "setup.py": "",
    }
    result = edited(files, NOT_LOCATED, PIP, log="CMake Error at CMakeLists.txt:2")
    assert result["CMakeLists.txt"].split("\n")[2:7] == [
        "include(${CMAKE_CURRENT_LIST_DIR}/find_cuda.cmake)",
        "set(FIND_CUDA_FIRST /usr/local/cuda)",
        "find_cuda(OPTIONAL cupti)",
        "",
        "project(a)",
    ]
    assert '"${FIND_CUDA_ROOT}/bin/nvcc"' in result["src/CMakeLists.txt"]
    assert result[".gitignore"] == "*.cmake\n!/find_cuda.cmake\n"
    assert result["MANIFEST.in"] == "include find_cuda.cmake\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('  set(CMAKE_CUDA_ARCHITECTURES "52;86" CACHE STRING "")', '  find_cuda_architectures(supported_architectures 52 86)\n  set(CMAKE_CUDA_ARCHITECTURES "${supported_architectures}" CACHE STRING "")'),
        ("set_property(TARGET a PROPERTY CUDA_ARCHITECTURES 35-real 70)", 'supported_architectures 35-real 70)\nset_property(TARGET a PROPERTY CUDA_ARCHITECTURES "${supported_architectures}")'),
        ("list(APPEND F -gencode arch=compute_35,code=sm_35)", "\n\nfind_cuda_architectures(supported_35 35)\nlist(APPEND F -gencode arch=compute_${supported_35},code=sm_${supported_35})"),
        ("list(APPEND F -arch=sm_${A})", "find_cuda_architectures(supported_A ${A})\nlist(APPEND F -arch=sm_${supported_A})"),
    ],
)  # fmt: skip
def test_architectures_in_cmake(before, after):
    files = {"gpu/CMakeLists.txt": f"cmake_minimum_required(VERSION 3.18)\n{before}\n", "CMakeLists.txt": ""}
    assert after in edited(files, ARCHITECTURE, ["cmake -S gpu -B build"])["gpu/CMakeLists.txt"]


def test_the_standard_is_the_one_that_the_error_names():
    files = {"CMakeLists.txt": "set(CMAKE_CUDA_STANDARD 14)\nset(CMAKE_CXX_STANDARD 23)\n"}
    result = edited(files, "cxx-standard-too-old", CMAKE, "error: You need C++20 to compile")
    assert result["CMakeLists.txt"] == "set(CMAKE_CUDA_STANDARD 20)\nset(CMAKE_CXX_STANDARD 23)\n"


def test_a_file_of_the_finders_name_is_kept():
    result = edited({"setup.py": SCRIPT, "find_cuda.py": "mine = 1\n"}, NOT_LOCATED, PIP)
    assert result["find_cuda.py"] == "mine = 1\n"
    assert (
        "from find_cuda_toolkit import use_toolkit" in result["setup.py"] and "find_cuda_toolkit.py" in result
    )


@pytest.mark.parametrize(
    ("cause", "before", "after"),
    [
        ("lib-dir-name-wrong", 'd = ["é", join(cuda, "lib64")]', '["é", join(cuda, "lib64"), join(cuda, "lib")]'),
        ("lib-dir-name-wrong", 'c = {"lib64": cuda + "/lib64"}', '{"lib64": cuda + "/lib64" if os.path.isdir(cuda + "/lib64") else cuda + "/lib"}'),
        ("lib-dir-not-searched", 'Extension(include_dirs=[f"{cuda}/include"])', 'Extension(library_dirs=[f"{cuda}/lib64", f"{cuda}/lib"], include_dirs='),
        ("cccl-moved", 'd.append(str(cuda / "include"))', 'd.extend([str(cuda / "include"), str(cuda / "include/cccl")])'),
        (NOT_LOCATED, 'f = ["-I/usr/local/cuda/include", "/usr/local/cuda"]', '[f"-I{cuda_toolkit_root}/include", cuda_toolkit_root]'),
        (NOT_LOCATED, 'os.environ["CUDAHOME"], os.environ["CUDNN_PATH"]', 'use_toolkit(variables=["CUDAHOME"])'),
        (ARCHITECTURE, 'f = ["-arch=sm_%d" % n, "arch=compute_35,code=sm_35", a == "sm_35"]', '[supported_architectures("-arch=sm_%d" % n), supported_architectures("arch=compute_35,code=sm_35"), a == "sm_35"]'),
    ],
)  # fmt: skip
def test_a_setup_script(cause, before, after):
    assert after in edited({"setup.py": f'"""Ours."""\n{SCRIPT}{before}\n'}, cause, PIP)["setup.py"]


@pytest.mark.parametrize(
    ("cause", "before", "after"),
    [
        (NOT_LOCATED, "", "import use_toolkit\n\nuse_toolkit()\n\nfrom torch.utils.cpp_extension import CUDA_HOME"),
        (ARCHITECTURE, 'os.environ["TORCH_CUDA_ARCH_LIST"] = "3.7+PTX;7.5"', '= supported_architectures("3.7+PTX;7.5")'),
        ("cxx-standard-too-old", 'a = ["-O3", "-std=c++14"], ["-std=c++14", "-g"], ["-std=c++14"]', 'a = ["-O3"], ["-g"], []'),
        ("cuda-not-used", "if torch.cuda.is_available() and CUDA_HOME: pass", "if (has_cuda_toolkit or torch.cuda.is_available()) and CUDA_HOME"),
    ],
)  # fmt: skip
def test_a_pytorch_extension(cause, before, after):
    assert after in edited({"setup.py": f"{TORCH}{before}\n"}, cause, PIP)["setup.py"]


def test_a_script_that_does_without_pytorch_still_can():
    script = "try:\n    from torch.utils import cpp_extension\nexcept ImportError:\n    pass\n"
    text = edited({"setup.py": script}, NOT_LOCATED, PIP)["setup.py"]
    assert text.index("try:") < text.index("    import torch\n") < text.index("    from find_torch_cuda")


@pytest.mark.parametrize(
    ("cause", "script"),
    [("toolkit-too-new", SCRIPT), (NOT_LOCATED, "print 'Python 2'\n"), (ARCHITECTURE, SCRIPT)],
)
def test_no_edit(cause, script):
    assert not list(candidates({"setup.py": script}, Failure(cause, "", "", ".", PIP)))


@pytest.mark.parametrize(
    ("name", "text", "commands"),
    [
        ("Makefile", "all:\n\tnvcc k.cu -L/usr/local/cuda/lib64\n", MAKE),
        ("CMakeLists.txt", "project(a CUDA)\ninclude_directories(/usr/local/cuda/include)\n", CMAKE),
    ],
)
def test_the_usual_root_does_not_displace_the_nvcc_on_path(name, text, commands):
    result = edited({name: text}, NOT_LOCATED, commands)[name]
    assert "FIND_CUDA_ROOT" in result and "FIND_CUDA_FIRST" not in result


def test_a_makefile_stays_as_it_was_without_a_toolkit_and_on_windows():
    makefile = "ifdef CUDA_DIR\nI = -I$(CUDA_DIR)/include\nendif\nN = $(shell where nvcc 2> nul)\n"
    text = edited({"Makefile": makefile}, NOT_LOCATED, MAKE)["Makefile"]
    assert text.endswith(f"ifneq ($(FIND_CUDA_NVCC),)\nCUDA_DIR ?= $(FIND_CUDA_ROOT)\nendif\n\n{makefile}")


def test_a_makefile_below_asks_the_nvcc_that_it_builds_with():
    files = {
        "Makefile": "all:\n\t$(MAKE) -C src\n",
        "common.mk": "TOP ?= /usr/local/cuda\n",
        "src/Makefile": "include ../common.mk\nall:\n\t$(TOP)/bin/nvcc -arch=sm_35 k.cu\n",
    }
    text = edited(files, ARCHITECTURE, MAKE)["src/Makefile"]
    assert text.startswith("FIND_CUDA_FIRST := $(TOP) /usr/local/cuda\ninclude ")
