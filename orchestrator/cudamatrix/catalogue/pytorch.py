"""PyTorch's releases, for what works with no network. scripts/refresh_catalogue.py writes pytorch.json."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cudamatrix.versions import numbers

TABLE = Path(__file__).with_name("pytorch.json")


@dataclass(frozen=True)
class Release:
    """On x86-64 Linux."""

    version: str  # the last patch of its series
    default: str  # the CUDA series of the wheel on the package index
    cuda: Sequence[str]  # that one, and those that PyTorch's own index is known to have
    python: Sequence[str]  # the oldest and the newest for which it and its companions have wheels
    companions: Mapping[str, str]  # the releases of torchvision and torchaudio that require this one

    @property
    def series(self) -> str:
        return ".".join(self.version.split(".")[:2])


@cache
def releases() -> list[Release]:
    """Oldest first."""
    return [Release(version, **row) for version, row in json.loads(TABLE.read_bytes()).items()]


def release_of(version: str) -> Release | None:
    """The one of the same series."""
    return next((each for each in releases() if numbers(each.version)[:2] == numbers(version)[:2]), None)
