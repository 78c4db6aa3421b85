"""What `init --try` proposes for a failure, and what it leaves as users have it."""

import pytest

from cudamatrix.commands.init.amendments import Failure, amendments
from cudamatrix.commands.init.debian import best_package, lacks_in
from cudamatrix.init.project import draft_matrix
from cudamatrix.init.tree import Tree
from cudamatrix.model.results import Found, Result

KERNEL = {"k.cu": "__global__ void k() {}\n"}
MAKE = {**KERNEL, "Makefile": "k.o: k.cu\n\tnvcc -c k.cu\n"}
CMAKE = {**KERNEL, "CMakeLists.txt": "project(k CUDA)\nadd_library(k k.cu)\n"}
SETUP = "from setuptools import *\nsetup(name='k', ext_modules=[Extension('k', ['k.cu'])])  \nNVCC = 'nvcc'\n"
PYTHON = {**KERNEL, "setup.py": SETUP, "README.md": "    python setup.py install\n"}
CUDART = {"libcudart": Found(path="/l", realpath="/l", via="flag")}


@pytest.fixture
def proposed(tmp_path):
    def propose(files, log="", **result):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        draft = draft_matrix(tmp_path)
        cell = {"id": "k", "build": "k", "platform": "-", "toolkit": "-", "cmake": "-", "hints": "path"}
        keys = {"cause": "unknown", "stage": "build", "command": draft.run[0], **result}
        failed = Result(**cell, outcome="fail", **keys)
        failure = Failure(draft, Tree(tmp_path), failed, log, lambda lack: [f"has-{lack.name}"])
        return [each.draft for each in amendments(failure)]

    return propose


@pytest.mark.parametrize(
    ("log", "name", "path"),
    [
        ("k.c:1:10: fatal error: a/b.h: No such file or directory", "a/b.h", "/usr/include/a/b.h"),
        ("/usr/bin/ld: cannot find -lzz: No such file", "zz", "/usr/lib/x86_64-linux-gnu/libzz.so"),
        ("/bin/sh: 1: xxd: not found", "xxd", "/usr/bin/xxd"),
        ("make[1]: xxd: No such file or directory", "xxd", "/usr/bin/xxd"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'xxd'\n", "xxd", "/usr/bin/xxd"),
        ("Package 'zz', required by 'virtual:world', not found", "zz", "/usr/share/pkgconfig/zz.pc"),
        ('configuration file provided by\n  "Zz" with any', "Zz", "/usr/share/zz/cmake/zz-config.cmake"),
        ("CMake Error at x:\n  Could NOT find ZZ (missing: ZZ_LIBRARY)", "ZZ", "/usr/lib/libzz.a"),
        ("checking for zz.h... no\nconfigure: error: get it", "zz.h", "/usr/include/zz.h"),
    ],
)
def test_a_message_leads_to_the_package_with_that_file(log, name, path):
    (lack,) = lacks_in(log)
    listing = f"a: /usr/share/doc/{name}\nnvidia-zz: {path}\nthe-right-one: {path}\n"
    assert (lack.name, best_package(lack, listing)) == (name, ["the-right-one"])


def test_what_a_build_does_without_is_no_lack():
    assert lacks_in("-- Could NOT find Doxygen\nchecking for zz.h... no\nchecking for gcc... yes\n") == []


def test_a_private_copy_of_a_header_loses():
    (lack,) = lacks_in("fatal error: zz.h: No such file")
    assert best_package(lack, "a: /usr/include/a/zz.h\nlibzz-dev: /usr/include/zz.h\n") == ["libzz-dev"]


def test_a_missing_system_header_adds_its_package(proposed):
    (draft,) = proposed(MAKE, "fatal error: zz.h: No such file")
    assert draft.packages == ["has-zz.h"]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("fatal error: own.h: No such file", "unknown"),
        ("fatal error: cuda_runtime.h: No such file", "include-dir-not-searched"),
        ("cannot find -lcudart", "lib-dir-not-searched"),
        ("make: nvcc: No such file", "toolkit-not-located"),
        ("Unsupported gpu architecture; try -DCUDA_ARCH=86", "gpu-arch-unsupported"),
    ],
)
def test_a_failure_that_users_have_is_left(proposed, log, cause):
    assert proposed({**MAKE, "include/own.h": ""}, log, cause=cause) == []


