"""Puts together what a container did, what was observed and what the log says, as a cell's result."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from cudamatrix.catalogue import tables
from cudamatrix.engine.containers import Exit
from cudamatrix.kinds import availability
from cudamatrix.model.build_environment import BuildEnvironment
from cudamatrix.model.cell import AXES
from cudamatrix.model.errors import DISK_ADVICE, InfrastructureError, SetupError
from cudamatrix.model.installation import was_built
from cudamatrix.model.job import Job
from cudamatrix.model.results import CUDA_NOT_USED, Outcome, Resolved, Result
from cudamatrix.observe.trace import Trace
from cudamatrix.recipe import WORK, Recipe
from cudamatrix.runner.additions import not_assembled
from cudamatrix.runner.resolve import ResolvedCell
from cudamatrix.source import dates

UNCACHEABLE = ("timeout", "out-of-memory")
_FULL_DISK = re.compile(r"^(?!.*(/dev/shm|/dev/full|shared memory)).*No space left on device", re.M)
_MISSING_GIT_OBJECT = re.compile(
    r"(fatal|error): (unable to read|bad object|bad tree object)\b.*\b[0-9a-f]{40}"
)


def bare(
    job: Job, recipe: Recipe | None, engine_arch: str, outcome: Outcome, reason: str | None = None
) -> Result:
    """All that is known before a container starts."""
    platform = tables.platforms().get(job.cell.platform)
    emulation = None
    if platform:
        emulation = platform.emulation or ("qemu" if platform.arch != engine_arch else None)
    release = None if job.toolkit.wanted else job.toolkit.release
    return Result(
        id=job.cell.id,
        **{axis: getattr(job.cell, axis) for axis in AXES},
        axes=job.cell.axes,
        resolved=Resolved(toolkit=release, **(recipe.resolved if recipe else {})),
        fidelity=recipe.installs[0].fidelity if recipe else None,
        emulation=emulation,
        simulated=job.device if recipe else None,
        outcome=outcome,
        excluded=job.cell.excluded,
        reason=reason,
        notes=list(recipe.notes) if recipe else [],
    )


def build_environment(cell: ResolvedCell, env: Mapping[str, str], trace: Trace) -> BuildEnvironment:
    job, recipe = cell.job, cell.recipe
    install, platform = recipe.installs[0], tables.platforms().get(job.cell.platform)

    def spell(path: str) -> str:
        """As the build's variables name it, but with one kind of slash."""
        for system in recipe.systems:
            path = path.removeprefix(system)
        return tables.platform_of(job.cell.platform).spell(path).replace("\\", "/")

    system = None
    if platform:
        system = platform.name if platform.system == "linux" else platform.system
    read = [name for name in cell.source.untracked if f"{WORK}/{name}" in trace.marked_reads]
    return BuildEnvironment(
        install=install.kind if platform else None,
        toolkit=job.toolkit.series or None,
        os=system,
        arch=platform.arch if platform else None,
        env=dict(env),
        root=spell(install.root),
        files=tuple(map(spell, trace.files)),
        missed_paths=tuple(map(spell, trace.missed_paths)),
        mixed=trace.usage.mixed,
        untracked_read=tuple(sorted(read)),
    )


