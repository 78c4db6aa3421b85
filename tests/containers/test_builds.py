"""The keys of a build, its source, and the cache."""

import os
import subprocess
import sys

import pytest

from containers.project import LINK, REPOSITORY, engine

PYPROJECT = """
[build-system]
requires = ["setuptools", "setuptools-scm"]
build-backend = "setuptools.build_meta"
[project]
name = "sample"
dynamic = ["version"]
[tool.setuptools_scm]
"""
SETUP = "from setuptools import setup, Extension\nsetup(py_modules=[], ext_modules=[Extension('m', ['main.c'])])\n"


def git(project, *arguments):
    subprocess.run(
        ["git", "-c", "user.name=a", "-c", "user.email=a@b", *arguments], cwd=project.directory, check=True
    )


def test_setup_runs_once_with_the_network_and_without_the_toolkit(new_project, server):
    url = server.add("/token", b"fetched")
    setup = [
        f"python -c \"import urllib.request as u; u.urlretrieve('{url}', 'token')\"",
        'test ! -e /usr/local/cuda && test -z "$CUDA_HOME" && test "$OWN" = "a b" && touch /opt/mark',
    ]
    build = {
        "workdir": "sub dir",
        "env": {"OWN": "a b"},
        "setup": setup,
        "run": ["grep fetched token", "rm token /opt/mark"],
    }
    project = new_project({"a": build}, {"sub dir/x": ""}, axes={"hints": ["none", "path", "cuda-home"]})
    assert [cell["outcome"] for cell in project.run().cells] == ["pass"] * 3  # so no cell saw another's `rm`
    assert not any(cell["cached"] for cell in project.run("--no-cache").cells)
    assert [path for path, _ in server.seen] == ["/token"]
    assert project.run("--refresh").code == 0
    assert [path for path, _ in server.seen].count("/token") == 2


def test_no_credential_is_kept(new_project, server):
    index = server.url.replace("://", "://user:hunter2hunter2@")
    env = {"PIP_INDEX_URL": f"{index}/simple", "https_proxy": index}
    builds = {
        "passes": {"setup": ["env | grep -c hunter"], "run": ["env", "! grep -rs hunter2hunter[2] /etc /root /tmp /src /opt/venv/*.c*"]},
        "fails": {"setup": ["env; echo $PIP_INDEX_URL | tr -d :/@; false"], "run": ["true"]},
        "online": {"run": ["env", f"python -c \"import urllib.request as u; u.urlopen('{server.add('/x', b'x')}')\""], "network": True},
    }  # fmt: skip
    project = new_project(builds)
    ran = project.run(env=env)
    assert [(cell["outcome"], cell["stage"]) for cell in ran.cells] == [
        ("pass", None),
        ("fail", "setup"),
        ("pass", None),
    ]
    image = engine().images.get(ran.cell("passes")["image"])
    kept = [ran.stdout, ran.stderr, str(image.attrs), str(image.history())]
    kept += [path.read_text() for path in ran.out.rglob("*") if path.is_file()]
    assert "PIP_INDEX_URL" in ran.log("fails")
    assert not [text for text in kept if "hunter2hunter2" in text]
    assert [cell["cached"] for cell in project.run(env=env).cells] == [True, False, False]


def test_a_cell_has_no_network_no_mounts_of_the_host_and_limits(new_project):
    command = "ls /sys/class/net; grep -E 'CapEff|NoNewPrivs' /proc/self/status; touch /usr/local/cuda/x; ls /run/docker.sock; true"
    log = new_project({"a": command}).run().log()
    assert "eth0" not in log and "NoNewPrivs:\t1" in log
    assert "Read-only file system" in log and "No such file" in log
    assert "CapEff:\t00000000000000fb" in log  # owning and signalling files and processes, and nothing else


def test_an_unknown_package_is_the_projects_failure(new_project):
    ran = new_project({"a": {"packages": ["no-such-package-at-all"], "run": ["true"]}}).run()
    assert (ran.code, ran.cell()["stage"]) == (1, "setup")
    assert "no-such-package-at-all" in ran.cell()["excerpt"]


def test_artifacts_are_only_regular_files_and_come_back_from_the_cache(new_project):
    make = "mkdir -p dist/deep; echo $CUDA_HOME >'dist/a b.whl'; echo >dist/deep/c.so; ln -s /etc/passwd dist/l.whl; ln -s /etc dist/up; mkfifo dist/f.whl"
    build = {"run": [make], "artifacts": ["dist/*.whl", "**/*.so", "dist/up", "absent/*"]}
    project = new_project({"a": build}, axes={"hints": ["none", "cuda-home"]})
    for out in ("first", "second"):
        ran = project.run("--out", out)
        ran.out = project.directory / out
        names = ran.cell(hints="cuda-home")["artifacts"]
        assert [name.split("/", 2)[2] for name in names] == ["dist/a b.whl", "dist/deep/c.so"]
        assert (ran.out / names[0]).read_text() == "/usr/local/cuda\n"
        assert not [path for path in ran.out.rglob("*") if path.is_symlink()]
    assert ran.cell(hints="none")["cached"]


