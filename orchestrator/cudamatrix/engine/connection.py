"""Finds the engine, and turns what goes wrong with it into our errors."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docker
import requests
from docker.context.api import ContextAPI
from docker.context.config import get_current_context_name
from docker.errors import APIError, DockerException, NotFound
from docker.utils.utils import kwargs_from_env
from urllib3.exceptions import HTTPError

from cudamatrix.model.errors import (
    DISK_ADVICE,
    CudamatrixError,
    EngineUnavailableError,
    InfrastructureError,
    NotFoundError,
)
from cudamatrix.versions import numbers

_log = logging.getLogger(__name__)
LABEL = "cudamatrix"
OWNER = "cudamatrix.owner"
# What an image or volume is for. A new one evicts the others with this value.
EVICTION_GROUP = "cudamatrix.slot"
# Later versions of the API move what `clean` reads from /system/df. Engines keep serving the older ones.
# https://github.com/moby/moby/pull/51235
_NEWEST_API = "1.51"
_DEFAULT_SOCKET = "/var/run/docker.sock"
# Seconds of silence from the engine: while saving a large image, as a rule, and while a run is ending.
_SLOW, _USUAL, _STOPPING = 3600, 300, 60
_START_IT = (
    "Start Docker (`sudo systemctl start docker`, or Docker Desktop) or Podman's socket "
    "(`systemctl --user start podman.socket`), or point DOCKER_HOST at an engine. "
    "`cudamatrix doctor` checks it."
)


@dataclass(frozen=True)
class Capacity:
    description: str
    is_podman: bool
    is_rootless: bool
    is_desktop: bool
    arch: str
    cpus: int
    memory: int
    limits_memory: bool  # a rootless engine without cgroup v2 cannot
    limits_processes: bool


class _Client(docker.APIClient):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # The host's proxy and REQUESTS_CA_BUNDLE are for downloads. The latter would replace the engine's CA.
        # https://github.com/docker/docker-py/issues/2433
        self.trust_env = False

    def post(self, *arguments: Any, **options: Any) -> requests.Response:
        """The SDK attaches to a container with no timeout."""
        options.setdefault("timeout", self.timeout)
        return super().post(*arguments, **options)

    def _set_auth_headers(self, headers: object) -> None:
        """Our builds start from a local image. The SDK would ask every credential helper, and may fail."""
        # https://github.com/docker/docker-py/issues/3379


class Engine:
    """One connection per thread. What it makes carries `owner`, the lease of the run that made it."""

    def __init__(self, owner: str) -> None:
        self.owner = owner
        self.stopping = threading.Event()
        self._threads = threading.local()
        self._settings = _settings()
        self.endpoint: str = self._settings["base_url"]
        try:
            # Without a version, the SDK would ask for one before we can set up the client.
            with _Client(**self._settings, version=_NEWEST_API, timeout=20) as first:
                version = first.version(api_version=False)
            self._version = _api_version(version)
            with _Client(**self._settings, version=self._version, timeout=20) as second:
                self.capacity = _capacity(version, second.info())
        except (DockerException, OSError) as error:
            denied = "Permission denied" in str(error)
            raise EngineUnavailableError(
                f"no container engine answers at {self.endpoint}: {_root_cause(error)}",
                "Add your user to the docker group, or use a rootless engine." if denied else _START_IT,
            ) from error

    def raise_if_stopping(self) -> None:
        """For the threads that are still at work when a run ends, so that they make nothing more."""
        if self.stopping.is_set():
            raise EngineUnavailableError("the run was interrupted")

    def labels(self, role: str) -> dict[str, str]:
        return {LABEL: role, OWNER: self.owner}

    @contextmanager
    def calling(self, action: str, *, slow: bool = False) -> Iterator[docker.APIClient]:
        """The client, with its many kinds of exception reduced to ours."""
        if not hasattr(self._threads, "client"):
            self._threads.client = _Client(**self._settings, version=self._version)
        self._threads.client.timeout = _SLOW if slow else _STOPPING if self.stopping.is_set() else _USUAL
        _log.debug("engine: %s", action)
        try:
            yield self._threads.client
        except NotFound as error:
            raise NotFoundError(f"cannot {action}: {error.explanation}") from error
        except APIError as error:
            raise refusal(action, str(error.explanation)) from error
        except (DockerException, requests.RequestException, HTTPError, ConnectionError) as error:
            cause = _root_cause(error)
            if isinstance(cause, CudamatrixError):  # raised by the producer of an upload
                raise cause from None
            raise EngineUnavailableError(
                f"the engine at {self.endpoint} stopped answering: {cause}", _START_IT
            ) from error


def refusal(action: str, message: str) -> InfrastructureError:
    full = "no space left" in message.lower()
    advice = DISK_ADVICE if full else ""
    return InfrastructureError(f"cannot {action}: {message.strip()}", advice)


def _root_cause(error: BaseException) -> BaseException:
    while not isinstance(error, CudamatrixError) and (cause := error.__cause__ or error.__context__):
        error = cause
    return error


def _settings() -> dict[str, Any]:
    """DOCKER_HOST, then the Docker context, then the first of the usual sockets that exists."""
    try:
        if "base_url" in (settings := dict(kwargs_from_env())):
            return settings
        name = os.environ.get("DOCKER_CONTEXT") or get_current_context_name()
        context = None if name == "default" else ContextAPI.get_context(name)
    except DockerException as error:
        raise EngineUnavailableError(f"the engine's settings are wrong: {error}") from error
    if context:
        return {"base_url": context.Host, "tls": context.TLSConfig or False}
    if name != "default":  # the SDK would quietly use the default socket
        raise EngineUnavailableError(
            f"there is no Docker context {name!r}", "`docker context ls` lists them."
        )
    runtime = os.environ.get("XDG_RUNTIME_DIR", "/run")
    sockets = [_DEFAULT_SOCKET, f"{runtime}/docker.sock", f"{runtime}/podman/podman.sock"]
    return {"base_url": "unix://" + next((path for path in sockets if Path(path).exists()), _DEFAULT_SOCKET)}


def _api_version(version: dict[str, Any]) -> str:
    newest = min(version["ApiVersion"], _NEWEST_API, key=numbers)
    return str(max(newest, version.get("MinAPIVersion", newest), key=numbers))


def _capacity(version: dict[str, Any], info: dict[str, Any]) -> Capacity:
    podman = any("Podman" in component["Name"] for component in version.get("Components") or ())
    rootless = any("rootless" in option for option in info.get("SecurityOptions") or ())
    return Capacity(
        description=f"{'rootless ' * rootless}{'Podman' if podman else 'Docker'} {version['Version']}",
        is_podman=podman,
        is_rootless=rootless,
        is_desktop="Docker Desktop" in info.get("OperatingSystem", ""),
        arch={"amd64": "x86_64", "arm64": "aarch64"}.get(version["Arch"], version["Arch"]),
        cpus=info["NCPU"],
        memory=info["MemTotal"],
        limits_memory=bool(info.get("MemoryLimit")),
        limits_processes=bool(info.get("PidsLimit")),
    )
