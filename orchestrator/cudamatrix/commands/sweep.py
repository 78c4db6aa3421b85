"""One cell over the values of an axis: every one, or as few as find the first bad release."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from cudamatrix import axes
from cudamatrix.axes.protocol import SweepRequest
from cudamatrix.catalogue import tables
from cudamatrix.commands.first_bad import Verdict, narrow, step_back
from cudamatrix.model.axes import ABSENT, NIGHTLY, axis_named
from cudamatrix.model.errors import InputError
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Matrix, Profile
from cudamatrix.model.results import TORCH_MISMATCH, Result
from cudamatrix.patterns import matches
from cudamatrix.plan.axes import check_axis, check_value, product_of
from cudamatrix.plan.jobs import job_of
from cudamatrix.plan.toolkits import toolkit_of
from cudamatrix.report.changes import release_lines
from cudamatrix.results.change import releases_between
from cudamatrix.trials import variants
from cudamatrix.trials.runner import Trials, builds_cuda

_TORCHES_UNASKED = 3
_GB_A_TORCH = 7


@dataclass(frozen=True)
class Point:
    version: str  # the axis's value
    outcome: str
    stage: str | None
    cause: str | None


@dataclass(frozen=True)
class Break:
    """What a search between two releases found. With no `first_bad`, the newer one does not fail."""

    first_bad: str | None
    last_good: str | None = None  # None if no release that was tried passes
    undecided: Sequence[str] = ()  # between the two
    also_changed: Sequence[str] = ()  # sentences on the other axes' releases that differ between the two


@dataclass(frozen=True)
class Sweep:
    start: Point
    changes: Sequence[Point]  # each the first version with a new outcome
    tried: Sequence[Point]
    remarks: dict[str, str]  # by version: a skip's reason, or a pass's warnings
    found: Break | None = None  # of a search


def check_request(matrix: Matrix, axis: str, specifier: str | None, bounds: Sequence[str] = ()) -> None:
    """Before the engine is asked for anything. `bounds` are those of --good and --bad that were given."""
    check_axis(matrix, axis)
    if axis == "build":
        raise InputError("--axis build: a sweep varies the machine", "`cudamatrix run` compares builds.")
    if specifier and not axis_named(axis).versioned:
        raise InputError(f"--range needs versions, and {axis} has none", "Leave --range out.")
    try:
        SpecifierSet(specifier or "")
    except InvalidSpecifier:
        advice = "Write it as in '>=3.30,<4.1'."
        raise InputError(f"--range {specifier!r} is not a version specifier", advice) from None
    if bounds:
        _check_bounds(matrix, axis, specifier, bounds)


def _check_bounds(matrix: Matrix, axis: str, specifier: str | None, bounds: Sequence[str]) -> None:
    if specifier:
        raise InputError(
            "--range builds every release, and --good and --bad search", "Give one or the other."
        )
    if not axis_named(axis).versioned:
        raise InputError(f"--good and --bad need versions, and {axis} has none", "Leave them out.")
    for bound in bounds:
        try:
            _version(bound)
        except InvalidVersion:
            advice = "Give a number, as in the `resolved` of a cell's result."
            raise InputError(f"{bound!r} is not a version", advice) from None
        if axis != "toolkit":
            check_value(matrix, axis, bound)
    if len(bounds) == 2 and _version(bounds[0]) >= _version(bounds[1]):
        raise InputError(f"--good {bounds[0]} is not older than --bad {bounds[1]}", "Use --range for that.")


def sweep(
    trials: Trials, job: Job, axis: str, specifier: str | None, profile: Profile | None = None
) -> Sweep:
    """Builds every value, since a regression can be one patch wide."""
    jobs = _jobs(trials, job, axis, profile, nightlies=".dev" in (specifier or ""))
    if not jobs:
        raise InputError(f"{job.cell.id} can have no other {axis}", "Sweep another axis, or another cell.")
    chosen = {value: each for value, each in jobs.items() if matches(specifier, value, value)}
    if not chosen:
        raise InputError(f"no {axis} release is in the range {specifier!r}", f"There are: {', '.join(jobs)}.")
    if axis == "torch":
        if not specifier and len(chosen) > _TORCHES_UNASKED:
            raise InputError(
                f"there are {len(chosen)} releases of PyTorch, and each takes up to {_GB_A_TORCH} GB of disk",
                f"Search back from one that fails with --bad {list(chosen)[-1]}, or choose with --range, "
                f"such as '>={list(chosen)[-2]}'. There are: {', '.join(chosen)}.",
            )
        trials.note(f"Each PyTorch takes up to {_GB_A_TORCH} GB of disk. This sweep has {len(chosen)}.")
    results = _build(trials, list(chosen.values()), axis)
    return _answer(job, axis, dict(zip(chosen, results, strict=True)))


def search(trials: Trials, job: Job, axis: str, good: str | None, bad: str | None) -> Sweep:
    """Finds the first release that fails as `bad` does, which is by default the cell's own."""
    newest = bad or job.cell.value(axis)
    return _Search(trials, job, axis, nightlies=".dev" in newest or newest.startswith(NIGHTLY)).run(good, bad)


