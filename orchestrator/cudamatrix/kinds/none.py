"""`none`: a machine with no CUDA."""

from dataclasses import replace

from cudamatrix.catalogue.tables import Platform
from cudamatrix.kinds.protocol import Kind
from cudamatrix.kinds.request import Request
from cudamatrix.recipe import Install


class NoToolkit(Kind):
    name = "none"
    rank = 0

    def runs_on(self, platform: Platform) -> bool:
        return True

    def install(self, request: Request) -> Install:
        # Hints point at the usual root, though nothing is there.
        return replace(request.empty_install("/usr/local/cuda"), directories=())


KIND = NoToolkit()
