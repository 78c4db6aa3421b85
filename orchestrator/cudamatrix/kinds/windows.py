"""`windows`: the files of NVIDIA's Windows wheels, placed as its Windows installer places them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Component, Platform
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.kinds import components
from cudamatrix.kinds.assembly import pieces, sources
from cudamatrix.kinds.assembly.toolkit import COMPONENT, assemble
from cudamatrix.kinds.protocol import Kind
from cudamatrix.kinds.request import Request
from cudamatrix.model.cell import Fidelity, Release, Toolkit
from cudamatrix.recipe import Install
from cudamatrix.tarball import Entry
from cudamatrix.versions import numbers

if TYPE_CHECKING:
    from cudamatrix.fetch.cuda_releases import Source

_WHEELS_HAVE_LIBS = (12, 9)  # earlier wheels have no .lib file at all
_CUPTI_LIBRARIES = ("cupti", "nvperf_", "pcsamplingutil", "checkpoint")


class Windows(Kind):
    name = "windows"
    rank = 60
    keys = ("without",)
    fidelities = ("assembled",)
    complete = True

    def releases(self) -> list[str]:
        return tables.releases_with_wheels()

    def sources(self, platform: Platform, fidelity: Fidelity, downloads: DownloadCache) -> list["Source"]:
        from cudamatrix.fetch.cuda_releases import WheelIndex

        return [WheelIndex(downloads)]

    def versions_to_try(self, toolkit: Toolkit, fidelity: Fidelity) -> list[str]:
        return self.series

    def runs_on(self, platform: Platform) -> bool:
        return platform.system == "windows"

    def directory(self, toolkit: Toolkit) -> str:
        return f"Program Files/NVIDIA GPU Computing Toolkit/CUDA/v{toolkit.series}"

    def install(self, request: Request) -> Install:
        toolkit, platform = request.toolkit, request.platform
        root = platform.drives["C:"] + self.directory(toolkit)
        # The catalogue's static libraries are Linux's, and cudart's wheel has cuda.lib.
        rows = [row for row in request.whole if not row.part_of and row.name != "driver"]
        rows += request.separate
        parts = sources.choose(request, rows, _sources, subdir="win-64")
        made = assemble(request, parts, _Layout(root), (root,), lambda _: (root, _Layout(COMPONENT)))
        variables = ("CUDA_PATH", f"CUDA_PATH_V{toolkit.series.replace('.', '_')}")
        env = dict.fromkeys(variables, platform.spell(root)) if request.first else {}
        return replace(made, lib=f"{root}/lib/x64", env=env)


def _sources(row: Component, release: Release, platform: Platform) -> sources.Sources:
    wheels = components.wheels(row, release, platform)
    wheel_suffices = row.wheels and numbers(release.name) >= _WHEELS_HAVE_LIBS
    return sources.Sources(() if wheel_suffices else row.import_libraries, wheels)


@dataclass(frozen=True)
class _Layout:
    root: str

    def entries(self, by_component: pieces.ByComponent) -> Iterator[Entry]:
        for component, named in by_component.items():
            for name, piece in named.items():
                if component == "cupti" or name.removeprefix("lib/x64/").startswith(_CUPTI_LIBRARIES):
                    place = "extras/CUPTI/" + re.sub(r"^(bin|lib)(/x86_64|/x64)?/", "lib64/", name)
                else:
                    place = name.replace("bin/x86_64/", "bin/x64/")
                yield replace(piece, name=f"{self.root}/{place}")


KIND = Windows()
