"""Changes to the machine that may cure a failure. remedies.toml names those for each cause."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cudamatrix import kinds
from cudamatrix.axes.compiler import compiler_for
from cudamatrix.catalogue import tables
from cudamatrix.commands.why import remedies
from cudamatrix.diagnose.facts import read_facts
from cudamatrix.diagnose.history import added_in, is_before, removed_in
from cudamatrix.model.axes import ABSENT, LATEST
from cudamatrix.model.cell import Toolkit
from cudamatrix.model.job import Job
from cudamatrix.runner.cells import Finished
from cudamatrix.trials import variants
from cudamatrix.trials.runner import Strategy, Trials
from cudamatrix.trials.variants import Candidates, changed, major

# The libraries whose number is CUDA's major version. cuFFT's, cuRAND's and others' are their own.
_NUMBERED_AS_CUDA = re.compile(r"lib(?:cudart|cublas|cublasLt|nvrtc|nvJitLink|cupti)\.so\.(\d+)")


def _newest_cmake(trials: Trials, failed: Finished) -> Candidates:
    newest = tables.cmake_versions()[-1]
    if failed.job.cell.cmake not in (ABSENT, LATEST) and failed.result.resolved.cmake != newest:
        yield changed(failed.job, "cmake", newest)


def _device(trials: Trials, failed: Finished) -> Candidates:
    if not failed.job.device:
        yield changed(failed.job, "device", variants.USUAL_DEVICE)


def _supported_compiler(trials: Trials, failed: Finished) -> Candidates:
    job = variants.with_compilers_restored(failed.job)
    if job.toolkit.image:
        return
    platform = tables.platform_of(job.cell.platform)
    supported = compiler_for(platform, job.toolkit, "supported")
    own = compiler_for(platform, job.toolkit, job.compiler)
    if supported and (supported != own or job != failed.job):
        yield changed(job, "compiler", f"gcc-{supported.major}")


def _matching_torch(trials: Trials, failed: Finished) -> Candidates:
    if failed.job.torch:
        yield changed(failed.job, "torch", "matching")


def _torch_of_producer(trials: Trials, failed: Finished) -> Candidates:
    producer = trials.producer(failed.job)
    built_with = producer and producer.resolved.torch
    if producer and built_with and built_with != failed.result.resolved.torch:
        is_own_index = "+" in producer.value("torch") or ".dev" in built_with
        yield changed(failed.job, "torch", built_with if is_own_index else built_with.partition("+")[0])


def _other_series(trials: Trials, failed: Finished) -> dict[str, Job]:
    """Oldest first. PyTorch refuses a toolkit of another major version than its own."""
    job, torch_cuda = failed.job, failed.result.resolved.torch_cuda
    others = variants.by_series(job)
    if len(others) == 1 and not job.toolkit.beside:
        # A distribution packages one version, so its users get another from NVIDIA.
        usual = Toolkit("", tables.rows("assumptions")["default"]["kinds"][0], None)
        on_path = replace(job, toolkit=usual, hints={**job.hints, **tables.hints()["path"]})
        others = variants.by_series(on_path)
    others.pop(job.toolkit.series, None)
    if torch_cuda and job.torch not in ("matching", "nightly", "conda"):  # which follow the toolkit
        return {series: each for series, each in others.items() if major(series) == major(torch_cuda)}
    return others


def _toolkits(jobs: Mapping[str, Job], chosen: Sequence[str]) -> Candidates:
    for series in chosen:
        yield {"toolkit": series}, jobs[series]


def _newest_of_each_major(trials: Trials, failed: Finished) -> Candidates:
    jobs, own = _other_series(trials, failed), failed.job.toolkit.series
    newest = {major(series): series for series in jobs}
    if is_before(newest.get(major(own)), own):
        del newest[major(own)]
    return _toolkits(jobs, list(newest.values()))


def _newer_toolkit(trials: Trials, failed: Finished) -> Candidates:
    jobs, own, missing = _other_series(trials, failed), failed.job.toolkit.series, failed.result.missing
    removed = removed_in(missing)
    if removed and not is_before(own, removed):
        return iter(())
    # "Requires CUDA 12.4" gives the version itself as the missing thing.
    least = missing if re.fullmatch(r"\d+(\.\d+)*", missing or "") else added_in(missing)
    newer = [series for series in jobs if is_before(own, series) and not is_before(series, least)]
    return _toolkits(jobs, _spread(newer))


def _older_toolkit(trials: Trials, failed: Finished) -> Candidates:
    jobs, own, missing = _other_series(trials, failed), failed.job.toolkit.series, failed.result.missing
    if is_before(own, added_in(missing)):
        return iter(())
    limit = removed_in(missing) or own
    older = [series for series in reversed(jobs) if is_before(series, own) and is_before(series, limit)]
    return _toolkits(jobs, _spread(older))


def _spread(nearest_first: Sequence[str]) -> list[str]:
    """The nearest of each major version, and the farthest. `sweep` is for trying them all."""
    nearest: dict[str, str] = {}
    for series in nearest_first:
        nearest.setdefault(major(series), series)
    return [*nearest.values(), *nearest_first[-1:]]


def _nearest_of_major(trials: Trials, failed: Finished, wanted: str | None) -> Candidates:
    jobs = _other_series(trials, failed)
    if wanted and wanted != failed.job.toolkit.series:
        same_major = [series for series in jobs if major(series) == major(wanted)]
        same_major.sort(key=lambda series: variants.distance(series, wanted))
        yield from _toolkits(jobs, same_major[:1])


def _toolkit_of_torch(trials: Trials, failed: Finished) -> Candidates:
    """Where `setup` or pip's isolation installed PyTorch, only the error says what it was built for."""
    named = read_facts(trials.log(failed.result)).torch_cuda
    return _nearest_of_major(trials, failed, named or failed.result.resolved.torch_cuda)


