"""What each kind is asked for."""

from dataclasses import dataclass

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Component, Platform
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.kinds import components
from cudamatrix.model.cell import Fidelity, Release, Toolkit
from cudamatrix.recipe import Install


@dataclass(frozen=True)
class Request:
    toolkit: Toolkit
    platform: Platform
    components: tuple[str, ...]
    fidelity: Fidelity
    first: bool  # not a toolkit installed beside another
    downloads: DownloadCache
    python: str | None = None  # "3.13", when the cell asks for another than the platform's or the kind's own
    compiler: str = "supported"  # as a build's `compiler` spells it
    only_to_run: tuple[str, ...] = ()  # components of which the install has only the shared libraries
    with_pytorch: bool = False  # its own package manager installs PyTorch too

    def empty_install(self, root: str) -> Install:
        """Has `root` to itself, with its libraries in lib64. A kind replaces what differs."""
        toolkit = self.toolkit
        fidelity = self.fidelity if toolkit.release else None
        return Install(toolkit.name, toolkit.kind, toolkit.release, fidelity, root, f"{root}/lib64", (root,))

    @property
    def release(self) -> str:
        return str(self.toolkit.release)

    @property
    def contents(self) -> Release:
        return tables.release_of(self.toolkit)

    @property
    def rows(self) -> list[Component]:
        return [tables.components()[name] for name in self.components]

    @property
    def separate(self) -> list[Component]:
        """Those asked for that NVIDIA ships apart from the toolkit."""
        return [row for row in self.rows if row.separate]

    @property
    def is_for_running(self) -> bool:
        """Whether nothing can be built with it, as with NVIDIA's runtime images."""
        return {"nvcc", "cudart"} <= set(self.toolkit.without)

    @property
    def whole(self) -> list[Component]:
        """All that a full install has, less what `without` keeps out."""
        rows = [row for row in components.proper(self.toolkit) if row.name not in self.platform.lacks]
        if self.platform.system != "windows":
            rows = [row for row in rows if row.slices]
        if self.is_for_running:
            rows = [row for row in rows if row.name in self.components or row.has_shared_libraries]
        return rows
