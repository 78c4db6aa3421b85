"""`why`, `sweep`, `shell` and `export`."""

import json
import os
import pty
import re
import select
import shlex
import subprocess
import sys
import time

import pytest

from containers.project import engine, owned, reference

ON = "debian-12/runfile-12.8"
AWKWARD = "a \"b\" $HOME \\ `c` 'd'"


@pytest.fixture(scope="module")
def demo(new_project):
    return reference(new_project())


def test_why_a_cell_fails(demo):
    cell = f"library-path/{ON}/-/cuda-home"
    why = demo.call("why", cell, "--json").json
    assert (why["missing"], why["located"]) == (
        "cudart_static",
        ["/usr/local/cuda-12.8/targets/x86_64-linux/lib/libcudart_static.a"],
    )
    assert "/usr/lib/x86_64-linux-gnu" in why["searched"]
    assert why["fixes"][0] == {
        "hints": "library-path",
        "env": {"LIBRARY_PATH": "/usr/local/cuda/lib64"},
        "unset": [],
    }
    assert "export LIBRARY_PATH=/usr/local/cuda/lib64" in demo.call("why", cell).stdout


@pytest.mark.slow
def test_why_follows_one_failure_to_the_next(new_project):
    project = new_project({"a": "cc main.c -lcudart_static -lcuda"})
    fix = project.call("why", f"a/{ON}/-/none", "--json").json["fixes"][0]
    assert set(fix["env"]) == {"CPATH", "LIBRARY_PATH"} and fix["env"]["LIBRARY_PATH"].endswith("/stubs")
    project.tables["build"]["a"]["env"] = fix["env"]
    project.save()
    assert project.run().code == 0


@pytest.mark.slow
def test_why_says_when_no_setting_helps(new_project):
    project = new_project({"a": "test -d /usr/local/cuda/include/cccl"})
    ran = project.call("why", f"a/{ON}/-/none")
    assert (ran.code, "No setting helps" in ran.stdout, "It passed with CUDA 13.2" in ran.stdout) == (
        0,
        True,
        True,
    )


def test_why_adds_to_a_list_that_the_build_sets(new_project):
    build = {"env": {"CPATH": "/src/own"}, "run": ["cc -c -include own.h main.c"]}
    fix = (
        new_project({"a": build}, {"own/own.h": ""}).call("why", f"a/{ON}/-/none", "--json").json["fixes"][0]
    )
    assert fix["env"] == {"CPATH": "/usr/local/cuda-12.8/targets/x86_64-linux/include:/src/own"}


def test_why_a_consumer_cannot_load_its_libraries(new_project):
    link = "cc main.c -o app -I/usr/local/cuda/include -L/usr/local/cuda/lib64 -lcudart"
    made = {"run": [f"{link} -L/usr/local/cuda/lib64/stubs -Wl,--no-as-needed -lcuda"], "artifacts": ["app"]}
    used = {"from": {"build": "made"}, "run": ["true"], "check": ["./app"]}
    # The loader's cache does not know a runfile under a root of its own.
    home = {"home": {"base": "runfile-12.8", "root": "/opt/cuda"}}
    project = new_project().write({"made": made, "used": used}, toolkit=home)
    why = project.call("why", "used/debian-12/home/-/none", "--json").json
    assert (why["missing"], why["driver_stub"]) == ("libcudart.so.12", True)
    assert why["searched"] and why["fixes"][0]["env"]["LD_LIBRARY_PATH"].startswith("/opt/cuda/")
    assert "Only the driver is missing" in project.call("why", f"used/{ON}/-/none").stdout


def test_sweep_over_an_axis_of_the_users(new_project):
    build = {"axes": {"link": ["static", "shared"]}, "run": ['test "$MATRIX_LINK" = shared']}
    ran = new_project({"a": build}).call("sweep", f"a/{ON}/-/none/link=static", "--axis", "link", "--json")
    assert changes(ran) == [("static", "fail"), ("shared", "pass")]


@pytest.mark.slow
def test_what_a_pass_needs(demo, new_project):
    needs = [
        demo.call("why", f"{build}/{ON}/-/library-path", "--json").json["needs"]
        for build in ("library-path", "cuda-home")
    ]
    assert needs == [["CUDA_HOME", "LIBRARY_PATH"], ["CUDA_HOME"]]
    project = new_project({"a": "cc -c $CPPFLAGS main.c"})
    assert project.call("why", "a/debian-12/conda-12.8/-/cuda-home", "--json").json["needs"] == ["CPPFLAGS"]


def changes(ran):
    return [(point["version"], point["outcome"]) for point in (ran.json["start"], *ran.json["changes"])]


@pytest.mark.slow
def test_sweep_finds_a_fix_that_is_one_patch_wide(demo):
    ran = demo.call(
        "sweep", f"cmake-vars/{ON}/3.31.6/none", "--axis", "cmake", "--range", ">=3.30.5,<=3.31.0.1", "--json"
    )
    assert changes(ran) == [("3.30.5", "fail"), ("3.30.9", "pass"), ("3.31.0.1", "fail")]


@pytest.mark.slow
def test_sweep_over_every_cmake(demo):
    ran = demo.call("sweep", f"cmake-vars/{ON}/3.31.6/none", "--axis", "cmake", "--json")
    assert changes(ran) == [("3.17.0", "fail"), ("3.30.9", "pass"), ("3.31.0.1", "fail"), ("3.31.10", "pass")]


