"""Whether the engine can run another CPU's programs. Registering an emulator changes the host, so we never do."""

from __future__ import annotations

import struct
from collections.abc import Callable

from cudamatrix.catalogue.tables import Platform
from cudamatrix.engine.connection import Engine
from cudamatrix.engine.containers import Spec, container
from cudamatrix.model.errors import EngineGone, Infrastructure
from cudamatrix.model.log import Log
from cudamatrix.model.tarball import Entry

# ELF's number for the CPU, and its instructions for exit(0).
_PROGRAMS = {
    "x86_64": (62, bytes.fromhex("31ff b83c000000 0f05")),
    "aarch64": (183, bytes.fromhex("000080d2 a80b80d2 010000d4")),
}


def require(engine: Engine, empty_image: Callable[[], str], platform: Platform) -> None:
    if platform.arch == engine.facts.arch:
        return
    try:
        with container(engine, Spec(empty_image(), ["/probe"])) as probe:
            probe.put([Entry("/probe", _program(platform.arch))])
            if probe.run(Log().write, Log().write, timeout=60).status == 0:
                return
    except EngineGone:
        raise
    except Infrastructure:
        pass  # some engines refuse to start a program that the kernel cannot run
    raise Infrastructure(
        f"{platform.name} needs an emulator for {platform.arch}, and the engine's host has none registered",
        "Register one, for the whole host: `sudo apt-get install qemu-user-static`, or "
        f"`docker run --privileged --rm tonistiigi/binfmt --install {platform.debian_arch}`.",
    )


def _program(arch: str) -> bytes:
    machine, code = _PROGRAMS[arch]
    address, size = 0x400000, 120 + len(code)
    header = struct.pack(
        "<16sHHIQQQI6H", b"\x7fELF\2\1\1", 2, machine, 1, address + 120, 64, 0, 0, 64, 56, 1, 0, 0, 0
    )
    return header + struct.pack("<II6Q", 1, 5, 0, address, address, size, size, 0x10000) + code
