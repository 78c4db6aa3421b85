"""The command, and how the two Python files choose. The reference matrix builds with real toolkits."""

import importlib.util
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from cudamatrix.finder import FINDERS, usage, write_finder
from cudamatrix.model.errors import InputError
from cudamatrix.shipped import SHIPPED

HEADERS = ["cuda_runtime.h", "crt/host_config.h", "nv/target"]
WHEELS = [*(f"include/{name}" for name in HEADERS), "lib/libcudart.so.13", "lib/libcudart_static.a"]
TARGETS = f"targets/{os.uname().machine}-linux"


@pytest.mark.parametrize("system", FINDERS)
def test_the_file_is_written_once(system, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    target = write_finder(system, Path("tools"))
    assert target.read_bytes() == (SHIPPED / "finders" / target.name).read_bytes()
    assert f"tools/{target.name}" in usage(system, target.absolute())
    target.write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        write_finder(system, target)
    assert target.read_text() == "mine"


@pytest.mark.parametrize("name", ["find-cuda.py", "find_cuda.cmake"])
def test_a_name_that_python_cannot_import_is_refused(name, tmp_path):
    with pytest.raises(InputError, match="--out"):
        write_finder("setuptools", tmp_path / name)


def toolkit(root, files, release="13.0"):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    if release:
        (root / "bin").mkdir(exist_ok=True)
        (root / "bin/nvcc").write_text(f"#!/bin/sh\necho release {release}, sm_80 sm_90 sm_120\n")
        (root / "bin/nvcc").chmod(0o755)
    return root


@pytest.fixture
def load(tmp_path, monkeypatch):
    def loaded(name):
        spec = importlib.util.spec_from_file_location(name, SHIPPED / "finders" / f"{name}.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(module)
        monkeypatch.setattr(sys, "path", [str(tmp_path / "site")])
        return module

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(os, "environ", {"PATH": ""})
    return loaded


def test_the_hpc_sdk_has_its_parts_in_three_places(load, tmp_path):
    files = [f"{TARGETS}/{name}" for name in WHEELS] + [
        "extras/CUPTI/include/cupti.h",
        "extras/CUPTI/lib64/libcupti.so",
    ]
    root = toolkit(tmp_path / "cuda/13.0", files)
    math = toolkit(tmp_path / "math_libs/13.0", ["include/cublas_v2.h", "lib64/libcublas.so"], None)
    (tmp_path / "cuda/bin").symlink_to("13.0/bin")
    os.environ["CUDA_HOME"] = str(tmp_path / "cuda")
    found = load("find_cuda").find_toolkit(["cudart_static", "cupti", "cublas"])
    assert found.include_dirs == [root / TARGETS / "include", root / "extras/CUPTI/include", math / "include"]
    assert found.libraries["cublas"] == math / "lib64/libcublas.so"


def test_an_incomplete_toolkit_is_passed_over_aloud(load, tmp_path, capsys):
    os.environ["CUDA_HOME"] = str(toolkit(tmp_path / "runtime", WHEELS, None))
    wheels = toolkit(tmp_path / "site/nvidia/cu13", WHEELS)
    finder = load("find_cuda")
    assert finder.find_toolkit(["cudart"]).libraries == {"cudart": wheels / "lib/libcudart.so.13"}
    assert "runtime has no nvcc" in capsys.readouterr().out
    with pytest.raises(SystemExit, match=r"cu13 has no libnothing\.so"):
        finder.find_toolkit(["nothing"])


def test_a_stub_is_linked_only_for_the_driver_and_is_never_on_the_run_path(load, tmp_path):
    files = [
        "include/cuda.h",
        "include/nvrtc.h",
        "lib/stubs/libcuda.so",
        "lib/stubs/libnvrtc.so",
        "lib/libnvrtc.so.13",
    ]
    root = toolkit(tmp_path / "site/nvidia/cu13", WHEELS + files)
    finder = load("find_cuda")
    found = finder.find_toolkit(["cuda", "nvrtc"])
    assert list(found.libraries.values()) == [root / "lib/stubs/libcuda.so", root / "lib/libnvrtc.so.13"]
    assert finder._run_paths(found) == [str(root / "lib")]


@pytest.fixture
def torch_finder(load, tmp_path, monkeypatch):
    extensions = SimpleNamespace(
        BuildExtension=object,
        CUDAExtension=lambda name, sources, libraries=(), **options: SimpleNamespace(
            libraries=[*libraries, "cudart"], **options
        ),
    )
    torch = SimpleNamespace(
        __file__=str(tmp_path / "site/torch/__init__.py"),
        __version__="2.9.0",
        version=SimpleNamespace(cuda="13.0", hip=None),
        cuda=SimpleNamespace(is_available=lambda: False),
        _C=SimpleNamespace(_cuda_getArchFlags=lambda: "sm_70 sm_80 sm_120 sm_90 compute_120"),
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setitem(sys.modules, "torch.utils", SimpleNamespace(cpp_extension=extensions))
    return load("find_torch_cuda")


@pytest.mark.parametrize(("chosen", "used"), [("12.8", "13.0"), ("13.1", "13.1")])
def test_the_users_choice_stands_only_if_pytorch_accepts_it(torch_finder, tmp_path, chosen, used):
    os.environ["CUDA_HOME"] = str(toolkit(tmp_path / "chosen", WHEELS, chosen))
    toolkit(tmp_path / "site/nvidia/cu13", WHEELS, "13.2")
    os.environ["PATH"] = str(toolkit(tmp_path / "system", WHEELS, "13.0") / "bin")
    assert torch_finder.find_toolkit().version == used


def test_a_pytorch_extension_with_no_gpu(torch_finder, tmp_path):
    root = toolkit(tmp_path / "system", WHEELS)
    os.environ["CUDA_PATH"] = str(root)
    cublas = toolkit(tmp_path / "site/nvidia/cublas", ["include/cublas_v2.h", "lib/libcublas.so.13"], None)
    extension = torch_finder.CUDAExtension("x", ["x.cu"], libraries=["m", "cublas"])
    assert str(root) == torch_finder.cpp_extension.CUDA_HOME
    assert extension.include_dirs == [str(root / "include"), str(cublas / "include")]
    assert extension.libraries == ["m", ":libcublas.so.13", ":libcudart.so.13"]
    assert os.environ["TORCH_CUDA_ARCH_LIST"] == "8.0;9.0;12.0+PTX"


def test_a_mismatch_names_both_versions_and_a_fix(torch_finder, tmp_path):
    torch_finder.torch.version.cuda = "19.1"
    os.environ["CUDA_HOME"] = str(toolkit(tmp_path / "old", WHEELS, "12.8"))
    with pytest.raises(
        SystemExit, match=r"(?s)version \(12.8\) mismatches .* \(19.1\).*pip install .*==19.1"
    ):
        torch_finder.find_toolkit()


@pytest.mark.parametrize(
    ("wanted", "command"),
    [
        ("19.0", 'pip install "cuda-toolkit[nvcc,crt,nvvm,cudart,cccl]==19.0.*"'),
        ("12.8", "conda install -c conda-forge cuda-nvcc cuda-version=12.8"),
        ("11.7", "conda install -c nvidia/label/cuda-11.7.0 cuda-toolkit"),
    ],
)
def test_the_recommended_install_has_a_whole_compiler_of_one_release(torch_finder, wanted, command):
    assert f"`{command}`" in torch_finder._failure(wanted, [])
