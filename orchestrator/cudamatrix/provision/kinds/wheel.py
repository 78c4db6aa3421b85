"""`wheel`: NVIDIA's wheels, untouched, installed by pip into the cell's Python."""

from __future__ import annotations

from cudamatrix.catalogue.availability import numbers
from cudamatrix.model.recipe import INPUT, Install, Layer, Step
from cudamatrix.model.tarball import Entry
from cudamatrix.provision import wheels
from cudamatrix.provision.kinds.request import Request


def install(request: Request) -> Install:
    platform, major = request.platform, numbers(request.release)[0]
    pins = request.wheel_pins

    def files() -> list[Entry]:
        paths = [wheels.fetch(request.depot, pin, platform.wheel_tag) for pin in pins]
        return [Entry(f"{INPUT}/wheels/{path.name}", path) for path in paths]

    step = Step(f"install the CUDA {request.release} wheels", pins, files, "wheel.sh")
    folder = f"{platform.site_packages}/nvidia"
    root = f"{folder}/cu{major}" if major >= 13 else f"{folder}/cuda_runtime"
    lib = f"{root}/{platform.lib}"
    return Install(
        request.toolkit.name, "wheel", request.release, "vendor", root, lib, (folder,), layers=(Layer(step),)
    )
