"""What the kinds that NVIDIA's Linux installers make have in common. They come in both fidelities."""

import os
from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Component, Layout, Platform
from cudamatrix.digest import digest
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.kinds import components
from cudamatrix.kinds.assembly import sources
from cudamatrix.kinds.assembly.layout import Placement
from cudamatrix.kinds.assembly.toolkit import assemble
from cudamatrix.kinds.protocol import Kind
from cudamatrix.kinds.request import Request
from cudamatrix.model.cell import Fidelity, Toolkit
from cudamatrix.recipe import Install, VolumeSpec

if TYPE_CHECKING:
    from cudamatrix.fetch.cuda_releases import Source

_NVIDIA = "https://developer.download.nvidia.com/compute/cuda"


def download_root() -> str:
    """A mirror changes where files come from, not what is checked."""
    return (os.environ.get("CUDAMATRIX_NVIDIA_MIRROR") or _NVIDIA).rstrip("/")


class InstallerKind(Kind):
    fidelities = ("assembled", "vendor")
    complete = True

    @abstractmethod
    def layout(self, request: Request) -> Layout:
        """Where the installer puts things."""

    @abstractmethod
    def run_installer(self, request: Request, placement: Placement) -> tuple[VolumeSpec, list[Component]]:
        """The volumes that the real installer fills, and the components that they then hold."""

    def releases(self) -> list[str]:
        return list(tables.releases())

    def sources(self, platform: Platform, fidelity: Fidelity, downloads: DownloadCache) -> list["Source"]:
        """NVIDIA publishes its wheels with its installers, and conda-forge follows some time later."""
        from cudamatrix.fetch.cuda_releases import CondaChannel, WheelIndex

        if fidelity == "assembled" and platform.arch == "x86_64":
            return [WheelIndex(downloads), CondaChannel(downloads)]
        return [WheelIndex(downloads)]

    def versions_to_try(self, toolkit: Toolkit, fidelity: Fidelity) -> list[str]:
        if self.fidelity(toolkit, fidelity) == "assembled":
            return sources.tried(self.series)
        return super().versions_to_try(toolkit, fidelity)

    def directory(self, toolkit: Toolkit) -> str:
        return toolkit.root or f"/usr/local/cuda-{toolkit.series}"

    def obstacle(self, platform: Platform, toolkit: Toolkit, fidelity: Fidelity) -> str | None:
        return sources.obstacle(platform, toolkit.series) if fidelity == "assembled" else None

    def install(self, request: Request) -> Install:
        """Volumes for the toolkit's root, and one for the few files outside it."""
        toolkit = request.toolkit
        directory = self.directory(toolkit)
        placement = Placement(
            self.layout(request),
            request.release,
            request.platform.nvidia_arch,
            root=directory,
            system=f"/cudamatrix/system/{digest(directory)[:8]}",
            usual_root=not toolkit.root,
        )
        if request.fidelity == "assembled":
            rows = [*request.whole, *request.separate]
            parts = sources.choose(request, rows, sources.for_linux)
            made = assemble(request, parts, placement, placement.directories, placement.home_of)
            made = sources.with_stand_ins(made, request, parts)
        else:
            volume, installed = self.run_installer(request, placement)
            names = components.names(installed)
            made = replace(request.empty_install(directory), volumes=(volume,), components=names)
        root = toolkit.root or "/usr/local/cuda"
        return replace(made, root=root, lib=f"{root}/lib64", system=placement.system)
