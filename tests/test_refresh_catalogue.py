import json
import runpy
from pathlib import Path

import pytest

from fetch.loopback import installable, serving, wheel
from kinds.installs import header_wheel

main = runpy.run_path(str(Path(__file__).parents[1] / "scripts/refresh_catalogue.py"))["main"]

KNOWN = {"runfile": "cuda_12.8.1_570.124.06_linux.run", "sha256": {"x86_64": "a" * 64}}
CP312 = "cp312-cp312-manylinux_2_28_x86_64"
PYTORCH = [
    ("torch", "2.14.0", "cuda-toolkit==13.0.2"),
    ("torch", "2.14.1", "cuda-toolkit==13.0.3"),
    ("torchvision", "0.29.1", "torch>=2.14.0"),
    ("torchaudio", "2.11.0", "numpy"),
]
METADATA = """\
Provides-Extra: all
Provides-Extra: crt
Provides-Extra: cudart
Provides-Extra: cusparse
Provides-Extra: nvjitlink
Requires-Dist: nvidia-cuda-runtime==13.0.96.*; extra == 'all'
Requires-Dist: nvidia-cuda-crt==13.0.88.*; extra == 'crt'
Requires-Dist: nvidia-cuda-cccl==13.0.85.*; extra == 'cudart'
Requires-Dist: nvidia-cuda-runtime==13.0.1.*; sys_platform == 'win32' and extra == 'cudart'
Requires-Dist: nvidia-cuda-runtime==13.0.96.*; sys_platform == 'linux' and extra == 'cudart'
Requires-Dist: nvidia-nvjitlink<14,>=13.0.88; extra == 'cusparse'
Requires-Dist: nvidia-cusparse==12.6.3.3.*; extra == 'cusparse'
Requires-Dist: nvidia-nvjitlink<14,>=13.0.88; extra == 'nvjitlink'
"""
WHEELS = {
    "crt": "nvidia-cuda-crt==13.0.88",
    "cudart": "nvidia-cuda-runtime==13.0.96",
    "cusparse": "nvidia-cusparse==12.6.3.3",
    "nvjitlink": "nvidia-nvjitlink==13.0.88",
}


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        for version in ("3.16.8", "3.17.0", "3.31.10", "3.31.6"):
            server.publish("cmake", f"cmake-{version}-py3-none-manylinux1_x86_64.whl")
        server.publish("cuda-toolkit", "cuda_toolkit-13.0.2.0-py2.py3-none-any.whl", wheel(METADATA))
        server.publish("nvidia-cuda-crt", "nvidia_cuda_crt-13.0.88-py3-none-any.whl", header_wheel(15))
        for name, version, requirement in PYTORCH:
            server.publish(name, *installable(name, version, requirement, tag=CP312))
        yield server


@pytest.fixture
def releases(tmp_path):
    path = tmp_path / "releases.json"
    path.write_text(json.dumps({"cmake": ["3.17.0"], "cuda": {"12.8.1": KNOWN}}))
    path.with_name("pytorch.json").write_text(json.dumps({"2.14.0": {"cuda": ["12.6", "13.0"]}}))
    return path


def test_wheels_are_refreshed_and_runfiles_kept(server, releases):
    assert main([], releases) == 0
    assert json.loads(releases.read_text()) == {
        "cmake": ["3.17.0", "3.31.6", "3.31.10"],
        "cuda": {"12.8.1": KNOWN, "13.0.2": {"gcc": 15, "wheels": WHEELS}},
    }


def test_runfiles_are_read_from_spack_without_running_it(server, releases):
    package = "raise SystemExit\n"
    for release, ending, digit in (
        ("13.0.2", "_sbsa", 1),
        ("13.0.2", "", 2),
        ("13.0.2", "_ppc64le", 3),
        ("11.0.2", "", 4),
    ):
        url = f"{server.url}/{release}/local_installers/cuda_{release}_linux{ending}.run"
        package += f'"Linux": (\n    "{str(digit) * 64}",\n    "{url}",\n),\n'
    assert main(["--spack", server.add("/package.py", package.encode())], releases) == 0
    sums = {"x86_64": "2" * 64, "sbsa": "1" * 64}
    assert json.loads(releases.read_text())["cuda"] == {
        "12.8.1": KNOWN,
        "13.0.2": {"gcc": 15, "runfile": "cuda_13.0.2_linux.run", "sha256": sums, "wheels": WHEELS},
    }


def test_12_5_1_gets_its_own_components_and_not_those_that_its_wheel_pins(server, releases):
    metadata = "Provides-Extra: nvcc\nRequires-Dist: nvidia-cuda-nvcc-cu12==12.5.40.*; extra == 'nvcc'\n"
    server.publish("cuda-toolkit", "cuda_toolkit-12.5.1-py2.py3-none-any.whl", wheel(metadata))
    nvcc = "nvidia_cuda_nvcc_cu12-12.5.40-py3-none-any.whl"
    server.publish("nvidia-cuda-nvcc-cu12", nvcc, header_wheel(13))
    assert main([], releases) == 0
    assert json.loads(releases.read_text())["cuda"]["12.5.1"]["wheels"] == {
        "nvcc": "nvidia-cuda-nvcc-cu12==12.5.82"
    }


def test_a_failure_leaves_the_catalogue_alone(server, releases):
    before = releases.read_bytes()
    assert main(["--spack", str(releases)], releases) == 2
    del server.files["/simple/cmake/"]
    assert main([], releases) == 3
    assert releases.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "cuda"), [([], ["12.6", "13.0"]), (["--pytorch-index"], ["13.0", "13.2"])]
)
def test_pytorchs_table_is_read_from_its_wheels(server, releases, arguments, cuda):
    server.publish_own("cu132", *installable("torch", "2.14.1+cu132", tag=CP312))
    assert main(arguments, releases) == 0
    row = {
        "default": "13.0",
        "cuda": cuda,
        "python": ["3.12", "3.12"],
        "companions": {"torchvision": "0.29.1"},
    }
    assert json.loads(releases.with_name("pytorch.json").read_text()) == {"2.14.1": row}
