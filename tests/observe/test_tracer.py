"""Real compilers under the real tracer, against two small stand-in toolkits."""

import shutil
import subprocess
import sys
import tempfile

import pytest

from cudamatrix.catalogue import tables
from cudamatrix.recipe import Install

pytestmark = [pytest.mark.integration, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]

BOTH = {"cuda_runtime.h", "libcudart.so"}
SOURCES = {
    "m.c": "#include <cuda_runtime.h>\nint main(void) { return cudaFree(); }",
    "cpu.c": "int main(void) { return 0; }",
    "complex.c": "#include <cuComplex.h>\nint main(void) { return 0; }",
    "load.py": "import ctypes, sys\nfor name in sys.argv[1:]: ctypes.CDLL(name)",
    "pack.py": """
import os, shutil, subprocess, sys, zipfile
os.mkdir("tmp")
subprocess.run(sys.argv[1] + " -o tmp/ext.so", shell=True, check=True)
with zipfile.ZipFile("tmp/x.whl", "w") as wheel:
    wheel.write("tmp/ext.so", "ext.so")
zipfile.ZipFile("tmp/x.whl").extractall("site")
shutil.rmtree("tmp")
""",
    "forgetful.py": """
import shutil, subprocess, sys, tempfile
directory = tempfile.mkdtemp(dir="/tmp")
open("scratch", "w").write(directory)
subprocess.run(f"{sys.argv[1]} -o {directory}/probe", shell=True, check=True)
if sys.argv[2:]:
    shutil.move(f"{directory}/probe", sys.argv[2])
""",
    "Makefile": "app:\n\t$(BUILD) -o app\nclean:\n\trm app",
    "leak.c": "#include <stdlib.h>\nint main(void) { return !malloc(7); }",
    "threads.c": """#include <pthread.h>
#include <unistd.h>
static void *idle(void *unused) { for (;;) pause(); return unused; }
int main(void) { pthread_t thread; return pthread_create(&thread, NULL, idle, NULL); }""",
    "traceme.c": "#include <sys/ptrace.h>\nint main(void) { return ptrace(PTRACE_TRACEME, 0, 0, 0) != 0; }",
    "trial.py": """
import ctypes, os, subprocess, sys
subprocess.run(sys.argv[1] + " -shared -fPIC -o trial.so", shell=True, check=True)
ctypes.CDLL("./trial.so")
os.remove("trial.so")
open("config.h", "w").write("#define TRIED 1")
subprocess.run("cc -include config.h cpu.c", shell=True, check=True)
""",
}
# command -> the keys of `found`. {a} and {b} build m.c against one toolkit or the other.
BUILDS = {
    "{a}": BOTH,
    "{a} -pipe -o conftest": BOTH,
    "(sleep 0.3; cat m.c) | cc -pipe -c -xc - -I{A}/include -o m.o": {"cuda_runtime.h"},
    "(sleep 0.3; cat m.c) | cc -pipe -c -xc - -I{A}/include -o m.o && cc m.o -L{A}/lib -lcudart && rm m.o": BOTH,
    "(sleep 0.3; cat m.c; echo broken) | cc -pipe -c -xc - -I{A}/include -o m.o || cc -pipe cpu.c": set(),
    "{a} -MD -lnosuch || cc cpu.c": set(),
    "cc -c m.c -I{A}/include && cc m.o -lnosuch || true": set(),
    "cc -c m.c -I{A}/include && cc -c nosuch.c || cc cpu.c": set(),
    "{a} && cc cpu.c": set(),
    "({a} -o trial && rm trial) >build.txt": set(),
    "{a} -o /dev/null": set(),
    "{python} forgetful.py '{a}'": set(),
    "{python} forgetful.py '{a}' && cc cpu.c": set(),
    "{python} forgetful.py '{a}' kept": BOTH,
    "{a} -o {scratch}/probe && cc cpu.c": set(),
    "{a} -o {scratch}/app && ld --version": BOTH,
    "{a} -o $(mktemp -d -p {scratch})/app": BOTH,
    "{a} -Wl,-rpath,{A}/lib && ./a.out && rm a.out": BOTH,
    "{a} -Wl,-rpath,{A}/lib && ./a.out && rm a.out && cc cpu.c": set(),
    "make BUILD='{a}' && make clean": BOTH,
    "mkdir b && cc -c m.c -I{A}/include -o b/m.o && cc b/m.o -L{A}/lib -lcudart -o b/x && rm -r b": BOTH,
    "cc -c m.c -I{A}/include": {"cuda_runtime.h"},
    "cc -E m.c -I{A}/include | sed s/x/y/ >m.i": {"cuda_runtime.h"},
    "cc complex.c -I{A}/include": {"cuComplex.h"},
    "cc -c m.c -I{A}/include && ar rc m.a m.o && cc m.a -L{A}/lib -lcudart && rm m.o m.a": BOTH,
    "mkdir d && {a} -o d/x && mv d e && ln e/x y && rm -r e": BOTH,
    "{a} && strip a.out && install a.out x && cat x >y && rm a.out x": BOTH,
    "{a} && tar czf x.tgz a.out && rm a.out": BOTH,
    "{a} && tar c a.out | gzip >x.tgz && rm a.out": BOTH,
    "{python} pack.py '{a}'": BOTH,
    "{python} trial.py '{a} -Wl,-rpath,{A}/lib'": set(),
    "LIBRARY_PATH={A}/lib {python} -c 'import ctypes.util as u; u.find_library(\"cudart\")'": set(),
    "echo '{a} -o left' >configure && chmod +x configure && sed -i '1i#!/bin/sh' configure && ./configure": set(),
}