def of_container(
    known: Result, job: Job, exit: Exit, trace: Trace, log: str, build_env: BuildEnvironment
) -> Result:
    """Raises when the fault is not the project's."""
    _require_build_ran(exit, trace, log)
    platform = tables.platform_of(known.platform)
    result = known.model_copy(update={"found": trace.usage.found(platform), "mixed": trace.usage.mixed})
    phase, number = trace.command or ("run", 0)
    # Where CUDA was left out, that is also why a `check` failed.
    if (exit.status == 0 or phase == "check") and (unused := _unused(job, result)):
        return result.model_copy(update=unused)
    if exit.status == 0:
        has_nothing = not result.found and _was_to_build_cuda(job, trace, log)
        return result.model_copy(
            update={"outcome": "pass", "warnings": [CUDA_NOT_USED] if has_nothing else []}
        )

    if _FULL_DISK.search(log) and not trace.shm_is_full:
        raise InfrastructureError("the build ran out of space", DISK_ADVICE)
    if _MISSING_GIT_OBJECT.search(log[-5000:]) and dates.HISTORY in trace.marked_reads.values():
        raise InfrastructureError(
            "cannot tell: the build reads files of an earlier commit, which a cell's repository lacks",
            "Leave that step out of the build's commands.",
        )
    for pattern, reason in platform.cannot.items():
        if re.search(pattern, log):
            return known.model_copy(update={"outcome": "skip", "reason": reason})

    # The engine's flag stays set after a kill that the build survived.
    survived = exit.killed == "out-of-memory" and trace.status is not None and not trace.killed
    commands = job.build.check if phase == "check" else job.build.run
    command = dict(enumerate(commands)).get(number)
    failure = _failure(log, build_env, None if survived else exit.killed, command or "", job.build.gpu)
    # A build script's own "cannot find libcudart" reads like a linker's, though none ran.
    logged = failure["stage"] if trace.compiled or failure["stage"] == "configure" else None
    failure["stage"] = "check" if phase == "check" else trace.stage or logged or "build"
    failure["command"] = command
    missing = failure.get("missing")
    if missing and known.fidelity == "assembled" and availability.cannot_be_assembled(job.toolkit, missing):
        raise not_assembled(missing, job.toolkit.name)
    if known.fidelity == "assembled" and (extra := availability.missed_extra(job.toolkit, log[-20_000:])):
        raise not_assembled(extra, job.toolkit.name)
    return result.model_copy(update=failure)


def require_telling(result: Result, recipe: Recipe, log: str) -> None:
    """Raises if a link may have failed only because a file of the install stands in for the real one."""
    if result.outcome != "fail" or "libcuda.so" not in result.found:
        return
    for install in recipe.installs:
        for pattern, reason in install.cannot_tell.items():
            if re.search(pattern, log):
                raise InfrastructureError(f"cannot tell: {reason}", "Use `--fidelity vendor`.")


def _was_to_build_cuda(job: Job, trace: Trace, log: str) -> bool:
    """A wheel needs no toolkit, and nor does an sdist that compiles on first use."""
    if job.installation:
        return trace.ever_compiled and was_built(job.installation.name, log)
    return not job.build.from_


def of_setup(known: Result, error: SetupError) -> Result:
    failure = _failure(error.output, BuildEnvironment(), error.cause)
    return known.model_copy(update={**failure, "stage": "setup"})


def _require_build_ran(exit: Exit, trace: Trace, log: str) -> None:
    if exit.killed or (trace.command is not None and trace.status is not None):
        return
    what = "did not start its build" if trace.command is None else "was stopped from outside"
    message = f"the cell's container {what} (status {exit.status}):\n{_tail(log)}"
    raise InfrastructureError(message.rstrip(":\n"), "`cudamatrix doctor` checks the engine.")


def _unused(job: Job, result: Result) -> dict[str, Any] | None:
    """The failure of a build that does not have what its `uses` asks for."""
    for glob in job.build.uses:
        if not any(fnmatchcase(name, glob) for name in result.found):
            used = ", ".join(result.found) or "no file of a toolkit"
            excerpt = f"The build succeeded without {glob}, which `uses` asks for. It used {used}."
            return {"outcome": "fail", "stage": "build", "cause": CUDA_NOT_USED, "excerpt": excerpt}
    return None


def _failure(
    log: str, build_env: BuildEnvironment, killed: str | None, command: str = "", has_gpu: bool = False
) -> dict[str, Any]:
    if killed:
        return {"outcome": "fail", "cause": killed, "stage": None, "excerpt": _tail(log) or killed}
    from cudamatrix.diagnose.failure import explain  # its rules take a while to compile

    found = explain(log, build_env, command, has_gpu)
    return {
        "outcome": "fail",
        "cause": found.cause,
        "stage": found.stage,
        "excerpt": found.excerpt,
        "missing": found.missing,
    }


def _tail(log: str) -> str:
    return "\n".join(line[-300:] for line in log[-20_000:].strip().splitlines()[-8:])
