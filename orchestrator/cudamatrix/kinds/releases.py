"""Asks a kind's sources what KIND-latest means, or a version that the catalogue does not have."""

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from cudamatrix.catalogue import tables
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.cell import LATEST, Release
from cudamatrix.model.errors import InfrastructureError, NotPublishedError
from cudamatrix.text import listed
from cudamatrix.versions import numbers

if TYPE_CHECKING:
    from cudamatrix.fetch.cuda_releases import Source

_SHOWN = 5  # of the newest releases, in a message


def look_up(downloads: DownloadCache, wanted: str, sources: Sequence["Source"]) -> Release:
    """The newest that any source has. Each must answer, since the one that does not may have a newer."""

    def ask() -> dict[str, Any]:
        holders: dict[str, Source] = {}
        for source in sources:
            for name in _releases_of(source):
                holders.setdefault(name, source)
        published = sorted(holders, key=numbers)
        matching = [name for name in published if wanted == LATEST or f"{name}.".startswith(f"{wanted}.")]
        if not matching:
            raise NotPublishedError(
                f"there is no CUDA {wanted} in {listed([source.title for source in sources], 'or')}",
                f"The newest releases there are {listed(published[-_SHOWN:])}.",
            )
        name = matching[-1]
        if name in tables.releases():
            return asdict(tables.releases()[name])
        return asdict(replace(holders[name].read(name), earlier=published[: published.index(name)]))

    return Release(**downloads.pinned(("CUDA release", wanted, [each.key for each in sources]), ask))


def _releases_of(source: "Source") -> list[str]:
    names = [name for name in source.releases() if re.fullmatch(r"\d+\.\d+\.\d+", name)]
    if not names:
        raise InfrastructureError(
            f"{source.title} lists no release of cuda-toolkit",
            "Check the mirror. `cudamatrix doctor` checks each download source.",
        )
    return names
