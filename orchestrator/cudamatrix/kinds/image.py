"""`image`: whatever toolkit a container image has. The image takes the platform's place."""

from dataclasses import replace

from cudamatrix.kinds.protocol import Kind
from cudamatrix.kinds.request import Request
from cudamatrix.recipe import Install


class Image(Kind):
    name = "image"
    rank = 100
    keys = ("image",)

    def install(self, request: Request) -> Install:
        # An image says nothing of its toolkit, so whatever toolkit file it has is its own.
        return replace(request.empty_install("/usr/local/cuda"), directories=("/usr", "/opt"))


KIND = Image()
