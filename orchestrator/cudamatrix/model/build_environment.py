"""What is known about the place where a build failed."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class BuildEnvironment:
    """A cell knows all of this; a bug report gives only some of it."""

    install: str | None = None  # the kind
    toolkit: str | None = None
    os: str | None = None
    arch: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    root: str | None = None
    files: tuple[str, ...] | None = None  # the install's headers, libraries, nvcc and .pc files
    missed_paths: tuple[str, ...] = ()  # toolkit files that a compiler or linker tried in vain
    mixed: bool = False
    untracked_read: tuple[str, ...] = ()  # of the source's files, by their names in it
