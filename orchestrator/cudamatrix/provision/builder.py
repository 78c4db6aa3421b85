"""Makes what a recipe describes: each image and volume once, and several at a time."""

import io
import tarfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from cudamatrix import tarball
from cudamatrix.catalogue import tables
from cudamatrix.digest import digest
from cudamatrix.engine import images, volumes
from cudamatrix.engine.connection import Engine
from cudamatrix.engine.containers import Container, Spec
from cudamatrix.engine.images import Image
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.provision import platforms, probes, steps
from cudamatrix.provision.platforms import Platforms
from cudamatrix.recipe import INPUT, Limits, PreparedImage, Recipe, Step, VolumeSpec
from cudamatrix.tarball import Entry

T = TypeVar("T")
_AT_A_TIME = 3
_UNION = "/cudamatrix/union"


class _NoOverlayError(Exception):
    """The engine cannot mount an overlay of these volumes."""


class Builder:
    def __init__(self, engine: Engine, downloads: DownloadCache, platforms: Platforms) -> None:
        self._engine = engine
        self._downloads = downloads
        self._platforms = platforms
        self._made: dict[str, Future[Any]] = {}
        self._lock = threading.Lock()
        self._downloading = threading.Semaphore(_AT_A_TIME)
        self._working = threading.Semaphore(_AT_A_TIME)

    def start(self, recipe: Recipe) -> list[Future[Any]]:
        """Starts making all that the recipe needs. `prepare` returns at once when these are done."""
        return [self._image(recipe, len(recipe.layers)), *map(self._volume, recipe.volumes)]

    def prepare(self, recipe: Recipe) -> PreparedImage:
        image: Image = self.start(recipe)[0].result()
        return PreparedImage(image.id, image.env, self.volumes(recipe.volumes))

    def volumes(self, specs: Sequence[VolumeSpec]) -> dict[str, str]:
        """The volume to mount at each directory."""
        stacks: dict[str, list[str]] = {}
        for spec in specs:
            names = self._volume(spec).result()
            if spec.laid_over:
                stacks[spec.laid_over] += names
            else:
                stacks |= {directory: [name] for directory, name in zip(spec.directories, names, strict=True)}
        return {directory: self._union(layers) for directory, layers in stacks.items()}

    def platform(self, name: str) -> Future[Image]:
        return self._once(self._platforms.key(name), partial(self._make_platform, name))

    def missing_bytes(self, recipes: Iterable[Recipe]) -> int:
        """Roughly how much of the engine's disk the parts that it does not have yet will take."""
        image_sizes: dict[str, int] = {}
        specs: dict[str, VolumeSpec] = {}
        for recipe in recipes:
            if recipe.platform:
                image_sizes[platforms.tag(recipe.base)] = platforms.SIZE
            for key, layer in zip(recipe.image_keys[1:], recipe.layers, strict=True):
                image_sizes[_layer_tag(key)] = layer.step.size
            specs.update((spec.key, spec) for spec in recipe.volumes)
        total = 0
        for tag, size in image_sizes.items():
            if size and not images.find(self._engine, tag):
                total += size
        for key, spec in specs.items():
            if spec.step.size and not volumes.exists(self._engine, key):
                total += spec.step.size
        return total

    def forget(self) -> None:
        """After a prune: look again for each image and volume that is needed."""
        with self._lock:
            self._made = {key: made for key, made in self._made.items() if not made.done()}

    def empty_image(self) -> str:
        """For containers that only receive files, so that those need not wait for a platform."""
        tag = f"{images.REPOSITORY}empty:1"
        with self._downloads.locked(self._downloads.directory / "engine" / "empty"):
            image = images.find(self._engine, tag) or images.import_tar(self._engine, tag, tarball.stream([]))
        return image.id

    def _once(self, key: str, make: Callable[[], T]) -> Future[T]:
        def work() -> None:
            try:
                # Another run that shares the cache waits here, and then finds it made.
                with self._downloads.locked(self._downloads.directory / "engine" / key):
                    made = make()
            except BaseException as error:
                future.set_exception(error)
            else:
                future.set_result(made)

        with self._lock:
            if key not in self._made:
                future: Future[T] = self._made.setdefault(key, Future())
                threading.Thread(target=work, daemon=True).start()
            return self._made[key]

    def _make_platform(self, name: str) -> Image:
        probes.require_cpu(self._engine, self.empty_image, tables.platforms()[name])
        return self._platforms.find(name) or self._platforms.build(name)

    def _image(self, recipe: Recipe, depth: int) -> Future[Image]:
        if depth:
            return self._once(recipe.image_keys[depth], partial(self._make_layer, recipe, depth))
        if recipe.platform:
            return self.platform(recipe.platform)
        return self._once(recipe.base.removeprefix("sha256:"), partial(images.get, self._engine, recipe.base))

    def _make_layer(self, recipe: Recipe, depth: int) -> Image:
        layer, tag = recipe.layers[depth - 1], _layer_tag(recipe.image_keys[depth])
        if found := images.find(self._engine, tag):
            self._image(recipe, 0).result()  # which checks for an emulator
            return found
        parent = self._image(recipe, depth - 1)
        if layer.step.room:
            _require_room(layer.step, steps.free_space(self._engine, parent.result().id, for_images=True))
        files = self._download(layer.step)
        spec = Spec(parent.result().id, (), read_only=self.volumes(layer.volumes))
        group = self._own_group(recipe.eviction_group(depth))
        with self._run(layer.step, spec, files, recipe.platform, layer.own) as done:
            done.commit(tag, group, _environment(done) if layer.sets_env else ())
        images.evict(self._engine, group, keep=[_layer_tag(key) for key in self._wanted()])
        return images.get(self._engine, tag)

    def _volume(self, spec: VolumeSpec) -> Future[list[str]]:
        return self._once(spec.key, partial(self._make_volume, spec))

    def _make_volume(self, spec: VolumeSpec) -> list[str]:
        step, count = spec.step, len(spec.directories)
        if found := volumes.find(self._engine, spec.key, count):
            return found
        platform, mounts = spec.platform, {}
        if spec.runs_in:
            image = self._image(spec.runs_in, len(spec.runs_in.layers)).result().id
            platform, mounts = spec.runs_in.platform, self.volumes(spec.runs_in.linked)
        else:
            image = self.platform(platform).result().id if platform else self.empty_image()
        if step.room:
            _require_room(step, steps.free_space(self._engine, image))
        files = self._download(step)

        def fill(names: list[str]) -> None:
            writable = dict(zip(spec.directories, names, strict=True))
            with self._run(step, Spec(image, (), read_only=mounts, writable=writable), files, platform):
                pass

        group = self._own_group(spec.eviction_group or digest(step.purpose, spec.directories, spec.platform))
        made = volumes.create(self._engine, spec.key, step.title, group, count, fill)
        volumes.evict(self._engine, group, keep=self._wanted())
        return made

    def _union(self, layers: list[str]) -> str:
        """One volume with the files of all these. The last wins."""
        if len(layers) == 1:
            return layers[0]
        key = digest("union", layers)
        return self._once(key, partial(self._make_union, key, layers)).result()[0]

    def _make_union(self, key: str, layers: list[str]) -> list[str]:
        # Podman changes the owner of a volume that it first mounts, which a read-only overlay refuses.
        count = 3 if self._engine.capacity.is_podman else 1
        if found := volumes.find(self._engine, key, count):
            return found
        title, group = "join the components of a toolkit", self._own_group(layers[0])

        def try_mounting(names: list[str]) -> None:
            if not probes.can_mount(self._engine, self.empty_image(), names[0]):
                raise _NoOverlayError

        with suppress(_NoOverlayError):
            return volumes.create(self._engine, key, title, group, count, try_mounting, layers)

        def copy(names: list[str]) -> None:
            mounts = {f"/cudamatrix/layers/{number}": name for number, name in enumerate(layers)}
            image = self.platform(tables.native_platform(self._engine.capacity.arch).name).result().id
            step = Step(title, script="union.sh", arguments=(_UNION, *mounts))
            with self._run(step, Spec(image, (), read_only=mounts, writable={_UNION: names[0]}), (), None):
                pass

        made = volumes.create(self._engine, key, title, group, count, copy)
        volumes.evict(self._engine, group, keep=self._wanted())
        return made

    @contextmanager
    def _run(
        self, step: Step, spec: Spec, files: Iterable[Entry], platform: str | None, own: Limits | None = None
    ) -> Iterator[Container]:
        settings = self._platforms.settings(platform) if step.online else None
        progress = self._downloads.progress
        with self._working, steps.run(self._engine, progress, step, spec, files, settings, own) as finished:
            yield finished.container

    def _download(self, step: Step) -> Iterable[Entry]:
        with self._downloading:
            return step.files() if step.files else ()

    def _own_group(self, group: str) -> str:
        """Users of one engine with caches of their own must not evict each other's work."""
        return digest(self._downloads.directory, group)

    def _wanted(self) -> list[str]:
        """The keys that this run has asked for."""
        with self._lock:
            return list(self._made)


def _layer_tag(key: str) -> str:
    return f"{images.REPOSITORY}layer:{key}"


def _require_room(step: Step, free: int) -> None:
    if step.room and free < (needed := step.room()):
        raise InfrastructureError(
            f"cannot {step.title}: it needs {needed / 1e9:.1f} GB, "
            f"and the engine's disk has {free / 1e9:.1f} GB free",
            "`cudamatrix clean` frees what cudamatrix made.",
        )


def _environment(done: Container) -> list[str]:
    with tarfile.open(fileobj=io.BytesIO(b"".join(done.get(f"{INPUT}/environment")))) as archive:
        file = archive.extractfile("environment")
        return file.read().decode().rstrip("\0").split("\0") if file else []
