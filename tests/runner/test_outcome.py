from dataclasses import replace

import pytest

from cudamatrix.engine.containers import Exit
from cudamatrix.model.cell import Toolkit
from cudamatrix.model.errors import InfrastructureError, SetupError
from cudamatrix.observe.trace import Trace
from cudamatrix.runner import outcome
from runner.jobs import RECIPE, job_of, resolved

RUN = "command|run|0\n"
CHECK = "command|check|0\n"
LINKS_CUDART = """start|1|0|0|/usr/bin/ld|/usr/bin/ld|/src/|ld|-lcudart
open|1|/cuda/lib64/libcudart.so|/cuda-12.8/lib64/libcudart.so.12|/cuda-12.8/lib64
reader|2|1
write|3|/src/a.out
flow|2|3
exit|1|0
"""
NO_HEADER = "a.c:1:10: fatal error: cuda_runtime.h: No such file or directory\n"


def result_of(records, status, log="", killed=None, *, ended=True, **keys):
    job, trace = job_of(**keys), Trace(RECIPE.installs)
    records += f"end|{status}\n" if ended else ""
    trace.feed(records.replace("|", "\t").encode())
    known = outcome.bare(job, RECIPE, "x86_64", "fail")
    build_env = outcome.build_environment(resolved(job, RECIPE), {}, trace)
    return outcome.of_container(known, job, Exit(status, killed), trace, log, build_env)


def test_a_pass_names_what_it_used():
    result = result_of(RUN + LINKS_CUDART, 0, uses=["libcudart*"])
    assert (result.outcome, result.warnings, result.cause) == ("pass", [], None)
    assert result.found["libcudart.so"].toolkit == "runfile-12.8"


def test_a_pass_that_used_no_toolkit_is_marked_unless_it_had_nothing_to_build():
    result = result_of(RUN, 0)
    assert (result.outcome, result.warnings) == ("pass", ["cuda-not-used"])
    assert result_of(RUN, 0, **{"from": {"build": "wheel"}}).warnings == []


@pytest.mark.parametrize(("records", "status"), [("", 0), (CHECK, 0), (CHECK, 1)])
def test_each_glob_of_uses_must_match(records, status):
    result = result_of(RUN + LINKS_CUDART + records, status, uses=["libcudart*", "nvcc"], check=["./a.out"])
    assert (result.outcome, result.stage, result.cause) == ("fail", "build", "cuda-not-used")
    assert "without nvcc" in result.excerpt and "libcudart.so" in result.excerpt


def test_a_failed_build_is_explained_by_its_log_and_not_by_uses():
    records = "command|run|1\nstart|1|0|0|/usr/bin/cc|/usr/bin/gcc|/src/|cc|-c|a.c\nexit|1|1\n"
    result = result_of(records, 1, NO_HEADER, run=["true", "cc -c a.c"], uses=["nvcc"])
    assert (result.outcome, result.stage, result.command) == ("fail", "compile", "cc -c a.c")
    assert result.missing == "cuda_runtime.h" and result.cause != "cuda-not-used"


def test_a_scripts_own_words_do_not_make_a_stage():
    assert result_of(RUN, 1, "/usr/bin/ld: cannot find -lcudart\n").stage == "build"


def test_a_failed_check_names_its_command():
    result = result_of(RUN + LINKS_CUDART + CHECK, 1, check=["./a.out"])
    assert (result.stage, result.command, list(result.found)) == ("check", "./a.out", ["libcudart.so"])


@pytest.mark.parametrize("killed", outcome.UNCACHEABLE)
def test_a_kill_is_the_cause_whatever_the_log_says(killed):
    assert result_of(RUN, 137, NO_HEADER, killed, ended=False).cause == killed


def test_a_kill_that_the_build_survived_is_not_the_cause():
    assert result_of(RUN + "killed\n", 2, NO_HEADER, "out-of-memory").cause == "out-of-memory"
    assert result_of(RUN, 2, NO_HEADER, "out-of-memory").missing == "cuda_runtime.h"


@pytest.mark.parametrize(
    ("records", "status", "log", "message"),
    [
        ("", 0, "", "did not start its build"),
        (RUN, 137, "", "stopped from outside"),
        (RUN + "end|1\n", 1, "as: No space left on device", "ran out of space"),
    ],
)
def test_a_fault_of_the_engine_is_neither_a_pass_nor_a_failure(records, status, log, message):
    with pytest.raises(InfrastructureError, match=message):
        result_of(records, status, log, ended=False)


def test_a_failure_of_setup_has_that_stage():
    known = outcome.bare(job_of(), RECIPE, "x86_64", "fail")
    result = outcome.of_setup(known, SetupError("cannot run setup", output="waiting", cause="timeout"))
    assert (result.stage, result.cause, result.excerpt) == ("setup", "timeout", "waiting")


def test_a_result_says_what_was_emulated_or_simulated():
    job, recipe = job_of(axes={"device": "sm_86"}), replace(RECIPE, resolved={"python": "3.13"})
    result = outcome.bare(job, recipe, "aarch64", "pass")
    assert (result.emulation, result.simulated, result.resolved.python) == ("qemu", "sm_86", "3.13")
    skip = outcome.bare(job, None, "x86_64", "skip")
    assert (skip.emulation, skip.simulated, skip.fidelity) == (None, None, None)


def test_a_link_that_an_earlier_driver_stub_may_have_failed_is_an_error():
    install = replace(RECIPE.installs[0], cannot_tell={"reference to .cu[A-Z]": "the stub is older"})
    recipe, log = replace(RECIPE, installs=(install,)), "undefined reference to `cuNewThing'"
    without_stub = result_of(RUN, 1, log)
    outcome.require_telling(without_stub, recipe, log)
    with pytest.raises(InfrastructureError, match="cannot tell: the stub is older"):
        outcome.require_telling(without_stub.model_copy(update={"found": {"libcuda.so": None}}), recipe, log)


def test_a_part_of_the_release_that_no_component_has_is_an_error_when_it_is_missed():
    log, new = "sh: 1: tileiras: not found\n", Toolkit("package-13.5", "package", "13.5.1")
    with pytest.raises(InfrastructureError, match=r"needs tileiras, which a real package-13\.5 has"):
        result_of(RUN, 127, log, toolkit=new)
    assert result_of(RUN, 127, log).outcome == "fail"  # CUDA 12.8 really lacks it
    assert result_of(RUN, 1, f"Found tileiras\n{NO_HEADER}", toolkit=new).outcome == "fail"
