"""Runs trials. The modules that decide what to try see only `Trials`, so their tests need no engine."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cudamatrix.catalogue import tables
from cudamatrix.digest import digest
from cudamatrix.model.axes import LATEST
from cudamatrix.model.errors import EngineUnavailableError, InfrastructureError, InputError, SetupError
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Matrix, SdistSource
from cudamatrix.model.progress import Progress
from cudamatrix.model.results import CUDA_NOT_USED, Result
from cudamatrix.plan.expectations import judge
from cudamatrix.runner.cells import Finished, Options, Runner, open_runner
from cudamatrix.runner.context import cache_directory
from cudamatrix.runner.resolve import ResolvedCell
from cudamatrix.source.snapshot import Snapshot
from cudamatrix.text import plain
from cudamatrix.trials import variants
from cudamatrix.trials.published import Published

Strategy = Callable[["Trials", Finished], variants.Candidates]  # what to try for a failed cell
_MOST_FILES = 100


@contextmanager
def open_trials(matrix: Matrix, progress: Progress, jobs: int | None = None) -> Iterator["Trials"]:
    out = cache_directory() / "tried" / digest(matrix.directory)
    with open_runner(matrix, out, Options(jobs, are_trials=True), progress) as runner:
        yield Trials(matrix, runner, out)


def builds_cuda(result: Result) -> bool:
    """A build that passes by leaving CUDA out has not been fixed."""
    return result.outcome == "pass" and CUDA_NOT_USED not in result.warnings


def outcome_of(result: Result) -> str:
    return CUDA_NOT_USED if result.outcome == "pass" and not builds_cuda(result) else result.outcome


class Trials:
    def __init__(self, matrix: Matrix, runner: Runner, out: Path) -> None:
        self.matrix = matrix
        self.runner = runner
        self.context = runner.context
        self.out = out
        self._published: dict[tuple[str, str], Published] = {}

    def run(self, jobs: Sequence[Job]) -> Iterator[Finished]:
        """In the order in which they finish, errors included."""
        # Here, and not where a job is varied, so that no way to vary one can leave it a wrong producer.
        asked = defaultdict(list)
        for job in dict.fromkeys(jobs):
            asked[variants.paired(job)].append(job)
        for finished in self.runner.run(list(asked)):
            result = judge(finished.result, (), str)  # [[expect]] is about the matrix's cells, not trials
            self.context.progress.finished(result)
            for job in asked[finished.job]:
                yield replace(finished, job=job, result=result)

    def run_all(self, jobs: Sequence[Job]) -> list[Finished]:
        """In the order given. Raises on an error, for when an answer would be wrong without any of them."""
        done = {finished.job: finished for finished in self.run(jobs)}
        for finished in done.values():
            if finished.result.outcome == "error":
                raise InfrastructureError(f"{finished.result.id}: {finished.result.reason}")
        return [done[job] for job in jobs]

    def prepare(self, job: Job) -> ResolvedCell:
        """Makes what the cell needs. If `setup` fails, its commands become the build, which stops there."""
        cell = self.runner.with_known_additions(self.runner.resolve(variants.paired(job)))
        try:
            self.context.builder.prepare(cell.recipe)
        except SetupError as error:
            if not job.build.setup:
                raise InputError(f"{error.message}:\n{plain(error.output[-1000:])}") from None
            only_setup = variants.with_build(job, setup=[], run=job.build.setup, check=[], network=True)
            return self.prepare(replace(only_setup, hints={}))
        return cell

    def note(self, text: str) -> None:
        self.context.progress.note(text)

    def log_path(self, result: Result) -> Path:
        return self.out / str(result.log)

    def log(self, result: Result) -> str:
        return self.log_path(result).read_text("utf-8") if result.log else (result.excerpt or "")

    def snapshot(self, job: Job) -> Snapshot:
        return self.runner.resolver.snapshot(job)

    def producer(self, job: Job) -> Result | None:
        return self.runner.resolve(variants.paired(job)).producer

    def published(self, job: Job, name: str | None = None) -> Published:
        """For the job's Python. By default, of the package that the job installs."""
        platform = tables.platform_of(job.cell.platform)
        python = self.runner.resolve(job).recipe.python if job.python == LATEST else job.python
        key = name or (job.installation.name if job.installation else ""), python or platform.python
        return self._published.setdefault(key, Published(self.context.downloads, *key, platform.arch))

    def source_files(self, job: Job, wanted: Callable[[str], bool]) -> dict[str, str]:
        """The text of some files of the job's source, or of the sdist that it installs. Shallowest first."""
        if job.installation:
            version = job.installation.version
            if not (version and self.published(job).has_sdist(version)):
                return {}
            build = job.build.model_copy(
                update={"source": SdistSource(sdist=f"{job.installation.name}=={version}")}
            )
            job = replace(job, build=build)
        if job.build.from_:
            return {}
        source = self.snapshot(job)
        names = sorted(filter(wanted, source.manifest()), key=lambda name: (name.count("/"), name))
        return {name: (source.read(name) or b"").decode(errors="replace") for name in names[:_MOST_FILES]}

    def install_variables(self, job: Job) -> list[str]:
        """The names that the cell's image and its toolkit set."""
        recipe = self.prepare(job).recipe
        return list({**self.context.builder.prepare(recipe).env, **recipe.installs[0].env})

    def platform_obstacle(self, name: str) -> str | None:
        """Why this machine cannot make the platform's image."""
        try:
            self.context.builder.platform(name).result()
        except EngineUnavailableError:
            raise
        except InfrastructureError as error:
            return error.message.splitlines()[0]
        return None
