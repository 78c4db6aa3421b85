"""`conda`: a real prefix with conda's compilers and Python, activated by its own scripts."""

from __future__ import annotations

from cudamatrix.model.recipe import Install, Layer, Step
from cudamatrix.provision import condaforge
from cudamatrix.provision.kinds.request import Request


def install(request: Request) -> Install:
    toolkit, depot, versions = request.toolkit, request.depot, request.versions
    prefix = toolkit.root or "/opt/conda"
    specs = [f"cuda-version={toolkit.series}", "python=3.12", "pip", "setuptools", "wheel"]
    specs += [f"{name}={versions[row.name] or '*'}" for row in request.rows for name in row.conda]
    packages = condaforge.solve(depot, specs, "linux-64")

    step = Step(
        f"install conda's CUDA {request.release}",
        (packages, prefix, request.first),
        files=lambda: condaforge.prefix(depot, packages, prefix, prefix),
        script="conda.sh" if request.first else None,
        arguments=(prefix,),
    )
    layer = Layer(step, sets_env=request.first)
    return Install(
        toolkit.name, "conda", request.release, "vendor", prefix, f"{prefix}/lib", (prefix,), layers=(layer,)
    )
