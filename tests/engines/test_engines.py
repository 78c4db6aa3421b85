"""Other engines than the usual one, each of which builds the platform itself, and other ways to reach one."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import docker
import pytest
import requests
import trustme

from containers.project import LINK, PODMAN_SETTINGS, engine
from engines import servers
from engines.servers import PROGRAMS, TOOLS, TOOLS_ENV

pytestmark = pytest.mark.engines
BUILDS = {
    "a": {
        "setup": ["mv main.c moved.c"],
        "run": [LINK.replace("main", "moved").replace("_static", "")],
        "check": ["./a.out"],
        "artifacts": ["a.out"],
    },
    "b": {"run": ["grep ' /src ' /proc/mounts", "sleep 60"], "timeout": 5},
}
LEAN = {"toolkits": ["lean"], "toolkit": {"lean": {"base": "runfile-12.8", "without": ["nvrtc", "cupti"]}}}
# These keep a second engine off the host's firewall.
APART = ["--iptables=false", "--ip-forward=false", "--config-file=daemon.json"]
# The engine's user needs subordinate ids and two devices, which it gets in a mount namespace of its own.
ROOTLESS = """
echo nobody:200000:65536 >ids && mount --bind ids /etc/subuid && mount --bind ids /etc/subgid
mkdir dev && mount -t tmpfs dev dev && mknod -m 666 dev/tun c 10 200 && mknod -m 666 dev/fuse c 10 229
mount --bind dev/tun /dev/net/tun && mount --bind dev/fuse /dev/fuse
exec setpriv --reuid=nobody --regid=nogroup --clear-groups /usr/share/docker.io/contrib/dockerd-rootless.sh "$@"
"""


@pytest.fixture
def home():
    """Short, since a socket's path is limited, and open to the rootless engine's user."""
    directory = Path(tempfile.mkdtemp(prefix="engine"))
    directory.chmod(0o777)
    yield directory
    shutil.rmtree(directory, ignore_errors=True)


@pytest.fixture
def bridge():
    """Given --bridge=none instead, a second dockerd deletes the first one's docker0."""
    name = f"cudamatrix{os.getpid() % 100_000}"
    subprocess.run(["ip", "link", "add", name, "type", "bridge"], check=True)
    try:
        subprocess.run(["ip", "address", "add", "203.0.113.1/30", "dev", name], check=True)
        yield name
    finally:
        subprocess.run(["ip", "link", "delete", name], check=True)


def works(new_project, env, *, copy_on_write=True):
    # So large a source is mounted copy-on-write by an engine that can, and copied on the others.
    project = new_project(BUILDS, {f"many/{number}": "" for number in range(2000)}, **LEAN)
    project.env |= env
    ran = project.run()
    assert ran.code == 1, ran.stdout + ran.stderr
    assert [cell["cause"] or cell["outcome"] for cell in ran.cells] == ["pass", "timeout"], ran.stdout
    assert (" /src overlay " in ran.log("b")) == copy_on_write, ran.log("b")
    cell = ran.cell("a")
    assert cell["found"]["libcudart.so"]["via"] == "flag" and cell["artifacts"]
    assert cell["loaded"]["libcudart.so.12"]["via"] == "ldconfig"
    assert project.run("--no-cache", "--build", "a").cell()["compiles"]["misses"] == 0
    assert project.call("shell", cell["id"], stdin="ls moved.c").stdout == "moved.c\n"
    resources = project.call("clean", "--dry-run", "--json").json["holdings"]
    assert {each["kind"] for each in resources if each["size"] > 10**6} >= {"image", "volume"}
    return ran


def test_an_engine_over_ssh(debian, new_project, home):
    port = servers.free_port()
    (home / ".ssh").mkdir()
    for name in ("host", ".ssh/id_ed25519"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / name], check=True)
    (home / ".ssh/known_hosts").write_text(f"[127.0.0.1]:{port} {(home / 'host.pub').read_text()}")
    options = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": home / "host",
        "AuthorizedKeysFile": home / ".ssh/id_ed25519.pub",
        "StrictModes": "no",
        "PidFile": "none",
        "MaxSessions": 100,
    }
    sshd = [
        TOOLS / "usr/sbin/sshd",
        "-De",
        "-f",
        os.devnull,
        *(f"-o{key}={value}" for key, value in options.items()),
    ]
    # sshd drops its privileges to a user and a directory that only its package would have made.
    (home / "passwd").write_text(
        Path("/etc/passwd").read_text() + "sshd:x:65533:65534::/run/sshd:/bin/false\n"
    )
    prepare = 'mount --bind passwd /etc/passwd && mkdir -p /run/sshd && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", prepare, "sh", *sshd]
    with servers.daemon(home, command, lambda: servers.listens(port), TOOLS_ENV):
        ran = works(new_project, {"DOCKER_HOST": f"ssh://root@127.0.0.1:{port}", "HOME": str(home)})
    assert "ssh://" in ran.results["run"]["engine"]


