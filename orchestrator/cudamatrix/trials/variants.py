"""A job with one thing changed: an axis, its toolkit's release, or a key of its build. Pure."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from cudamatrix import kinds
from cudamatrix.model.axes import AXES
from cudamatrix.model.cell import Toolkit
from cudamatrix.model.job import Job
from cudamatrix.plan.expansion import skip_reason
from cudamatrix.plan.producers import effective_value
from cudamatrix.versions import numbers

Change = Mapping[str, str]  # such as {"toolkit": "12.8"}
Candidates = Iterator[tuple[Change, Job]]
USUAL_DEVICE = "sm_86"  # every toolkit from 11.1 on compiles for it
_CXX = "-name cc1plus -o -name 'c++' -o -name '*g++' -o -name '*g++-[0-9]*'"
_C = "-name cc -o -name '*gcc' -o -name '*gcc-[0-9]*'"
REMOVE_COMPILERS = {
    "the C++ compiler": rf"find /usr /opt -xdev ! -type d \( {_CXX} \) -delete",
    "the C and C++ compilers": rf"find /usr /opt -xdev ! -type d \( {_CXX} -o {_C} \) -delete",
}


def with_value(job: Job, axis: str, value: str) -> Job:
    """For an axis whose value is all that there is to it, so neither the toolkit nor the hints."""
    if axis in AXES:
        return replace(job, cell=replace(job.cell, **{axis: value}))  # type: ignore[arg-type]
    optional = sorted({**job.cell.axes, axis: value}.items())
    return replace(job, cell=replace(job.cell, optional=tuple(optional)))


def changed(job: Job, axis: str, value: str) -> tuple[Change, Job]:
    return {axis: value}, with_value(job, axis, value)


def with_build(job: Job, **keys: object) -> Job:
    return replace(job, build=job.build.model_copy(update=keys))


def with_toolkit(job: Job, toolkit: Toolkit) -> Job:
    return replace(job, toolkit=toolkit, cell=replace(job.cell, toolkit=toolkit.name))


def with_release(job: Job, version: str) -> Job:
    """The same kind of install, of another version."""
    toolkit = replace(job.toolkit, wanted=None, read=None)
    is_plain = toolkit == Toolkit(toolkit.name, toolkit.kind, toolkit.release)
    name = f"{toolkit.kind}-{version}" if is_plain else f"{toolkit.name}+{version}"
    release = kinds.get(toolkit.kind).versions.get(version)
    wanted = None if release else version  # one that the catalogue lacks is read when the job runs
    return with_toolkit(
        job, replace(toolkit, name=name, release=release or version, wanted=wanted, sha256=None)
    )


def without_compilers(job: Job, which: str) -> Job:
    """`which` is a key of REMOVE_COMPILERS. That goes last, since the project's own `setup` may compile."""
    return with_build(job, setup=[*job.build.setup, REMOVE_COMPILERS[which]])


def with_compilers_restored(job: Job) -> Job:
    setup = [command for command in job.build.setup if command not in REMOVE_COMPILERS.values()]
    return with_build(job, setup=setup)


def checked(job: Job) -> Job:
    """A skip if it cannot exist."""
    skip = skip_reason(job.cell, job.toolkit, job.build, job.fidelity)
    return replace(job, cell=replace(job.cell, skip=skip))


def paired(job: Job) -> Job:
    """With a producer that has followed the job along each axis that its `from` wants to be the same."""
    if not job.producer:
        return job
    producer = job.producer
    for axis in job.build.same_axes():
        value = effective_value(job.build, job.cell, axis)
        if value != effective_value(producer.build, producer.cell, axis):
            producer = with_value(producer, axis, value)
        if axis == "toolkit":
            producer = replace(producer, toolkit=job.toolkit)
        elif axis == "hints":
            producer = replace(producer, hints=job.hints)
    if producer != job.producer:
        producer = checked(producer)
    return replace(job, producer=paired(producer))


def can_exist(job: Job) -> bool:
    return not checked(job).cell.skip


def releases(job: Job) -> list[Job]:
    """The job on each release of its kind that can be installed, oldest first."""
    versions = kinds.get(job.toolkit.kind).versions_to_try(job.toolkit, job.fidelity)
    jobs = [with_release(job, version) for version in versions]
    jobs += _leading_to(job, max((numbers(version)[:2] for version in versions), default=None))
    possible = [each for each in jobs if can_exist(each)]
    return sorted(possible, key=lambda each: numbers(each.toolkit.release or ""))


def _leading_to(job: Job, last_tried: tuple[int, ...] | None) -> list[Job]:
    """For a toolkit such as KIND-latest, that is newer than any usually tried: the series between, and it."""
    own, read = numbers(job.toolkit.series), job.toolkit.read
    if not last_tried or (own <= last_tried and not read):
        return []
    # Only the toolkit's source knows the series that came after the catalogue's last.
    versions = {numbers(release)[:2]: release for release in (read.earlier if read else ())}
    versions |= {numbers(series): series for series in kinds.get(job.toolkit.kind).series}
    between = [version for series, version in versions.items() if last_tried < series < own]
    return [*(with_release(job, version) for version in between), job]


def by_series(job: Job) -> dict[str, Job]:
    """One of `releases` for each series: the one that KIND-X.Y means, where that can be installed."""
    meant = kinds.get(job.toolkit.kind).versions
    jobs: dict[str, Job] = {}
    for each in releases(job):
        series = each.toolkit.series
        if series not in jobs or each.toolkit.release == meant.get(series):
            jobs[series] = each
    return jobs


def major(version: str) -> str:
    return version.partition(".")[0]


def distance(series: str, wanted: str) -> tuple[int, int, int]:
    """Any series of the same major version is nearer than one of another. Of two as near, the older."""
    own_major, own_minor = numbers(series)
    wanted_major, wanted_minor = (*numbers(wanted), 0)[:2]
    majors = own_major - wanted_major
    return abs(majors), abs(100 * majors + own_minor - wanted_minor), own_minor
