"""What `repro` builds: a matrix's builds, a draft for the project at hand, or a published package.

The maintainer chooses which. A report alone never does.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path

from cudamatrix.commands.repro import package, pasted
from cudamatrix.commands.repro.notes import Notes
from cudamatrix.diagnose.log import clean
from cudamatrix.diagnose.report import Diagnosis, diagnose
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.init import systems
from cudamatrix.init.draft import NO_ISOLATION, Variant
from cudamatrix.init.project import draft_matrix
from cudamatrix.init.write import render
from cudamatrix.model.cell import Fidelity
from cudamatrix.model.errors import InputError
from cudamatrix.model.installation import Installation, shows_isolation
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Matrix
from cudamatrix.model.progress import Progress
from cudamatrix.plan import cells
from cudamatrix.plan.axes import check_axis, check_pattern
from cudamatrix.plan.jobs import job_of
from cudamatrix.plan.load import load
from cudamatrix.plan.selection import Selection
from cudamatrix.runner.context import cache_directory


@dataclass(frozen=True)
class Subject:
    matrix: Matrix
    diagnosis: Diagnosis
    isolated: bool = False  # the report shows an isolated build
    notes: Notes = field(default_factory=Notes)
    installation: Installation | None = None
    machine: Diagnosis | None = None  # for planning, where the package index adds to the report's facts

    def jobs(self, profile: str | None, selection: Selection, fidelity: Fidelity) -> list[Job]:
        """One for each build, CMake and optional axes. The selectors come after the report's facts."""
        matrix, patterns = self.matrix, selection.patterns()
        for axis in patterns:
            check_axis(matrix, axis)
            for pattern in patterns[axis]:
                check_pattern(matrix, axis, pattern)
        builds = Selection(patterns.get("build", ()))
        planned = cells.plan(matrix, profile=profile, selection=builds, fidelity=fidelity)
        distinct = {(cell.build, cell.cmake, cell.optional): cell for cell in planned.cells}
        jobs = [job_of(matrix, cell, planned.producers, fidelity) for cell in distinct.values()]
        return [replace(job, installation=self.installation) for job in jobs]


def of_package(report: str, written: str, timeout: int, progress: Progress) -> Subject:
    requirement, downloads = package.parse_requirement(written), DownloadCache(cache_directory(), progress)
    diagnosis = diagnose(report)
    matrix, installation, machine, notes = package.draft(report, diagnosis, requirement, downloads, timeout)
    return Subject(matrix, diagnosis, notes=notes, installation=installation, machine=machine)


def of_project(report: str, report_path: Path, file: Path, progress: Progress, *, may_draft: bool) -> Subject:
    subject_notes, drafted = Notes(), None
    if may_draft and not file.exists():
        directory = file.absolute().parent
        # `init` also looks below, which from a home directory would pick any project that is there.
        if not any((directory / name).is_file() for name in (*systems.build_files(), ".git/HEAD", ".git")):
            raise _nothing_to_build(report, report_path)
        try:
            draft = draft_matrix(directory)
        except InputError as error:
            raise _nothing_to_build(report, report_path, error.message) from None
        # One build is enough. Where the report shows isolation, the search drops the option again.
        is_isolated = "pip install" in draft.run[0] and NO_ISOLATION not in draft.run[0]
        draft = draft.with_variant(Variant([NO_ISOLATION] if is_isolated else []))
        drafted = render(draft)
        subject_notes.assumed.append(
            f"the project is built as `cudamatrix init` would have it: {'; '.join(draft.run)}"
        )
        progress.note(f"There is no {file}, so this builds a draft of one. Nothing is written.")
    return Subject(load(file, drafted), diagnose(report), shows_isolation(report), subject_notes)


def _nothing_to_build(
    report: str, report_path: Path, reason: str = "this directory is no project"
) -> InputError:
    name = pasted.failed_package(clean(report))
    command = pasted.repro_command(report_path, name or "NAME")
    about = (
        f"The report seems to be about {name}. If you trust that package"
        if name
        else "For a published package"
    )
    return InputError(f"there is no matrix.toml, and {reason}", f"{about}, run:\n  {command}")
