"""`conda`: a real prefix with conda's compilers and Python, activated by its own scripts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from cudamatrix.model import tarball
from cudamatrix.model.recipe import Install, Layer, Step
from cudamatrix.provision import condaforge
from cudamatrix.provision.condaforge import Package
from cudamatrix.provision.kinds.request import Request


def install(request: Request) -> Install:
    toolkit, depot, versions = request.toolkit, request.depot, request.versions
    prefix = toolkit.root or "/opt/conda"
    specs = [f"cuda-version={toolkit.series}", "python=3.12", "pip", "setuptools", "wheel"]
    specs += [f"{name} {versions[row.name] or '*'}" for row in request.rows for name in row.conda]
    packages = condaforge.solve(depot, specs, "linux-64")

    def installed(archives: Sequence[tuple[Package, Path]]) -> Iterator[tarball.Entry]:
        with depot.scratch() as scratch:
            yield from tarball.tree(condaforge.install(archives, scratch, prefix), prefix)

    step = Step(
        f"install conda's CUDA {request.release}",
        (packages, prefix, request.first),
        files=lambda: installed([(package, condaforge.download(depot, package)) for package in packages]),
        script="conda.sh" if request.first else None,
        arguments=(prefix,),
    )
    layer = Layer(step, sets_env=request.first)
    return Install(
        toolkit.name, "conda", request.release, "vendor", prefix, f"{prefix}/lib", (prefix,), layers=(layer,)
    )
