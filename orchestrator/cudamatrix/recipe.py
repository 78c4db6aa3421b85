"""How a cell's container is made. A recipe is only a description: nothing in it has touched the engine."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from cudamatrix.code import code_digest
from cudamatrix.digest import digest
from cudamatrix.model.cell import Fidelity
from cudamatrix.shipped import IMAGES
from cudamatrix.tarball import Entry

INPUT = "/cudamatrix/input"  # a step's script and files; no image keeps them
SOURCE = "/cudamatrix/source"
EDITS = "/cudamatrix/edits"  # what has changed in a large source since it was sent
CELL = "/cudamatrix/cell"  # the tracer and the scripts that run a cell
WORK = "/src"


def shipped_files(directory: str, parent: str = INPUT) -> list[Entry]:
    """The files of a directory of images/, read now so that they are part of a step's key."""
    paths = sorted(path for path in (IMAGES / directory).iterdir() if path.is_file())
    return [Entry(f"{parent}/{directory}/{path.name}", path.read_bytes()) for path in paths]


@dataclass(frozen=True, eq=False)
class Step:
    """Files to put into a container, and a script of images/steps/ to run there.

    `files` is a partial of a module's function, never a closure. So it can read only its arguments, and the
    step's key is the digest of those and of its code.
    """

    title: str
    files: partial[Any] | None = None  # downloads when it is called, and gives entries to read later
    script: str | None = None
    arguments: tuple[str, ...] = ()
    sourced: tuple[str, ...] = ()  # other scripts, which that one reads
    online: bool = False
    size: int = 0  # roughly the bytes that it leaves on the engine's disk
    room: Callable[[], int] | None = None  # bytes that must be free there before it starts
    explain: Mapping[str, str] = field(default_factory=dict)  # pattern in its output -> advice

    @cached_property
    def purpose(self) -> str:
        """The same in every release of cudamatrix, so that an upgrade frees what it outdates."""
        return digest(self.script, self.arguments, self.files and (self.files.args, self.files.keywords))

    @cached_property
    def key(self) -> str:
        names = [self.script, *self.sourced, "online.sh" if self.online else None]
        scripts = [(IMAGES / "steps" / name).read_bytes() for name in names if name]
        files = None
        if self.files:
            function, arguments = self.files.func, self.files.args
            # An argument, such as a layout, may bring code of its own.
            code = code_digest(function.__module__, *(type(each).__module__ for each in arguments))
            files = (code, function.__name__, arguments, self.files.keywords)
        return digest(scripts, self.arguments, files)


@dataclass(frozen=True, eq=False)
class VolumeSpec:
    """Volumes, filled once and then mounted read-only."""

    step: Step
    directories: tuple[str, ...]
    platform: str | None = None  # where its script runs
    runs_in: Recipe | None = None  # instead, for a script that needs the cell's own pip
    cache_bust: str = ""  # stands for what the step fetches without a pin; --refresh gives a new one
    eviction_group: str | None = None  # a newer volume of it evicts this one; by default the step's purpose
    laid_over: str | None = None  # an earlier volume's directory, where this one's files are then seen too

    @cached_property
    def key(self) -> str:
        return digest(self.step.key, self.directories, self.platform, self.cache_bust)


@dataclass(frozen=True)
class Limits:
    seconds: int
    memory: int


@dataclass(frozen=True, eq=False)
class Layer:
    """One step on top of an image."""

    step: Step
    volumes: tuple[VolumeSpec, ...] = ()
    sets_env: bool = False  # the script leaves the new image's environment in INPUT/environment
    own: Limits | None = None  # set on the project's own steps, whose failure is the project's
    cache_bust: str = ""
    eviction_group: str | None = None  # by default the step's purpose


