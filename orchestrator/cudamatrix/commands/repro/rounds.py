"""From a diagnosis to the environments to build in, nearest first, each with what was assumed. Pure."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from cudamatrix.catalogue import tables
from cudamatrix.commands.repro import reported
from cudamatrix.commands.repro.axes import Notes, Patterns, as_reported, with_compiler
from cudamatrix.commands.repro.damage import Damage, damages
from cudamatrix.commands.repro.toolkits import Machine, machines
from cudamatrix.diagnose.report import Diagnosis
from cudamatrix.model.cell import Fidelity
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Matrix
from cudamatrix.patterns import matches
from cudamatrix.plan import cells
from cudamatrix.plan.axes import check_axis, check_pattern
from cudamatrix.plan.jobs import job_of
from cudamatrix.plan.selection import Selection
from cudamatrix.trials import variants

_GUESSES = ("none", "path", "cuda-home")  # reporters seldom list their variables
_NO_ISOLATION = re.compile(r"[ \t]+--no-(build-)?isolation(?![\w-])")
_ISOLATED = re.compile(
    r"pip-build-env-|builds-v\d|Installing build dependencies|Getting requirements to build"
)


@dataclass(frozen=True)
class Round:
    """The builds in one environment. It needs one toolkit, so no round waits for another's download."""

    jobs: Sequence[Job]
    notes: Notes
    guess: str = "none"  # built-in hints, under the reporter's variables
    damage: Damage | None = None
    isolated: bool = False  # --no-build-isolation was dropped from the commands


@dataclass(frozen=True)
class ReproPlan:
    rounds: Sequence[Round]
    notes: Notes  # true of every round


def planned_jobs(matrix: Matrix, profile: str | None, selection: Selection, fidelity: Fidelity) -> list[Job]:
    """A job for each build, CMake and optional axes. The selectors wait until the report has had its say."""
    patterns = selection.patterns()
    for axis in patterns:
        check_axis(matrix, axis)
        for pattern in patterns[axis]:
            check_pattern(matrix, axis, pattern)
    builds = Selection(patterns.get("build", ()))
    planned = cells.plan(matrix, profile=profile, selection=builds, fidelity=fidelity)
    distinct = {(cell.build, cell.cmake, cell.optional): cell for cell in planned.cells}
    return [job_of(matrix, cell, planned.producers, fidelity) for cell in distinct.values()]


def shows_isolation(report: str) -> bool:
    return bool(_ISOLATED.search(report))


def plan_rounds(
    diagnosis: Diagnosis,
    platform: str,
    planned: Sequence[Job],
    patterns: Patterns,
    isolated: bool = False,
) -> ReproPlan:
    """`planned` are the matrix's jobs, of which the build, CMake and the optional axes count."""
    notes = _platform_notes(diagnosis, platform)
    builds = as_reported(_builds(planned, platform, diagnosis), diagnosis, patterns, notes)
    stated = _variables(diagnosis, notes)
    whole = []
    for machine in machines(diagnosis, tables.platforms()[platform], planned[0].fidelity):
        whole.append(_on_machine(builds, machine, patterns))

    def possible(environment: Round) -> Round:
        jobs = [job for job in environment.jobs if _is_selected(job, patterns)]
        return replace(environment, jobs=[job for job in jobs if variants.can_exist(job)])

    def nearest(variations: Iterator[Round]) -> list[Round]:
        return [each for each in map(possible, variations) if each.jobs][:1]

    first: list[Round] = []
    last: list[Round] = []
    for damage in damages(diagnosis):
        damaged = nearest(_damaged(each, damage) for each in whole)
        (first if damage.shown else last).extend(damaged)
    if diagnosis.causes[0].id == "build-isolation":
        first += nearest(map(_isolated, whole))
    elif isolated:  # which is then seldom the fault, and may fetch another PyTorch
        last = nearest(map(_isolated, whole)) + last

    rounds: list[Round] = []
    for environment in map(possible, [*first, *whole, *last]):
        for each in _hinted(environment, stated, patterns):
            if each.jobs and not any(_is_repeat(each, earlier) for earlier in rounds):
                rounds.append(each)
    return ReproPlan(rounds, notes)


