"""A cell's way from its job to its result: out of the cache, or else through a container."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from uuid import uuid4

from cudamatrix import output
from cudamatrix.execute.cell import CellSpec, Network, Share
from cudamatrix.model.build_environment import BuildEnvironment
from cudamatrix.model.errors import (
    DISK_FULL,
    CudamatrixError,
    ImpossibleCellError,
    InfrastructureError,
    NotFoundError,
    SetupError,
)
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Matrix
from cudamatrix.model.progress import Progress
from cudamatrix.model.results import Result
from cudamatrix.once import Once
from cudamatrix.plan.costs import compile_group
from cudamatrix.provision import probes
from cudamatrix.recipe import INPUT, SOURCE, Recipe
from cudamatrix.results.cache import DAMAGE, Cache, Stored
from cudamatrix.runner import additions, compile_cache, outcome
from cudamatrix.runner.attempt import Attempt, CutShortError, Running, attempt, cut_off
from cudamatrix.runner.checkpoint import Checkpoint
from cudamatrix.runner.context import Context, open_context, results_directory
from cudamatrix.runner.deadline import Deadline
from cudamatrix.runner.estimate import EarlierBuilds, Estimator, Work
from cudamatrix.runner.resolve import ResolvedCell, Resolver
from cudamatrix.runner.schedule import Schedule, shares
from cudamatrix.runner.toolkits import Toolkits

_log = logging.getLogger(__name__)
_PRUNES = 2  # that a cell survives
_WORTH_A_NOTE = 5 * 10**8  # bytes of disk


@dataclass(frozen=True)
class Options:
    """How cells are run. Nothing here says what a cell is."""

    jobs: int | None = None
    use_cache: bool = True
    use_compile_cache: bool = True
    refresh: bool = False
    are_trials: bool = False  # several cells may have one id
    deadline: Deadline | None = None
    checkpoint: Checkpoint | None = None  # of the command, which may be going on from an earlier deadline
    earlier: Sequence[Result] = ()  # another run's cells, by which to estimate a long build

    @property
    def reads_cache(self) -> bool:
        return self.use_cache and not self.refresh

    @property
    def may_span_runs(self) -> bool:
        return bool(self.deadline or (self.checkpoint and self.checkpoint.is_resumed))


@dataclass(frozen=True, slots=True)
class Finished:
    job: Job
    result: Result
    entry: Stored | None = None

    def build_env(self) -> BuildEnvironment:
        return self.entry.build_env() if self.entry else BuildEnvironment()


@contextmanager
def open_runner(matrix: Matrix, out: Path, options: Options, progress: Progress) -> Iterator["Runner"]:
    compile_cache.limit()  # refuses a wrong one before anything is made
    with open_context(progress, refresh=options.refresh) as context, context.downloads.scratch() as scratch:
        yield Runner(context, matrix, out, options, scratch)


class Runner:
    def __init__(self, context: Context, matrix: Matrix, out: Path, options: Options, scratch: Path) -> None:
        self.context = context
        self.resolver = Resolver(context, matrix, out, scratch)
        self.toolkits = Toolkits(context.downloads)
        self._matrix = matrix
        self._out = out
        self._options = options
        self._scratch = scratch
        self._cache = Cache(results_directory())
        self._known_additions = additions.Store(context.downloads, matrix.path)
        self._earlier = EarlierBuilds(context.downloads, matrix.path, options.earlier)
        self._produced: dict[Job, Finished] = {}
        self._with_releases: dict[Job, Job] = {}  # by the job as it was asked for
        self._running: dict[Job, Running] = {}
        self._compile_cache_users: dict[str, CellSpec] = {}  # one for each volume
        self._once = Once()

    def run(self, jobs: Sequence[Job]) -> Iterator[Finished]:
        """In the order in which they finish. Producers that were not asked for are run, and not given."""
        deadline, checkpoint = self._options.deadline, self._options.checkpoint
        pending = dict.fromkeys(jobs)
        work = self._run_as_asked(jobs)
        for finished in deadline.limit(work) if deadline else work:
            pending.pop(finished.job, None)
            yield finished
        if pending:
            yield from self._stop(list(pending))
        elif checkpoint and self._options.may_span_runs:
            checkpoint.discard()
            self._trim_compile_caches()

    def watch(self, running: Running) -> None:
        self._running[running.spec.job] = running
        if running.spec.compile_cache:
            self._compile_cache_users[running.spec.compile_cache.volume] = running.spec

    def allows_rerun(self, job: Job, seconds: float) -> bool:
        deadline, checkpoint = self._options.deadline, self._options.checkpoint
        if not (deadline and checkpoint):
            return True
        return seconds < deadline.seconds_left and checkpoint.take_rerun(job)

    def _run_as_asked(self, jobs: Sequence[Job]) -> Iterator[Finished]:
        """Each runs with its toolkit's release in place of "latest", and is given back as it came."""
        asked: dict[Job, list[Job]] = {}
        errors = []
        for job in dict.fromkeys(jobs):
            try:
                self._with_releases[job] = self.toolkits.resolved(job)
            except InfrastructureError as error:
                errors.append(self._stopped(job, None, error))
            else:
                asked.setdefault(self._with_releases[job], []).append(job)
        self.context.progress.planned(len(set(jobs)))
        yield from errors
        for finished in self._run(list(asked)):
            yield from (replace(finished, job=job) for job in asked[finished.job])

    def _run(self, jobs: Sequence[Job]) -> Iterator[Finished]:
        # A missing source is bad input, and is refused before anything is made.
        for job in jobs:
            if not (job.cell.skip or job.build.from_ or job.installation):
                with suppress(InfrastructureError):
                    self.resolver.snapshot(job)
        self._claim_out()
        asked = set(jobs)
        for wave in self._in_waves(jobs):
            for finished in self._run_side_by_side(wave):
                if finished.job.build.artifacts:
                    self._produced[finished.job] = finished
                if finished.job in asked:
                    yield finished

    def resolve(self, job: Job) -> ResolvedCell:
        """Runs the job's producer, if that has not run."""
        job = self.toolkits.resolved(job)
        if not job.producer:
            return self.resolver.resolve(job, None)
        if job.producer not in self._produced:
            list(self._run([job.producer]))
        producer = self._produced[job.producer]
        return self.resolver.resolve(job, (producer.result, producer.entry))

    def with_known_additions(self, cell: ResolvedCell) -> ResolvedCell:
        return self.resolver.with_additions(cell, self._known_additions.read(cell.job))

    def provision(self, cell: ResolvedCell, share: Share) -> CellSpec:
        """Makes all that the cell's container needs."""
        engine, builder, build = self.context.engine, self.context.builder, cell.job.build
        image = builder.prepare(cell.recipe)
        spec = CellSpec(cell.job, cell.recipe, image, share, debugger=cell.added.debugger)
        if SOURCE in image.volumes and cell.source.is_large:
            probe = partial(probes.can_overlay, engine, image.image, image.volumes[SOURCE])
            spec = replace(spec, overlay=self._once("overlay", probe))
        if build.gpu:
            probes.require_gpu(engine, image.image)
        if build.network:
            settings = self.context.platforms.settings(cell.recipe.platform)
            network = Network("host" if settings.on_loopback else "bridge", settings.files(INPUT))
            spec = replace(spec, network=network)
        if self._options.use_compile_cache:
            cache = compile_cache.for_build(
                builder, self._matrix, build, keep_all=self._options.may_span_runs
            )
            spec = replace(spec, compile_cache=cache)
        return spec

    def _claim_out(self) -> None:
        output.claim(self._out, self._matrix.directory)
        (self._out / "logs").mkdir(exist_ok=True)

    def _stop(self, pending: Sequence[Job]) -> Iterator[Finished]:
        """At the deadline. Closing the context removes the containers."""
        running = self._running.copy()
        self.context.engine.stopping.set()
        self.context.progress.note("The deadline has come. Keeping the finished cells and compiles.")
        if self._options.checkpoint:
            self._options.checkpoint.create()
        self._claim_out()
        for job in pending:
            if job.cell.skip:
                yield self._stopped(job, None, ImpossibleCellError(job.cell.skip))
            elif started := running.get(self._with_releases.get(job, job)):
                so_far, entry = cut_off(self.context, started), Stored(self._scratch / uuid4().hex)
                entry.write(so_far.result, so_far.log, so_far.build_env, so_far.artifacts)
                yield Finished(job, entry.publish(self._out, apart=False))
            else:
                reason = "The deadline came before its build began."
                yield Finished(
                    job, outcome.bare(job, None, self.context.engine.capacity.arch, "unfinished", reason)
                )

    def _trim_compile_caches(self) -> None:
        for cell in self._compile_cache_users.values():
            try:
                compile_cache.trim(self.context, cell)
            except InfrastructureError as error:  # it must not cost the results
                self.context.progress.note(error.message)

    def _in_waves(self, jobs: Sequence[Job]) -> list[list[Job]]:
        """The jobs and their producers. A consumer's key holds its producer's artifacts, so it waits."""
        wanted = dict.fromkeys(jobs)
        for job in jobs:
            for producer in () if job.cell.skip else job.producers:
                if producer not in wanted and producer not in self._produced:
                    wanted[producer] = None
                    self.context.progress.note(f"{job.cell.build} starts from {producer.cell.id}.")
        waves: dict[int, list[Job]] = {}
        for job in wanted:
            waves.setdefault(len(job.producers), []).append(job)
        return [waves[depth] for depth in sorted(waves)]

    def _run_side_by_side(self, jobs: Sequence[Job]) -> Iterator[Finished]:
        waiting: list[tuple[ResolvedCell, Recipe]] = []
        for job in jobs:
            try:
                if job.cell.skip:
                    raise ImpossibleCellError(job.cell.skip)
                cell = self.resolve(job)
                finished = self._from_cache(cell)
                if not finished:
                    waiting.append((cell, self.with_known_additions(cell).recipe))
                    continue
            except (ImpossibleCellError, InfrastructureError) as error:
                finished = self._stopped(job, None, error)
            yield finished

        builder = self.context.builder
        needed = builder.missing_bytes({recipe for _, recipe in waiting})
        if needed >= _WORTH_A_NOTE:
            self.context.progress.note(f"This run will add about {needed / 1e9:.1f} GB to the engine's disk.")
        schedule: Schedule[Finished] = Schedule()
        for cell, recipe in waiting:
            job = cell.job
            group = compile_group(job.cell, job.toolkit) if self._options.use_compile_cache else None
            schedule.add(partial(self._build_and_store, cell), builder.start(recipe), group)
        yield from schedule.results(shares(self.context.engine.capacity, self._options.jobs, len(waiting)))

    def _from_cache(self, cell: ResolvedCell) -> Finished | None:
        checkpoint = self._options.checkpoint
        caches = [checkpoint.cells] if checkpoint and checkpoint.is_resumed else []
        if self._options.reads_cache:
            caches.append(self._cache)
        for cache, with_commit in product(caches, (True, False)):
            entry = cache.entry(cell.key(with_commit=with_commit))
            with suppress(*DAMAGE):
                if self._options.use_compile_cache or entry.result().compiles is None:
                    result = entry.publish(self._out, apart=self._options.are_trials)
                    return Finished(cell.job, result.model_copy(update={"cached": True}), entry)
        return None

    def _build_and_store(self, cell: ResolvedCell, share: Share) -> Finished:
        """Additions follow from the rest, so the result is kept under the key of the cell without them."""
        job, entry = cell.job, Stored(self._scratch / uuid4().hex)
        try:
            entry = self._keep(cell, self._build(cell, share, entry), entry)
            return Finished(job, entry.publish(self._out, apart=self._options.are_trials), entry)
        except Exception as error:  # even a fault of ours must not stop the other cells
            return self._stopped(job, cell.recipe, error)
        finally:
            self._running.pop(job, None)

    def _keep(self, cell: ResolvedCell, done: Attempt, entry: Stored) -> Stored:
        build, options = cell.job.build, self._options
        key = cell.key(with_commit=done.may_depend_on_commit)
        is_repeatable = not (build.network or build.gpu or done.result.stage == "setup")
        is_cacheable = (
            is_repeatable and done.result.cause not in outcome.UNCACHEABLE and not done.is_estimated
        )
        if options.deadline and options.checkpoint and not (is_cacheable and options.reads_cache):
            options.checkpoint.cells.keep(key, entry.copy())
        return self._cache.keep(key, entry) if is_cacheable else entry

    def _build(self, cell: ResolvedCell, share: Share, entry: Stored) -> Attempt:
        """Tries again for as long as what stopped the cell is something that we can give it."""
        job, prunes = cell.job, 0
        added = self._known_additions.read(job)
        while True:
            with self.context.downloads.scratch() as scratch:
                try:
                    done = self._attempt(self.resolver.with_additions(cell, added), share, scratch)
                    more = additions.after_failure(added, job, done.result, done.log)
                except CutShortError as error:
                    more = error.needs
                except NotFoundError:
                    prunes += 1
                    if prunes > _PRUNES:
                        raise
                    self.context.builder.forget()
                    self.resolver.recipes.forget()
                    continue
                if more == added:
                    self._known_additions.write(job, added)
                    entry.write(done.result, done.log, done.build_env, done.artifacts)
                    return done
            self.context.progress.note(f"{job.cell.id} {additions.news(added, more)}")
            added = more

    def _attempt(self, cell: ResolvedCell, share: Share, scratch: Path) -> Attempt:
        try:
            spec = self.provision(cell, share)
        except SetupError as error:
            known = outcome.bare(cell.job, cell.recipe, self.context.engine.capacity.arch, "fail")
            return Attempt(outcome.of_setup(known, error), error.output)
        job = cell.job
        estimator = Estimator(partial(self._work_done, job), partial(self._earlier.work_of, job))
        with self.context.progress.building(job.cell.id, estimator.headway):
            done = attempt(self.context, cell, spec, scratch, self)
        self._earlier.remember(job, done.result, self._work_done(job))
        return done

    def _work_done(self, job: Job) -> Work:
        running = self._running.get(job)
        return Work(running.trace.sources.done, running.trace.sources.seconds) if running else Work()

    def _stopped(self, job: Job, recipe: Recipe | None, error: Exception) -> Finished:
        arch = self.context.engine.capacity.arch
        if isinstance(error, ImpossibleCellError):
            return Finished(job, outcome.bare(job, None, arch, "skip", error.message))
        _log.debug("%s stopped", job.cell.id, exc_info=error)
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            error = self.context.downloads.write_failure(error)
        reason = str(error)
        if not isinstance(error, CudamatrixError | OSError):
            reason = f"a fault in cudamatrix: {error!r}. `--verbose` prints a traceback to report."
        return Finished(job, outcome.bare(job, recipe, arch, "error", reason))
