"""`package`: the debs or rpms of NVIDIA's repository, as `cuda-toolkit` installs them."""

import shlex
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Component, Layout, Platform
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.kinds import components, vendor
from cudamatrix.kinds.assembly import separate
from cudamatrix.kinds.assembly.layout import Placement
from cudamatrix.kinds.request import Request
from cudamatrix.model.cell import Fidelity, Toolkit
from cudamatrix.recipe import INPUT, Install, Step, VolumeSpec
from cudamatrix.tarball import Entry
from cudamatrix.versions import numbers

if TYPE_CHECKING:
    from cudamatrix.fetch.cuda_releases import Source

_FAILURES = {
    r"NO_PUBKEY|BADSIG|not signed|[Ss]ignature|GPG check|is not the key": (
        "The repository is not signed by the expected key. For a repository of your own, "
        "give its key as `key` in [toolkit.NAME]."
    ),
    r"Hash Sum mismatch|unexpected size|[Cc]hecksum": "A package differs from the signed index.",
    # A bare 404 is also in the name of the repository ubuntu2404.
    r"\b404 +Not Found|Status code: 404|Unable to locate package|was not found|No match": (
        "The repository does not have this release."
    ),
}


class Package(vendor.InstallerKind):
    name = "package"
    title = "NVIDIA's packages"
    manager = "system"
    rank = 10
    keys = ("root", "without", "key")

    def layout(self, request: Request) -> Layout:
        return tables.layouts()[request.platform.packaging]

    def sources(self, platform: Platform, fidelity: Fidelity, downloads: DownloadCache) -> list["Source"]:
        from cudamatrix.fetch.cuda_releases import Repository

        if fidelity == "assembled":
            return super().sources(platform, fidelity, downloads)
        return [Repository(vendor.download_root(), _repository(platform), platform.packaging)]

    def obstacle(self, platform: Platform, toolkit: Toolkit, fidelity: Fidelity) -> str | None:
        if fidelity == "assembled":
            return super().obstacle(platform, toolkit, fidelity)
        if toolkit.root:
            return "NVIDIA's packages cannot be installed under another root"
        if any(tables.components()[name].part_of for name in toolkit.without):
            return "NVIDIA's packages cannot be installed without their static libraries"
        if not platform.published or numbers(toolkit.series) < numbers(platform.published)[:2]:
            return f"NVIDIA publishes no CUDA {toolkit.series} packages for {platform.name}"
        if not toolkit.wanted and numbers(str(toolkit.release)) < numbers(platform.published):
            return f"NVIDIA's packages for {platform.name} start at package-{platform.published}"
        return None

    def packages(self, component: Component, release: str, platform: Platform) -> list[str]:
        suffix = tables.series_of(release).name.replace(".", "-")
        return [f"{name}-{suffix}" for name in getattr(component, platform.packaging)]

    def install(self, request: Request) -> Install:
        """NVIDIA's packages of cuDNN and NCCL put nothing under the toolkit's root."""
        proper = components.names(row for row in request.rows if not row.separate)
        toolkit = super().install(replace(request, components=proper, only_to_run=_without_dev(request)))
        return replace(
            toolkit,
            layers=separate.layers(request, request.separate),
            components=(*toolkit.components, *components.names(request.separate)),
        )

    def run_installer(self, request: Request, placement: Placement) -> tuple[VolumeSpec, list[Component]]:
        toolkit, platform, downloads = request.toolkit, request.platform, request.downloads
        rows = request.whole
        wanted = []
        for row in rows:
            version = components.version(row, request.contents) or ""
            for package in row.rpm if platform.packaging == "rpm" else row.deb:
                name = package.removesuffix("-dev") if row.name in request.only_to_run else package
                optional = "" if row.default else "?"
                wanted.append(f"{optional}{name}-{toolkit.series.replace('.', '-')}={version}")

        # NVIDIA's key may come from a mirror, so only the pinned fingerprint is trusted.
        fingerprint = "" if toolkit.key else platform.key["fingerprint"]
        own_key = downloads.download(toolkit.key, None).read_bytes() if toolkit.key else None
        step = Step(
            f"install CUDA {request.release} from NVIDIA's repository",
            files=partial(_files, downloads, _repository(platform), platform.key["file"], own_key),
            script="repository.sh",
            arguments=(placement.root, placement.system, fingerprint, *wanted),
            sourced=("collect.sh",),
            online=True,
            size=components.size(rows),
            room=lambda: max(2 * 10**9, 2 * components.size(rows)),
            explain=_FAILURES,
        )
        return VolumeSpec(step, placement.directories, platform.name), rows


def _without_dev(request: Request) -> tuple[str, ...]:
    """The components whose -dev package cuda-toolkit does not bring, unless the build names them."""
    if request.platform.packaging != "deb":
        return ()
    names = []
    for row in request.whole:
        is_apart = row.dev_apart_since and numbers(request.release) >= numbers(row.dev_apart_since)
        if is_apart and row.name not in request.components:
            names.append(row.name)
    return tuple(names)


def _repository(platform: Platform) -> str:
    return f"repos/{platform.repository}/{platform.nvidia_arch}"


def _files(downloads: DownloadCache, repository: str, key_file: str, own_key: bytes | None) -> list[Entry]:
    url = f"{vendor.download_root()}/{repository}"
    key = downloads.download(f"{url}/{key_file}", None) if own_key is None else own_key
    location = f"repository={shlex.quote(url)}\n".encode()  # not an argument: it may hold a login
    return [Entry(f"{INPUT}/key", key), Entry(f"{INPUT}/repository.env", location)]


KIND = Package()