def test_a_library_beyond_the_default_ones_is_a_component(proposed):
    (draft,) = proposed(MAKE, cause="addon-sdk-not-found", missing="cudnn.h")
    assert draft.components == ["cudnn"]


def test_the_option_that_an_error_asks_for_is_passed(proposed):
    (draft,) = proposed(CMAKE, "CMake Error: pass -DFLAVOUR=omp or -DFLAVOUR=cuda", stage="configure")
    assert draft.run[0].endswith(" -DFLAVOUR=cuda")


def test_a_build_without_cuda_tries_a_gpu_and_then_a_switch(proposed):
    with_gpu, switched = proposed({**MAKE, "rules.mk": "all: $(K_WITH_CUDA)"}, cause="cuda-not-used")
    assert with_gpu.device
    assert switched.run[0].endswith(" K_WITH_CUDA=1")


def test_uses_stays_where_a_kernel_was_meant_to_be_compiled(proposed):
    assert all(draft.runs_nvcc for draft in proposed(MAKE, cause="cuda-not-used", found=CUDART))


def test_uses_stays_where_a_pattern_rule_was_meant_to_compile_a_kernel(proposed):
    files = {**KERNEL, "Makefile": "%.o: %.cu\n\tnvcc -c $<\n"}
    assert all(draft.runs_nvcc for draft in proposed(files, cause="cuda-not-used", found=CUDART))


def test_uses_gives_way_where_the_build_names_no_kernel(proposed):
    files = {**KERNEL, "Makefile": "NVCC = nvcc\nk: k.c\n\tcc k.c -lcudart\n"}
    assert not proposed(files, cause="cuda-not-used", found=CUDART)[-1].runs_nvcc


@pytest.mark.parametrize(
    ("module", "stage", "files", "added"),
    [
        ("scipy", "build", {}, ["scipy"]),
        ("anybodys", "build", {}, []),
        ("some_tool", "build", {"requirements-dev.txt": "Some-Tool>=1\n"}, ["some-tool"]),
        ("scipy", "check", {"vendor/requirements.txt": "scipy\n", "README.md": "It takes scipy arrays."}, []),
        ("cv2", "check", {"INSTALL.md": "You need cv2."}, ["opencv-python-headless"]),
    ],
)
def test_a_module_is_added_only_where_users_would_have_it(proposed, module, stage, files, added):
    drafts = proposed({**PYTHON, **files}, f"No module named '{module}'", stage=stage)
    assert [draft.requires[-1] for draft in drafts] == added


def test_an_architecture_that_the_draft_passes_is_spelt_the_other_way(proposed):
    files = {**PYTHON, "setup.py": f"import os\n{SETUP}os.environ.get('GPU_ARCH', '')\n"}
    (draft,) = proposed(files, cause="gpu-arch-unsupported", excerpt="Unknown CUDA arch (86)")
    assert draft.env["GPU_ARCH"] == "8.6"


def test_a_check_that_runs_on_the_gpu_is_left_out(proposed):
    files = {**PYTHON, "setup.py": f"{SETUP}ASK = 'nvidia-smi'\n"}
    (draft,) = proposed(files, stage="check", excerpt="GPUassert: operation not supported k.cu 7")
    assert not draft.check_enabled


def test_an_isolated_build_gets_no_requirement(proposed):
    assert proposed(PYTHON, "/tmp/pip-build-env-x/overlay\nNo module named 'numpy'") == []


def test_a_wrong_guess_of_the_module_gives_way_to_what_was_installed(proposed):
    (draft,) = proposed(PYTHON, "adding 'real/__init__.py'\nNo module named 'k'", stage="check")
    assert draft.check.endswith("import real'")
