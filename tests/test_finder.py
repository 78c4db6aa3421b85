"""The command, and how the two Python files choose. The reference matrix builds with real toolkits."""

import importlib.util
import os
import subprocess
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
        (root / "bin/nvcc").write_text(
            f"#!/bin/sh\nprintf '%s\\n' 'release {release},' sm_80 sm_90 sm_120 compute_120 compute_75 compute_90\n"
        )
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


ARCHITECTURES = {"sm_52": "sm_75", "5.2": "7.5", "90a": "90a", "80": "90", "121": "120"}


def test_a_script_with_its_own_search_is_led_to_the_wheels(load, tmp_path):
    root = toolkit(tmp_path / "site/nvidia/cu13", [*WHEELS, "include/cccl/cub/cub.cuh"])
    finder = load("find_cuda")
    assert finder.use_toolkit(["CUDAHOME"], [str(tmp_path / "absent")]) == str(root) == os.environ["CUDAHOME"]
    assert os.environ["CPATH"] == f"{root}/include:{root}/include/cccl"
    libraries, links = os.environ["LIBRARY_PATH"].split(":")
    assert Path(links, "libcudart.so").resolve() == Path(libraries, "libcudart.so.13")
    assert {each: finder.supported_architectures(each) for each in ARCHITECTURES} == ARCHITECTURES


def test_the_nvcc_that_a_script_took_before_stays(load, tmp_path):
    toolkit(tmp_path / "site/nvidia/cu13", WHEELS)
    os.environ["PATH"] = str(toolkit(tmp_path / "system", WHEELS) / "bin")
    assert load("find_cuda").use_toolkit() == str(tmp_path / "system")


def make(directory, recipe, *arguments):
    finder = write_finder("make", directory / "mk")
    (directory / "Makefile").write_text(f"FIND_CUDA_FIRST := $(OWN)\ninclude {finder}\nall:\n\t@{recipe}\n")
    options = {"cwd": directory, "env": {"PATH": os.defpath}, "text": True}
    return subprocess.check_output(["make", *arguments], **options).split()


def test_make_is_led_to_the_wheels(tmp_path, capfd):
    root = toolkit(tmp_path / "nvidia/cu13", WHEELS)
    recipe = (
        f"command -v nvcc; echo $$CPATH $(MAKEFILE_LIST) $(call cuda_architectures,{' '.join(ARCHITECTURES)})"
    )
    said = make(tmp_path, recipe, f"OWN={root}")
    assert said == [f"{root}/bin/nvcc", f"{root}/include", "Makefile", *ARCHITECTURES.values()]
    assert capfd.readouterr().err.count("lacks sm_52, so building for sm_75") == 1
    assert (tmp_path / ".cuda-libraries/libcudart.so").resolve() == root / "lib/libcudart.so.13"


def test_make_passes_over_a_root_with_no_nvcc_and_finds_condas_targets(tmp_path):
    runtime = toolkit(tmp_path / "runtime", WHEELS, None)
    conda = toolkit(tmp_path / "conda", [f"{TARGETS}/{name}" for name in [*WHEELS, "lib/stubs/libcuda.so"]])
    said = make(tmp_path, "echo $(FIND_CUDA_ROOT) $$LIBRARY_PATH", f"OWN={runtime} {conda}")
    assert said == [str(conda), f"{conda}/{TARGETS}/lib:{conda}/{TARGETS}/lib/stubs"]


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


def test_pytorchs_own_extension_is_led_to_a_toolkit_or_left_alone(torch_finder, tmp_path):
    torch_finder.torch.version.cuda = "19.1"
    assert torch_finder.use_toolkit() is None and "CUDA_HOME" not in os.environ
    root = toolkit(tmp_path / "site/nvidia/cu19", WHEELS, "19.1")
    assert torch_finder.use_toolkit() == str(root) == torch_finder.cpp_extension.CUDA_HOME
    assert Path(os.environ["LIBRARY_PATH"].split(":")[1], "libcudart.so").exists()
    assert torch_finder.supported_architectures("3.7+PTX;9.0") == "7.5+PTX;9.0"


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
