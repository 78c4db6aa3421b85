"""Real directories and repositories to take snapshots of."""

import os
import subprocess
import tempfile
from pathlib import Path

from cudamatrix import tarball
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.matrix import Axes, Build, Matrix, Tables
from cudamatrix.model.progress import Progress
from cudamatrix.source.snapshot import snapshot


def write(directory, *names, **contents):
    for name, content in (dict.fromkeys(names, "text") | contents).items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content)
    return directory


def git(directory, *arguments):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "protocol.file.allow=always"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(
        ["git", *settings, *arguments], cwd=directory, env=environment, check=True, stdout=subprocess.PIPE
    )
    return done.stdout.decode().strip()


def commit(directory):
    git(directory, "init", "-q", "-b", "main")
    git(directory, "add", "-A")
    git(directory, "commit", "-q", "--allow-empty", "-m", "Change")
    return git(directory, "rev-parse", "HEAD")


def take(tmp_path, source="project", *, leave_out=(), refresh=False, matrix="matrix.toml", **keys):
    build = Build(source=source, run=["true"], **keys)
    tables = Tables(matrix=Axes(), build={"mine": build})
    downloads = DownloadCache(tmp_path / "downloads", Progress(), refresh)
    return snapshot(build, Matrix(tmp_path / matrix, tables), downloads, leave_out)


def files(taken):
    """Those outside .git."""
    names = {entry.name for entry in taken.entries() if entry.content or entry.link}
    return {name for name in names if ".git" not in name.split("/")}


def stored(taken, name):
    """Where the cache keeps a file."""
    return list(taken.entries([name]))[-1].content


def unpacked(taken, tmp_path):
    """A new directory that holds what a cell's /src does."""
    directory = Path(tempfile.mkdtemp(prefix="cell", dir=tmp_path))
    subprocess.run(["tar", "x"], cwd=directory, input=b"".join(tarball.stream(taken.entries())), check=True)
    return directory
