"""The volumes that hold a source. A large one is sent once, and after that only what has changed."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from cudamatrix.digest import digest
from cudamatrix.engine import volumes
from cudamatrix.engine.connection import Engine
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.errors import NotFoundError
from cudamatrix.recipe import EDITS, SOURCE, Step, VolumeSpec
from cudamatrix.shipped import IMAGES
from cudamatrix.source.prebuilt import Prebuilt
from cudamatrix.source.snapshot import Snapshot
from cudamatrix.tarball import Entry

# Each cell copies the edits, so past this many the whole source is sent anew.
_MOST_EDITS, _MOST_EDITED_BYTES = 2000, 100 * 10**6


@dataclass(frozen=True)
class _Version:
    key: str
    # None for an earlier one, which only the engine has.
    source: Snapshot | Prebuilt | None = field(compare=False)


def volumes_of(
    source: Snapshot | Prebuilt, group: str, engine: Engine, downloads: DownloadCache
) -> tuple[VolumeSpec, ...]:
    """The eviction `group` names the source, whatever its version."""
    whole = _whole(_Version(source.cache_key, source), group, source.size)
    if isinstance(source, Prebuilt) or not source.is_large or volumes.exists(engine, whole.key):
        return (whole,)
    record = downloads.directory / "hashes" / f"sent-{group}.json"
    manifest = source.manifest()
    sent = downloads.read(record)
    if sent:
        base = _whole(_Version(sent["key"], None), group, size=0)
        edits = _edits(source, sent["manifest"], manifest, group)
        if edits and volumes.exists(engine, base.key):
            return base, edits
    downloads.write(record, {"key": source.cache_key, "manifest": manifest})
    return (whole,)


def _whole(version: _Version, group: str, size: int) -> VolumeSpec:
    step = Step("copy the source", files=partial(_all_files, version), size=size)
    return VolumeSpec(step, (SOURCE,), eviction_group=group)


def _all_files(version: _Version) -> Iterator[Entry]:
    if version.source is None:
        raise NotFoundError("the source was removed from the engine")
    return (replace(entry, name=f"{SOURCE}/{entry.name}") for entry in version.source.entries())


def _edits(source: Snapshot, old: dict[str, str], new: dict[str, str], group: str) -> VolumeSpec | None:
    changed = {name for name, state in new.items() if old.get(name) != state}
    outdated = {name for name, state in old.items() if new.get(name) != state}
    if len(changed | outdated) > _MOST_EDITS or source.size_of(changed) > _MOST_EDITED_BYTES:
        return None
    script = (IMAGES / "apply-edits.sh").read_bytes()
    step = Step("copy the edits", files=partial(_edited_files, source, changed, outdated, script))
    return VolumeSpec(step, (EDITS,), eviction_group=digest(group, "edits"))


def _edited_files(
    source: Snapshot, changed: Collection[str], outdated: Collection[str], script: bytes
) -> Iterator[Entry]:
    names = "".join(f"./{name}\0" for name in sorted(outdated))
    yield Entry(f"{EDITS}/apply.sh", script)
    yield Entry(f"{EDITS}/outdated", names.encode(errors="surrogateescape"))
    yield Entry(f"{EDITS}/files")
    for entry in source.entries(changed):
        yield replace(entry, name=f"{EDITS}/files/{entry.name}")
