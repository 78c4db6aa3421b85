"""The cell that an id means. An id names neither a profile nor a fidelity, so each run notes its own."""

from pathlib import Path
from typing import NamedTuple

from cudamatrix.digest import digest
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.cell import Fidelity
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Matrix, Profile
from cudamatrix.model.progress import Progress
from cudamatrix.model.results import Results
from cudamatrix.plan.cells import cell_from_id
from cudamatrix.plan.jobs import NO_PROFILE, job_from_id, require_possible
from cudamatrix.runner.context import cache_directory
from cudamatrix.runner.toolkits import Toolkits


class NamedCell(NamedTuple):
    job: Job
    profile: Profile | None


def remember_run(downloads: DownloadCache, matrix: Matrix, results: Results) -> None:
    record = _record(downloads, matrix)
    options = [results.run.profile or NO_PROFILE, results.run.fidelity]
    printed = dict.fromkeys((cell.id for cell in results.cells), options)
    downloads.write(record, (downloads.read(record) or {}) | printed)


def named_cell(matrix: Matrix, id: str, profile: str | None, fidelity: Fidelity | None) -> NamedCell:
    """An option that is None is that of the last run which had this cell."""
    downloads = DownloadCache(cache_directory(), Progress())
    printed = downloads.read(_record(downloads, matrix)) or {}
    full_id = cell_from_id(matrix, id, fidelity or "assembled").id
    last_profile, last_fidelity = printed.get(full_id, (None, "assembled"))
    if profile is None and last_profile in (NO_PROFILE, *matrix.tables.profile):
        profile = last_profile
    job = Toolkits(downloads).resolved(job_from_id(matrix, id, profile, fidelity or last_fidelity))
    require_possible(job.cell)
    return NamedCell(job, matrix.tables.profile.get(profile or NO_PROFILE))


def _record(downloads: DownloadCache, matrix: Matrix) -> Path:
    return downloads.directory / "pins" / f"runs-{digest(matrix.path.resolve())}.json"