class _Search:
    def __init__(self, trials: Trials, job: Job, axis: str, *, nightlies: bool) -> None:
        self._trials, self._job, self._axis = trials, job, axis
        self._jobs = _jobs(trials, job, axis, None, nightlies=nightlies)
        self._results: dict[str, Result] = {}
        self._cause: str | None = None
        self._bad_passes = False  # by leaving CUDA out

    def run(self, good: str | None, bad: str | None) -> Sweep:
        good = good and self._listed_as(good)
        bad = self._listed_as(bad) if bad else self._own_version()
        if good and _version(good) >= _version(bad):
            raise InputError(
                f"--good {good} is not older than {bad}", "Name a release that fails with --bad."
            )
        failure = self._result(bad)
        if failure.outcome == "skip":
            raise InputError(f"{self._axis} {bad} cannot be tried: {failure.reason}")
        found = Break(None)
        if not builds_cuda(failure):
            self._cause = failure.cause
            self._bad_passes = failure.outcome == "pass"
            found = self._find(good, bad)
        in_order = {version: self._results[version] for version in sorted(self._results, key=_version)}
        return replace(_answer(self._job, self._axis, in_order), found=found)

    def _find(self, good: str | None, bad: str) -> Break:
        if not good:
            good, bad = step_back(self._between(None, bad), bad, self._judge)
        good, bad = narrow(good, self._between(good, bad), bad, self._judge)
        # The good bound is built only now, and only if the search ended beside it: that saves a download.
        if not good or self._judge(good) is not Verdict.GOOD:
            return Break(good if good and self._judge(good) is Verdict.BAD else bad)
        if self._axis == "torch":
            good, bad = narrow(good, _earlier_patches(good, bad), bad, self._judge)
        before, after = self._results[str(good)], self._results[bad]
        others = [each for each in releases_between(before, after) if each.axis != self._axis]
        undecided = sorted((each for each in self._results if _is_between(each, good, bad)), key=_version)
        return Break(bad, good, undecided, release_lines(others))

    def _between(self, good: str | None, bad: str) -> list[str]:
        return [version for version in self._jobs if _is_between(version, good, bad)]

    def _listed_as(self, bound: str) -> str:
        """ "2.8" is its newest patch, as in a matrix."""
        meant = [version for version in self._jobs if matches(bound, version, version)]
        return meant[-1] if meant and bound not in meant else bound

    def _own_version(self) -> str:
        (result,) = _build(self._trials, [self._job], self._axis)
        version = result.version(self._axis)
        if not version:
            raise InputError(f"{self._job.cell.id} has no version of {self._axis}", "Name one with --bad.")
        self._results[version] = result
        return version

    def _result(self, version: str) -> Result:
        if version not in self._results:
            job = self._jobs.get(version) or self._unlisted(version)
            (self._results[version],) = _build(self._trials, [job], self._axis)
        return self._results[version]

    def _unlisted(self, version: str) -> Job:
        """A nightly, an earlier patch, or a toolkit that is newer than the catalogue."""
        if self._axis != "toolkit":
            return variants.checked(variants.with_value(self._job, self._axis, version))
        own = self._job.toolkit  # which may have its own root, or lack some components
        plain = toolkit_of(self._trials.matrix, f"{own.kind}-{version}")
        toolkit = replace(plain, root=own.root, without=own.without, beside=own.beside)
        return variants.checked(variants.with_toolkit(self._job, toolkit))

    def _judge(self, version: str) -> Verdict:
        result = self._result(version)
        # A pass without CUDA is a release from before the failure, unless it is what the search is for.
        if builds_cuda(result) or (result.outcome == "pass" and not self._bad_passes):
            return Verdict.GOOD
        is_alike = result.outcome != "skip" and result.cause == self._cause
        return Verdict.BAD if is_alike else Verdict.UNDECIDED


def _version(value: str) -> Version:
    """Without the t of a free-threaded Python, or the +cu126 of a PyTorch."""
    return Version(value.partition("+")[0].removesuffix("t"))


