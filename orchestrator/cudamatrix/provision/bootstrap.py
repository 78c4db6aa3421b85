"""A base image from the host's apt mirror, for when no registry answers. Installs nothing on the host."""

import os
import subprocess
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from cudamatrix.catalogue.tables import Platform
from cudamatrix.engine import images
from cudamatrix.engine.connection import Engine
from cudamatrix.fetch import apt
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.redaction import mask_paths, without_logins
from cudamatrix.model.errors import InfrastructureError

_LEFT_OUT = (
    "./usr/share/doc/*",
    "./usr/share/man/*/*",
    "./usr/share/locale/*",
    "./dev/*",
    "./var/cache/apt/archives/*.deb",
    "./var/lib/apt/lists/*_*",
    "./var/log/bootstrap.log",
)


def bootstrap(
    engine: Engine, downloads: DownloadCache, platform: Platform, tag: str, pull_failure: InfrastructureError
) -> images.Image:
    mirrors = apt.mirrors(platform, downloads)
    if not mirrors or os.geteuid() != 0:
        need = "root" if mirrors else "a host whose apt has a mirror of the same distribution"
        raise InfrastructureError(
            f"{pull_failure.message}; and to bootstrap {platform.name} instead needs {need}",
            pull_failure.advice
            or f"Let the engine reach a registry, or bring {platform.image} in with `docker load`.",
        )

    def public(text: str) -> str:
        return mask_paths(without_logins(text), [mirrors.sources(platform)])

    downloads.progress.note(f"{pull_failure.message}\nBootstrapping it from the host's apt mirror instead.")
    with downloads.scratch() as directory, downloads.progress.task(f"bootstrap {platform.name}"):
        run, root = partial(_run, directory, public), directory / "root"
        run("apt-get", *apt.updated(directory), "download", "debootstrap")
        run("dpkg-deb", "--extract", str(next(directory.glob("debootstrap*.deb"))), "tool")
        # In namespaces of its own, so that its mounts and its children end with it, however it ends.
        run(
            *("setpriv", "--pdeathsig", "KILL", "unshare", "--mount", "--pid", "--fork", "--kill-child"),
            *("tool/usr/sbin/debootstrap", "--variant=minbase", "--force-check-gpg"),
            *(f"--arch={platform.debian_arch}", str(platform.suite), str(root), mirrors.main),
            env={**apt.proxies(), "DEBOOTSTRAP_DIR": str(directory / "tool/usr/share/debootstrap")},
        )
        (root / "etc/apt/sources.list").write_text(public(mirrors.sources(platform)) + "\n")
        (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")  # packages start no service
        (root / "usr/sbin/policy-rc.d").chmod(0o755)
        run("tar", "-C", "root", *(f"--exclude={each}" for each in _LEFT_OUT), "-cf", "root.tar", ".")
        with (directory / "root.tar").open("rb") as archive:
            return images.import_tar(engine, tag, iter(partial(archive.read, 1 << 20), b""))


def _run(directory: Path, public: Callable[[str], str], *command: str, env: Mapping[str, str] = {}) -> None:
    done = subprocess.run(
        command,
        cwd=directory,
        env={**env, **os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise InfrastructureError(
            "cannot bootstrap the base image:\n" + public("\n".join(done.stdout.splitlines()[-8:])),
            "Check that `apt-get update` works on the host.",
        )
