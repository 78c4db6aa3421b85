"""`wheel`: NVIDIA's wheels, untouched, installed by pip into the cell's Python."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Component, Platform
from cudamatrix.fetch import wheels
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.kinds import components
from cudamatrix.kinds.protocol import Kind
from cudamatrix.kinds.request import Request
from cudamatrix.model.cell import Fidelity
from cudamatrix.recipe import INPUT, Install, Layer, Step
from cudamatrix.tarball import Entry
from cudamatrix.versions import numbers

if TYPE_CHECKING:
    from cudamatrix.fetch.cuda_releases import Source


class Wheel(Kind):
    name = "wheel"
    title = "NVIDIA's wheels"
    manager = "pip"
    rank = 50
    keys = ("without",)
    one_per_cell = True

    def releases(self) -> list[str]:
        return tables.releases_with_wheels()

    def sources(self, platform: Platform, fidelity: Fidelity, downloads: DownloadCache) -> list["Source"]:
        from cudamatrix.fetch.cuda_releases import WheelIndex

        return [WheelIndex(downloads)]

    def runs_on(self, platform: Platform) -> bool:
        return True

    def packages(self, component: Component, release: str, platform: Platform) -> list[str]:
        if release in tables.releases():
            return components.wheels(component, tables.releases()[release], platform)
        return [f"cuda-toolkit[{','.join(component.wheels)}]=={release}"] if component.wheels else []

    def install(self, request: Request) -> Install:
        platform, release = request.platform, request.contents
        rows = [row for row in request.rows if components.wheels(row, release, platform)]
        pins = {pin for row in rows for pin in components.wheels(row, release, platform)}
        step = Step(
            f"install the CUDA {release.name} wheels",
            files=partial(_files, request.downloads, sorted(pins), platform.wheel_tag),
            script="wheel.sh",
            arguments=(platform.pip,),
            size=components.size(rows),
        )
        python = request.python or platform.python
        site_packages = platform.site or f"/opt/venv/lib/python{python}/site-packages"
        directory = f"{site_packages}/nvidia"
        major = numbers(release.name)[0]
        # Before CUDA 13 each wheel has a directory of its own, and there is no root to speak of.
        root = f"{directory}/cu{major}" if major >= 13 else f"{directory}/cuda_runtime"
        return replace(
            request.empty_install(root),
            lib=f"{root}/{platform.lib}",
            directories=(directory,),
            python_layers=(Layer(step),),
            components=components.names(rows),
        )


def _files(downloads: DownloadCache, pins: Sequence[str], tag: str) -> list[Entry]:
    paths = [wheels.fetch(downloads, pin, tag) for pin in pins]
    return [Entry(f"{INPUT}/wheels/{path.name}", path) for path in paths]


KIND = Wheel()
