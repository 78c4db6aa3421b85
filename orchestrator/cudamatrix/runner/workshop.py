"""What a command that uses the engine opens first: the cache, a lease, the engine and a builder."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from cudamatrix.engine import housekeeping
from cudamatrix.engine.connection import Engine
from cudamatrix.engine.leases import lease
from cudamatrix.model.progress import Progress
from cudamatrix.provision.builder import Builder
from cudamatrix.provision.depot import Depot


@dataclass(frozen=True)
class Workshop:
    engine: Engine
    depot: Depot
    builder: Builder


def cache_folder() -> Path:
    return (
        Path(os.environ.get("CUDAMATRIX_CACHE") or platformdirs.user_cache_dir("cudamatrix"))
        .expanduser()
        .absolute()
    )


@contextmanager
def workshop(progress: Progress, *, refresh: bool = False) -> Iterator[Workshop]:
    with lease(cache_folder() / "leases") as owner:
        engine = Engine(owner)
        with housekeeping.attending(engine):
            # `clean` looks for runs after it has announced itself, so one of the two always sees the other.
            if housekeeping.others(engine, "clean", here=True):
                with progress.task("wait for `cudamatrix clean`"):
                    while housekeeping.others(engine, "clean", here=True):
                        time.sleep(0.5)
            depot = Depot(cache_folder(), progress, refresh)
            yield Workshop(engine, depot, Builder(engine, depot))
