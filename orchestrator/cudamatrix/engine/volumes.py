"""Volumes that are whole or are not found.

A volume cannot be renamed and its labels cannot change. So each attempt fills volumes of its own, and then
creates an empty one, the seal, under the key. Creating it is atomic, and its label names the winner.
"""

from __future__ import annotations

import secrets
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from cudamatrix.engine.connection import LABEL, SLOT, Engine
from cudamatrix.model.errors import InfrastructureError, NotFoundError

SEALS = "cudamatrix.seals"
TITLE = "cudamatrix.title"
_LAYERS = "cudamatrix.layers"


def find(engine: Engine, key: str, count: int) -> list[str] | None:
    seal = _labels(engine, _seal(key))
    if not seal:
        return None
    names = seal.get(SEALS, "").split()
    if len(names) == count and all(is_whole(engine, name) for name in names):
        return names
    for name in (_seal(key), *names):  # some part was pruned
        remove(engine, name)
    return None


def exists(engine: Engine, key: str) -> bool:
    return bool(_labels(engine, _seal(key)))


def evict(engine: Engine, slot: str, keep: Collection[str]) -> None:
    kept = set(map(_seal, keep))
    with engine.calling("list volumes") as api:
        seals = api.volumes(filters={"label": f"{SLOT}={slot}"})["Volumes"] or ()
    for seal in seals:
        parts = seal["Labels"][SEALS].split()
        if seal["Name"] not in kept and all(remove(engine, name) for name in parts):
            remove(engine, seal["Name"])


def create(
    engine: Engine,
    key: str,
    title: str,
    slot: str,
    count: int,
    fill: Callable[[list[str]], None],
    layers: Sequence[str] = (),
) -> list[str]:
    """With `layers` it holds nothing itself, and is a read-only overlay of those volumes, the last on top."""
    engine.require_going()
    attempt = secrets.token_hex(4)
    names = [f"{_seal(key)}-{attempt}-{part}" for part in range(count)]
    sealed: list[str] = []
    try:
        with engine.calling("create a volume") as api:
            labels = {**engine.labels("volume"), TITLE: title}
            mount = None
            if layers:
                labels[_LAYERS] = " ".join(layers)
                lower = ":".join(api.inspect_volume(layer)["Mountpoint"] for layer in reversed(layers))
                mount = {"type": "overlay", "device": "overlay", "o": f"lowerdir={lower}"}
            for name in names:
                api.create_volume(name, driver_opts=mount, labels=labels)
        fill(names)
        # Podman refuses a name that exists, where Docker returns the existing volume.
        with suppress(InfrastructureError), engine.calling("create a volume") as api:
            api.create_volume(
                _seal(key), labels={LABEL: "seal", SEALS: " ".join(names), TITLE: title, SLOT: slot}
            )
        sealed = _labels(engine, _seal(key)).get(SEALS, "").split()
        if not sealed:
            raise InfrastructureError(f"the engine did not keep the volume of {title}")
        return sealed
    finally:
        if sealed != names:
            for name in names:
                remove(engine, name)


def is_whole(engine: Engine, name: str) -> bool:
    """Whether it is the volume that we made, and not an empty one of the same name."""
    labels = _labels(engine, name)
    layers = labels.get(_LAYERS, "").split()
    return labels.get(LABEL) == "volume" and all(is_whole(engine, layer) for layer in layers)


def remove(engine: Engine, name: str) -> bool:
    """False when the volume is in use, or the engine is gone."""
    with suppress(InfrastructureError), engine.calling("remove a volume") as api:
        api.remove_volume(name)
        return True
    return False


def _seal(key: str) -> str:
    return f"cudamatrix-{key}"


def _labels(engine: Engine, name: str) -> dict[str, str]:
    try:
        with engine.calling("inspect a volume") as api:
            return dict(api.inspect_volume(name).get("Labels") or {})
    except NotFoundError:
        return {}
