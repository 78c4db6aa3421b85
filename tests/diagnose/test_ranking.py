"""One log has one cause, whether a cell printed it or a user pasted it."""

from pathlib import Path

import pytest
import tomli

from cudamatrix.diagnose.failure import explain
from cudamatrix.diagnose.report import diagnose
from cudamatrix.model.build_environment import BuildEnvironment

REPORTS = Path(__file__).parent / "reports"
COMMAND = "sh run.sh"
NO_DRIVER = "ImportError: libcuda.so.1: cannot open shared object file: No such file or directory"
OLD_LIBSTDCXX = "/lib/x86_64-linux-gnu/libstdc++.so.6: version `CXXABI_1.3.15' not found (required by a.so)"


def texts_of(corpus):
    if corpus == "directories":
        return [path.read_text("utf-8") for path in sorted(REPORTS.glob("*/report.txt"))]
    cases = tomli.loads((REPORTS / f"{corpus}.toml").read_text("utf-8")).values()
    if corpus == "messages":
        return [text for texts in cases for text in texts]
    return [case["text"] for case in cases]


def both_causes(output):
    log = f"$ {COMMAND}\n{output}"
    return explain(log, BuildEnvironment(), COMMAND).cause, diagnose(log).causes[0].id


@pytest.mark.integration
@pytest.mark.parametrize("corpus", ["directories", "more", "threads", "every_cause", "held_out", "messages"])
def test_every_report_has_the_same_cause_as_a_cells_log(corpus):
    causes = {text: both_causes(text) for text in texts_of(corpus)}
    assert len(causes) > 20
    assert {text: pair for text, pair in causes.items() if pair[0] != pair[1]} == {}


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (f"ImportError: {OLD_LIBSTDCXX}", "libstdcxx-too-old"),
        (f"./app: {OLD_LIBSTDCXX}", "libstdcxx-too-old"),
        (NO_DRIVER, "driver-not-installed"),
        (f"| NVIDIA-SMI 550.54  Driver Version: 550.54 |\n{NO_DRIVER}", "library-not-loaded"),
        (
            "fatal: unable to access 'https://a.invalid/b': Could not resolve host: a.invalid",
            "network-needed",
        ),
        ("nvcc fatal   : Unknown arch name 'sm_35'", "gpu-arch-unsupported"),
        ("cc1plus: out of space: Cannot allocate memory", "out-of-memory"),
        ("ImportError: a.so: undefined symbol: c10::Error::what", "torch-abi-mismatch"),
        ("RuntimeError: CUDA is required to compile this package", "toolkit-not-located"),
        ("a.c:1:10: fatal error: cudnn.h: No such file or directory", "addon-sdk-not-found"),
        ("building for sm_86\ntest 3 of 7", "unknown"),
    ],
)
def test_a_message_has_its_cause_in_a_cell_and_in_a_report(output, cause):
    assert both_causes(output) == (cause, cause)


def test_a_report_about_an_old_libstdcxx_has_no_other_cause():
    report = (
        "import fails after pip install\n\n"
        "Debian 12, conda env with cuda-toolkit 12.8 from conda-forge, torch 2.10.0+cu128 from pip.\n\n"
        f"```\n>>> import ext\nImportError: {OLD_LIBSTDCXX}\n```\n"
    )
    assert [(cause.id, cause.confidence) for cause in diagnose(report).causes] == [
        ("libstdcxx-too-old", "certain")
    ]
