"""Gives a job the releases that planning could only guess: those of KIND-latest, and newer ones than ours."""

from dataclasses import replace
from functools import partial

from cudamatrix import kinds
from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Platform
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.cell import Fidelity, Toolkit
from cudamatrix.model.errors import InputError
from cudamatrix.model.job import Job
from cudamatrix.once import Once
from cudamatrix.plan.expansion import skip_reason
from cudamatrix.plan.toolkits import check_room


class Toolkits:
    """Asks once for each, so that an index that is down does not make every cell wait."""

    def __init__(self, downloads: DownloadCache) -> None:
        self._downloads = downloads
        self._once = Once()

    def resolved(self, job: Job) -> Job:
        """It is a skip if it cannot exist with the release that was found."""
        if job.cell.skip:
            return job
        if job.producer:
            job = replace(job, producer=self.resolved(job.producer))
        toolkit = self.toolkit(job.toolkit, tables.platform_of(job.cell.platform), job.fidelity)
        if toolkit == job.toolkit:
            return job
        skip = skip_reason(job.cell, toolkit, job.build, job.fidelity)
        try:
            check_room(toolkit)
        except InputError as error:
            skip = skip or error.message
        return replace(job, toolkit=toolkit, cell=replace(job.cell, skip=skip))

    def toolkit(self, toolkit: Toolkit, platform: Platform, fidelity: Fidelity) -> Toolkit:
        beside = tuple(self.toolkit(each, platform, fidelity) for each in toolkit.beside)
        if not toolkit.wanted:
            return replace(toolkit, beside=beside)
        kind = kinds.get(toolkit.kind)
        look_up = partial(kind.look_up, toolkit.wanted, platform, fidelity, self._downloads)
        found = self._once((kind.name, toolkit.wanted, platform.name, fidelity), look_up)
        read = None if found.name in tables.releases() else found
        return replace(toolkit, release=found.name, wanted=None, read=read, beside=beside)