def test_the_newest_docker_over_tls_with_the_containerd_store(registry, new_project, home, bridge):
    authority, port = trustme.CA(), servers.free_port()
    authority.cert_pem.write_to_path(home / "ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(home / "cert.pem")
    issued.private_key_pem.write_to_path(home / "key.pem")
    config = {"features": {"containerd-snapshotter": True}, "registry-mirrors": [f"http://{registry}"]}
    (home / "daemon.json").write_text(json.dumps(config))
    (home / "config.json").write_text('{"credHelpers": {"unrelated.example": "no-such-helper"}}')
    programs = PROGRAMS / "docker/usr"
    # With no containerd socket in sight, it starts its own.
    hide = 'mount -t tmpfs none /run/containerd; exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", hide, "sh", programs / "sbin/dockerd"]
    command += [*APART, f"--bridge={bridge}"]
    command += [f"--data-root={home}/data", f"--exec-root={home}/exec", f"--pidfile={home}/pid"]
    command += [f"--host=tcp://127.0.0.1:{port}", f"--host=unix://{home}/socket", "--tlsverify"]
    command += ["--tlscacert=ca.pem", "--tlscert=cert.pem", "--tlskey=key.pem"]
    path = {"PATH": f"{programs}/bin:{programs}/sbin:{TOOLS_ENV['PATH']}"}
    with servers.daemon(home, command, lambda: servers.answers(f"unix://{home}/socket"), path):
        env = {"DOCKER_HOST": f"tcp://127.0.0.1:{port}", "DOCKER_TLS_VERIFY": "1"}
        # As on a company's network. That bundle does not hold the engine's CA.
        env["REQUESTS_CA_BUNDLE"] = os.environ.get("REQUESTS_CA_BUNDLE", requests.certs.where())
        ran = works(new_project, env | {"DOCKER_CERT_PATH": str(home), "DOCKER_CONFIG": str(home)})
        assert "io.containerd.snapshotter" in str(docker.DockerClient(f"unix://{home}/socket").info())
    assert "pull debian:12: done" in ran.stderr


def test_the_newest_podman(registry, new_project, home):
    mirror = f'[[registry]]\nprefix = "docker.io"\nlocation = "{registry}"\ninsecure = true\n'
    (home / "etc").mkdir()
    (home / "etc/registries.conf").write_text(mirror)
    shutil.copy(PROGRAMS / "podman/etc/containers/policy.json", home / "etc")
    (home / "containers.conf").write_text(PODMAN_SETTINGS)
    env = {
        "PATH": f"{PROGRAMS}/podman/bin:{TOOLS_ENV['PATH']}",
        "CONTAINERS_CONF_OVERRIDE": f"{home}/containers.conf",
    }
    url = f"unix://{home}/socket"
    # Its service pulls by /etc/containers, whatever CONTAINERS_REGISTRIES_CONF says.
    prepare = 'mkdir -p /etc/containers && mount --bind etc /etc/containers && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", prepare, "sh", "podman"]
    command += [f"--root={home}/root", f"--runroot={home}/run", f"--tmpdir={home}/tmp"]
    with servers.daemon(
        home, [*command, "system", "service", "--time=0", url], lambda: servers.answers(url), env
    ):
        ran = works(new_project, {"DOCKER_HOST": url})
    assert ran.results["run"]["engine"].startswith("Podman") and "pull debian:12: done" in ran.stderr


def test_a_rootless_docker_behind_a_proxy_on_loopback(debian, new_project, home):
    (home / "daemon.json").write_text("{}")
    env = TOOLS_ENV | {"HOME": str(home), "XDG_RUNTIME_DIR": str(home)}
    url = f"unix://{home}/docker.sock"
    command = ["unshare", "--mount", "sh", "-ec", ROOTLESS, "sh", *APART]
    command += ["--bridge=none"]  # it has a network namespace of its own
    with (
        servers.daemon(home, command, lambda: servers.answers(url), env),
        servers.http_server(servers.Proxy) as proxy,
    ):
        container = engine().containers.create(debian.id, ["true"])
        docker.DockerClient(url, timeout=600).api.import_image(container.export(), "debian", "12")
        container.remove()
        address = f"http://127.0.0.1:{proxy.server_port}"
        env = {"DOCKER_HOST": url, "http_proxy": address, "https_proxy": address}
        ran = works(new_project, env, copy_on_write=False)
    assert ran.results["run"]["engine"].startswith("rootless Docker")
    assert any(path.endswith(".deb") for path in proxy.seen)
