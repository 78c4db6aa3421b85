"""Windows under Wine, and Arm."""

import pytest

from containers.project import REPOSITORY, reference

pytestmark = pytest.mark.platforms
WINDOWS = "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0"
REPORTS = REPOSITORY / "tests/diagnose/reports"


@pytest.fixture(scope="module")
def demo(new_project):
    return reference(new_project())


@pytest.mark.parametrize(
    ("platform", "toolkit", "emulation", "library", "via", "directory"),
    [
        ("windows-wine", "windows-13.0", "wine", "cudart_static.lib", "flag", f"{WINDOWS}\\lib\\x64\\"),
        ("windows-wine", "wheel-13.0", "wine", "cudart_static.lib", "flag", "C:\\Python\\Lib\\site-packages\\nvidia\\cu13\\lib\\x64\\"),
        ("debian-12-arm64", "runfile-13.0", "qemu", "libcudart_static.a", "env:LIBRARY_PATH", "/usr/local/cuda-13.0/targets/sbsa-linux/lib/"),
        ("debian-12-arm64", "wheel-13.0", "qemu", "libcudart_static.a", "env:LIBRARY_PATH", "/opt/venv/lib/python3.11/site-packages/nvidia/cu13/lib/"),
    ],
)  # fmt: skip
def test_the_cuda_python_bug_and_its_fix(demo, platform, toolkit, emulation, library, via, directory):
    chosen = (
        "--build",
        "library-path",
        "--build",
        "cuda-home",
        "--hints",
        "cuda-home",
        "--hints",
        "library-path",
    )
    ran = demo.run("--profile", "platforms", "--platform", platform, "--toolkit", toolkit, *chosen)
    assert [cell["outcome"] for cell in ran.cells] == ["fail", "pass", "pass", "pass"], ran.stdout
    # setuptools turns LIB into /LIBPATH itself, so on Windows the linker sees a flag either way.
    bug, by_variable, by_flag, _ = ran.cells
    assert (bug["stage"], bug["cause"], bug["missing"]) == ("link", "lib-dir-not-searched", "cudart_static")
    assert (by_variable["found"][library]["via"], by_flag["found"][library]["via"]) == (
        via,
        "flag",
    )
    assert by_flag["found"][library]["realpath"] == directory + library
    assert "runtime: linked 13000" in ran.log("cuda-home", hints="cuda-home")
    assert {cell["emulation"] for cell in ran.cells} == {emulation}


def test_arm_has_no_x86_target_directory_and_its_cmake_and_nvcc_work(new_project):
    files = {
        "k.cu": "__global__ void k() {}\n",
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\nproject(p C)\nfind_package(CUDAToolkit REQUIRED)\n"
        "add_executable(a main.c)\ntarget_link_libraries(a CUDA::cudart)\n",
    }
    builds = {
        "assumes": "cc -c main.c -I/usr/local/cuda/targets/x86_64-linux/include",
        "cmake": {"run": ["cmake -B b", "cmake --build b"], "check": ["b/a"], "cmake": ["3.31.6"]},
        "nvcc": "/usr/local/cuda/bin/nvcc -M k.cu",
    }
    ran = new_project(builds, files, toolkits=["package-13.0"], axes={"platform": ["debian-12-arm64"]}).run()
    assert [cell["cause"] or cell["outcome"] for cell in ran.cells] == [
        "targets-dir-layout",
        "pass",
        "pass",
    ], ran.stdout
    assert "/targets/sbsa-linux/" in ran.cell("cmake")["found"]["libcudart.so"]["realpath"]


def test_windows_spelling_pip_and_what_needs_msvc(new_project):
    setup = (
        "import os, setuptools\nroot = os.environ['CUDA_PATH']\n"
        "setuptools.setup(name='m', py_modules=[], ext_modules=[setuptools.Extension('m', ['m.cpp'], [root + '/INCLUDE'],"
        " libraries=['cudart_static'], library_dirs=[root + r'\\Lib\\X64'])])\n"
    )
    module = '#include <string>\n#include <cuda_runtime.h>\nextern "C" void *PyInit_m() { int v; cudaRuntimeGetVersion(&v); return new std::string(v, 0); }\n'  # fmt: skip
    builds = {
        "pip": "pip install -v --no-build-isolation --no-deps .",
        "env": """python -c "import os, sys; print(sys.platform, os.environ['PATH'], os.environ['CUDA_PATH_V13_0'])" """,
        "nvcc": """python -c "import subprocess; subprocess.run('nvcc -c k.cu', check=True)" """,
        "cmake": {"run": ["cmake -B b"], "cmake": ["3.31.6"]},
        "lib": {
            "run": [
                'INCLUDE="$CUDA_HOME\\include" cl /c main.c /Fomain.obj',
                "link main.obj cudart_static.lib /OUT:a.exe",
            ],
            "hints": ["library-path"],
        },
    }
    axes = {"platform": ["windows-wine"], "hints": ["path"]}
    ran = new_project(
        builds, {"setup.py": setup, "m.cpp": module, "k.cu": ""}, toolkits=["windows-13.0"], axes=axes
    ).run()
    assert [cell["outcome"] for cell in ran.cells] == ["pass", "pass", "skip", "skip", "pass"], ran.stdout
    assert {each["via"] for each in ran.cell("lib")["found"].values()} == {"env:INCLUDE", "env:LIB"}
    assert f"{WINDOWS}\\bin;" in ran.log("env") and "win32" in ran.log("env")
    assert "MSVC" in ran.cell("nvcc")["reason"] and "Wine" in ran.stdout


def test_repro_picks_windows(new_project):
    setup = "import os, setuptools\nsetuptools.setup(py_modules=[], ext_modules=[setuptools.Extension('m', ['m.c'], libraries=['cudart'])])"  # fmt: skip
    project = new_project(
        {"a": "python setup.py build_ext"}, {"setup.py": setup, "m.c": "void *PyInit_m(void) { return 0; }"}
    )
    answer = project.call("repro", REPORTS / "07-windows-lnk1181-cudart/report.txt", "--json").json
    assert (answer["verdict"], answer["cells"][0]["platform"]) == ("reproduced", "windows-wine")
    assert f'set "LIB={WINDOWS}\\lib\\x64;%LIB%"' in answer["reply"]


def test_repro_picks_arm(new_project):
    project = new_project({"a": "cc -c main.c -I/usr/local/cuda/targets/aarch64-linux/include"})
    # The report itself quotes no error, so no cell could be said to fail as it did.
    error = "\nmain.c:1:10: fatal error: cuda_runtime.h: No such file or directory\n"
    report = project.directory / "report.txt"
    report.write_text((REPORTS / "18-sbsa-target-dir/report.txt").read_text() + error)
    answer = project.call("repro", report, "--json").json
    assert (answer["verdict"], answer["cells"][0]["platform"]) == ("reproduced", "debian-12-arm64")
