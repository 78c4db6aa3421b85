"""`runfile`: NVIDIA's self-extracting installer."""

import hashlib
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Component, Layout, Platform
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.remote import local_path
from cudamatrix.kinds import components, vendor
from cudamatrix.kinds.assembly import separate
from cudamatrix.kinds.assembly.layout import Placement
from cudamatrix.kinds.assembly.pieces import Part
from cudamatrix.kinds.request import Request
from cudamatrix.model.cell import Fidelity, Toolkit
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.recipe import INPUT, Install, Step, VolumeSpec
from cudamatrix.tarball import Entry

_SIZE = 8 * 10**9  # of a full install
# Times the runfile's size: itself, and then its payload and the install, each unpacked to twice that.
_ROOM = 5
_FAILURES = {
    r"libxml2\.so\.2": "The installer needs libxml2.so.2, which this platform's libxml2 no longer provides.",
    r"(?i)failed to verify gcc|unsupported compiler": "The installer refuses this platform's GCC.",
    r"Segmentation fault|status 139": "The installer crashes when it cannot replace /tmp/cuda-installer.log.",
    r"(?i)not enough space|extraction failed": "A runfile needs about 25 GB of the engine's disk.",
    r"(?i)error in (md5 )?checksums": "The archive fails its own check, so it was published damaged.",
}


@dataclass(frozen=True)
class Installer:
    url: str = field(compare=False)  # the checksum alone says which file it is
    sha256: str | None
    md5: str | None = None  # all that NVIDIA publishes, for a release whose SHA-256 the catalogue lacks

    @cached_property
    def size(self) -> int:
        from cudamatrix.fetch import http

        return http.size_of(self.url) or 0


class Runfile(vendor.InstallerKind):
    name = "runfile"
    title = "NVIDIA's runfile"
    rank = 20
    keys = ("root", "without", "runfile", "sha256")

    def layout(self, request: Request) -> Layout:
        return tables.layouts()["runfile-unprivileged" if request.toolkit.root else "runfile"]

    def versions_to_try(self, toolkit: Toolkit, fidelity: Fidelity) -> list[str]:
        return [] if toolkit.runfile else super().versions_to_try(toolkit, fidelity)

    def fidelity(self, toolkit: Toolkit, asked: Fidelity) -> Fidelity:
        return "vendor" if toolkit.runfile else asked

    def obstacle(self, platform: Platform, toolkit: Toolkit, fidelity: Fidelity) -> str | None:
        if fidelity == "vendor" and toolkit.without:
            return "the runfile cannot leave out components in a silent install"
        return super().obstacle(platform, toolkit, fidelity)

    def install(self, request: Request) -> Install:
        made = super().install(request)
        if request.fidelity == "vendor" and _installer(request).md5:
            note = f"The runfile of CUDA {request.release} is checked only against the MD5 in NVIDIA's list."
            return replace(made, notes=(note,))
        return made

    def run_installer(self, request: Request, placement: Placement) -> tuple[VolumeSpec, list[Component]]:
        installer = _installer(request)
        apart = request.separate
        copied = [separate.part(request, row) for row in apart]
        step = Step(
            f"install CUDA {request.release} with its runfile",
            files=partial(_files, request.downloads, installer, copied),
            script="runfile.sh",
            arguments=(placement.root, placement.system, "usual" if placement.usual_root else "own"),
            sourced=("collect.sh",),
            online=True,
            size=_SIZE + components.size(apart),
            room=lambda: _ROOM * installer.size,
            explain=_FAILURES,
        )
        # One install serves every platform of that CPU.
        native = tables.native_platform(request.platform.arch).name
        return VolumeSpec(step, placement.directories, native), [*components.proper(request.toolkit), *apart]


def _installer(request: Request) -> Installer:
    toolkit, arch = request.toolkit, request.platform.nvidia_arch
    if toolkit.runfile:
        return Installer(toolkit.runfile, toolkit.sha256)
    release = request.contents
    directory = f"{vendor.download_root()}/{release.name}"
    if release.runfile and arch in release.sha256:
        name = release.runfile.replace(".run", "_sbsa.run") if arch == "sbsa" else release.runfile
        return Installer(f"{directory}/local_installers/{name}", toolkit.sha256 or release.sha256[arch])

    from cudamatrix.fetch import cuda_releases

    listed = partial(cuda_releases.runfile, directory, arch)
    name, md5 = request.downloads.pinned(("runfile", release.name, arch), listed)
    return Installer(f"{directory}/local_installers/{name}", toolkit.sha256, None if toolkit.sha256 else md5)


def _files(downloads: DownloadCache, installer: Installer, copied: list[Part]) -> Iterable[Entry]:
    _require_room(downloads, installer)
    path = downloads.download(installer.url, installer.sha256)
    if installer.md5 and _md5_of(path) != installer.md5:
        raise InfrastructureError(
            f"{path.name} does not have the MD5 in NVIDIA's list, {installer.md5}",
            "The file is damaged or is another one. Check the mirror, and run with --refresh.",
        )
    runfile = Entry(f"{INPUT}/cuda.run", path)
    return chain([runfile], separate.files(downloads, copied, f"{INPUT}/include", f"{INPUT}/lib64"))


def _md5_of(path: Path) -> str:
    md5 = hashlib.md5(usedforsecurity=False)
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            md5.update(piece)
    return md5.hexdigest()


def _require_room(downloads: DownloadCache, installer: Installer) -> None:
    directory = downloads.directory
    name = installer.url.rpartition("/")[2]
    if local_path(installer.url) or any(directory.glob(f"downloads/*/{name}")):
        return
    free = shutil.disk_usage(directory).free
    if free < installer.size:
        raise InfrastructureError(
            f"the runfile is {installer.size / 1e9:.1f} GB, and {directory} has {free / 1e9:.1f} GB free",
            "Free some space, or move the cache with CUDAMATRIX_CACHE.",
        )


KIND = Runfile()