@dataclass(frozen=True, eq=False)
class Install:
    """A toolkit as one kind puts it on one platform."""

    name: str
    kind: str
    release: str | None
    fidelity: Fidelity | None
    root: str
    lib: str
    directories: tuple[str, ...]  # a file under one of these belongs to this toolkit
    volumes: tuple[VolumeSpec, ...] = ()
    layers: tuple[Layer, ...] = ()
    python_layers: tuple[Layer, ...] = ()  # come after the cell's Python, since they install into it
    python: str | None = None  # "3.12", when the install brings the cell's Python
    system: str | None = None  # a mounted directory that each cell copies over "/"
    env: Mapping[str, str] = field(default_factory=dict)  # what the installer sets for everyone
    components: tuple[str, ...] = ()  # those that it has
    on_request: tuple[str, ...] = ()  # those whose files are placeholders, and that it could be given
    notes: tuple[str, ...] = ()  # how it differs from what its name suggests
    # A pattern in the log of a failed link with its driver stub -> why the fault may be the stub's.
    cannot_tell: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Recipe:
    platform: str | None  # None when the toolkit is an image
    base: str  # the key of the platform's image, or the id of the toolkit's
    installs: tuple[Install, ...]  # the first is the one that hints point at
    python: str | None = None  # the cell's, such as "3.11"; unknown in an image
    resolved: Mapping[str, str | None] = field(default_factory=dict)  # as in results.json
    layers: tuple[Layer, ...] = ()
    volumes: tuple[VolumeSpec, ...] = ()
    linked: tuple[VolumeSpec, ...] = ()  # the volumes that the image links into, which every layer needs too
    systems: tuple[str, ...] = ()  # mounted directories that each cell copies over "/", in this order
    check_systems: tuple[str, ...] = ()  # the same, between `run` and `check`
    env: Mapping[str, str] = field(default_factory=dict)
    path: tuple[str, ...] = ()  # put before the image's PATH
    notes: tuple[str, ...] = ()  # how the cell differs from what its id suggests

    def with_layer(self, layer: Layer) -> Recipe:
        layer = replace(layer, volumes=(*self.linked, *layer.volumes))
        return replace(self, layers=(*self.layers, layer))

    def with_volume(self, volume: VolumeSpec, *, linked: bool = False) -> Recipe:
        recipe = replace(self, volumes=(*self.volumes, volume))
        return replace(recipe, linked=(*self.linked, volume)) if linked else recipe

    def with_env(self, env: Mapping[str, str]) -> Recipe:
        return replace(self, env={**self.env, **env})

    def with_note(self, note: str) -> Recipe:
        return replace(self, notes=(*self.notes, note))

    def with_resolved(self, **versions: str | None) -> Recipe:
        return replace(self, resolved={**self.resolved, **versions})

    def without_source(self) -> Recipe:
        def others(volumes: tuple[VolumeSpec, ...]) -> tuple[VolumeSpec, ...]:
            return tuple(volume for volume in volumes if volume.directories not in ((SOURCE,), (EDITS,)))

        layers = tuple(replace(layer, volumes=others(layer.volumes)) for layer in self.layers)
        return replace(self, layers=layers, volumes=others(self.volumes))

    @cached_property
    def image_keys(self) -> tuple[str, ...]:
        """Of the base, and of the image after each layer."""
        keys = [self.base]
        for layer in self.layers:
            volumes = [volume.key for volume in layer.volumes]
            keys.append(digest(keys[-1], layer.step.key, volumes, layer.sets_env, layer.cache_bust))
        return tuple(keys)

    def eviction_group(self, depth: int) -> str:
        """What the image after that many layers is for, whichever source and packages it holds."""
        layers = [layer.eviction_group or layer.step.purpose for layer in self.layers[:depth]]
        return digest(self.platform or self.installs[0].name, layers)

    @cached_property
    def key(self) -> str:
        installs = [replace(install, volumes=(), layers=(), python_layers=()) for install in self.installs]
        volumes = [(volume.key, volume.laid_over) for volume in self.volumes]
        plain = replace(self, installs=tuple(installs), layers=(), volumes=(), linked=())
        return digest(plain, self.image_keys[-1], volumes)


@dataclass(frozen=True)
class PreparedImage:
    """A recipe that the engine has: all that is needed to start a container."""

    image: str
    env: Mapping[str, str]  # the image's own
    volumes: Mapping[str, str]  # directory -> volume
