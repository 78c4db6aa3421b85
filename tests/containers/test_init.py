"""What `init` drafts, built with no edit."""

import pytest

pytestmark = pytest.mark.slow

KERNEL = "__global__ void fill(float* out) { *out = 1; }\n"
CMAKE = """
cmake_minimum_required(VERSION 3.18)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES "52;86")
endif()
project(k CUDA)
add_library(k k.cu)
"""
FIRST_USE = """
import os, warnings
from torch.utils.cpp_extension import load

def _init():
    sources = [os.path.join(os.path.dirname(__file__), name) for name in ("k.cu", "host.cpp")]
    try:
        load("k", sources, is_python_module=False)
    except Exception as error:
        warnings.warn(str(error))
"""


def test_the_users_build_fails_on_cuda_13_where_one_architecture_passes(new_project):
    project = new_project(files={"CMakeLists.txt": CMAKE, "k.cu": KERNEL})
    assert project.call("init").code == 0
    ran = project.run("--toolkit", "package-*", "--hints", "path", "--cmake", ">=4")
    assert {(cell["build"], cell["toolkit"]): cell["outcome"] for cell in ran.cells} == {
        ("k", "package-12.8"): "pass",
        ("k", "package-13.0"): "fail",
        ("k-one-arch", "package-12.8"): "pass",
        ("k-one-arch", "package-13.0"): "pass",
    }


@pytest.mark.parametrize(("host", "outcome"), [("int answer = 42;", "pass"), ("#error broken", "fail")])
def test_a_first_use_is_the_build_even_where_the_project_falls_back(new_project, host, outcome):
    project = new_project(files={"ops/k.py": FIRST_USE, "ops/k.cu": KERNEL, "ops/host.cpp": host})
    assert project.call("init").code == 0
    ran = project.run("--toolkit", "package-12.8", "--hints", "path")
    assert ran.cell()["outcome"] == outcome, ran.log()
    assert outcome == "fail" or ran.cell()["found"]["nvcc"]["toolkit"] == "package-12.8"


def test_try_finds_the_switch_and_the_package_and_keeps_a_failure_of_users(new_project):
    makefile = "all: $(K_WITH_CUDA:1=k.o)\nk.o: k.cu\n\tnvcc $(FLAGS) -c k.cu\n"
    project = new_project(files={"Makefile": makefile, "k.cu": f"#include <utf8proc.h>\n{KERNEL}"})
    tried = project.call("init", "--try")
    assert tried.code == 0, tried.stdout
    assert "Amended: turned CUDA on with K_WITH_CUDA=1" in tried.stdout
    assert "Amended: added libutf8proc-dev to `packages`" in tried.stdout
    assert project.run("--toolkit", "package-12.8", "--hints", "path").cell()["outcome"] == "pass"

    old = new_project(files={"Makefile": "k.o: k.cu\n\tnvcc -arch=sm_20 -c k.cu\n", "k.cu": KERNEL})
    tried = old.call("init", "--try")
    assert tried.code == 1
    assert "gpu-arch-unsupported" in tried.stdout
    assert "Amended" not in tried.stdout
