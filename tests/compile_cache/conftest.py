import os
import shutil
import subprocess

import pytest

from compile_cache.cells import Cells, install_toolkit
from cudamatrix.catalogue.watch import watch_list
from cudamatrix.shipped import IMAGES


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """The tracer and the cache, compiled by the script that compiles them for a cell."""
    directory = tmp_path_factory.mktemp("programs")
    for name in ("cell", "compile-cache"):
        shutil.copytree(IMAGES / name, directory / name)
    (directory / "cell/watch").write_text(watch_list())
    script = (IMAGES / "steps/tracer.sh").read_text().replace("cd /cudamatrix/cell", "")
    subprocess.run(["sh", "-c", script], cwd=directory / "cell", check=True)
    return directory / "cell"


@pytest.fixture(scope="session")
def roots(tmp_path_factory):
    """One toolkit, in two places whose paths differ much in length."""
    directory = tmp_path_factory.mktemp("toolkits")
    first = install_toolkit(directory / "environment/lib/python3/site-packages", "13.0")
    second = shutil.copytree(first, directory / "cuda", copy_function=os.link)
    yield first, second
    shutil.rmtree(directory)


@pytest.fixture
def cells(programs, tmp_path):
    (tmp_path / "cache").mkdir()
    return Cells(programs, tmp_path)
