"""`conda`: a real prefix with conda's compilers and Python, activated by its own scripts."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Component, Platform
from cudamatrix.fetch import conda_pytorch, condaforge
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.condaforge import Package
from cudamatrix.kinds import components
from cudamatrix.kinds.protocol import Kind
from cudamatrix.kinds.request import Request
from cudamatrix.model.cell import Fidelity, Release, Toolkit
from cudamatrix.recipe import Install, Layer, Step

if TYPE_CHECKING:
    from cudamatrix.fetch.cuda_releases import Source

_PREFIX = "/opt/conda"
_PYTHON = "3.12"
_SUBDIR = "linux-64"


class Conda(Kind):
    name = "conda"
    title = "from conda-forge"
    manager = "conda"
    rank = 40
    keys = ("root", "without")
    one_per_cell = True
    brings_compiler = True

    def releases(self) -> list[str]:
        return tables.releases_with_wheels()  # whose metadata gives each component's version

    def sources(self, platform: Platform, fidelity: Fidelity, downloads: DownloadCache) -> list["Source"]:
        from cudamatrix.fetch.cuda_releases import CondaChannel

        return [CondaChannel(downloads)]

    def versions_to_try(self, toolkit: Toolkit, fidelity: Fidelity) -> list[str]:
        return [series for series in self.series if "prefix" in tables.series_of(series).tried]

    def runs_on(self, platform: Platform) -> bool:
        return platform.system == "linux" and platform.arch == "x86_64"

    def directory(self, toolkit: Toolkit) -> str:
        return toolkit.root or _PREFIX

    def compiler_obstacle(self, toolkit: Toolkit, compiler: str) -> str | None:
        family, _, major = compiler.partition("-")
        if family == "clang":
            return "conda's cuda-nvcc brings GCC, and its activation makes that the compiler"
        newest = tables.newest_gcc(toolkit)
        if family == "gcc" and newest and int(major) > newest:
            return f"conda's cuda-nvcc {toolkit.series} cannot be installed with a GCC newer than {newest}"
        return None

    def packages(self, component: Component, release: str, platform: Platform) -> list[str]:
        return [*component.conda, f"cuda-version={tables.series_of(release).name}"]

    def install(self, request: Request) -> Install:
        """In layers, so that every Python and every list of components shares the big one."""
        prefix = self.directory(request.toolkit)
        python = request.python or _PYTHON
        whole: list[Package] = []
        if request.with_pytorch:
            python, whole = _with_pytorch(request)
        installed = _solved(request, _default_specs(request), frozen=whole)
        layers = [Layer(_step(f"install conda's CUDA {request.release}", request, installed, prefix))]
        # Solved together, since what suits one component alone may rule out the next.
        extras = [row for row in request.rows if row.conda and not row.default]
        extra_specs = [spec for row in extras for spec in _specs(row, request.contents)]
        chosen = whole or [*installed, *_solved(request, extra_specs, frozen=installed)]
        for row in extras:
            added = _not_in(installed, _solved(request, _specs(row, request.contents), frozen=chosen))
            if added:
                layers.append(Layer(_step(f"install conda's {row.name}", request, added, prefix)))
                installed = [*installed, *added]

        python_packages = _not_in(
            installed, whole or _solved(request, _python_specs(python), frozen=installed)
        )
        title = f"install conda's Python {python}{' and PyTorch' if whole else ''}"
        python_step = _step(title, request, python_packages, prefix)
        if request.first:
            python_step = replace(python_step, script="conda.sh", arguments=(prefix,))
        return replace(
            request.empty_install(prefix),
            lib=f"{prefix}/lib",
            layers=(*layers, Layer(python_step, sets_env=request.first)),
            python=python if request.first else None,
            components=components.names(row for row in request.rows if row.conda),
        )


def _specs(row: Component, release: Release) -> list[str]:
    version = components.version(row, release) or "*"
    return [f"{name}={version}" for name in row.conda]


def _default_specs(request: Request) -> list[str]:
    specs = [f"cuda-version={request.toolkit.series}"]
    for row in request.rows:
        specs += _specs(row, request.contents) if row.default else []
    family, _, major = request.compiler.partition("-")
    if family == "gcc" and request.first:
        specs += [f"gcc_{_SUBDIR}={major}", f"gxx_{_SUBDIR}={major}"]
    return specs


def _python_specs(python: str) -> list[str]:
    return [condaforge.python_spec(python), "pip", "setuptools", "wheel"]


def _with_pytorch(request: Request) -> tuple[str, list[Package]]:
    """The Python and the packages of one `conda create` that names all: PyTorch has a say in the rest."""
    series = request.toolkit.series
    pytorch = conda_pytorch.choose(request.downloads, series, request.python)
    extras = [spec for row in request.rows if not row.default for spec in _specs(row, request.contents)]
    specs = [*_default_specs(request), *extras, *_python_specs(pytorch.python), pytorch.spec]
    return pytorch.python, condaforge.solve(request.downloads, specs, _SUBDIR, driver=series)


def _solved(request: Request, specs: list[str], frozen: list[Package]) -> list[Package]:
    """As `conda install --freeze-installed` would."""
    constraints = sorted({f"{each['name']} =={each['version']} {each['build']}" for each in frozen})
    driver = request.toolkit.series if request.with_pytorch else None
    return condaforge.solve(request.downloads, specs, _SUBDIR, constraints, driver) if specs else []


def _not_in(installed: list[Package], packages: list[Package]) -> list[Package]:
    names = {each["name"] for each in installed}
    return [each for each in packages if each["name"] not in names]


def _step(title: str, request: Request, packages: list[Package], prefix: str) -> Step:
    files = partial(condaforge.prefix, request.downloads, packages, location=prefix, name=prefix)
    return Step(title, files=files, size=condaforge.size(packages))


KIND = Conda()