def _is_repeat(one: Round, other: Round) -> bool:
    """Two guesses are the same where the report sets what they would."""

    def unlabelled(environment: Round) -> list[Job]:
        return [variants.with_value(job, "hints", "") for job in environment.jobs]

    return unlabelled(one) == unlabelled(other)


def _platform_notes(diagnosis: Diagnosis, name: str) -> Notes:
    facts, platform = diagnosis.facts, tables.platforms()[name]
    if facts.os not in (None, name, platform.system) or facts.arch not in (None, platform.arch):
        return Notes(unmatched=[f"{' '.join(filter(None, (facts.os, facts.arch)))}: used {name}"])
    return Notes(assumed=[] if facts.os else [f"the OS is {name}"])


def _builds(planned: Sequence[Job], platform: str, diagnosis: Diagnosis) -> list[Job]:
    """Those that can reach the reported stage come first."""
    jobs = []
    for job in planned:
        cell = replace(job.cell, platform=platform, toolkit="", hints="", skip=None, excluded=False)
        jobs.append(replace(job, cell=cell, hints={}))
    at_run_time = any(symptom.stage == "check" for symptom in diagnosis.symptoms[:1])
    return sorted(jobs, key=lambda job: bool(job.build.from_) != at_run_time)


def _variables(diagnosis: Diagnosis, notes: Notes) -> dict[str, str]:
    clues = diagnosis.clues
    stated, refused = reported.variables({**clues.implied_env, **diagnosis.facts.env}, clues.root)
    if clues.gpu_arch:
        architecture, _ = reported.variables({"CUDAARCHS": clues.gpu_arch.rpartition("_")[2]}, None)
        stated = architecture | stated
    notes.assumed += [
        f"{name} is as the error's path implies" for name in clues.implied_env if name in stated
    ]
    notes.unmatched += [f"{name}: not set, since it is no plain CUDA path or value" for name in refused]
    return stated


def _on_machine(builds: Sequence[Job], machine: Machine, patterns: Patterns) -> Round:
    compiler = None if "compiler" in patterns else machine.compiler
    jobs: list[Job] = []
    for build in builds:
        job = with_compiler(variants.with_toolkit(build, machine.toolkit), compiler)
        if job not in jobs:
            jobs.append(job)
    return Round(jobs, machine.notes)


def _is_selected(job: Job, patterns: Patterns) -> bool:
    return matches(patterns.get("toolkit"), reported.base_of(job.toolkit.name), job.toolkit.release)


def _damaged(environment: Round, damage: Damage) -> Round:
    jobs = list(filter(None, map(damage.applied, environment.jobs)))
    notes = Notes() if damage.toolkit else environment.notes
    return Round(jobs, notes, damage=damage)


def _isolated(environment: Round) -> Round:
    jobs = []
    for job in environment.jobs:
        run = [_NO_ISOLATION.sub("", command) for command in job.build.run]
        if run != job.build.run:
            jobs.append(variants.with_build(job, run=run))
    return replace(environment, jobs=jobs, isolated=True)


def _hinted(environment: Round, stated: Mapping[str, str], patterns: Patterns) -> Iterator[Round]:
    has_no_toolkit = environment.damage and environment.damage.toolkit
    guesses = [guess for guess in _GUESSES if matches(patterns.get("hints"), guess)]
    for guess in guesses[:1] if has_no_toolkit else guesses:
        hints = {**tables.hints()[guess], **stated}
        label = reported.hints_label(guess) if stated else guess
        jobs = [replace(variants.with_value(job, "hints", label), hints=hints) for job in environment.jobs]
        yield replace(environment, jobs=jobs, guess=guess)