@pytest.fixture(scope="module")
def toolkits(tmp_path_factory):
    installs = []
    for name, major in (("a", 12), ("b", 13)):
        root = tmp_path_factory.mktemp(name).resolve()
        for directory in ("include", "lib", "bin", "nvvm/libdevice"):
            (root / directory).mkdir(parents=True)
        (root / "include/cuda_runtime.h").write_text("int cudaFree(void);")
        (root / "include/cuda.h").write_text("#define CUDA_VERSION 11000")
        (root / "include/cuComplex.h").write_text('#include "vector_types.h"')
        (root / "include/vector_types.h").write_text("struct float2;")
        soname = f"libcudart.so.{major}"
        command = ["cc", "-shared", "-xc", "-", f"-Wl,-soname,{soname}", "-o", f"{root}/lib/{soname}.0.1"]
        subprocess.run(command, input=b"int cudaFree(void) { return 0; }", check=True)
        (root / "lib" / soname).symlink_to(f"{soname}.0.1")
        (root / "lib/libcudart.so").symlink_to(soname)
        installs.append(
            Install(name, "runfile", f"{major}.0.1", None, str(root), f"{root}/lib", (str(root),))
        )
    return installs


@pytest.fixture
def cell(run_cell, toolkits, tmp_path):
    for name, text in SOURCES.items():
        (tmp_path / name).write_text(text)
    words = {"python": f"{sys.executable} -S", "scratch": tempfile.mkdtemp(dir="/tmp")}
    for install in toolkits:
        words[install.name.upper()] = install.root
        words[install.name] = f"cc m.c -I{install.root}/include -L{install.lib} -lcudart"

    def run(build, check="true", *further):
        commands = [f"run:{command.format(**words)}" for command in build.split("\n")]
        return run_cell(toolkits, *commands, f"check:{check.format(**words)}", *further)

    yield run
    shutil.rmtree(words["scratch"])
    if (tmp_path / "scratch").exists():
        shutil.rmtree((tmp_path / "scratch").read_text())


def found(trace):
    return trace.usage.found(tables.platform_of(None))


@pytest.mark.parametrize("command", BUILDS)
def test_found_is_what_went_into_the_products(cell, command):
    trace = cell(command)
    assert (trace.status, set(found(trace))) == (0, BUILDS[command])


def test_what_one_command_leaves_counts_though_the_next_removes_it(cell):
    assert set(found(cell("{a}\nrm a.out"))) == BOTH


@pytest.mark.parametrize(
    ("command", "passes"),
    [
        ("cc -fsanitize=address cpu.c -o t && ./t", True),
        ("cc -fsanitize=address -pthread threads.c -o t && ./t", True),
        ("cc -fsanitize=address leak.c -o t && ./t", False),
        ("cc traceme.c -o t && ./t", True),
    ],
)
def test_a_build_that_uses_ptrace_ends_as_it_does_untraced_and_is_still_observed(cell, command, passes):
    assert cell(command).uses_ptrace
    trace = cell(f"({command}); status=$?; {{a}}; exit $status", "true", "debugger:")
    assert (trace.status == 0, trace.uses_ptrace, set(found(trace))) == (passes, False, BOTH)