@pytest.mark.slow
def test_the_sweep_that_a_report_gives_finds_the_first_bad_release(new_project, tmp_path):
    build = {"cmake": ["latest"], "run": ["cmake --version | grep 'version 3'"]}
    project = new_project({"a": build}, toolkits=["none"])
    earlier = project.run().results
    earlier["cells"][0] |= {"outcome": "pass", "as_expected": True, "resolved": {"cmake": "3.31.6"}}
    baseline = tmp_path / "earlier.json"
    baseline.write_text(json.dumps(earlier))
    printed = project.run("--baseline", baseline).stdout
    assert "CMake changed from 3.31.6 to 4." in printed
    command = re.search(r"cudamatrix (sweep .*)", printed)[1]
    answer = project.call(*shlex.split(command), "--json").json
    assert (answer["last_good"][:5], answer["first_bad"][:4]) == ("3.31.", "4.0.")
    assert len(answer["tried"]) <= 8


def test_sweep_over_toolkits(new_project):
    project = new_project({"a": "test -d /usr/local/cuda/include/thrust"})
    ran = project.call(
        "sweep", f"a/{ON}/-/none", "--axis", "toolkit", "--range", ">=12.8,<13.1,!=12.9.*", "--json"
    )
    assert changes(ran) == [("12.8.1", "pass"), ("13.0.2", "fail")]
    assert project.call("sweep", f"a/{ON}/-/none", "--axis", "toolkit", "--range", "newest").code == 2


def test_shell_in_a_terminal(new_project):
    project = new_project({"a": {"run": ["touch made", "cc main.c -o never"]}})
    terminal, inside = pty.openpty()
    command = [sys.executable, "-m", "cudamatrix", "shell", f"a/{ON}/-/cuda-home"]
    process = subprocess.Popen(
        command, cwd=project.directory, env=project.env, stdin=inside, stdout=inside, stderr=inside
    )

    def answer(keys, wanted):
        os.write(terminal, keys)
        seen, deadline = b"", time.monotonic() + 600
        while wanted not in seen:
            assert time.monotonic() < deadline and process.poll() is None, seen
            seen += os.read(terminal, 9999) if select.select([terminal], [], [], 1)[0] else b""

    answer(b"", b"cell:/src")
    answer(b"\x1b[A", b"cc main.c -o never")
    answer(b"\r", b"compilation terminated")
    answer(b'ls m?de && echo "at $CUDA_HOME"\r', b"at /usr/local/cuda")
    os.write(terminal, b"exit\r")
    assert process.wait(60) == 0
    assert owned(project.env["CUDAMATRIX_CACHE"]) == []


@pytest.mark.slow
def test_an_export_builds_with_plain_docker_and_its_image_serves_as_a_toolkit(new_project):
    check = 'test "$TEXT" = "$(cat text)" && test "$LINES" = "$(printf "a\\nb")"'
    run = f"{check} && cc main.c -I$CUDA_HOME/include -lcudart_static"
    project = new_project({"a": {"env": {"TEXT": AWKWARD, "LINES": "a\nb"}, "run": [run]}}, {"text": AWKWARD})
    assert project.call("export", f"a/{ON}/-/cuda-home").code == 0
    assert project.call("export", f"a/{ON}/-/cuda-home").code == 2
    directory, tag = project.directory / "cudamatrix-export", "own-toolkit:test"
    build = ["docker", "build", "--force-rm", "--network", "none", "--tag", tag, directory]
    failed = subprocess.run(build, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert failed.returncode and "cannot find -lcudart_static" in re.sub(r"\x1b\[\d+m", "", failed.stdout)

    fixed = 'ENV LIBRARY_PATH=/usr/local/cuda/lib64\nENTRYPOINT ["false"]\nRUN '
    (directory / "Dockerfile").write_text((directory / "Dockerfile").read_text().replace("RUN ", fixed))
    subprocess.run(build, check=True)
    image = engine().images.get(tag)
    try:
        toolkit = {"own": {"image": tag}, "absent": {"image": "own-toolkit:absent"}}
        ran = project.write(
            {"a": "cc main.c -I$CUDA_HOME/include -lcudart"}, toolkits=toolkit, toolkit=toolkit
        ).run()
    finally:
        image.remove()
    own = ran.cell(toolkit="own")
    assert (own["id"], own["outcome"], own["image"]) == ("a/-/own/-/none", "pass", image.id)
    assert (own["found"]["libcudart.so"]["toolkit"], own["found"]["libcudart.so"]["via"]) == (
        "own",
        "env:LIBRARY_PATH",
    )
    assert (ran.cell(toolkit="absent")["outcome"], ran.code) == ("error", 3)


def test_why_tries_the_matrixs_own_hints(new_project):
    files = {"Makefile": "k.o: k.cu\n\t$(KITDIR)/bin/nvcc -c k.cu\n", "k.cu": "__global__ void k() {}\n"}
    project = new_project({"app": "make"}, files)
    with (project.directory / "matrix.toml").open("a") as matrix:
        matrix.write('[hints.own]\nenv = { KITDIR = "{root}" }\n')
    answer = project.call("why", "app/debian-12/runfile-12.8/-/path", "--json").json
    assert [list(fix["env"]) for fix in answer["fixes"]] == [["KITDIR"]]
    assert ("own", "pass") in [(setting["hints"], setting["outcome"]) for setting in answer["settings"]]
