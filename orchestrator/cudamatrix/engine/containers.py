"""A container as a context manager: put files in, run it, take files or an image out."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Literal

from docker.types import DeviceRequest, LogConfig, Mount

from cudamatrix import tarball
from cudamatrix.engine import volumes
from cudamatrix.engine.connection import EVICTION_GROUP, LABEL, OWNER, Engine
from cudamatrix.engine.stream import STDOUT, Stream
from cudamatrix.model.errors import EngineUnavailableError, InfrastructureError, NotFoundError

Sink = Callable[[bytes], None]
_DROPPED_CAPS = ["AUDIT_WRITE", "MKNOD", "NET_BIND_SERVICE", "NET_RAW", "SETFCAP", "SETPCAP", "SYS_CHROOT"]
_PIDS_LIMIT = 4096
_COPY_TRIES = 3


@dataclass(frozen=True)
class Spec:
    image: str
    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    read_only: Mapping[str, str] = field(default_factory=dict)  # directory -> volume
    writable: Mapping[str, str] = field(default_factory=dict)
    scratch: Sequence[str] = ()  # directories that no image keeps, and that go with the container
    network: Literal["none", "bridge", "host"] = "none"
    memory: int | None = None
    gpu: bool = False
    confined: bool = True  # package managers need the capabilities that a build does not


@dataclass(frozen=True)
class Exit:
    status: int
    killed: Literal["timeout", "out-of-memory"] | None


class Container:
    def __init__(self, engine: Engine, id: str, writable: Sequence[str]) -> None:
        self._writable = writable
        self.engine = engine
        self.id = id
        self._expired = False

    def put(self, entries: Iterable[tarball.Entry]) -> None:
        """Each entry is named by its absolute path."""
        for directory, group in groupby(entries, key=self._destination):
            relative = (replace(entry, name=entry.name.removeprefix(directory) or ".") for entry in group)
            with self.engine.calling("copy files into a container", slow=True) as api:
                api.put_archive(self.id, directory, self._until_stopped(tarball.stream(relative)))

    def _destination(self, entry: tarball.Entry) -> str:
        """Docker refuses a link that leaves the destination. Podman sees only the volume that it is given."""
        # https://github.com/moby/moby/issues/11394
        # https://github.com/podman-container-tools/podman/issues/21861
        directories = self._writable if self.engine.capacity.is_podman else ()
        holding = [directory for directory in directories if entry.name.startswith(f"{directory}/")]
        return max(holding, key=len, default="/")

    def _until_stopped(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        """The engine will not remove a container while an upload to it goes on."""
        for piece in pieces:
            self.engine.raise_if_stopping()
            yield piece

    def get(self, path: str) -> Iterator[bytes]:
        """`path` as a tar stream. Raises NotFoundError when there is no such path."""
        # Podman unmounts a container just after it exits, and answers a copy that meets this with nothing.
        for _ in range(_COPY_TRIES):
            with self.engine.calling(f"copy {path} out of a container") as api:
                pieces = api.get_archive(self.id, path)[0]
                if first := next(pieces, b""):
                    yield first
                    yield from pieces
                    return
        raise InfrastructureError(f"cannot copy {path} out of a container: the engine sent nothing")

    def export(self) -> Iterator[bytes]:
        """The whole file system, less the volumes, as a tar stream."""
        with self.engine.calling("export a container") as api:
            yield from api.export(self.id)

    @contextmanager
    def started(self, timeout: float | None) -> Iterator[Iterator[tuple[int, bytes]]]:
        """Starts the container, and yields its output by descriptor. The SDK has no timeout."""
        with self.engine.calling("run a container") as api:
            output = Stream(api.attach_socket(self.id))
            watchdog = threading.Timer(timeout or threading.TIMEOUT_MAX, self._expire, [output.close])
            watchdog.daemon = True
            try:
                api.start(self.id)
                watchdog.start()
                yield output.frames()
            finally:
                watchdog.cancel()
                output.close()

    def run(self, stdout: Sink, stderr: Sink, timeout: float | None = None) -> Exit:
        with self.started(timeout) as output:
            for descriptor, data in output:
                sink = stdout if descriptor == STDOUT else stderr
                sink(data)
            # A broken stream looks like the end of the output, so only the engine's word counts.
            with self.engine.calling("wait for a container") as api:
                status = api.wait(self.id, timeout=api.timeout)["StatusCode"]
                oom_killed = status != 0 and api.inspect_container(self.id)["State"]["OOMKilled"]
        self.engine.raise_if_stopping()
        if status and self._expired:
            return Exit(status, "timeout")
        return Exit(status, "out-of-memory" if oom_killed else None)

    def _expire(self, stop_listening: Callable[[], None]) -> None:
        self._expired = True
        try:
            with self.engine.calling("stop a container") as api:
                api.kill(self.id)
        except EngineUnavailableError:
            stop_listening()  # a link that went silent would never end the stream
        except InfrastructureError:
            pass  # it has just ended by itself

    def commit(self, tag: str, group: str, env: Sequence[str] = ()) -> None:
        repository, _, version = tag.rpartition(":")
        config = {
            "Labels": {LABEL: "layer", OWNER: "", EVICTION_GROUP: group},
            "Entrypoint": [],
            "Cmd": ["/bin/sh"],
            "Env": list(env),
        }
        with self.engine.calling("save an image", slow=True) as api:
            api.commit(self.id, repository, version, conf=config)


@contextmanager
def container(engine: Engine, spec: Spec) -> Iterator[Container]:
    engine.raise_if_stopping()
    made = Container(engine, _create(engine, spec), [*spec.writable, *spec.scratch])
    try:
        # The engine puts an empty volume in place of a pruned one.
        require_volumes(engine, [*spec.read_only.values(), *spec.writable.values()])
        yield made
    finally:
        remove(engine, made.id)


def require_volumes(engine: Engine, names: Iterable[str]) -> None:
    if not all(volumes.is_whole(engine, name) for name in names):
        raise NotFoundError("a volume was removed from the engine")


def remove(engine: Engine, id: str) -> None:
    # What cannot be removed now keeps its owner's label, and the next run sweeps it.
    with suppress(InfrastructureError), engine.calling("remove a container") as api:
        api.remove_container(id, v=True, force=True)


def _all_gpus(engine: Engine) -> DeviceRequest:
    """What `--gpus all` sends to Docker. Podman ignores that form, and takes the name of a CDI device."""
    if engine.capacity.is_podman:  # https://github.com/podman-container-tools/podman/issues/22645
        return DeviceRequest(driver="cdi", device_ids=["nvidia.com/gpu=all"])
    return DeviceRequest(count=-1, capabilities=[["gpu"]])


def _create(engine: Engine, spec: Spec) -> str:
    # The labels go to the empty volume that the engine makes when one of ours was pruned.
    labels = engine.labels("scratch")
    mount = partial(Mount, no_copy=True, labels=labels)
    mounts = [mount(at, name, read_only=True) for at, name in spec.read_only.items()]
    mounts += [mount(at, name) for at, name in spec.writable.items()]
    mounts += [mount(at, None) for at in spec.scratch]
    memory = spec.memory if engine.capacity.limits_memory else None
    with engine.calling("create a container") as api:
        host = api.create_host_config(
            mounts=mounts,
            network_mode=spec.network,
            log_config=LogConfig(type="none"),  # we read the output as it comes; a flood fills no disk
            cap_drop=_DROPPED_CAPS if spec.confined else None,
            device_requests=[_all_gpus(engine)] if spec.gpu else None,
            shm_size=engine.capacity.memory // 2,  # as Linux has it; the engine's own default is 64 MB
            mem_limit=memory,
            memswap_limit=memory,
            pids_limit=_PIDS_LIMIT if engine.capacity.limits_processes else None,
        )
        created = api.create_container(
            spec.image,
            entrypoint=list(spec.command[:1]),
            command=list(spec.command[1:]),
            user="0",
            working_dir="/",
            environment=dict(spec.env),
            labels=engine.labels("container"),
            host_config=host,
            use_config_proxy=False,
        )
    return str(created["Id"])