@pytest.mark.parametrize("ending", ["", " -lnosuch"])
def test_the_second_of_two_roots_is_the_one_that_counts(cell, ending):
    trace = cell("{a} -lnosuch || {b}" + ending)
    assert {name: each.toolkit for name, each in found(trace).items()} == dict.fromkeys(BOTH, "b")
    assert (trace.usage.mixed, trace.usage.release) == (False, "13.0.1")


def test_a_failed_build_shows_what_it_used_though_it_tidied_up(cell):
    trace = cell("cc -c m.c -I{A}/include && cc m.o -lcudart_static; rm m.o; exit 1")
    assert (set(found(trace)), trace.stage) == ({"cuda_runtime.h"}, "link")
    assert any(path.endswith("/libcudart_static.a") for path in trace.missed_paths)


def test_a_response_file_that_names_itself_fails_as_it_does_untraced(cell):
    assert cell("yes @loop | head -20 >loop && cc @loop").status == 1


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
@pytest.mark.parametrize(("flags", "expected"), [("", set()), ("-include cuda.h", {"cuda.h"})])
def test_clangs_version_check_is_no_use(cell, flags, expected):
    assert set(found(cell(f"clang --cuda-path={{A}} -I{{A}}/include {flags} cpu.c"))) == expected


DIES = "sh -c 'kill -9 $$'"


@pytest.mark.parametrize(
    ("command", "killed"),
    [
        (DIES, True),
        ("""{python} -c 'import os, sys; sys.exit(bool(os.system("kill -9 $$")))'""", True),
        (f"{DIES}; cc nosuch.c", False),
        (f"{DIES} || true; exit 3", False),
        (f"{DIES}; true", False),
    ],
)
def test_only_a_kill_that_ended_the_build_is_its_cause(cell, command, killed):
    assert cell(command).killed == killed


@pytest.mark.parametrize(
    ("flags", "check", "via"),
    [
        ("-Wl,-rpath,{A}/lib", "./a.out", "rpath"),
        ("-Wl,-rpath,{A}/lib", "LD_LIBRARY_PATH=/tmp:{A}/lib/ ./a.out", "env:LD_LIBRARY_PATH"),
        ("", "LD_LIBRARY_PATH={A}/lib {python} load.py libcudart.so.12", "env:LD_LIBRARY_PATH"),
        ("", "LD_LIBRARY_PATH={A}/lib {python} load.py {A}/lib/libcudart.so.12", "path"),
    ],
)
def test_loaded_says_what_led_to_the_library(cell, toolkits, flags, check, via):
    loads = cell("{a} " + flags, check).loads
    library = loads.loaded()["libcudart.so.12"]
    assert (library.via, library.toolkit, library.realpath) == (
        via,
        "a",
        f"{toolkits[0].lib}/libcudart.so.12.0.1",
    )
    assert (loads.not_loaded(), loads.warnings("12.8.1")) == ({}, [])


def test_a_failed_load_gives_the_directories_searched(cell, toolkits):
    trace = cell("{a}", "LD_LIBRARY_PATH={B}/lib ./a.out")
    searched = trace.loads.not_loaded()["libcudart.so.12"]
    assert (trace.status, trace.loads.loaded(), searched[0]) == (127, {}, toolkits[1].lib)
    assert "/usr/lib" in searched or "/usr/lib64" in searched


def test_two_toolkits_in_one_check_are_marked(cell):
    trace = cell("true", "{python} load.py {A}/lib/libcudart.so {B}/lib/libcudart.so")
    assert trace.loads.warnings("12.0") == ["loaded-other-major", "loaded-mixed"]


def test_a_check_is_not_traced_and_reading_is_not_loading(cell):
    read = """{python} -c 'open("{A}/lib/libcudart.so", "rb").read()'"""
    trace = cell("true", "grep -q 'TracerPid:.0' /proc/self/status && {a} && " + read)
    assert (trace.status, found(trace), trace.loads.loaded(), trace.loads.not_loaded()) == (0, {}, {}, {})
