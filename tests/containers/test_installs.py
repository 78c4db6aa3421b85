"""Each kind of install, as a build sees it."""

import csv
import re

import pytest

from containers.project import REPOSITORY
from cudamatrix.catalogue import tables
from cudamatrix.versions import numbers

LIST = r"find /usr/local/cuda* /usr/lib/pkgconfig /etc/ld.so.conf.d /etc/alternatives/cuda* ! -type d -printf '%p\t%l\n' || true"
KERNEL = 'echo "__global__ void k() {} int main() {}" >k.cu && nvcc -arch=sm_80 k.cu && ./a.out'
# In NVIDIA's debs, and installed only if the channel has them, or not at all.
OPTIONAL = re.compile(
    r"lib(cupti|nvperf_host|nvrtc|nvrtc-builtins|cufile|cufile_rdma)_static(\.alt)?\.a$|/gds/"
)
# The table has only a few of the headers, and not the packages of these.
NOT_LISTED = re.compile(
    r"/include/|nvptx|(?i:opencl)|cuobjdump|nvdisasm|nvprune|cu\+\+filt|cufilt"
    r"|/lib(cublas|cufft|curand|cusolver|cusparse|metis|npp|nvblas|nvfatbin|nvidia-ml|nvJitLink|nvjpeg)"
    r"|/bin/(compute-sanitizer|cuda-gdb|ncu|nsight|nsys)"
)
RUNTIME_ONLY = ["nvcc", "cudart", "cccl", "cupti", "nvrtc", "profiler-api", "driver"]


def listing(log):
    return dict(line.split("\t") for line in log.splitlines() if line.startswith("/") and "\t" in line)


@pytest.fixture(scope="module")
def trees(new_project):
    builds = {
        "package": {"run": [LIST], "toolkit": ["package-13.0"], "components": ["nvtx", "cufile"]},
        "runfile": LIST,
        "profile": {"run": ["sha256sum $CUDA_HOME/bin/nvcc.profile"], "toolkit": ["runfile-13.0", "wheel-13.0"], "hints": ["cuda-home"]},
        "system": {"run": ["ldconfig -p", "pkg-config --libs cudart-12.8"], "toolkit": ["runfile-12.8"]},
    }  # fmt: skip
    return new_project(builds).run()


def test_package_13_0_has_the_paths_and_links_of_nvidias_debs(trees):
    with (REPOSITORY / "tests/data/deb-13.0.tsv").open() as table:
        real = {row["path"]: row["link_target"] for row in csv.DictReader(table, delimiter="\t")}
    ours = listing(trees.log("package"))
    real = {path: link for path, link in real.items() if path in ours or not OPTIONAL.search(path)}
    assert {path: ours.get(path) for path in real} == real
    beyond = {path for path in ours.keys() - real.keys() if "cuda" in path and not NOT_LISTED.search(path)}
    assert beyond == {
        f"{directory}/{name}"
        for directory in ("/usr/local", "/etc/alternatives")
        for name in ("cuda", "cuda-13")
    }
    assert ours["/usr/local/cuda"] == "/etc/alternatives/cuda"


def test_the_runfile_keeps_cupti_in_extras(trees):
    ours = listing(trees.log("runfile"))
    assert {path for path in ours if path.endswith(("/cupti.h", "/libcupti.so"))} == {
        "/usr/local/cuda-12.8/extras/CUPTI/include/cupti.h",
        "/usr/local/cuda-12.8/extras/CUPTI/lib64/libcupti.so",
    }
    assert ours["/usr/local/cuda"] == "/usr/local/cuda-12.8/"
    assert "/usr/local/cuda-12.8/lib" not in ours


def test_nvcc_profile_is_nvidias_to_the_byte(trees):
    sums = {
        trees.log("profile", toolkit=name).splitlines()[1].split()[0]
        for name in ("runfile-13.0", "wheel-13.0")
    }
    assert len(sums) == 1 and len(sums.pop()) == 64


def test_the_loader_and_pkg_config_know_the_runfile(trees):
    log = trees.log("system")
    assert "libcudart.so.12" in log and "libcupti" not in log
    assert "-L/usr/local/cuda-12.8/targets/x86_64-linux/lib -lcudart" in log


@pytest.mark.slow
def test_nvcc_of_each_assembled_version_builds_a_program(new_project):
    versions = ["12.1", "12.2", "12.4", "12.6", "12.8", "12.9", "13.0", "13.1", "13.2"]
    toolkits = [f"runfile-{version}" for version in versions]
    ran = new_project({"kernel": KERNEL}, toolkits=toolkits, axes={"hints": ["path"]}).run()
    assert ran.code == 0, ran.stdout
    assert [cell["found"]["nvcc"]["realpath"] for cell in ran.cells] == [
        f"/usr/local/cuda-{each}/bin/nvcc" for each in versions
    ]


def test_only_the_hints_reach_a_cell(new_project):
    hints = ["none", "path", "cuda-home", "cuda-path", "toolkit-root", "library-path", "nvidia-image", "own"]
    project = new_project(
        {"env": "env"}, axes={"hints": hints}, hints={"own": {"env": {"CUDA_HOME": "{root}:"}}}
    )
    ran = project.run(
        env={"CUDA_HOME": "/host", "LIBRARY_PATH": "/host", "SECRET": "x", "no_proxy": "example"}
    )
    envs = {name: dict(line.split("=", 1) for line in ran.log(hints=name).splitlines()[1:]) for name in hints}
    assert set(envs["none"]) == {
        "HOME",
        "HOSTNAME",
        "LANG",
        "OLDPWD",
        "PATH",
        "PIP_DISABLE_PIP_VERSION_CHECK",
        "PWD",
    }
    added = {
        name: dict(env.items() - envs["none"].items() - {("HOSTNAME", env["HOSTNAME"])})
        for name, env in envs.items()
    }
    assert added["path"] == {"PATH": "/usr/local/cuda/bin:" + envs["none"]["PATH"]}
    assert added["toolkit-root"] == {"CUDAToolkit_ROOT": "/usr/local/cuda"}
    assert added["library-path"] == {"CUDA_HOME": "/usr/local/cuda", "LIBRARY_PATH": "/usr/local/cuda/lib64"}
    assert added["nvidia-image"]["LIBRARY_PATH"] == "/usr/local/cuda/lib64/stubs"
    assert "CUDA_HOME" not in added["nvidia-image"]
    assert added["own"] == {"CUDA_HOME": "/usr/local/cuda:"}


