"""A build cannot tell an assembled install from a whole one, and each component is stored once."""

import pytest

FLAGS = "-I$CUDA_HOME/include -L$CUDA_HOME/lib64"
FILES = {
    "nvtx.c": "#if __has_include(<nvtx3/nvToolsExt.h>)\n#error it has NVTX\n#endif\nint main(void) { return 0; }",
    "jit.c": "#include <nvJitLink.h>\nint main(void) { unsigned a, b; return nvJitLinkVersion(&a, &b); }",
    "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.25)
project(p CXX)
find_package(CUDAToolkit REQUIRED)
foreach(name cublas cublas_static cufft curand cusolver cusparse nppc nvjpeg nvml nvtx3 cuFile)
  if(NOT TARGET CUDA::${name})
    message(FATAL_ERROR "no ${name}")
  endif()
endforeach()
""",
}
LOAD = """python -c 'import ctypes; ctypes.CDLL("libnvJitLink.so.12").nvJitLinkVersion'"""


@pytest.fixture(scope="module")
def ran(new_project):
    builds = {
        "header": f"cc {FLAGS} nvtx.c",
        "targets": {"run": ["cmake -B b"], "cmake": ["3.31.6"]},
        "names": {
            "run": [
                "ldconfig && ldconfig -p | grep libcusparse.so.12",
                "pkg-config --exists cublas-12.8",
                "test -x $CUDA_HOME/bin/compute-sanitizer",
                "test $(find / -name cufft.h -not -path '/proc/*' | wc -l) = 1",
            ]
        },
        "links": {"run": [f"cc jit.c {FLAGS} -lnvJitLink && ./a.out"], "toolkit": ["runfile-12.8", "moved"]},
        "optional": {"run": [f"cc jit.c {FLAGS} -lnvJitLink || true"], "uses": ["libnvJitLink.so"]},
        "loads": {"run": ["true"], "check": [LOAD]},
        "runs": {"run": ["true"], "check": ["$CUDA_HOME/bin/nvdisasm --version | grep NVIDIA"]},
        "profiles": "$CUDA_HOME/bin/nsys --version || true",
        "left-out": {"run": [f"cc jit.c {FLAGS}"], "toolkit": ["lacking"]},
    }
    toolkit = {
        "lacking": {"base": "runfile-12.8", "without": ["nvjitlink"]},
        "moved": {"base": "package-12.8", "root": "/opt/cuda"},
    }
    return new_project(builds, FILES, axes={"hints": ["cuda-home"]}, toolkit=toolkit).run()


def test_a_probe_finds_what_a_users_machine_has_and_fetches_nothing(ran):
    assert "it has NVTX" in ran.cell("header")["excerpt"]
    for build in ("targets", "names"):
        assert (ran.cell(build)["outcome"], ran.cell(build)["notes"]) == ("pass", []), ran.log(build)


@pytest.mark.parametrize("build", ["links", "optional", "loads", "runs"])
def test_whatever_reads_a_component_gets_the_real_one(ran, build):
    cell = ran.cell(build, toolkit="runfile-12.8")
    assert (cell["outcome"], "`components`" in cell["notes"][0]) == ("pass", True), cell


def test_what_cannot_be_fetched_is_neither_green_nor_red(ran):
    assert (ran.cell("profiles")["outcome"], "bin/nsys" in ran.cell("profiles")["reason"]) == ("error", True)


def test_only_without_keeps_a_component_out(ran):
    assert (ran.cell("left-out")["cause"], ran.cell("left-out")["notes"]) == ("header-package-missing", [])


def test_installs_and_lists_of_components_share_one_copy(ran):
    assert ran.cell("links", toolkit="moved")["outcome"] == "pass"
    assert ran.stderr.count("fetch nvjitlink of CUDA 12.8.1 ...") <= 1