def _library_major(failed: Finished) -> str | None:
    for name in remedies.unloaded(failed.result):
        numbered = _NUMBERED_AS_CUDA.match(name)
        if numbered:
            return numbered[1]
    return None


def _toolkit_of_library(trials: Trials, failed: Finished) -> Candidates:
    wanted = _library_major(failed)
    if wanted and wanted != major(failed.job.toolkit.series):
        yield from _nearest_of_major(trials, failed, f"{wanted}.99")


def _whole_install(trials: Trials, failed: Finished) -> Candidates:
    job = failed.job
    if job.toolkit.without:
        change = {"components": ", ".join(job.toolkit.without)}
        job = replace(job, toolkit=replace(job.toolkit, without=()))
    elif not job.toolkit.release and not job.toolkit.image:
        usual = tables.rows("assumptions")["default"]
        kind = kinds.get(usual["kinds"][0])
        wanted = _library_major(failed) or major(failed.result.resolved.torch_cuda or "")
        series = usual["series_of_major"].get(wanted, usual["series"]["other"])
        toolkit = Toolkit(f"{kind.name}-{series}", kind.name, kind.versions[series])
        change, job = {"install": toolkit.name}, variants.with_toolkit(job, toolkit)
    else:
        return
    yield change, job
    if failed.result.stage != "check":  # NVIDIA's installers leave it to the user to put nvcc on PATH
        yield {**change, "hints": "path"}, replace(job, hints={**job.hints, **tables.hints()["path"]})


STRATEGIES: dict[str, Strategy] = {
    "newest-cmake": _newest_cmake,
    "device": _device,
    "supported-compiler": _supported_compiler,
    "matching-torch": _matching_torch,
    "torch-of-producer": _torch_of_producer,
    "newest-of-each-major": _newest_of_each_major,
    "newer-toolkit": _newer_toolkit,
    "older-toolkit": _older_toolkit,
    "toolkit-of-torch": _toolkit_of_torch,
    "toolkit-of-library": _toolkit_of_library,
    "whole-install": _whole_install,
}
