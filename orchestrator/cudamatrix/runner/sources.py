"""What each build starts with: a snapshot of its source, its producer's artifacts, or a published wheel."""

from pathlib import Path
from uuid import uuid4

from cudamatrix.catalogue import tables
from cudamatrix.fetch import pypi
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.errors import ImpossibleCellError, InfrastructureError
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Build, Matrix, PublishedWheel
from cudamatrix.model.results import Result
from cudamatrix.once import Once
from cudamatrix.recipe import Recipe
from cudamatrix.results.cache import Stored
from cudamatrix.source.prebuilt import Prebuilt
from cudamatrix.source.snapshot import Snapshot, snapshot


class Sources:
    def __init__(self, downloads: DownloadCache, matrix: Matrix, out: Path, scratch: Path) -> None:
        self.producers: dict[str, Job] = {}  # by the build that consumes each
        self._downloads = downloads
        self._matrix = matrix
        self._out = out
        self._scratch = scratch
        self._once = Once()
        self._produced: dict[str, tuple[Result, Stored | None]] = {}

    def snapshot(self, build: Build) -> Snapshot:
        key = repr((build.source, build.files, build.workdir))
        return self._once(key, lambda: snapshot(build, self._matrix, self._downloads, [self._out]))

    def of(self, job: Job, producer: Job | None, machine: Recipe) -> Snapshot | Prebuilt:
        origin, workdir = job.build.from_, job.build.workdir
        if producer:
            return self._once((producer.cell.id, workdir), lambda: self._artifacts(producer, workdir))
        if isinstance(origin, PublishedWheel):
            platform = tables.platform_of(machine.platform)
            asked = (origin.wheel, machine.python or platform.python, platform.wheel_tag, workdir)
            return self._once(asked, lambda: self._published(*asked))
        return self.snapshot(job.build)

    def has_run(self, producer: Job) -> bool:
        return producer.cell.id in self._produced

    def note(self, job: Job, result: Result, entry: Stored | None) -> None:
        if job in self.producers.values():
            self._produced[job.cell.id] = result, entry

    def _artifacts(self, producer: Job, workdir: str) -> Prebuilt:
        result, entry = self._produced[producer.cell.id]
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

    def _published(self, requirement: str, python: str, arch: str, workdir: str) -> Prebuilt:
        wheel = pypi.fetch_matching_wheel(self._downloads, requirement, python, arch)
        if wheel is None:
            raise ImpossibleCellError(
                f"the package index has no wheel of {requirement} for Python {python} on {arch}"
            )
        return Prebuilt({f"dist/{wheel.name}": wheel}, workdir)
