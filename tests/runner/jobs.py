"""Jobs and their recipes, with no engine and with an index that has whatever is asked for."""

from dataclasses import replace
from types import SimpleNamespace

from cudamatrix.digest import digest
from cudamatrix.engine.connection import Capacity
from cudamatrix.fetch import condaforge, pytorch, split_wheel
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.cell import Cell, Toolkit
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Axes, Build, Matrix, Tables
from cudamatrix.model.progress import Progress
from cudamatrix.provision.recipes import Additions
from cudamatrix.recipe import Install, Recipe
from cudamatrix.runner.resolve import ResolvedCell, Resolver
from cudamatrix.source.prebuilt import Prebuilt

CAPACITY = Capacity("Docker", False, False, False, "x86_64", 8, 32 << 30, True, True)
RUNFILE = Toolkit("runfile-12.8", "runfile", "12.8.1")
INSTALL = Install("runfile-12.8", "runfile", "12.8.1", "assembled", "/cuda", "/cuda/lib64", ("/cuda-12.8",))
RECIPE = Recipe("debian-12", "base", (INSTALL,))
_NOTHING = Additions()


def job_of(toolkit=RUNFILE, *, platform="debian-12", cmake="-", axes=None, **keys):
    further = tuple(sorted((axes or {}).items()))
    cell = Cell("lib", platform, toolkit.name, cmake, "none", optional=further)
    return Job(cell, Build.model_validate({"run": ["make"], **keys}), toolkit, {})


def recipe_with(**fields):
    """RECIPE, with these fields of its install changed."""
    return replace(RECIPE, installs=(replace(INSTALL, **fields),))


def _package(spec):
    name = spec.partition("=")[0]
    return condaforge.Package(
        name=name,
        version="1",
        build="0",
        subdir="linux-64",
        file=spec,
        sha256=digest(spec),
        size=1,
        noarch=None,
    )


def fake_lookups(monkeypatch):
    def solve(downloads, specs, subdir, constraints=(), driver=None):
        return [_package(spec) for spec in specs]

    def look_up(downloads, versions, series, subdir, required):
        return {name: _package(f"{name}={version or series}") for name, version in versions.items()}

    def resolve(downloads, written, series, python, arch):
        return pytorch.TorchRelease(written, "12.8", ("nvidia-cublas-cu12==12.8.4.1",), ("sympy",), 1)

    monkeypatch.setattr(condaforge, "solve", solve)
    monkeypatch.setattr(condaforge, "look_up", look_up)
    monkeypatch.setattr(pytorch, "resolve", resolve)
    monkeypatch.setattr(split_wheel, "varying_files", lambda *arguments: ["torch/lib/libtorch_python.so"])


def resolved(job, recipe):
    return ResolvedCell(job, Prebuilt({}, "."), recipe, _NOTHING)


class Run:
    """What one run of a project's matrix makes of its jobs. Runs under one `root` share a cache."""

    def __init__(self, root, project="project", *, refresh=False):
        self.directory = root / project
        self.directory.mkdir(exist_ok=True)
        self._downloads = DownloadCache(root / "cache", Progress(), refresh)
        tables = Tables(matrix=Axes(), build={"lib": Build(run=["make"])})
        self._matrix = Matrix(self.directory / "matrix.toml", tables)
        platforms = SimpleNamespace(key=digest, pulled=lambda name: SimpleNamespace(id=digest(name)))
        engine = SimpleNamespace(capacity=CAPACITY)
        context = SimpleNamespace(engine=engine, downloads=self._downloads, platforms=platforms)
        self._resolver = Resolver(context, self._matrix, root / "out", root / "scratch")
        self._recipes = self._resolver.recipes

    def recipe(self, job, added=_NOTHING):
        return self._recipes.recipe(job, self._source(job), added)

    def key(self, job):
        return ResolvedCell(job, self._source(job), self.recipe(job), _NOTHING).key()

    def _source(self, job):
        return self._resolver.snapshot(job)
