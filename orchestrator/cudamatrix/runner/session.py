"""Takes jobs to their results: from the cache where it can, and otherwise through a container."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from uuid import uuid4

from cudamatrix import output
from cudamatrix.catalogue import tables
from cudamatrix.execute.cell import CellSpec, Network, Share
from cudamatrix.model.build_environment import BuildEnvironment
from cudamatrix.model.cell import Cell, Fidelity
from cudamatrix.model.errors import (
    DISK_FULL,
    CudamatrixError,
    ImpossibleCellError,
    InfrastructureError,
    NotFoundError,
    SetupError,
)
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Matrix, When
from cudamatrix.model.progress import Progress
from cudamatrix.model.results import Outcome, Result
from cudamatrix.once import Once
from cudamatrix.plan.producers import producer_of
from cudamatrix.plan.toolkits import toolkit_of
from cudamatrix.provision import probes
from cudamatrix.provision.recipes import Additions, Recipes
from cudamatrix.recipe import INPUT, SOURCE, Recipe
from cudamatrix.results.cache import DAMAGE, Cache, Stored
from cudamatrix.runner import additions, compile_cache, outcome
from cudamatrix.runner.attempt import Attempt, CutShortError, LimitInDoubtError, attempt
from cudamatrix.runner.context import Context, open_context
from cudamatrix.runner.keys import result_key
from cudamatrix.runner.schedule import Schedule, shares
from cudamatrix.runner.sources import Sources

_log = logging.getLogger(__name__)
_PRUNES = 2  # that a cell survives
_WORTH_A_NOTE = 5 * 10**8  # bytes of disk


@dataclass(frozen=True)
class Options:
    fidelity: Fidelity = "assembled"
    jobs: int | None = None
    use_cache: bool = True
    refresh: bool = False
    profile: str | None = None  # in which `from` looks for its cell
    use_compile_cache: bool = True


@dataclass(frozen=True, slots=True)
class Finished:
    job: Job
    result: Result
    entry: Stored | None = None

    def build_env(self) -> BuildEnvironment:
        return self.entry.build_env() if self.entry else BuildEnvironment()


def job_of(matrix: Matrix, cell: Cell) -> Job:
    own = matrix.tables.hints.get(cell.hints)
    hints = own.env if own else tables.hints()[cell.hints]
    return Job(cell, matrix.tables.build[cell.build], toolkit_of(matrix, cell.toolkit), hints)


@contextmanager
def open_session(
    matrix: Matrix, out: Path, options: Options, progress: Progress, *, trials: bool = False
) -> Iterator["Session"]:
    """`trials` vary a cell without changing its id."""
    compile_cache.limit()  # refuses a wrong one before anything is made
    with open_context(progress, refresh=options.refresh) as context, context.downloads.scratch() as scratch:
        yield Session(context, matrix, out, options, scratch, trials)


class Session:
    def __init__(
        self, context: Context, matrix: Matrix, out: Path, options: Options, scratch: Path, trials: bool
    ) -> None:
        self.context = context
        self.matrix = matrix
        self.out = out
        self.options = options
        self.recipes = Recipes(context.engine, context.downloads, context.platforms, matrix)
        self.sources = Sources(context.downloads, matrix, out, scratch)
        self._cache = Cache(context.downloads.directory / "results")
        self.memory = additions.Memory(context.downloads, matrix.path)
        self._once = Once()
        self._scratch = scratch
        self._trials = trials

    def run(self, jobs: Sequence[Job]) -> Iterator[Finished]:
        """In the order in which they finish."""
        # A missing source is bad input, and is refused before anything is made.
        for job in jobs:
            if not (job.cell.skip or job.build.from_):
                with suppress(InfrastructureError):
                    self.sources.snapshot(job.build)
        output.claim(self.out, self.matrix.directory)
        (self.out / "logs").mkdir(exist_ok=True)
        self.context.progress.planned(len(jobs))
        asked = set(map(id, jobs))
        for wave in self._in_waves(jobs):
            for finished in self._run_side_by_side(wave):
                self.sources.note(finished.job, finished.result, finished.entry)
                if id(finished.job) in asked:
                    yield finished

    def run_producer(self, job: Job) -> None:
        """Before `recipe` or `cell` is asked about a job that has not been run."""
        producer = self._producer(job)
        if producer and not self.sources.has_run(producer):
            list(self.run([producer]))

    def recipe(self, job: Job, added: Additions | None = None) -> Recipe:
        """By default with what the build is known to need beyond its table."""
        fidelity = self.options.fidelity
        source = self.sources.of(job, self._producer(job), self.recipes.machine(job, fidelity))
        return self.recipes.recipe(job, fidelity, source, added or self.memory.recall(job))

    def cell(self, job: Job, added: Additions, share: Share) -> CellSpec:
        """Makes all that the cell's container needs."""
        builder, recipe = self.context.builder, self.recipe(job, added)
        cell = CellSpec(job, recipe, builder.prepare(recipe), share, debugger=added.debugger)
        source = cell.image.volumes.get(SOURCE)
        if source and self.sources.of(job, self._producer(job), recipe).is_large:
            probe = partial(probes.can_overlay, self.context.engine, cell.image.image, source)
            cell = replace(cell, overlay=self._once("overlay", probe))
        if job.build.gpu:
            probes.require_gpu(self.context.engine, cell.image.image)
        if job.build.network:
            settings = self.context.platforms.settings(recipe.platform)
            network = Network("host" if settings.on_loopback else "bridge", settings.files(INPUT))
            cell = replace(cell, network=network)
        if self.options.use_compile_cache:
            cell = replace(cell, compile_cache=compile_cache.for_build(builder, self.matrix, job.build))
        return cell

    def _producer(self, job: Job) -> Job | None:
        if job.cell.skip or not isinstance(job.build.from_, When):
            return None
        build = job.cell.build
        if build not in self.sources.producers:
            cell = producer_of(self.matrix, job.cell, self.options.profile, self.options.fidelity)
            self.sources.producers[build] = job_of(self.matrix, cell)
        return self.sources.producers[build]

    def _in_waves(self, jobs: Sequence[Job]) -> list[list[Job]]:
        """The jobs and their producers. A consumer's key holds its producer's artifacts, so it waits."""
        waves: dict[int, list[Job]] = {}
        for job in jobs:
            waves.setdefault(len(self._producers(job)), []).append(job)
        for job in {job.cell.build: job for job in jobs if not job.cell.skip}.values():
            for depth, producer in enumerate(reversed(self._producers(job))):
                if not self.sources.has_run(producer) and producer not in waves.get(depth, ()):
                    waves.setdefault(depth, []).append(producer)
                    self.context.progress.note(f"{job.cell.build} starts from {producer.cell.id}.")
        return [waves[depth] for depth in sorted(waves)]

    def _producers(self, job: Job) -> list[Job]:
        producer = self._producer(job)
        return [producer, *self._producers(producer)] if producer else []

    def _run_side_by_side(self, jobs: Sequence[Job]) -> Iterator[Finished]:
        waiting: list[tuple[Job, Recipe]] = []
        for job in jobs:
            try:
                finished = self._without_container(job)
                if not finished:
                    waiting.append((job, self.recipe(job)))
                    continue
            except (ImpossibleCellError, InfrastructureError) as error:
                finished = self._stopped(job, None, error)
            yield finished

        builder = self.context.builder
        needed = builder.missing_bytes({recipe for _, recipe in waiting})
        if needed >= _WORTH_A_NOTE:
            self.context.progress.note(f"This run will add about {needed / 1e9:.1f} GB to the engine's disk.")
        schedule: Schedule[Finished] = Schedule()
        for job, recipe in waiting:
            group = compile_cache.group_of(job) if self.options.use_compile_cache else None
            schedule.add(partial(self._finish, job, recipe), builder.start(recipe), group)
        yield from schedule.results(shares(self.context.engine.capacity, self.options.jobs, len(waiting)))

    def _without_container(self, job: Job) -> Finished | None:
        if job.cell.skip:
            return Finished(job, self._bare(job, None, "skip", job.cell.skip))
        if not self.options.use_cache or self.options.refresh:
            return None
        for with_commit in (True, False):
            entry = self._cache.entry(self._key(job, with_commit))
            with suppress(*DAMAGE):
                if self.options.use_compile_cache or entry.result().compiles is None:
                    result = entry.publish(self.out, apart=self._trials)
                    return Finished(job, result.model_copy(update={"cached": True}), entry)
        return None

    def _key(self, job: Job, with_commit: bool) -> str:
        """Additions follow from the rest, so a result is kept under what the matrix asked for."""
        recipe = self.recipe(job, Additions())
        source = self.sources.of(job, self._producer(job), recipe)
        return result_key(job, recipe, source.cache_key if with_commit else source.files_key)

    def _finish(self, job: Job, recipe: Recipe, share: Share) -> Finished:
        entry = Stored(self._scratch / uuid4().hex)
        try:
            done = self._build(job, share, entry)
            result = done.result
            changeable = job.build.network or job.build.gpu
            if not (changeable or result.stage == "setup" or result.cause in outcome.UNCACHEABLE):
                entry = self._cache.keep(self._key(job, done.may_depend_on_commit), entry)
            return Finished(job, entry.publish(self.out, apart=self._trials), entry)
        except Exception as error:  # even a fault of ours must not stop the other cells
            return self._stopped(job, recipe, error)

    def _build(self, job: Job, share: Share, entry: Stored) -> Attempt:
        """Tries again for as long as what stopped the cell is something that we can give it."""
        added, prunes = self.memory.recall(job), 0
        while True:
            with self.context.downloads.scratch() as scratch:
                try:
                    done = self._attempt(job, added, share, scratch)
                    more = additions.after_failure(added, job, done.result, done.log)
                except CutShortError as error:
                    more = error.needs
                except NotFoundError:
                    prunes += 1
                    if prunes > _PRUNES:
                        raise
                    self.context.builder.forget()
                    self.recipes.forget()
                    continue
                if more == added:
                    self.memory.remember(job, added)
                    notes = [*done.result.notes, *additions.notes(added, job)]
                    result = done.result.model_copy(update={"notes": notes})
                    entry.write(result, done.log, done.build_env, done.artifacts)
                    return done
            self.context.progress.note(f"{job.cell.id} {additions.news(added, more)}")
            added = more

    def _attempt(self, job: Job, added: Additions, share: Share, scratch: Path) -> Attempt:
        try:
            cell = self.cell(job, added, share)
        except SetupError as error:
            known = self._bare(job, self.recipe(job, added), "fail")
            return Attempt(outcome.of_setup(known, error), error.output)
        source = self.sources.of(job, self._producer(job), cell.recipe)
        try:
            return attempt(self.context, cell, source, added, scratch)
        except LimitInDoubtError as error:
            news = f"is near its {error.limit}, or past it. Running it again without the compile cache."
            self.context.progress.note(f"{job.cell.id} {news}")
            return attempt(self.context, replace(cell, compile_cache=None), source, added, scratch)

    def _stopped(self, job: Job, recipe: Recipe | None, error: Exception) -> Finished:
        _log.debug("%s stopped", job.cell.id, exc_info=error)
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            error = self.context.downloads.write_failure(error)
        if isinstance(error, ImpossibleCellError):
            return Finished(job, self._bare(job, None, "skip", error.message))
        reason = str(error)
        if not isinstance(error, CudamatrixError | OSError):
            reason = f"a fault in cudamatrix: {error!r}. `--verbose` prints a traceback to report."
        return Finished(job, self._bare(job, recipe, "error", reason))

    def _bare(self, job: Job, recipe: Recipe | None, verdict: Outcome, reason: str | None = None) -> Result:
        return outcome.bare(job, recipe, self.context.engine.capacity.arch, verdict, reason)
