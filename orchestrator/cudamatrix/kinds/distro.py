"""`distro`: Debian's or Ubuntu's own nvidia-cuda-toolkit, which is spread over /usr."""

from dataclasses import replace

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Platform
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.kinds import components
from cudamatrix.kinds.assembly import separate
from cudamatrix.kinds.protocol import Kind
from cudamatrix.kinds.request import Request
from cudamatrix.model.cell import Fidelity, Release, Toolkit
from cudamatrix.recipe import Install, Layer, Step

_SIZE = 8 * 10**9  # Debian 12's


class Distro(Kind):
    name = "distro"
    title = "the distribution's package"
    rank = 30
    one_per_cell = True

    def releases(self) -> list[str]:
        return [platform.distro for platform in tables.platforms().values() if platform.distro]

    def look_up(
        self, wanted: str, platform: Platform, fidelity: Fidelity, downloads: DownloadCache
    ) -> Release:
        return Release(str(platform.distro))

    def versions_to_try(self, toolkit: Toolkit, fidelity: Fidelity) -> list[str]:
        return self.series

    def runs_on(self, platform: Platform) -> bool:
        return bool(platform.distro)

    def obstacle(self, platform: Platform, toolkit: Toolkit, fidelity: Fidelity) -> str | None:
        if not toolkit.wanted and toolkit.release != platform.distro:
            return f"the nvidia-cuda-toolkit of {platform.name} is {platform.distro}, not {toolkit.series}"
        return None

    def install(self, request: Request) -> Install:
        packages = [name for row in request.rows for name in row.distro]  # these bring every library
        step = Step(
            f"install the nvidia-cuda-toolkit of {request.platform.name}, which takes many minutes",
            script="distro.sh",
            arguments=tuple(packages),
            online=True,
            size=_SIZE,
            room=lambda: 2 * _SIZE,  # it is on the disk twice while the image is saved
        )
        lib = request.platform.library_directory
        return replace(
            request.empty_install("/usr"),
            lib=lib,
            directories=("/usr/bin", "/usr/include", lib, "/usr/lib/nvidia-cuda-toolkit", "/usr/lib/cuda"),
            layers=(Layer(step), *separate.layers(request, request.separate)),
            components=components.names([*request.whole, *request.separate]),
        )


KIND = Distro()