def test_conda_is_activated_and_the_wheels_are_importable(new_project):
    conda = [
        "$CXX $CXXFLAGS -xc++ main.c $LDFLAGS -lcudart_static",
        "python -c 'import sys; print(sys.prefix)'",
        "pip -V",
        "env",
    ]
    builds = {
        "conda": {"run": conda, "toolkit": ["conda-12.8"]},
        "wheel": {"run": ["python -c 'import nvidia.cu13'", "pip list"], "toolkit": ["wheel-13.0"]},
    }
    ran = new_project(builds).run()
    assert ran.code == 0, ran.stdout
    assert "\n/opt/conda\n" in ran.log("conda") and "CUDA_HOME" not in ran.log("conda")
    assert ran.cell("conda")["found"]["cuda_runtime.h"]["realpath"].startswith("/opt/conda/targets/")
    assert set(re.findall(r"nvidia-(?:cuda-nvcc|cuda-crt|nvvm) +(\S+)", ran.log("wheel"))) == {"13.0.88"}


def test_another_root_and_a_runtime_only_install(new_project):
    toolkit = {
        "spaced": {"base": "package-12.8", "root": "/opt/my cudä", "without": ["nvrtc"]},
        "runtime": {"base": "package-12.8", "without": RUNTIME_ONLY},
    }
    command = (
        'cc main.c -I"$CUDA_HOME/include" -L"$CUDA_HOME/lib64" -lcudart && ./a.out && ! ls -d /usr/local/cuda'
    )
    ran = new_project({"a": command}, toolkits=toolkit, axes={"hints": ["cuda-home"]}, toolkit=toolkit).run()
    assert ran.cell(toolkit="spaced")["outcome"] == "pass"
    assert ran.cell(toolkit="spaced")["found"]["libcudart.so"]["path"] == "/opt/my cudä/lib64/libcudart.so"
    assert ran.cell(toolkit="runtime")["cause"] == "runtime-only-install"


def test_the_hpc_sdk_keeps_its_math_libraries_apart(new_project):
    write = "echo '#include <curand.h>' >m.c"
    builds = {
        "root": {"run": [write, 'cc -c m.c -I"$CUDA_HOME/include"'], "components": ["curand"]},
        "wrapper": {"run": [write, '"$CUDA_HOME/../../compilers/bin/nvcc" -c m.c'], "components": ["curand"]},
    }
    ran = new_project(builds, toolkits=["hpc-sdk-12.8"], axes={"hints": ["cuda-home"]}).run()
    assert ran.cell("root")["cause"] == "hpc-sdk-layout"
    assert "/25.3/math_libs/12.8/" in ran.cell("wrapper")["found"]["curand.h"]["realpath"]


@pytest.mark.slow
def test_debian_13_takes_a_compiler_that_the_toolkit_accepts(new_project):
    command = ["c++ -dumpversion", "cp main.c m.cu && nvcc -M m.cu >/dev/null"]
    builds = {"supported": {"run": command}, "default": {"run": command, "compiler": "default"}}
    axes = {"platform": ["debian-13"], "hints": ["path"]}
    ran = new_project(builds, toolkits=["runfile-12.4", "runfile-13.0"], axes=axes).run()
    assert "\n13\n" in ran.log("supported", toolkit="runfile-12.4")
    assert [cell["cause"] or cell["outcome"] for cell in ran.cells] == [
        "pass",
        "pass",
        "host-compiler-unsupported",
        "pass",
    ]


@pytest.mark.slow
def test_debians_own_toolkit(new_project):
    builds = {"host": "cc -dumpversion && cc main.c -lcudart_static", "kernel": KERNEL}
    ran = new_project(builds, toolkits=["distro-11.8"]).run()
    assert ran.code == 0, ran.stdout
    assert "\n11\n" in ran.log("host")
    library = ran.cell("host")["found"]["libcudart_static.a"]
    assert (library["realpath"], library["via"]) == (
        "/usr/lib/x86_64-linux-gnu/libcudart_static.a",
        "default",
    )
    assert ran.cell("kernel")["found"]["nvcc"]["path"] == "/usr/bin/nvcc"


@pytest.mark.slow
def test_the_newest_release_of_each_kind_compiles_a_kernel(new_project):
    kinds = ("wheel", "conda", "package")
    build = {"run": ['echo "__global__ void k() {}" >k.cu && nvcc -c k.cu && nvcc --version']}
    toolkits = [f"{kind}-latest" for kind in kinds]
    ran = new_project({"a": build}, toolkits=toolkits, axes={"hints": ["path"]}).run()
    assert ran.code == 0, ran.stdout
    releases = {kind: ran.cell("a", toolkit=f"{kind}-latest")["resolved"]["toolkit"] for kind in kinds}
    assert numbers(releases["wheel"]) >= numbers(list(tables.releases())[-1])
    assert releases["package"] == max(releases.values(), key=numbers)
    for cell in ran.cells:
        series = cell["resolved"]["toolkit"].rpartition(".")[0]
        assert f"release {series}," in (ran.out / cell["log"]).read_text()
