"""Python, the compiler, a simulated GPU, the user's own axes and `requires`."""

import pytest

from containers.project import LINK, engine

NVCC = "/usr/local/cuda/bin/nvcc"
EXTENSION = {
    "m.c": '#include <Python.h>\nstatic struct PyModuleDef m = {PyModuleDef_HEAD_INIT, "m"};\nPyMODINIT_FUNC PyInit_m(void) { return PyModule_Create(&m); }\n',
    "setup.py": "from setuptools import setup, Extension\nsetup(name='m', ext_modules=[Extension('m', ['m.c'])])\n",
}
VERSION = "python -c 'import sys; print(\"is %d.%d\" % sys.version_info[:2])'"


def test_another_python_builds_an_extension_and_brings_nothing_of_conda(new_project):
    build = {
        "run": ["pip install -v --no-build-isolation .", "env", "python -VV", "python -m platform"],
        "check": ["cd / && python -c 'import m'", VERSION],
    }
    project = new_project({"a": build}, EXTENSION, axes={"python": ["3.11", "3.13"]})
    ran = project.run("--where", "python=>=3.12")
    cell, log = ran.cell(), ran.log()
    assert (cell["id"], cell["outcome"]) == ("a/debian-12/runfile-12.8/-/none/python=3.13", "pass"), log
    assert (cell["axes"], cell["resolved"]["python"]) == ({"python": "3.13"}, "3.13")
    assert "\nis 3.13\n" in log and "-I/opt/python/include/python3.13" in log
    assert not [
        word for word in ("conda", "CONDA", "compiler_compat", "/opt/python/lib", "-isystem") if word in log
    ]


@pytest.mark.slow
def test_conda_and_the_wheels_follow_the_python(new_project):
    build = {"run": [VERSION, "$CUDA_HOME/bin/nvcc --version"]}
    axes = {"python": ["3.10", "3.13"], "hints": ["cuda-home"]}
    ran = new_project({"a": build}, toolkits=["conda-12.8", "wheel-13.0"], axes=axes).run()
    assert ran.code == 0, ran.stdout
    assert all(f"\nis {cell['axes']['python']}\n" in ran.log(id=cell["id"]) for cell in ran.cells)


@pytest.mark.slow
def test_each_compiler_is_the_one_that_builds(new_project):
    kernel = 'echo "#ifdef __clang__\n#pragma message(\\"by clang\\")\n#endif" >k.cu && nvcc -c k.cu'
    builds = {
        "system": {"run": ["${CXX:-c++} --version", kernel], "compiler": ["gcc-11", "clang"]},
        "conda": {"run": ["$CXX -dumpversion"], "compiler": ["gcc-13"], "toolkit": ["conda-12.8"]},
    }
    ran = new_project(builds, axes={"hints": ["path"]}).run()
    assert ran.code == 0, ran.stdout
    assert "(Debian 11." in ran.log(axes={"compiler": "gcc-11"})
    assert "warning: by clang" in ran.log(axes={"compiler": "clang"})
    assert "\n13" in ran.log("conda")


def test_a_compiler_that_the_platform_lacks_is_no_green_run(new_project):
    ran = new_project({"a": {"run": [LINK], "compiler": "gcc-13"}}).run()
    assert ran.code == 2 and "debian-12 has no gcc-13" in ran.stdout + ran.stderr


def test_setup_and_run_see_the_users_own_axes(new_project):
    build = {
        "axes": {"linkage": ["static", "shared"]},
        "setup": ["echo $MATRIX_LINKAGE >made"],
        "run": ['test "$(cat made)" = "$MATRIX_LINKAGE"', "test $MATRIX_LINKAGE = static"],
    }
    project = new_project({"a": build})
    assert {cell["axes"]["linkage"]: cell["outcome"] for cell in project.run().cells} == {
        "static": "pass",
        "shared": "fail",
    }
    swept = project.call(
        "sweep", "a/debian-12/runfile-12.8/-/none/linkage=static", "--axis", "linkage", "--json"
    )
    assert [(point["version"], point["outcome"]) for point in swept.json["tried"]] == [
        ("static", "pass"),
        ("shared", "fail"),
    ]


def test_an_edit_installs_nothing_again_and_evicts_the_old_setup(new_project):
    build = {"requires": ["six==1.16.0"], "setup": ["touch made"], "run": ["python -c 'import six'"]}
    project = new_project({"a": build})
    first = project.run()
    assert first.code == 0, first.stdout
    old_image = first.cell()["image"]
    project.write(files={"main.c": "edited"})
    project.tables["build"]["a"]["env"] = {"NEW": "1"}
    project.save()
    second = project.run()
    assert second.code == 0 and "run setup" in second.stderr and "six" not in second.stderr
    assert old_image not in {image.id for image in engine().images.list(all=True)}


def test_a_simulated_gpu_answers_what_a_build_asks(new_project):
    build = {
        "device": ["sm_86", "-"],
        "run": [
            "nvidia-smi --query-gpu=compute_cap --format=csv,noheader",
            f"echo '__global__ void k() {{}}' >k.cu && {NVCC} -arch=native -c k.cu",
            'test "$TORCH_CUDA_ARCH_LIST" = 8.6',
        ],
        "artifacts": ["k.o"],
    }
    ran = new_project({"a": build}).run()
    simulated, without = ran.cells
    assert (simulated["outcome"], simulated["simulated"]) == ("pass", "sm_86"), ran.log(id=simulated["id"])
    assert "sm_86" in simulated["binaries"][0]["architectures"]
    assert (without["outcome"], without["simulated"]) == ("fail", None)
    assert "simulated" in ran.stdout
