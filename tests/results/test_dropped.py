import pytest

from cudamatrix.results.diff import diff
from report.runs import cell, copy_at, run_of


def files(names):
    return {name: copy_at(f"/cuda/{name}") for name in names.split()}


def regressions(old, new):
    return [(change.kind, *change.dropped) for change in diff(run_of(old), run_of(new)).regressions]


@pytest.mark.parametrize(
    ("old", "new", "dropped"),
    [
        ("nvcc cuda_runtime.h libcudart.so", "cuda_runtime.h libcudart.so", "nvcc"),
        ("nvcc libnvvm.so", "libnvvm.so", "nvcc"),
        ("nvcc libnvvm.so", "nvcc", "nvvm"),
        ("cuda_runtime.h libcudart_static.a libculibos.a", "cuda_runtime.h", "cudart"),
        ("nvcc cublas_v2.h libcublas.so libcudart.so", "cublas_v2.h libcudart.so", "nvcc cublas"),
        ("libcublas_static.a libcudart_static.a", "libcudart.so", "cublas"),
        ("libcublas.so libcusolver.so", "libcusolver.so", "cublas"),
        ("cudart.lib cupti.lib", "cudart.lib", "cupti"),
        ("libcudart.so libcutensor_static.a", "libcudart.so", "cutensor"),
    ],
)
def test_a_pass_without_nvcc_or_a_library_is_a_regression(old, new, dropped):
    assert regressions(cell(found=files(old)), cell(found=files(new))) == [("dropped", *dropped.split())]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("nvcc libcudart_static.a libcudadevrt.a libculibos.a", "nvcc libcudart.so"),
        ("libcudart.so", "libcudart_static.a"),
        ("libcudart.so", "libcudart.so.12"),
        ("cudart_static.lib", "cudart.lib"),
        ("cuda_runtime.h cuda_fp16.h", "cuda_runtime_api.h"),
        ("libcublas_static.a libcublasLt_static.a", "libcublas.so"),
        (
            "libcusolver_static.a libcusparse_static.a libnvJitLink_static.a libmetis_static.a",
            "libcusolver.so",
        ),
        ("libnvrtc_static.a libnvrtc-builtins_static.a libnvptxcompiler_static.a", "libnvrtc.so"),
        ("libcudnn_ops_infer_static.a", "libcudnn.so"),
        ("libcudart.so", "nvcc libcudart.so libcublas.so"),
    ],
)
def test_another_way_to_use_the_same_is_not(old, new):
    (change,) = diff(run_of(cell(found=files(old))), run_of(cell(found=files(new)))).changes
    assert (change.kind, change.regression) == ("files", False)


def test_a_library_that_check_loads():
    built, nvrtc = files("libcudart.so"), files("libnvrtc.so.12")
    loading = cell(found=built, loaded=nvrtc)
    assert regressions(cell(found=files("libcudart.so libnvrtc.so")), loading) == []
    assert regressions(loading, cell(found=built, not_loaded={"libnvrtc.so.12": []})) == [
        ("dropped", "nvrtc")
    ]
    assert regressions(loading, cell(found=built, loaded=nvrtc, not_loaded={"libnvrtc.so.13": []})) == []
    assert regressions(cell(loaded=nvrtc), cell(loaded={})) == []  # its producer may now link it statically
    assert regressions(cell(loaded=nvrtc), cell(warnings=["cuda-not-used"])) == [("cuda-not-used",)]


@pytest.mark.parametrize(("stage", "expected"), [("compile", [("dropped", "nvcc")]), ("configure", [])])
def test_leaving_nvcc_out_does_not_fix_a_failure(stage, expected):
    failed = cell(outcome="fail", stage=stage, found=files("nvcc libcupti.so"))
    assert regressions(failed, cell(found=files("libcudart.so"))) == expected
