"""The stand-in driver is built from NVIDIA's real stubs, and asked what a build asks."""

import ctypes
import subprocess
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from cudamatrix.axes import device
from cudamatrix.catalogue import tables
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.recipe import INPUT
from cudamatrix.shipped import IMAGES

NOT_SUPPORTED = 801


@pytest.mark.parametrize(
    ("architecture", "listed"), [("sm_86", "8.6"), ("sm_120", "12.0"), ("sm_90a", "9.0")]
)
def test_pytorch_is_told_the_architecture(architecture, listed):
    assert device.variables(architecture)["TORCH_CUDA_ARCH_LIST"] == listed


@pytest.mark.parametrize(
    ("architecture", "toolkit", "driver"),
    [
        ("sm_86", "12.8.1", ("580.65.06", "13.0")),
        ("sm_86", "13.2.0", ("595.45.04", "13.2")),
        ("sm_107", "13.0.2", ("615.71.09", "13.4")),
        ("sm_86", "14.1.0", ("620.70.06", "14.1")),
    ],
)
def test_the_driver_is_as_new_as_the_gpu_and_the_toolkit(architecture, toolkit, driver):
    assert device.driver_for(architecture, toolkit) == driver


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    directory = tmp_path_factory.mktemp("device")
    downloads = DownloadCache(directory / "cache", MagicMock())
    step = device.volume(downloads, tables.platforms()["rocky-9"], "sm_120").step
    for entry in step.files():
        path = directory / Path(entry.name).relative_to(INPUT)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(entry.content)
    script = directory / step.script
    script.write_bytes((IMAGES / "steps" / step.script).read_bytes())
    subprocess.run(["sh", script, directory / "system", *step.arguments[1:]], check=True)
    return directory / "system"


@pytest.mark.integration
def test_the_driver_describes_the_gpu_and_runs_nothing(system):
    cuda = ctypes.CDLL(str(system / "usr/lib64/libcuda.so.1"))
    major, minor, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(64)
    assert cuda.cuDeviceGetCount(ctypes.byref(major)) == 3  # before cuInit
    assert cuda.cuInit(0) == 0
    assert cuda.cuDeviceGetAttribute(ctypes.byref(major), 75, 0) == 0
    assert cuda.cuDeviceGetAttribute(ctypes.byref(minor), 76, 0) == 0
    assert (major.value, minor.value) == (12, 0)
    assert cuda.cuDeviceGetName(name, 64, 0) == 0
    assert b"Simulated" in name.value
    assert cuda.cuDeviceGetName(name, 64, 1) == 101
    assert cuda.cuLaunchKernel() == cuda.cuMemAlloc_v2() == NOT_SUPPORTED


@pytest.mark.integration
def test_an_entry_point_is_found_in_its_latest_version(system):
    cuda = ctypes.CDLL(str(system / "usr/lib64/libcuda.so.1"))
    address, missing = ctypes.c_void_p(), ctypes.c_int()
    cuda.cuGetProcAddress_v2(b"cuDeviceTotalMem", ctypes.byref(address), 12080, 0, ctypes.byref(missing))
    assert address.value == ctypes.cast(cuda.cuDeviceTotalMem_v2, ctypes.c_void_p).value
    cuda.cuGetProcAddress_v2(b"cuDevice", ctypes.byref(address), 12080, 0, ctypes.byref(missing))
    assert (address.value, missing.value) == (None, 1)
    assert (
        cuda.cuGetProcAddress_v2(b"cuInit", ctypes.byref(address), 13010, 0, None) == 1
    )  # above the driver's


@pytest.mark.integration
def test_nvml_counts_one_gpu(system):
    nvml, count = ctypes.CDLL(str(system / "usr/lib64/libnvidia-ml.so.1")), ctypes.c_int()
    assert nvml.nvmlInit() == nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)) == 0
    assert count.value == 1
    handle = ctypes.byref(ctypes.c_void_p())
    assert nvml.nvmlDeviceGetHandleByPciBusId_v2(b"0000:01:00.0", handle) == 0
    assert nvml.nvmlDeviceGetHandleByPciBusId_v2(b"00000000:02:00.0", handle) == 6
    assert nvml.nvmlDeviceGetPowerUsage() == 3


@pytest.mark.integration
@pytest.mark.parametrize(
    ("arguments", "status", "printed"),
    [
        ("", 0, "CUDA Version: 13.0"),
        ("-L", 0, "GPU 0: NVIDIA Simulated GPU sm_120 (UUID: GPU-"),
        ("-q -i 0", 0, "Product Name"),
        ("--query-gpu=compute_cap,memory.total --format=csv", 0, "compute_cap, memory.total [MiB]\n12.0, 24576 MiB\n"),
        ("--query-gpu memory.free,index --format=csv,noheader,nounits", 0, "24576, 0\n"),
        ("--query-gpu=colour --format=csv", 2, '"colour" is not a valid field'),
        ("-i 1", 6, "No devices were found"),
    ],
)  # fmt: skip
def test_nvidia_smi(system, arguments, status, printed):
    done = subprocess.run([system / "usr/bin/nvidia-smi", *arguments.split()], capture_output=True, text=True)
    assert done.returncode == status
    assert printed in done.stdout
