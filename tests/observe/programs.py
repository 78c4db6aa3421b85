"""The tracer and the compile cache, built on this machine under AddressSanitizer and UBSan.

The static build that cells get is the one that `tests/containers` runs.
"""

import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from cudamatrix.catalogue.watch import watch_list
from cudamatrix.shipped import IMAGES

SANITIZE = [
    "-g -fsanitize=address,undefined -fno-sanitize-recover=all",
    # As shared libraries, only one of the two heeds log_path: https://github.com/google/sanitizers/issues/912
    "-static-libasan -static-libubsan",
    # Some kernels load a PIE where the sanitizer keeps its heap: https://github.com/google/sanitizers/issues/1614
    "-no-pie",
]


@cache
def build(directory):
    """By the script that compiles them for a cell, and once for all the packages of tests that run them."""
    for name in ("cell", "compile-cache"):
        shutil.copytree(IMAGES / name, directory / name, dirs_exist_ok=True)
    (directory / "cell/watch").write_text(watch_list())
    (directory / "reports").mkdir(exist_ok=True)
    options = Path(__file__).with_name("sanitizer_options.c")
    flags = " ".join([*SANITIZE, f"""-DREPORTS='"{directory}/reports"' '{options}'"""])
    script = (IMAGES / "steps/tracer.sh").read_text().replace("cd /cudamatrix/cell", "")
    assert script.count(" -static ") == script.count("\ncc ") > 0
    subprocess.run(
        ["sh", "-c", script.replace(" -static ", f" {flags} ")], cwd=directory / "cell", check=True
    )


@pytest.fixture
def programs(tmp_path_factory):
    """The directory of cell.sh. A crash may look like the failure that a test expects, so any report fails it."""
    directory = tmp_path_factory.getbasetemp() / "programs"
    build(directory)
    yield directory / "cell"
    reports = ""
    for path in list((directory / "reports").iterdir()):
        reports += path.read_text(errors="replace")
        path.unlink()
    if reports:
        pytest.fail(reports, pytrace=False)
