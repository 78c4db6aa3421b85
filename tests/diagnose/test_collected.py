import ast
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from cudamatrix.cli import app
from cudamatrix.diagnose import reporter_script
from cudamatrix.diagnose.collected import script
from cudamatrix.diagnose.patterns import variable_pattern
from cudamatrix.diagnose.report import diagnose


@pytest.fixture
def collect(tmp_path):
    """Runs the printed script for a user with a conda-shaped tree. Only names and links matter to it."""
    home = tmp_path / "alice"
    prefix = home / "envs/alice-dev"
    for name in ("conda-meta/history", "targets/x86_64-linux/include/cuda.h", "lib/libcudart.so", "bin/nvcc"):
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).touch()
    (prefix / "bin/nvcc").write_text("#!/bin/sh\necho 'Cuda compilation tools, release 12.6, V12.6.85'\n")
    (prefix / "bin/nvcc").chmod(0o755)
    printed = CliRunner().invoke(app, ["collect"]).stdout

    def run(**variables):
        env = {"HOME": str(home), "USER": "alice", "PATH": f"{prefix}/bin:/private/bin:/opt/cuda/bin"}
        env |= {name: value.format(prefix=prefix) for name, value in variables.items()}
        command = [sys.executable, "-I", "-S", "-"]
        return subprocess.run(
            command, input=printed, env=env, text=True, capture_output=True, check=True
        ).stdout

    return run


def test_the_script_is_for_python_3_6_and_its_standard_library():
    tree = ast.parse(script(), feature_version=(3, 6))
    imported = {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    assert imported <= sys.stdlib_module_names
    assert not any(isinstance(node, ast.ImportFrom) for node in ast.walk(tree))
    assert script().isascii()


def test_nothing_private_is_printed(collect):
    output = collect(CUDA_HOME="{prefix}", API_TOKEN="hunter2", CUDA_LICENCE_KEY="hunter2")
    assert "CUDA_HOME=~/envs/USER-dev" in output
    assert not any(secret in output for secret in ("alice", "hunter2", "/private"))


def test_it_prints_only_variables_that_diagnose_knows():
    printed = [
        *reporter_script.ROOT_VARIABLES,
        *f"{reporter_script.VARIABLES} {reporter_script.LISTS}".split(),
    ]
    assert [name for name in printed if not variable_pattern("{known}").fullmatch(name)] == []


def test_a_variable_that_was_added_to_its_output_is_not_read(collect):
    output = collect().replace("looked for", "env: CUDA_LICENSE_KEY=hunter2\nlooked for", 1)
    assert diagnose(output).facts.env == {"PATH": "/opt/cuda/bin"}


def test_diagnose_reads_it_quoted_in_an_issue(collect):
    log = "gcc -L/home/a/envs/USER-dev/lib64 -lcudart\n/usr/bin/ld: cannot find -lcudart\n"
    issue = f"I have CUDA 12.9, I think.\n```\n{collect(CUDA_HOME='{prefix}')}```\n{log}"
    diagnosis = diagnose("".join(f"> {line}\r\n" for line in issue.splitlines()))
    assert (diagnosis.facts.toolkit, diagnosis.facts.install) == ("12.6", "conda")
    assert diagnosis.facts.env == {"CUDA_HOME": "~/envs/USER-dev", "PATH": "/opt/cuda/bin"}
    assert [cause.id for cause in diagnosis.causes] == ["lib-dir-name-wrong"]
    assert diagnosis.ask == ()


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("a.c:1:1: fatal error: cuda.h: No such file or directory", "toolkit-not-located"),
        ("a.c:1:1: fatal error: cupti.h: No such file or directory", "header-package-missing"),
        ("/usr/bin/ld: cannot find -lcublas", "library-package-missing"),
        ("/usr/bin/ld: cannot find -lnvjpeg", "lib-dir-not-searched"),  # not looked for, so not known absent
        ("", "unknown"),
    ],
)
def test_its_files_decide_the_cause(collect, log, cause):
    assert diagnose(collect() + log).causes[0].id == cause


def test_alone_it_shows_a_wrong_variable(collect):
    assert diagnose(collect(CUDA_HOME="{prefix}/bin")).causes[0].id == "cuda-home-wrong"
