"""Searches for the smallest changes to a failing cell's variables that make it pass."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from cudamatrix.catalogue import tables
from cudamatrix.commands.why import remedies
from cudamatrix.model.job import Job
from cudamatrix.model.results import Result
from cudamatrix.runner.cells import Finished
from cudamatrix.trials import variants
from cudamatrix.trials.runner import Trials, builds_cuda

_ONE_VARIABLE = ("path", "cuda-home", "cuda-path", "toolkit-root")
_HINTS = ("none", *_ONE_VARIABLE, "library-path")  # nobody would advise setting all that NVIDIA's image does
_ROUNDS = 5  # fixing one failure often uncovers the next
_TRIALS_A_ROUND = 16
_WHEELHOUSE = ("PIP_NO_INDEX", "PIP_FIND_LINKS", "UV_OFFLINE", "UV_FIND_LINKS")


@dataclass(frozen=True)
class Fix:
    hints: str
    env: Mapping[str, str]  # each variable that differs from the failing cell's, in full
    unset: tuple[str, ...]  # those that the failing cell had and this one has not

    @property
    def size(self) -> int:
        return len(self.env) + len(self.unset)

    def holds(self, other: "Fix") -> bool:
        return other.env.items() <= self.env.items() and set(other.unset) <= set(self.unset)


@dataclass(frozen=True)
class Search:
    fixes: Sequence[Fix] = ()  # smallest first
    tried: int = 0  # settings
    driver_stub: bool = False  # the pass needed a stand-in for the driver, besides any of the fixes


def find_fixes(trials: Trials, failed: Finished) -> Search:
    """What the failure suggests comes first. The search goes on from each new failure."""
    tried, seen = [failed.job], {_symptom(failed.result)}
    suggested, others = list(_suggested(failed)), [*_other_hints(failed), *_additions(failed)]
    for _ in range(_ROUNDS):
        jobs = _untried(suggested, tried)
        if not jobs:
            jobs, others = _untried(others, tried), []
        if not jobs:
            break
        tried += jobs
        done = trials.run_all(jobs)
        passed = [each for each in done if builds_cuda(each.result)]
        if passed:
            return _conclusion(trials, failed, passed, len(tried) - 1)
        suggested = []
        for each in done:
            if each.result.outcome == "fail" and _symptom(each.result) not in seen:
                seen.add(_symptom(each.result))
                suggested += _suggested(each)
                others += _additions(each)
    return Search(tried=len(tried) - 1)


def _symptom(result: Result) -> tuple[str | None, ...]:
    return result.stage, result.cause, result.missing, *remedies.unloaded(result)


def _untried(candidates: Iterable[Job], tried: Sequence[Job]) -> list[Job]:
    """Two hints of different names may set the same variables."""
    known = [(job.hints, job.build.driver_stub) for job in tried]
    fresh = []
    for job in candidates:
        if (job.hints, job.build.driver_stub) not in known:
            known.append((job.hints, job.build.driver_stub))
            fresh.append(job)
    return fresh[:_TRIALS_A_ROUND]


def _suggested(failed: Finished) -> Iterator[Job]:
    if remedies.lacks_only_driver(failed.result):
        yield variants.with_build(failed.job, driver_stub=True)
    yield from _located(failed, first=True)


def _hints_may_help(failed: Finished) -> bool:
    """With two toolkits, they decide which version the build gets."""
    return remedies.remedy_for(failed.result).hints or bool(failed.job.toolkit.beside)


def _other_hints(failed: Finished) -> Iterator[Job]:
    """Each of the built-in hints, in place of the cell's own."""
    if not _hints_may_help(failed):
        return
    job = failed.job
    unhinted = {name: value for name, value in failed.build_env().env.items() if name not in job.hints}
    for name in _HINTS:
        bare = replace(variants.with_value(job, "hints", name), hints={})
        yield _setting(bare, tables.hints()[name], job.build.env | unhinted)


def _additions(failed: Finished) -> Iterator[Job]:
    """The cell's own hints, and more."""
    yield from _located(failed, first=False)
    settings = list(remedies.remedy_for(failed.result).env)
    if failed.job.hints and _hints_may_help(failed):
        settings += [tables.hints()[name] for name in _ONE_VARIABLE]
    for setting in settings:
        yield _setting(failed.job, setting, failed.build_env().env)


def _located(failed: Finished, *, first: bool) -> Iterator[Job]:
    build_env, platform = failed.build_env(), tables.platform_of(failed.job.cell.platform)
    for setting in remedies.located(failed.result, build_env.files or (), platform.spell, first=first):
        yield _setting(failed.job, setting, build_env.env)


def _setting(job: Job, setting: Mapping[str, str], env: Mapping[str, str]) -> Job:
    """`env` is what the job's variables hold without the setting."""
    platform = tables.platform_of(job.cell.platform)
    hints = dict(job.hints)
    for name, value in setting.items():
        if "{PATH}" not in value:
            before = env.get(platform.variables.get(name, name))
            hints[name] = remedies.combined(name, value, before, platform.separator)
        elif hints.get(name) != value:
            hints[name] = value.replace("{PATH}", hints.get(name, "{PATH}"))
    return replace(job, hints=hints)


def _conclusion(trials: Trials, failed: Finished, passed: Sequence[Finished], tried: int) -> Search:
    as_before = [each for each in passed if each.job.build.driver_stub == failed.job.build.driver_stub]
    fixes = [
        _difference(failed, _without_needless_variables(trials, failed.job, each))
        for each in as_before or passed
    ]
    return Search(_smallest(fixes), tried, driver_stub=not as_before)


def _without_needless_variables(trials: Trials, original: Job, passed: Finished) -> Finished:
    """Takes back each changed variable that the pass turns out not to need."""
    changed = [name for name, value in passed.job.hints.items() if original.hints.get(name) != value]
    if len(changed) < 2:
        return passed
    for name in changed:
        hints = dict(passed.job.hints)
        del hints[name]
        if name in original.hints:
            hints[name] = original.hints[name]
        (trial,) = trials.run_all([replace(original, hints=hints, build=passed.job.build)])
        if builds_cuda(trial.result):
            passed = trial
    return passed


def _difference(failed: Finished, passed: Finished) -> Fix:
    before, after = failed.build_env().env, passed.build_env().env
    changed = {name: value for name, value in after.items() if before.get(name) != value}
    # The runner adds these when it fetches a requirement, which is no part of the fix.
    changed = {name: value for name, value in changed.items() if name not in _WHEELHOUSE}
    return Fix(passed.job.cell.hints, changed, tuple(sorted(before.keys() - after.keys())))


def _smallest(fixes: Sequence[Fix]) -> list[Fix]:
    """Without repeats, and without a fix that holds a smaller one."""
    kept: list[Fix] = []
    for fix in sorted(fixes, key=lambda fix: fix.size):
        if fix.size and not any(fix.holds(smaller) for smaller in kept):
            kept.append(fix)
    return kept
