"""`nox -s matrix` is the main job and `nox -s tests` tests it. Each session installs what it needs."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent / "orchestrator"))
from cudamatrix.nox import add_sessions

nox.needs_version = ">=2025.2.9"
PROJECT = nox.project.load_toml("pyproject.toml")
TWO_WORKERS = ("--numprocesses=2", "--dist=loadgroup")  # one for the engine, and one for the rest

add_sessions(install=["--editable", "."])


def install(session: nox.Session, *groups: str) -> None:
    session.install("--editable", ".", *nox.project.dependency_groups(PROJECT, *groups))


@nox.session(reuse_venv=True, default=False)
def tests(session: nox.Session) -> None:
    """The tests. Those that need Docker fail without it."""
    install(session, "test")
    session.run("pytest", *TWO_WORKERS, *session.posargs)


@nox.session(reuse_venv=True, default=False)
def unit(session: nox.Session) -> None:
    """The pure stages, in under a minute. They need no Docker and no network."""
    install(session, "test")
    slower = "integration or extra or slow or engines"
    session.run("pytest", "--ignore=tests/containers", "-m", f"not ({slower})", *session.posargs)


@nox.session(reuse_venv=True, default=False)
def engines(session: nox.Session) -> None:
    """The tests on registries, SSH, TLS, a rootless Docker, and the newest Docker and Podman. Needs root."""
    install(session, "test", "engines")
    programs = Path(session.virtualenv.location, "programs")
    session.run("scripts/fetch_test_engines.sh", str(programs), external=True)
    env = {"CUDAMATRIX_TEST_ENGINES": str(programs)}
    session.run("pytest", "tests/engines", "-m", "engines", *session.posargs, env=env)


@nox.session(reuse_venv=True, default=False)
def extra(session: nox.Session) -> None:
    """The tests that need Chromium, clang, Podman and root."""
    install(session, "test")
    session.run("pytest", *TWO_WORKERS, "-m", "extra", *session.posargs)


@nox.session(reuse_venv=True, default=False)
def platforms(session: nox.Session) -> None:
    """The tests on Wine and on Arm. They need an emulator for aarch64."""
    install(session, "test")
    session.run("pytest", "-m", "platforms", *session.posargs)


@nox.session(reuse_venv=True, default=False)
def slow(session: nox.Session) -> None:
    """The tests that take many minutes: PyTorch, every toolkit and CMake, NVIDIA's installers."""
    install(session, "test")
    session.run("pytest", "-m", "slow", *session.posargs)


@nox.session(reuse_venv=True, default=False)
def lint(session: nox.Session) -> None:
    """ruff, mypy, import-linter and shellcheck."""
    install(session, "lint", "test")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")
    session.run("shellcheck", *shell_scripts(), silent=True)


def shell_scripts() -> list[str]:
    """Those that end in .sh, and those with no suffix that name a shell in their first line."""
    scripts = []
    for name in subprocess.check_output(["git", "ls-files"], text=True).splitlines():
        path = Path(name)
        if not path.is_file():
            continue
        if path.suffix == ".sh" or (not path.suffix and re.match(rb"#!.*sh\n", path.read_bytes())):
            scripts.append(name)
    return scripts


@nox.session(reuse_venv=True, default=False)
def warnings(session: nox.Session) -> None:
    """Compiles all the C with -Werror, for x86-64, Arm and Windows."""
    session.install(*nox.project.dependency_groups(PROJECT, "headers"))
    session.run("scripts/check_warnings.sh", external=True)


@nox.session(reuse_venv=True, default=False)
def dist(session: nox.Session) -> None:
    """Builds the sdist, and the wheel from it, and checks them. `nox -s dist -- TAG` checks the version."""
    session.install("build", "twine")
    shutil.rmtree("dist", ignore_errors=True)
    session.run("python", "-m", "build")
    session.run("twine", "check", "--strict", *Path("dist").iterdir())
    session.run("scripts/check_release.sh", *session.posargs, external=True)


@nox.session(reuse_venv=True, default=False)
def fuzz(session: nox.Session) -> None:
    """libFuzzer on each parser in C, for a minute or as in `nox -s fuzz -- SECONDS`. Needs clang."""
    install(session, "test")
    seconds, *arguments = session.posargs or ["60"]
    env = {"CUDAMATRIX_TEST_FUZZ_SECONDS": seconds}
    session.run("pytest", "tests/fuzz", "-m", "extra", *arguments, env=env)
