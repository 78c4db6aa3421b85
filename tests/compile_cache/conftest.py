import os
import shutil

import pytest

from compile_cache.cells import Cells, install_toolkit
from observe.programs import programs as programs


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