def test_the_copy_keeps_modes_and_links_and_leaves_out_what_is_ignored(new_project):
    checks = [
        "./tool",
        "test ! -e ignored",
        "test ! -e stale.o",
        "test -L out && test ! -e out",
        "test -f 'é x'",
    ]
    project = new_project(
        {"a": {"run": checks}},
        {".gitignore": "ignored\n", "ignored": "", "stale.o": "", "é x": "", "tool": "true"},
    )
    (project.directory / "tool").chmod(0o755)
    (project.directory / "out").symlink_to("../../../../outside")
    ran = project.run()
    assert ran.code == 0, ran.stdout


def test_a_large_source_is_not_copied_and_each_cell_still_has_its_own(new_project):
    files = {f"many/{number}": "old" for number in range(2000)}
    change = [
        "grep -q old many/0 && echo new >many/0 && rm many/1",
        'python -c \'import os; os.rename("many", "moved")\'',
        f"{LINK} && grep ' /src ' /proc/mounts",
    ]
    project = new_project({name: {"run": change, "artifacts": ["moved/0"]} for name in "ab"}, files)
    ran = project.run("--jobs", "1")
    for name in "ab":
        cell = ran.cell(name)
        assert (cell["outcome"], "libcudart_static.a" in cell["found"]) == ("pass", True), ran.log(name)
        assert (ran.out / cell["artifacts"][0]).read_text() == "new\n"
        assert "overlay /src" in ran.log(name)
    assert not engine().volumes.list(filters={"name": "cudamatrix-overlay"})


def test_an_empty_source(new_project):
    project = new_project({"a": {"source": "empty", "run": ['test -z "$(ls -A)"']}})
    (project.directory / "empty").mkdir()
    assert project.run().code == 0


def test_only_what_changed_runs_again(new_project):
    project = new_project({"a": LINK, "b": "false"})
    assert project.run().code == 1
    since = engine().info()["SystemTime"]
    again = project.run(env={"https_proxy": "http://127.0.0.1:9"})
    assert [cell["cached"] for cell in again.cells] == [True, True]
    assert again.cell("a")["found"] and "$ false" in again.log("b")
    until = engine().info()["SystemTime"]
    events = subprocess.check_output(
        ["docker", "events", "--since", since, "--until", until, "--filter", "event=start"], text=True
    )
    assert project.env["CUDAMATRIX_CACHE"] not in events

    project.tables["build"]["b"]["run"] = ["true"]
    project.save()
    assert [cell["cached"] for cell in project.run().cells] == [True, False]
    (project.directory / "main.c").write_text("int main(void) {}")
    assert [cell["cached"] for cell in project.run().cells] == [False, False]


def test_an_empty_shard_writes_its_results(new_project):
    ran = new_project({"a": "true"}).run("--shard", "3/3")
    assert (ran.code, ran.cells) == (0, [])


def test_what_init_writes_runs_as_it_is_from_an_installed_wheel(new_project, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path, REPOSITORY],
        check=True,
    )
    readme = "pip install --no-build-isolation ."  # so that the shell has setuptools-scm
    project = new_project(files={"pyproject.toml": PYPROJECT, "setup.py": SETUP, "README": readme})
    project.env["PYTHONPATH"] = os.fspath(tmp_path)
    where = project.call(
        "-c", "from cudamatrix.shipped import IMAGES; print(IMAGES)", prefix=[sys.executable]
    )
    assert where.stdout.startswith(str(tmp_path))
    for arguments in (
        ["init", "-q"],
        ["add", "."],
        ["commit", "-qm."],
        ["tag", "v1.4"],
        ["commit", "--allow-empty", "-qm."],
    ):
        git(project, *arguments)
    assert project.call("init").code == 0
    ran = project.run("--toolkit", "runfile-*", "--hints", "none")
    assert (ran.cell()["stage"], ran.cell()["cause"]) == ("compile", "toolkit-not-located"), ran.stdout
    cell = ran.cell()["id"]
    shell = project.call("shell", cell, stdin="python -m setuptools_scm; git status --short | wc -l")
    assert shell.stdout.startswith("1.5.dev1+g") and shell.stdout.endswith("\n0\n")


@pytest.mark.parametrize("source", ["absent", {"git": "absent"}, {"sdist": "absent.tar.gz"}])
def test_a_missing_source_is_bad_input(new_project, source):
    ran = new_project({"a": {"source": source, "run": ["true"]}}).run()
    assert (ran.code, "absent" in ran.stderr, ran.out.exists()) == (2, True, False)
