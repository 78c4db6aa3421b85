"""Tiny programs that ask what the engine allows, with no image to pull or build."""

import re
import struct
from collections.abc import Callable, Mapping

from cudamatrix.catalogue.tables import Platform
from cudamatrix.engine.connection import Engine
from cudamatrix.engine.containers import Spec, container
from cudamatrix.engine.log import Log
from cudamatrix.engine.volumes import overlay_of
from cudamatrix.model.errors import (
    EngineUnavailableError,
    ImpossibleCellError,
    InfrastructureError,
    NotFoundError,
)
from cudamatrix.tarball import Entry
from cudamatrix.versions import numbers

_PODMAN_WITH_GPUS = (5, 4)  # by its release notes
_MACHINES = {"x86_64": 62, "aarch64": 183}  # ELF's numbers
# These are machine code, and not C, because they must run before any image with a compiler exists. A foreign
# one would also need a cross compiler.
_EXIT = {
    "x86_64": [
        "31ff",  # xor edi, edi
        "b83c000000",  # mov eax, SYS_exit
        "0f05",  # syscall
    ],
    "aarch64": [
        "000080d2",  # mov x0, 0
        "a80b80d2",  # mov x8, SYS_exit
        "010000d4",  # svc 0
    ],
}
_TRACE = {
    "x86_64": [
        "31ff",  # xor edi, edi (PTRACE_TRACEME)
        "b865000000",  # mov eax, SYS_ptrace
        "0f05",  # syscall
        "89c7",  # mov edi, eax
        *_EXIT["x86_64"][1:],
    ],
    "aarch64": [
        "000080d2",  # mov x0, 0 (PTRACE_TRACEME)
        "a80e80d2",  # mov x8, SYS_ptrace
        "010000d4",  # svc 0
        *_EXIT["aarch64"][1:],
    ],
}


def require_tracing(engine: Engine, empty_image: str) -> None:
    if not _runs(engine, empty_image, engine.capacity.arch, _TRACE):
        raise InfrastructureError(
            "a container may not trace its own processes, so no build can be observed",
            "Use the engine's default seccomp profile, and `sysctl kernel.yama.ptrace_scope=1` or lower.",
        )


def require_cpu(engine: Engine, empty_image: Callable[[], str], platform: Platform) -> None:
    """Registering an emulator changes the whole host, so we only say how."""
    try:
        if platform.arch == engine.capacity.arch or _runs(engine, empty_image(), platform.arch, _EXIT):
            return
    except InfrastructureError as error:
        if "format error" not in error.message:  # how some engines refuse to start a foreign program
            raise
    raise InfrastructureError(
        f"{platform.name} needs an emulator for {platform.arch}, and the engine's host has none registered",
        "Register one, for the whole host: `sudo apt-get install qemu-user-static`, or "
        f"`docker run --privileged --rm tonistiigi/binfmt --install {platform.debian_arch}`.",
    )


def require_gpu(engine: Engine, image: str) -> None:
    """An engine without GPUs either refuses the request or ignores it."""
    command = ["/bin/sh", "-c", "test -e /dev/nvidiactl || test -e /dev/dxg"]  # the second is WSL's
    try:
        if _succeeds(engine, Spec(image, command, gpu=True)):
            return
    except InfrastructureError as error:
        if not re.search(r"(?i)gpu|nvidia|cdi|device", error.message):
            raise
    version = engine.capacity.description.rpartition(" ")[2]
    if engine.capacity.is_podman and numbers(version.partition("-")[0]) < _PODMAN_WITH_GPUS:
        raise ImpossibleCellError(
            f"the build asks for a GPU, and Podman {version} ignores that request in its Docker API: "
            "it needs Podman 5.4 or later"
        )
    raise ImpossibleCellError("the build asks for a GPU, and the engine has none to give a container")


def can_overlay(engine: Engine, image: str, volume: str) -> bool:
    """A rootless engine cannot, nor one whose own storage is on an overlay or a network file system."""
    command = ["/bin/sh", "-c", ": >/probe/.probe"]
    try:
        with overlay_of(engine, volume) as overlay:
            return _succeeds(engine, Spec(image, command, writable={"/probe": overlay.merged}))
    except InfrastructureError:
        return False


def can_mount(engine: Engine, empty_image: str, volume: str) -> bool:
    """An engine that cannot mount a volume says so only when a container uses it."""
    try:
        return _runs(engine, empty_image, engine.capacity.arch, _EXIT, {"/volume": volume})
    except (EngineUnavailableError, NotFoundError):
        raise
    except InfrastructureError:
        return False


def _succeeds(engine: Engine, spec: Spec, *files: Entry) -> bool:
    with container(engine, spec) as probe:
        probe.put(files)
        return probe.run(Log().write, Log().write, timeout=60).status == 0


def _runs(
    engine: Engine, empty_image: str, arch: str, code: Mapping[str, list[str]], mounts: Mapping[str, str] = {}
) -> bool:
    """The program is an ELF header, one segment that maps the whole file, and the code."""
    instructions = bytes.fromhex("".join(code[arch]))
    address, size = 0x400000, 120 + len(instructions)
    header = struct.pack(
        "<16sHHIQQQI6H", b"\x7fELF\2\1\1", 2, _MACHINES[arch], 1, address + 120, 64, 0, 0, 64, 56, 1, 0, 0, 0
    )
    segment = struct.pack("<II6Q", 1, 5, 0, address, address, size, size, 0x10000)
    program = Entry("/probe", header + segment + instructions)
    return _succeeds(engine, Spec(empty_image, ["/probe"], read_only=mounts), program)
