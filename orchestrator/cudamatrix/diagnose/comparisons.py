"""The conditions that take a comparison of versions, which conditions.toml cannot make."""

from collections.abc import Collection

from cudamatrix.diagnose import history
from cudamatrix.diagnose.facts import Facts, read_all, read_fact, without_misleading
from cudamatrix.diagnose.history import is_before
from cudamatrix.diagnose.patterns import word


def compare_versions(text: str, facts: Facts, toolkits_seen: Collection[str]) -> dict[str, bool]:
    return {
        **_between_toolkits(text, facts, toolkits_seen),
        **_with_host_compiler(text, facts),
        **_with_torch(text, facts),
        **_with_driver(text, facts),
        **_with_gpu(text, facts),
    }


def _between_toolkits(text: str, facts: Facts, toolkits_seen: Collection[str]) -> dict[str, bool]:
    trusted = without_misleading(text)
    stated = read_fact("toolkit", trusted)  # which may not be the one that the build used
    has_several = _differ(stated, facts.toolkit) or len(toolkits_seen) > 1
    working = read_fact("works_with", text)
    failing = read_fact("fails_with", text) or facts.toolkit
    if working and not failing:
        others = read_all("named", trusted) - {working}
        failing = others.pop() if len(others) == 1 else None
    return {
        "several-toolkits": has_several or bool(word("side_by_side").search(text)),
        "works-with-older": is_before(working, failing),
        "works-with-newer": is_before(failing, working),
    }


def _with_host_compiler(text: str, facts: Facts) -> dict[str, bool]:
    limit = history.newest_gcc(facts.toolkit)
    of_any = None if history.is_unknown_series(facts.toolkit) else history.newest_gcc_of_any_toolkit()
    gcc_too_new = is_before(limit or of_any, facts.gcc)
    msvc_too_new = is_before(facts.toolkit, history.first_toolkit_for_msvc(read_fact("msvc", text)))
    return {
        "compiler-too-new": gcc_too_new or msvc_too_new,
        "gcc-accepted": bool(limit and facts.gcc) and not gcc_too_new,
        "another-toolkits-gcc-limit": is_before(read_fact("gcc_limit", text), limit),
    }


def _with_torch(text: str, facts: Facts) -> dict[str, bool]:
    return {
        "own-torch-matches": facts.toolkit in read_all("torch_builds", text),
        "torch-is-for-another-cuda": _differ(facts.toolkit, _major(facts.torch_cuda)),
    }


def _with_driver(text: str, facts: Facts) -> dict[str, bool]:
    supported = read_fact("driver_cuda", text) or history.newest_major_for_driver(facts.driver)
    return {
        "toolkit-newer-than-driver": is_before(supported, facts.toolkit),
        # Binaries of any minor version run on it.
        "torch-needs-newer-driver": is_before(_major(supported), facts.torch_cuda),
    }


def _with_gpu(text: str, facts: Facts) -> dict[str, bool]:
    capability = history.capability_of(facts.gpu) or ""
    architecture = "sm_" + capability.replace(".", "")
    oldest_that_runs = f"sm_{_major(capability)}0"
    binaries_cuda = facts.torch_cuda or read_fact("conda_runtime", text) or facts.toolkit
    return {
        "gpu-newer-than-toolkit": is_before(facts.toolkit, history.added_in(architecture)),
        "gpu-newer-than-binaries": is_before(binaries_cuda, history.added_in(oldest_that_runs)),
    }


def _major(version: str | None) -> str:
    return (version or "").partition(".")[0]


def _differ(version: str | None, other: str | None) -> bool:
    return is_before(version, other) or is_before(other, version)
