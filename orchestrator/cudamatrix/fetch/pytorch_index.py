"""Which builds PyTorch's own index has. Each is a package index in a directory: cu126, or nightly/cu126.

The layout is that of s3_management/manage_v2.py in https://github.com/pytorch/test-infra.
"""

import re
from collections.abc import Iterable
from datetime import date, timedelta

from packaging.version import Version

from cudamatrix.fetch import index
from cudamatrix.fetch.index import Distribution
from cudamatrix.fetch.redaction import redacted
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.versions import numbers

# A nightly build may fail for some days. One that is further behind the others is no longer made.
_LONGEST_LAG = timedelta(days=14)
_ADVICE = "Check the address, and its login. CUDAMATRIX_PYTORCH_MIRROR names a mirror."


def label_of(series: str) -> str:
    return "cu" + series.replace(".", "")


def series_of(label: str | None) -> str | None:
    cuda = re.match(r"cu(\d+)(\d)", label or "")
    return f"{cuda[1]}.{cuda[2]}" if cuda else None


def address(channel: str) -> str:
    """For a message."""
    return redacted(index.pytorch_url(channel))


def wheels(channel: str) -> list[Distribution]:
    """Those of one build, for any Python and system."""
    listed = _listed(channel)
    if not listed:
        raise InfrastructureError(f"{address(channel)} lists no PyTorch", _ADVICE)
    return listed


def cuda_builds(parent: str, majors: Iterable[int]) -> dict[str, list[Distribution]]:
    """The wheels for each CUDA series, under "" or "nightly/". No page lists the directories."""
    builds = {}
    for major in sorted(set(majors)):
        for series in (f"{major}.{minor}" for minor in range(10)):
            if listed := _listed(parent + label_of(series)):
                builds[series] = listed
    if not builds:
        raise InfrastructureError(f"{address(parent)} lists no CUDA build of PyTorch", _ADVICE)
    return builds


def still_made(nightlies: dict[str, list[Distribution]]) -> list[str]:
    """The series that get a nightly. The last nightlies of another stay in its directory."""
    newest = {series: max(_date_of(wheel.version) for wheel in each) for series, each in nightlies.items()}
    today = max(newest.values())
    return [series for series, day in newest.items() if today - day <= _LONGEST_LAG]


def nearest(built: Iterable[str], series: str | None) -> str | None:
    """Of the toolkit's major version, as PyTorch requires: the newest that is no newer, else the oldest."""
    ordered = sorted(built, key=numbers)
    if series is None:
        return ordered[-1] if ordered else None
    same_major = [each for each in ordered if numbers(each)[0] == numbers(series)[0]]
    no_newer = [each for each in same_major if numbers(each) <= numbers(series)]
    return no_newer[-1] if no_newer else next(iter(same_major), None)


def _listed(channel: str) -> list[Distribution]:
    """Each page also has the wheels that lie in the directory above, which are other builds."""
    label = channel.rpartition("/")[2]
    return list(index.distributions("torch", lambda wheel: wheel.version.local == label, channel))


def _date_of(version: Version) -> date:
    number = version.dev or 0
    try:
        return date(number // 10_000, number // 100 % 100, number % 100)
    except ValueError:
        return date.min
