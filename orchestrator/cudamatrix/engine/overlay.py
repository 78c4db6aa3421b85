"""A writable view of a volume that costs no copy: the engine's `local` driver mounts an overlay of it."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cudamatrix.engine import volumes
from cudamatrix.engine.connection import Engine


@dataclass(frozen=True)
class Overlay:
    """Three volumes. A container must mount them all, or a prune takes two of them for unused."""

    merged: str
    upper: str  # what was changed
    work: str  # the kernel's own


@contextmanager
def overlay_of(engine: Engine, lower: str) -> Iterator[Overlay]:
    """An engine that cannot mount it says so only when a container starts."""
    prefix = f"cudamatrix-overlay-{secrets.token_hex(8)}"
    made = Overlay(f"{prefix}-merged", f"{prefix}-upper", f"{prefix}-work")
    labels = engine.labels("volume")
    try:
        with engine.calling("create a volume") as api:
            options = [
                f"lowerdir={api.inspect_volume(lower)['Mountpoint']}",
                f"upperdir={api.create_volume(made.upper, labels=labels)['Mountpoint']}",
                f"workdir={api.create_volume(made.work, labels=labels)['Mountpoint']}",
                # Without it, rename(2) refuses a directory of the lower volume.
                # https://kernel.org/doc/Documentation/filesystems/overlayfs.txt
                "redirect_dir=on",
            ]
            api.create_volume(made.merged, driver_opts=volumes.overlay_mount(*options), labels=labels)
        yield made
    finally:
        for name in (made.merged, made.upper, made.work):
            volumes.remove(engine, name)
