"""Real folders and repositories to take snapshots of."""

import os
import subprocess

from cudamatrix.model.matrix import Axes, Build, Matrix, Tables
from cudamatrix.model.progress import Progress
from cudamatrix.provision.depot import Depot
from cudamatrix.provision.source.snapshot import snapshot

SCM = '[build-system]\nrequires = ["setuptools-scm"]\n'


def write(folder, *names, **contents):
    for name, content in (dict.fromkeys(names, "text") | contents).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def git(folder, *arguments):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "protocol.file.allow=always"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(
        ["git", *settings, *arguments], cwd=folder, env=environment, check=True, stdout=subprocess.PIPE
    )
    return done.stdout.decode().strip()


def commit(folder):
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Change")
    return git(folder, "rev-parse", "HEAD")


def take(tmp_path, source="project", *, leave_out=(), refresh=False, matrix="matrix.toml", **keys):
    build = Build(source=source, run=["true"], **keys)
    tables = Tables(matrix=Axes(), build={"mine": build})
    depot = Depot(tmp_path / "depot", Progress(), refresh)
    return snapshot(build, Matrix(tmp_path / matrix, tables), depot, leave_out)


def files(taken):
    return {entry.name for entry in taken.entries() if entry.content or entry.link}
