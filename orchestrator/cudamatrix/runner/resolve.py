"""From a job to the one value that all later stages read."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from uuid import uuid4

from cudamatrix import axes, kinds
from cudamatrix.catalogue import tables
from cudamatrix.code import code_digest
from cudamatrix.digest import digest
from cudamatrix.fetch import pypi
from cudamatrix.model.axes import all_axes
from cudamatrix.model.errors import ImpossibleCellError, InfrastructureError
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Matrix, PublishedWheel
from cudamatrix.model.results import Result
from cudamatrix.once import Once
from cudamatrix.provision.recipes import Additions, Recipes
from cudamatrix.recipe import Recipe
from cudamatrix.results.cache import Stored
from cudamatrix.runner.context import Context
from cudamatrix.source.prebuilt import Prebuilt
from cudamatrix.source.snapshot import Snapshot, snapshot

# A cell has one value of each axis, and its source has a key of its own. Every other key of a build counts.
_NOT_IN_KEY = {*all_axes(), "axes", "source", "files", "from_"}


@dataclass(frozen=True)
class ResolvedCell:
    """A job, the files that it starts with, and its container's recipe, in which every version is fixed."""

    job: Job
    source: Snapshot | Prebuilt
    recipe: Recipe
    added: Additions

    def key(self, *, with_commit: bool = True) -> str:
        """What its result is cached under. A build that never asks git gives the same at any commit."""
        job, source = self.job, self.source
        asked = (job.cell.id, job.toolkit, job.build.model_dump(exclude=_NOT_IN_KEY), job.hints, job.unset)
        files = source.cache_key if with_commit else source.files_key
        producer = self.producer and (self.producer.resolved.toolkit, self.producer.warnings)
        return digest(code_digest(*running_code()), asked, self.recipe.without_source().key, files, producer)

    @property
    def producer(self) -> Result | None:
        return self.source.producer if isinstance(self.source, Prebuilt) else None


@cache
def running_code() -> tuple[str, ...]:
    """These import all that runs, observes or explains a cell. No import leads to a kind or an axis."""
    kind_modules = [type(kind).__module__ for kind in kinds.registry().values()]
    return "cudamatrix.runner.cells", *kind_modules, *axes.modules()


class Resolver:
    """Reads each source once, and asks for each version once."""

    def __init__(self, context: Context, matrix: Matrix, out: Path, scratch: Path) -> None:
        self.recipes = Recipes(context.engine, context.downloads, context.platforms, matrix)
        self._downloads = context.downloads
        self._matrix = matrix
        self._out = out
        self._scratch = scratch
        self._once = Once()

    def resolve(self, job: Job, produced: tuple[Result, Stored | None] | None) -> ResolvedCell:
        """`produced` is what came of the job's producer."""
        origin, workdir = job.build.from_, job.build.workdir
        machine = self.recipes.machine(job)
        source: Snapshot | Prebuilt
        if produced:
            source = self._once((job.producer, workdir), lambda: self._artifacts(*produced, workdir))
        elif job.installation:
            source = Prebuilt(dict(job.installation.files), workdir)
        elif isinstance(origin, PublishedWheel):
            platform = tables.platform_of(machine.platform)
            asked = (origin.wheel, machine.python or platform.python, platform.wheel_tag, workdir)
            source = self._once(asked, lambda: self._published_wheel(*asked))
        else:
            source = self.snapshot(job)
        nothing = Additions()
        return ResolvedCell(job, source, self.recipes.recipe(job, source, nothing), nothing)

    def with_additions(self, cell: ResolvedCell, added: Additions) -> ResolvedCell:
        recipe = self.recipes.recipe(cell.job, cell.source, added)
        return replace(cell, recipe=recipe, added=added)

    def snapshot(self, job: Job) -> Snapshot:
        if job.edits:
            return self.snapshot(replace(job, edits=())).with_files(dict(job.edits))
        build, matrix = job.build, self._matrix
        if job.checkout:
            build = build.model_copy(update={"source": str(job.checkout.source)})
            matrix = replace(matrix, path=job.checkout.matrix)
        key = repr((build.source, build.files, build.workdir, job.checkout))
        return self._once(key, lambda: snapshot(build, matrix, self._downloads, [self._out]))

    def _artifacts(self, result: Result, entry: Stored | None, workdir: str) -> Prebuilt:
        if result.outcome == "error":
            raise InfrastructureError(f"its producer {result.id} ended in error: {result.reason}")
        if result.outcome == "skip" or entry is None:
            raise ImpossibleCellError(f"its producer {result.id} is a skip: {result.reason}")
        if result.outcome == "fail":
            raise ImpossibleCellError(f"its producer {result.id} failed at {result.stage}: {result.cause}")
        files = entry.extract_artifacts(self._scratch / uuid4().hex)
        if not files:
            raise InfrastructureError(f"its producer {result.id} left no artifacts", "Check its `artifacts`.")
        return Prebuilt(files, workdir, result)

    def _published_wheel(self, requirement: str, python: str, arch: str, workdir: str) -> Prebuilt:
        wheel = pypi.fetch_matching_wheel(self._downloads, requirement, python, arch)
        if wheel is None:
            raise ImpossibleCellError(
                f"the package index has no wheel of {requirement} for Python {python} on {arch}"
            )
        return Prebuilt({f"dist/{wheel.name}": wheel}, workdir)
