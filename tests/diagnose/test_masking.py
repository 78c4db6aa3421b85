import time

import pytest
from typer.testing import CliRunner

from cudamatrix.cli import app
from cudamatrix.diagnose.masking import masked, secret_values
from cudamatrix.diagnose.report import diagnose

SECRET = "zq81swordfish0123456789"
ERROR = "RuntimeError: could not find nvcc, and the environment of this build was as follows"
FORMS = [
    "CUDA_LICENSE_KEY={}",
    "CUDA_HOME_TOKEN={}",
    "NVCC_SITE=/opt/{}",
    "CUDA_SERIAL=abcd {}",
    'declare -x CUDA_SERIAL="a {}"',
    "export NGC=/{}",
    "CUDA_SERIAL: {}",
    "CUDA_SERIAL           {}",
    "environ({{'CUDA_SERIAL': '{}', 'A': 'b'}})",
    '{{"NGC": "{}"}}',
    "npm_config_site={}",
    "CUDA_HOME=/opt/cuda;NGC={}",
    "CUDA_HOME=https://me:{}@example.org/cuda",
    'NVCC_APPEND_FLAGS="-O2 -DAPI_KEY={}"',
    "https://me:{}@example.org/simple",
    "https://me:a/b{}@example.org/simple",
    "git+https://{}@example.org/a.git",
    "https://example.org/{}/simple",
    "https://example.org?sig={}",
    "Max retries exceeded with url: /t/{}/simple",
    "curl -u me:{} -O",
    "login --password {}",
    "--api-key={}",
    "-H 'Authorization: Bearer {}'",
    "password: {}",
    "ghp_{}",
]


def answers(report):
    runs = [CliRunner().invoke(app, ["diagnose", *options], input=report) for options in ([], ["--json"])]
    assert [run.exit_code for run in runs] == [0, 0]
    return "".join(run.stdout for run in runs)


@pytest.mark.parametrize("form", FORMS)
def test_a_secret_in_the_quoted_error_is_not_shown(form):
    said = answers(
        f"CMake Error at a.cmake:1 (message):\n  Could not find nvcc in\n  {form.format(SECRET)}\n"
    )
    assert "Could not find nvcc" in said
    assert "swordfish" not in said


@pytest.mark.parametrize("name", ["CUDA_LICENSE_KEY", "CUDA_SERIAL", "NVCC_SITE"])
def test_only_known_variables_are_facts(name):
    report = f"$ env | grep -E 'CUDA|NVCC'\n{name}=/{SECRET}\nCUDA_HOME=/opt/cuda\n$ echo ${name}\n/{SECRET}\n{ERROR}"
    assert diagnose(report).facts.env == {"CUDA_HOME": "/opt/cuda"}
    assert "swordfish" not in answers(report)


def test_a_secret_is_hidden_where_it_stands_without_its_name():
    said = answers(f"CUDA_LICENSE_KEY={SECRET}\n\nerror: {SECRET} was refused, so nvcc is not on PATH")
    assert "error: *** was refused" in said


def test_cutting_a_long_line_does_not_part_a_value_from_its_name():
    assert "swordfish" not in answers(f"error: NGC={SECRET * 20} nvcc: command not found {'and so on ' * 40}")


@pytest.mark.parametrize(
    "line",
    [
        "FORCE_CUDA=1 MAX_JOBS=4 CUDA_HOME=/opt/cuda pip install .",
        "nvcc -gencode arch=compute_86,code=sm_86 -DUSE_CUDA=yes a.cu",
        "The CMAKE_CUDA_COMPILER: /opt/nvcc is not a full path",
        "CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected",
        "a.cu:1:2: error: expected ';' before '}' token",
    ],
)
def test_what_explains_a_failure_stays(line):
    assert masked(line, secret_values(line)) == line


@pytest.mark.integration
@pytest.mark.parametrize("filler", ["a_b-c.", "://", "A_B ", "token", "'A", "--a "])
def test_a_long_line_is_masked_quickly(filler):
    line = filler * (400_000 // len(filler))
    started = time.process_time()
    masked(line, secret_values(line))
    assert time.process_time() - started < 5
