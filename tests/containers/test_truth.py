"""Every green, red and cached cell is true."""

import signal
import subprocess
import sys
import uuid

import pytest

from containers.project import LINK, Ran, engine, owned, running, wait_for

FALLBACK = "cc main.c -I$CUDA_HOME/include -L$CUDA_HOME/lib64 -lcudart_static || cc cpu.c"
FILES = {"cpu.c": "int main(void) { return 0; }", "python/x": ""}
OUTPUTS = "mkdir -p dist deps; echo one >deps/a.so; ln deps/a.so dist/a.so; ln deps/a.so dist/b.so"
HUNGRY = "python -c \"b'x' * (1 << 30)\""


@pytest.fixture(scope="module")
def ran(new_project):
    builds = {
        "falls-back": {"run": [FALLBACK], "hints": ["none", "cuda-home"]},
        "must-not": {"run": [FALLBACK], "uses": ["libcudart*"], "hints": ["none", "cuda-home"]},
        "lines": {"run": ["false\ntrue"]},
        "setup-lines": {"setup": ["false\ntrue"], "run": ["true"]},
        "slash": {"workdir": "python/", "run": [OUTPUTS], "artifacts": ["dist/*.so"]},
        "dot": {"workdir": "./python", "run": [OUTPUTS], "artifacts": ["./**/b.so", "*.whl"]},
        "survives": {"run": [f"{HUNGRY} || true", "cc -c main.c"], "memory": 128},
        "wiped": {"run": [":"], "env": {"PATH": "/opt/x/bin:$PATH"}},
    }
    return new_project(builds, FILES).run()


def test_a_fallback_to_the_cpu_is_marked_and_with_uses_it_fails(ran):
    fallback, real = (ran.cell("falls-back", hints=hints) for hints in ("none", "cuda-home"))
    assert (fallback["outcome"], fallback["warnings"], real["warnings"]) == ("pass", ["cuda-not-used"], [])
    assert ran.cell("must-not", hints="none")["cause"] == "cuda-not-used"
    assert ran.cell("must-not", hints="cuda-home")["outcome"] == "pass"


def test_a_command_of_several_lines_stops_at_the_first_that_fails(ran):
    assert (ran.cell("lines")["stage"], ran.cell("setup-lines")["stage"]) == ("build", "setup")


def test_artifacts_under_any_spelling_of_workdir_and_as_hard_links(ran):
    names = ran.cell("slash")["artifacts"] + ran.cell("dot")["artifacts"]
    assert [name.split("/", 2)[2] for name in names] == ["dist/a.so", "dist/b.so", "dist/b.so"]
    assert {(ran.out / name).read_text() for name in names} == {"one\n"}
    assert "artifact-missing" in ran.cell("dot")["warnings"] and "*.whl" in ran.cell("dot")["notes"][0]


def test_a_kill_that_the_build_survived_is_not_the_cause(ran):
    assert ran.cell("survives")["missing"] == "cuda_runtime.h"


def test_a_path_that_no_shell_expands_gets_a_warning(ran):
    assert "$PATH" in ran.stderr


def test_a_toolkits_root_is_part_of_the_key(new_project):
    toolkit = {"moved": {"base": "package-12.8", "root": "/opt/my cudä", "without": ["nvrtc"]}}
    project = new_project({"a": "test -d '/opt/my cudä'"}, toolkits=toolkit, toolkit=toolkit)
    assert project.run().code == 0
    del toolkit["moved"]["root"], toolkit["moved"]["without"]
    project.save()
    assert project.run().cell()["outcome"] == "fail"


def test_tee_into_the_project_and_a_save_during_the_run(new_project):
    project = new_project({"a": "grep -q cuda_runtime main.c"})
    (project.directory / "run.log").write_text("an earlier run\n")
    script = f"{sys.executable} -m cudamatrix run --verbose 2>&1 | tee -a run.log"
    shell = subprocess.Popen(
        script, shell=True, cwd=project.directory, env=project.env, stdout=subprocess.PIPE
    )
    next(line for line in shell.stdout if b"inspect a volume" in line)  # the snapshot has been taken
    (project.directory / "main.c").write_text("saved later")
    assert b"1 passed" in shell.communicate()[0]


def test_out_never_takes_over_a_directory_of_the_users(new_project):
    project = new_project({"a": "true"}, {"src/report.html": "mine"})
    assert project.run("--out", "src").code == 2
    assert [path.read_text() for path in (project.directory / "src").iterdir()] == ["mine"]


def test_a_dropped_library_is_named_when_the_build_misses_it(new_project):
    cell = new_project({"a": "cc cpu.c -L. -lvendored"}, FILES | {"libvendored.a": "!<arch>\n"}).run().cell()
    assert cell["outcome"] == "fail" and "libvendored.a" in cell["notes"][0]


