"""By mutation: a change to any module that can reach a result changes that result's key."""

import ast
import shutil
from functools import partial
from pathlib import Path

import pytest

from cudamatrix import code
from cudamatrix.kinds.assembly import outline
from cudamatrix.kinds.hpc_sdk import Sdk
from cudamatrix.recipe import Step
from runner.jobs import RECIPE, job_of, resolved

PACKAGE = Path(code.__file__).parent
STAGES = "axes binaries catalogue diagnose engine execute fetch kinds model observe provision runner source"
# These never run on the way to a cell's result.
ELSEWHERE = {"engine/terminal.py", "model/diff.py", "catalogue/compatibility.py", "fetch/pytorch_table.py"}


@pytest.fixture
def changes(tmp_path, monkeypatch):
    """Whether a key changes when that file of a copy of the package does."""

    def forget():
        for function in (code.code_digest, code._imported_by, code._files_of, code._digest_of):
            function.cache_clear()

    def changes(name, key):
        path = tmp_path / "cudamatrix" / name
        before, original = key(), path.read_bytes()
        path.write_bytes(original + b"\n")
        code.code_digest.cache_clear()
        code._digest_of.cache_clear()
        after = key()
        path.write_bytes(original)
        code.code_digest.cache_clear()
        code._digest_of.cache_clear()
        return after != before

    shutil.copytree(PACKAGE, tmp_path / "cudamatrix", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(code, "_PACKAGE", tmp_path / "cudamatrix")
    forget()
    yield changes
    forget()


@pytest.mark.integration
@pytest.mark.parametrize("stage", STAGES.split())
def test_each_file_of_a_stage_changes_the_key_of_a_result(changes, stage):
    files = [path for path in (PACKAGE / stage).rglob("*") if path.is_file() and path.suffix != ".pyc"]
    names = {path.relative_to(PACKAGE).as_posix() for path in files} - ELSEWHERE
    if stage == "diagnose":  # the rest reads bug reports, and advises their writers
        names = {name for name in names if "/advice/" not in name}
        names = {
            name for name in names if name.endswith((".toml", "/failure.py", "/rules.py", "/symptoms.py"))
        }
    assert [name for name in sorted(names) if not changes(name, resolved(job_of(), RECIPE).key)] == []


def test_a_report_changes_no_key(changes):
    assert not changes("report/page.py", resolved(job_of(), RECIPE).key)


@pytest.mark.parametrize(
    "name", ["fetch/wheels.py", "fetch/pypi.py", "tarball.py", "kinds/hpc_sdk.py", "catalogue/absent.toml"]
)
def test_the_code_that_makes_a_steps_files_changes_its_key(changes, name):
    layout = Sdk("/sdk", "12.8", None, [], {}, "")
    assert changes(name, lambda: Step("title", partial(outline.placed, layout)).key)


@pytest.mark.integration
def test_every_import_that_python_sees_is_followed():
    for path in PACKAGE.rglob("*.py"):
        imported = []
        module = ast.parse(path.read_text("utf-8"))
        module.body = [each for each in module.body if not ast.unparse(each).startswith("if TYPE_CHECKING:")]
        for node in ast.walk(module):
            if isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                imported += [f"{node.module}.{alias.name}" for alias in node.names]
            elif isinstance(node, ast.Import):
                imported += [alias.name for alias in node.names]
        files = {file for name in imported for file in code._files_of(name)}
        assert files <= set(code._imported_by(path)), path