def _is_between(version: str, good: str | None, bad: str) -> bool:
    return _version(version) < _version(bad) and (not good or _version(good) < _version(version))


def _earlier_patches(good: str, bad: str) -> list[str]:
    """Only the newest patch of each PyTorch is listed, and a break mostly comes with the first."""
    parts = re.fullmatch(r"(\d+\.\d+)\.(\d+)(\+\w+)?", bad)
    patches = [f"{parts[1]}.{patch}{parts[3] or ''}" for patch in range(int(parts[2]))] if parts else []
    return [version for version in patches if _is_between(version, good, bad)]


def _build(trials: Trials, jobs: Sequence[Job], axis: str) -> list[Result]:
    results = [finished.result for finished in trials.run_all(jobs)]
    if axis != "torch":
        return results
    return [_with_fitting_toolkit(trials, job, result) for job, result in zip(jobs, results, strict=True)]


def _with_fitting_toolkit(trials: Trials, job: Job, result: Result) -> Result:
    """PyTorch refuses an nvcc of another major version than its own, which says nothing of the release."""
    wanted, have = result.resolved.torch_cuda, result.resolved.toolkit
    if builds_cuda(result) or not (wanted and have) or variants.major(wanted) == variants.major(have):
        return result
    others = variants.by_series(job) if job.toolkit.release and not job.toolkit.runfile else {}
    fitting = [series for series in others if variants.major(series) == variants.major(wanted)]
    if fitting:
        nearest = min(fitting, key=lambda series: variants.distance(series, wanted))
        trials.note(f"PyTorch {result.resolved.torch} is for CUDA {wanted}. Trying it with CUDA {nearest}.")
        return trials.run_all([others[nearest]])[0].result
    if result.cause != TORCH_MISMATCH:
        return result
    reason = f"it is built for CUDA {wanted}, and no such toolkit can take the place of {job.toolkit.name}"
    return result.model_copy(update={"outcome": "skip", "reason": reason, "stage": None, "cause": None})


def _answer(job: Job, axis: str, results: Mapping[str, Result]) -> Sweep:
    points, remarks = [], {}
    for value, result in results.items():
        points.append(Point(value, result.outcome, result.stage, result.cause))
        said = [result.reason] if result.reason else list(result.warnings)
        if axis == "torch" and result.toolkit != job.cell.toolkit:
            said.insert(0, f"on {result.toolkit}")
        if axis == "torch" and job.torch == "conda" and result.value(axis) != "conda":
            said.append("as a wheel, and not conda-forge's build")
        if said:
            remarks[value] = ", ".join(said)
    changes = [later for earlier, later in pairwise(points) if later.outcome != earlier.outcome]
    return Sweep(points[0], changes, points, remarks)


def _jobs(trials: Trials, job: Job, axis: str, profile: Profile | None, *, nightlies: bool) -> dict[str, Job]:
    if axis == "toolkit":
        if job.toolkit.runfile or not job.toolkit.release:
            advice = "Sweep a cell whose toolkit is KIND-VERSION."
            raise InputError(f"{job.toolkit.name} has one version only", advice)
        return {str(each.toolkit.release): each for each in variants.releases(job)}
    if axis in axes.registry() and axes.registry()[axis].releases:
        values = published_releases(trials, axis, job, nightlies)
        jobs = {value: variants.with_value(job, axis, value) for value in values}
        return {value: each for value, each in jobs.items() if variants.can_exist(each)}
    return _listed(trials, job, axis, profile)


def _listed(trials: Trials, job: Job, axis: str, profile: Profile | None) -> dict[str, Job]:
    """The matrix's values, in its order. The user wrote them, so one that cannot exist is shown as a skip."""
    values = product_of(trials.matrix, job.cell.build, profile).get(axis)
    if not values:
        advice = f"List them in [matrix] or in [build.{job.cell.build}]."
        raise InputError(f"the matrix has no values of {axis} for {job.cell.build}", advice)
    if axis == "platform" and job.cell.platform == ABSENT:
        return {}
    jobs = {}
    for value in values:
        cell = variants.with_value(job, axis, value).cell
        varied = replace(job_of(trials.matrix, cell, {}, job.fidelity), producer=job.producer)
        jobs[value] = variants.checked(varied)
    return jobs


def published_releases(trials: Trials, axis: str, job: Job, nightlies: bool) -> Sequence[str]:
    platform, releases = tables.platform_of(job.cell.platform), axes.registry()[axis].releases
    values = {name: job.setting(name) for name in axes.registry()}
    request = SweepRequest(platform, job.toolkit, values, trials.context.downloads, nightlies)
    return releases(request) if releases else ()