@pytest.mark.slow
def test_refresh_installs_packages_again_and_leaves_an_unchanged_platform(new_project):
    project = new_project({"a": {"packages": ["hello"], "run": ["hello"]}})
    before = project.run().results
    after = project.run("--refresh")
    assert after.code == 0 and "look for updates of debian-12" in after.stderr
    assert after.cell()["image"] != before["cells"][0]["image"]
    assert after.results["run"]["images"] == before["run"]["images"]


def test_a_hangup_removes_the_container_and_keeps_the_results(new_project):
    word = uuid.uuid4().hex
    project = new_project({"first": LINK, "second": f"sleep 600 # {word}"})
    process = project.start("run", "-j", "1")
    wait_for(lambda: running(word))
    process.send_signal(signal.SIGHUP)
    ran = project.finish(process)
    assert (ran.code, [cell["build"] for cell in ran.cells]) == (130, ["first"])
    assert owned(project.env["CUDAMATRIX_CACHE"]) == []


def test_a_run_with_the_same_hostname_and_another_file_system_is_left_alone(new_project):
    project = new_project({"a": "true"})
    image = project.run().cell()["image"]
    owner = f"{subprocess.getoutput('hostname')}:/only/in/another/container/leases/1.lock"
    labels = {"cudamatrix": "container", "cudamatrix.owner": owner}
    other = engine().containers.run(image, ["sleep", "600"], labels=labels, detach=True, network_mode="none")
    try:
        assert project.run("--no-cache").code == 0
        other.reload()
        assert other.status == "running"
    finally:
        other.remove(force=True)


def test_verbose_gives_a_traceback(new_project):
    process = new_project().start("run", "--verbose", "-f", "absent.toml")
    assert "Traceback" in process.communicate()[1] and process.returncode == 2


def test_being_observed_changes_no_verdict(new_project):
    cuda = "main.c -I/usr/local/cuda/include -L/usr/local/cuda/lib64 -lcudart"
    probe = (
        f"import os, tempfile; os.system('cc {cuda} -o ' + tempfile.mkdtemp() + '/p'); os.system('cc cpu.c')"
    )
    builds = {
        "probe": {"run": [f'python -c "{probe}"'], "uses": ["libcudart*"]},
        "cleans": {"run": [f"cc {cuda}", "./a.out", "rm a.out"], "uses": ["libcudart*"]},
        "sanitized": {"run": [f"cc -fsanitize=address {cuda}", "./a.out"], "uses": ["libcudart*"]},
        "shared-memory": "head -c 80M /dev/zero >/dev/shm/file",
        "device": "echo >/dev/full || cp main.c /dev/full",
    }
    outcomes = {cell["build"]: cell["outcome"] for cell in new_project(builds, FILES).run().cells}
    assert outcomes == dict.fromkeys(builds, "pass") | {"probe": "fail", "device": "fail"}


def test_a_token_in_the_path_of_an_index_reaches_no_file_and_no_terminal(new_project, server, monkeypatch):
    monkeypatch.undo()  # apt and conda-forge stay real
    builds = {
        "required": {"requires": ["absent"], "run": ["true"]},
        "online": {"network": True, "run": ["env", "pip download -vv absent"]},
        "released": {"from": {"wheel": "denied"}, "run": ["true"]},
    }
    server.faults["/SEKRET42/acme/simple/denied/"] = [403] * 10
    project = new_project(builds, toolkits=["none"])
    process = project.start("run", "--verbose", env={"PIP_INDEX_URL": f"{server.url}/SEKRET42/acme/simple"})
    stdout, stderr = process.communicate()
    ran = Ran(process.returncode, stdout, stderr, project.directory / ".cudamatrix")
    texts = [ran.stdout, ran.stderr, *(path.read_text() for path in ran.out.rglob("*") if path.is_file())]
    assert [cell["outcome"] for cell in ran.cells] == ["fail", "fail", "error"]
    assert "/***/***/simple" in ran.log("online") and not any("SEKRET" in text for text in texts)


def test_a_nightly_stays_red_after_a_cell_has_stopped_using_nvcc(new_project):
    build = f"/usr/local/cuda/bin/nvcc -c k.cu && k=k.o; {LINK} $k -lstdc++"
    project = new_project({"a": build}, {"k.cu": "__global__ void k() {}", ".gitignore": "night*/"})
    assert project.run("--out", "night0").code == 0
    project.write(files={"k.cu": "oops"})
    for night in (1, 2):
        assert project.run("--out", f"night{night}", "--baseline", f"night{night - 1}").code == 1
