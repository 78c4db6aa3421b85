import pytest

from cudamatrix.diagnose.comparisons import compare_versions
from cudamatrix.diagnose.facts import read_facts
from cudamatrix.diagnose.report import diagnose


@pytest.mark.parametrize(
    ("text", "condition", "holds"),
    [
        ("CUDA 12.2, MSVC 19.40.33811", "compiler-too-new", True),
        ("CUDA 12.4, MSVC 19.40.33811", "compiler-too-new", False),
        ("CUDA 13.0 and Visual Studio 2026", "compiler-too-new", True),
        ("Visual Studio 2026", "compiler-too-new", False),
        ("gcc 40.1", "compiler-too-new", True),
        ("gcc 13.2", "compiler-too-new", False),
        ("gcc 40.1 and CUDA 19.0", "compiler-too-new", False),
        ("gcc 13.2", "gcc-accepted", False),
        ("gcc 13.2 and CUDA 12.4", "gcc-accepted", True),
        ("driver 550.54, torch 2.9.0+cu130", "torch-needs-newer-driver", True),
        ("driver 550.54, torch 2.9.0+cu128", "torch-needs-newer-driver", False),
        ("driver 699.10, torch 2.9.0+cu190", "torch-needs-newer-driver", False),
        ("RTX 4090 and CUDA 11.3", "gpu-newer-than-toolkit", True),
        # Code for sm_80 runs on sm_89.
        ("RTX 4090 and CUDA 11.3", "gpu-newer-than-binaries", False),
        ("RTX 3080 and cudatoolkit=10.0", "gpu-newer-than-binaries", True),
    ],
)
def test_versions_are_compared(text, condition, holds):
    assert compare_versions(text, read_facts(text), ())[condition] is holds


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED", "no-kernel-image"),
        ("RuntimeError: CUDA out of memory. Tried to allocate 20.00 MiB", "unknown"),
        ("KeyError: 'labels'", "unknown"),
    ],
)
def test_versions_explain_only_an_error_of_cudas_and_only_as_possible(error, cause):
    first = diagnose(f"{error}\nThe card is an RTX 5090, with torch 2.4.1+cu121.").causes[0]
    assert (first.id, first.confidence) == (cause, "possible")


def test_a_major_version_that_the_tables_lack_may_have_dropped_any_architecture():
    error = "nvcc fatal : Unsupported gpu architecture 'compute_75'"
    first = diagnose(f"Cuda compilation tools, release 19.0, V19.0.48\n{error}").causes[0]
    assert first.id == "gpu-arch-unsupported"
    assert "CUDA 19.0 does not know compute_75" in first.fix
