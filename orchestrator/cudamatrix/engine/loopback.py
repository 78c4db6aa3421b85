"""Lets the containers of a rootless Docker reach a proxy or mirror on the host's loopback.

Such an engine runs in a network namespace of its own, which its containers get as "the host's network". We
listen on the same port of that namespace's loopback, and relay. So no address changes, and nothing is opened
to other machines. DOCKERD_ROOTLESS_ROOTLESSKIT_DISABLE_HOST_LOOPBACK is the setting that shuts them off:
https://raw.githubusercontent.com/moby/moby/v26.1.4/contrib/dockerd-rootless.sh
"""

import os
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache

from cudamatrix.model.errors import InfrastructureError

# A socket stays in the namespace that it was made in, so this makes one there and hands it back.
_LISTEN = """
import socket, sys
server = socket.create_server((sys.argv[1], int(sys.argv[2])), family=int(sys.argv[3]))
socket.send_fds(socket.socket(fileno=0), [b"."], [server.fileno()])
"""


@cache
def forward(endpoint: str, host: str, port: int) -> None:
    """Until this process ends."""
    engine_pid = _pid_behind(endpoint)
    if not engine_pid or os.readlink(f"/proc/{engine_pid}/ns/net") == os.readlink("/proc/self/ns/net"):
        return
    family, address = (socket.AF_INET6, "::1") if host == "[::1]" else (socket.AF_INET, host)
    enter = ["nsenter", f"--target={engine_pid}", "--user", "--preserve-credentials", "--net"]
    command = [*enter, sys.executable, "-c", _LISTEN, address, str(port), str(int(family))]
    ours, theirs = socket.socketpair()
    with ours, theirs:
        done = subprocess.run(command, stdin=theirs.fileno(), capture_output=True, text=True, check=False)
        if "Address already in use" in done.stderr:  # another run relays it
            return
        if done.returncode:
            raise InfrastructureError(
                f"the rootless engine cannot reach {host}:{port}: {done.stderr.strip()[-200:]}",
                "Name the proxy or mirror by an address of this machine other than its loopback.",
            )
        _, (descriptor,), _, _ = socket.recv_fds(ours, 1, 1)
    server = socket.socket(fileno=descriptor)
    threading.Thread(target=_serve, args=(server, (address, port)), daemon=True).start()


def _pid_behind(endpoint: str) -> int | None:
    if not endpoint.startswith("unix://"):
        return None
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(endpoint.removeprefix("unix://"))
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
    pid: int = struct.unpack("3i", credentials)[0]
    return pid


def _serve(server: socket.socket, target: tuple[str, int]) -> None:
    while True:
        client, _ = server.accept()
        threading.Thread(target=_relay, args=(client, target), daemon=True).start()


def _relay(client: socket.socket, target: tuple[str, int]) -> None:
    with client, suppress(OSError), socket.create_connection(target) as upstream:
        requests = threading.Thread(target=_copy, args=(client, upstream), daemon=True)
        requests.start()
        _copy(upstream, client)
        requests.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
