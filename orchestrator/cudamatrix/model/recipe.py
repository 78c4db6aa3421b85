"""How a cell's container is made. A recipe is only a description: nothing in it has touched the engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from cudamatrix.model.cell import Fidelity
from cudamatrix.model.digest import digest
from cudamatrix.model.shipped import IMAGES
from cudamatrix.model.tarball import Entry

INPUT = "/cudamatrix/input"  # a step's script and files; no image keeps them
SOURCE = "/cudamatrix/source"
CELL = "/cudamatrix/cell"  # the tracer and the scripts that run a cell
WORK = "/src"

Files = Callable[[], Iterable[Entry]]


@dataclass(frozen=True, eq=False)
class Step:
    """Files to put into a container, and a script of images/steps/ to run there."""

    title: str
    identity: object  # all that decides its result, as JSON
    files: Files | None = None  # downloads when it is called; the entries are read later
    script: str | None = None
    arguments: tuple[str, ...] = ()
    sourced: tuple[str, ...] = ()  # further scripts, which that one reads
    online: bool = False
    room: Callable[[], int] | None = None  # bytes that it needs on the engine's disk
    explain: Mapping[str, str] = field(default_factory=dict)  # pattern in its output -> advice

    @cached_property
    def key(self) -> str:
        scripts = [self.script, *self.sourced, "online.sh" if self.online else None]
        return digest(
            self.identity, [(IMAGES / "steps" / name).read_text("utf-8") for name in scripts if name]
        )


@dataclass(frozen=True, eq=False)
class Tree:
    """Volumes, filled once and then mounted read-only."""

    step: Step
    folders: tuple[str, ...]
    platform: str | None = None  # where its script runs

    @cached_property
    def key(self) -> str:
        return digest(self.step.key, self.folders)


@dataclass(frozen=True)
class Limits:
    seconds: int
    memory: int


@dataclass(frozen=True, eq=False)
class Layer:
    """One step on top of an image."""

    step: Step
    trees: tuple[Tree, ...] = ()
    sets_env: bool = False  # the script leaves the new image's environment in INPUT/environment
    own: Limits | None = None  # set on the project's own steps, whose failure is the project's


@dataclass(frozen=True, eq=False)
class Install:
    """A toolkit as one kind puts it on one platform."""

    name: str
    kind: str
    release: str | None
    fidelity: Fidelity | None
    root: str
    lib: str
    folders: tuple[str, ...]  # a file under one of these belongs to this toolkit
    trees: tuple[Tree, ...] = ()
    layers: tuple[Layer, ...] = ()
    system: str | None = None  # a mounted folder that each cell copies over "/"
    env: Mapping[str, str] = field(default_factory=dict)  # what the installer sets for everyone


@dataclass(frozen=True, eq=False)
class Recipe:
    platform: str | None  # None when the toolkit is an image
    base: str  # the key of the platform's image, or the id of the toolkit's
    installs: tuple[Install, ...]  # the first is the one that hints point at
    layers: tuple[Layer, ...]
    trees: tuple[Tree, ...]
    env: Mapping[str, str]
    cmake: str | None = None
    path: tuple[str, ...] = ()  # put before the image's PATH

    @cached_property
    def image_keys(self) -> tuple[str, ...]:
        """Of the base, and of the image after each layer."""
        keys = [self.base]
        for layer in self.layers:
            keys.append(digest(keys[-1], layer.step.key, [tree.key for tree in layer.trees]))
        return tuple(keys)

    @cached_property
    def key(self) -> str:
        names = [install.name for install in self.installs]
        return digest(self.image_keys[-1], [tree.key for tree in self.trees], names, self.env, self.path)


@dataclass(frozen=True)
class Site:
    """A recipe that the engine has: all that is needed to start a container."""

    image: str
    env: Mapping[str, str]  # the image's own
    volumes: Mapping[str, str]  # folder -> volume
