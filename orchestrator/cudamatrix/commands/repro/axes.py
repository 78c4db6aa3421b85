"""Gives a matrix's cells the reporter's CMake, Python, PyTorch, GPU and compiler. Pure."""

import re
from collections.abc import Iterator, Mapping, Sequence

from cudamatrix.axes.compiler import compiler_for
from cudamatrix.catalogue import pytorch, tables
from cudamatrix.commands.repro.notes import Notes
from cudamatrix.diagnose.history import capability_of
from cudamatrix.diagnose.report import Diagnosis
from cudamatrix.model.axes import ABSENT, AXES, all_axes, axis_named
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import When
from cudamatrix.patterns import matches
from cudamatrix.trials import variants
from cudamatrix.trials.variants import major
from cudamatrix.versions import numbers

Patterns = Mapping[str, Sequence[str]]  # the selectors, by axis
_RUNS_PYTHON = re.compile(r"\b(python|pip|uv|maturin|pytest)")
_OLDEST_PYTHON = "3.9"
_SEES_NO_GPU = ("no-gpu", "no-device", "built-without", "driver-mismatch")


def as_reported(jobs: Sequence[Job], diagnosis: Diagnosis, patterns: Patterns, notes: Notes) -> list[Job]:
    """The report outranks the matrix, and a selector outranks both."""
    kept: list[Job] = []
    for job in jobs:
        for axis, value in _reported_values(job, diagnosis, notes):
            if value and (axis in AXES or matches(patterns.get(axis), value, _version(value))):
                job = variants.with_value(job, axis, value)
        selected = _selected(job, patterns)
        if selected and selected not in kept:
            kept.append(selected)
    # Each Python and PyTorch is a download, and seldom what a failure turns on.
    is_about_torch = diagnosis.causes[0].id.startswith("torch-")
    for axis in ("python",) if is_about_torch else ("python", "torch"):
        kept = _first_value(kept, axis, notes)
    return kept


def _version(value: str) -> str | None:
    return value if value[:1].isdigit() else None


def _selected(job: Job, patterns: Patterns) -> Job | None:
    for axis, wanted in patterns.items():
        if axis in ("platform", "toolkit", "hints"):  # not chosen yet
            continue
        value = job.cell.value(axis)
        if matches(wanted, value, _version(value)):
            continue
        if not (axis in all_axes() and axis_named(axis).has_form(wanted[0])):
            return None
        job = variants.with_value(job, axis, wanted[0])
    return job


def _first_value(jobs: Sequence[Job], axis: str, notes: Notes) -> list[Job]:
    first: dict[str, str] = {}
    kept = []
    for job in jobs:
        value = first.setdefault(job.cell.build, job.cell.value(axis))
        if value == job.cell.value(axis):
            kept.append(job)
        else:
            notes.assumed.append(f"{axis_named(axis).title} is {value}, the first in the matrix")
    return kept


def _reported_values(job: Job, diagnosis: Diagnosis, notes: Notes) -> Iterator[tuple[str, str | None]]:
    if diagnosis.facts.cmake and job.cell.cmake != ABSENT:
        yield "cmake", _cmake(diagnosis.facts.cmake, notes)
    if tables.platform_of(job.cell.platform).system == "linux":
        yield "python", _python(job, diagnosis.facts.python, notes)
        if not job.installation:  # whose PyTorch was looked up in the index
            yield "torch", _torch(job, diagnosis, notes)
        yield "device", _device(job, diagnosis)


def _cmake(version: str, notes: Notes) -> str:
    """Of the same series and no newer, if there is one: a newer patch may have the fix."""
    wanted, known = numbers(version), tables.cmake_versions()
    no_newer = [each for each in known if numbers(each)[: len(wanted)] <= wanted]
    series = [each for each in known if numbers(each)[:2] == wanted[:2]]
    nearest = no_newer[-1] if no_newer else known[0]
    if series and nearest not in series:
        nearest = series[0]
    if numbers(nearest)[: len(wanted)] != wanted:
        notes.unmatched.append(f"CMake {version}: used {nearest}, the nearest that is published as a wheel")
    return nearest


def _commands(job: Job) -> str:
    return "\n".join([*job.build.setup, *job.build.run, *job.build.check])


def nearest_python(version: str | None, notes: Notes) -> str:
    default = tables.platform_of(None).python
    series = ".".join((version or default).split(".")[:2])
    if not version:
        notes.assumed.append(f"Python is {default}")
    elif not axis_named("python").has_form(series):
        notes.unmatched.append(f"Python {version}: used {_OLDEST_PYTHON}, the oldest that a cell can have")
        return _OLDEST_PYTHON
    return series


def _python(job: Job, version: str | None, notes: Notes) -> str | None:
    if not version or not (job.python or job.torch or _RUNS_PYTHON.search(_commands(job))):
        return None
    series = nearest_python(version, notes)
    if series == (job.python or tables.platform_of(job.cell.platform).python):
        return None
    if isinstance(job.build.from_, When) and "python" not in job.build.same_axes():
        notes.unmatched.append(f"Python {version}: {job.cell.build} keeps its own, to suit what it installs")
        return None
    return series


def _torch(job: Job, diagnosis: Diagnosis, notes: Notes) -> str | None:
    facts = diagnosis.facts
    # There is no toolkit of CUDA 10.
    built_for = {each.series: each.default for each in pytorch.releases() if numbers(each.default) >= (11,)}
    if not job.torch:
        if facts.torch and "torch" in " ".join([_commands(job), *job.build.requires]):
            notes.unmatched.append(f"PyTorch {facts.torch}: {job.cell.build} has no torch axis")
        return None
    release = ".".join(map(str, numbers((facts.torch or "0").partition("+")[0])[:3]))
    stated = release if axis_named("torch").has_form(release) else None
    cuda = facts.torch_cuda
    if not cuda:
        return stated
    # PyTorch's own index has each release for several CUDAs, and PyPI for one. A mismatch turns on the CUDA.
    on_pypi = built_for.get(".".join(release.split(".")[:2]), cuda)
    is_mismatch = any(symptom.kind == "torch" for symptom in diagnosis.symptoms)
    if stated and (major(on_pypi) == major(cuda) or not is_mismatch):
        return stated
    nearest: str = min(reversed(built_for), key=lambda each: variants.distance(built_for[each], cuda))
    if stated:
        notes.unmatched.append(f"PyTorch {stated} for CUDA {cuda}: used {nearest}, for {built_for[nearest]}")
    else:
        notes.assumed.append(f"PyTorch is {nearest}, which is built for CUDA {built_for[nearest]}")
    return nearest


def _device(job: Job, diagnosis: Diagnosis) -> str | None:
    for symptom in diagnosis.symptoms[:1]:
        # The machine may well have a GPU, but this build ran where it had neither that nor the driver.
        if symptom.kind in _SEES_NO_GPU or symptom.missing == "cuda":
            return ABSENT if job.device else None
    capability = capability_of(diagnosis.facts.gpu)
    if not capability and (job.device or job.torch):
        capability = (diagnosis.clues.gpu_arch or "").rpartition("_")[2]
    device = f"sm_{(capability or '').replace('.', '').rstrip('af')}"
    return device if axis_named("device").has_form(device) and device != job.device else None


def with_compiler(job: Job, compiler: str | None) -> Job:
    """Left as it is where it has that compiler anyway, so that its id stays the matrix's."""
    if not compiler:
        return job
    platform = tables.platform_of(job.cell.platform)
    own = compiler_for(platform, job.toolkit, job.compiler)
    if own == compiler_for(platform, job.toolkit, compiler):
        return job
    return variants.with_value(job, "compiler", compiler)
