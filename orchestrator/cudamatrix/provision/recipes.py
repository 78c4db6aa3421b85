"""From what a cell asks for to its recipe. Versions are resolved here; nothing is built."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import PurePosixPath

from cudamatrix import axes, kinds
from cudamatrix.axes.protocol import MachineRequest
from cudamatrix.catalogue import tables
from cudamatrix.catalogue.watch import watch_list
from cudamatrix.digest import digest
from cudamatrix.engine.connection import Engine
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.kinds import availability
from cudamatrix.kinds.request import Request
from cudamatrix.model.cell import Fidelity, Toolkit
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Matrix
from cudamatrix.once import Once
from cudamatrix.provision import project, wheelhouse, wine
from cudamatrix.provision.platforms import Platforms
from cudamatrix.provision.source import volumes_of
from cudamatrix.recipe import CELL, Install, Recipe, Step, VolumeSpec, shipped_files
from cudamatrix.source.prebuilt import Prebuilt
from cudamatrix.source.snapshot import Snapshot
from cudamatrix.tarball import Entry


@dataclass(frozen=True)
class Additions:
    """What a build turned out to need, beyond what its table says."""

    components: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()  # for pip and uv to find offline
    debugger: bool = False  # it uses ptrace, so the tracer must be able to make way

    def __or__(self, other: "Additions") -> "Additions":
        return Additions(
            tuple(sorted({*self.components, *other.components})),
            tuple(sorted({*self.requirements, *other.requirements})),
            self.debugger or other.debugger,
        )


class Recipes:
    def __init__(
        self, engine: Engine, downloads: DownloadCache, platforms: Platforms, matrix: Matrix
    ) -> None:
        self._engine = engine
        self._downloads = downloads
        self._platforms = platforms
        self._matrix = matrix
        self._native = tables.native_platform(engine.capacity.arch)
        self._setup_memory = engine.capacity.memory * 3 // 4
        self._once = Once()
        self._with_source = Once()

    def machine(self, job: Job, components: tuple[str, ...] = ()) -> Recipe:
        """The user's machine, before anything of the project is on it."""
        arguments = (self._request(job), job.fidelity, components)
        return self._once(digest(arguments), partial(self._machine, *arguments))

    def recipe(self, job: Job, source: Snapshot | Prebuilt, added: Additions) -> Recipe:
        machine = self.machine(job, added.components)
        key = (machine, source.cache_key, job.build, job.cell.build, job.cell.optional, added)
        return self._with_source(key, partial(self._with_project, machine, job, source, added))

    def forget(self) -> None:
        """After a prune: the engine may no longer have the source that edits were to be applied to."""
        self._with_source = Once()

    def install(self, toolkit: Toolkit, platform: str, fidelity: Fidelity) -> Install:
        """One toolkit alone, with its default components."""
        row, components = tables.platforms()[platform], availability.components_of(toolkit, ())
        return kinds.install(Request(toolkit, row, components, fidelity, True, self._downloads))

    def _request(self, job: Job) -> MachineRequest:
        return MachineRequest(
            platform=tables.platforms().get(job.cell.platform, self._native),
            toolkit=job.toolkit,
            components=tuple(job.build.components),
            values={name: job.setting(name) for name in axes.registry()},
            driver_stub=job.build.driver_stub,
            downloads=self._downloads,
        )

    def _machine(self, request: MachineRequest, fidelity: Fidelity, added: Sequence[str]) -> Recipe:
        for axis in axes.registry().values():
            request = axis.settle(request) if axis.settle else request
        installs = self._installs(request, fidelity, added)
        if reference := request.toolkit.image:
            image = self._once(reference, partial(self._platforms.pulled, reference))
            recipe = Recipe(None, image.id, installs, notes=request.notes)
        else:
            name = request.platform.name
            base = self._once(("platform", name), partial(self._platforms.key, name))
            recipe = Recipe(name, base, installs, notes=request.notes)
        recipe = wine.add(recipe.with_volume(tracer(self._native.name)), request)
        # The first toolkit goes last, and so keeps /usr/local/cuda and its variables.
        for install in reversed(installs):
            recipe = self._with_install(recipe, request, install)
        for axis in axes.registry().values():
            recipe = axis.add(recipe, request)
        return recipe

    def _installs(
        self, request: MachineRequest, fidelity: Fidelity, added: Sequence[str]
    ) -> tuple[Install, ...]:
        installs: list[Install] = []
        for toolkit in (request.toolkit, *request.toolkit.beside):
            # Where the first toolkit brings the cell's Python, those beside it keep the platform's.
            own_python = installs and installs[0].python
            wanted = [*request.components, *(added if kinds.get(toolkit.kind).complete else ())]
            asked = Request(
                toolkit,
                request.platform,
                availability.components_of(toolkit, wanted),
                fidelity,
                first=not installs,
                downloads=self._downloads,
                python=None if own_python else request.values["python"],
                compiler=str(request.values["compiler"]),
                with_pytorch=not installs and request.values["torch"] == "conda",
            )
            installs.append(self._once(digest(asked), partial(kinds.install, asked)))
        return tuple(installs)

    def _with_install(self, recipe: Recipe, request: MachineRequest, install: Install) -> Recipe:
        for layer in install.layers:
            cache_bust = request.cache_bust(layer.step.key) if layer.step.online else ""
            recipe = recipe.with_layer(replace(layer, cache_bust=cache_bust))
        for volume in install.volumes:
            recipe = recipe.with_volume(volume)
        systems = (*recipe.systems, install.system) if install.system else recipe.systems
        return replace(recipe.with_env(install.env), systems=systems, notes=(*recipe.notes, *install.notes))

    def _with_project(
        self, machine: Recipe, job: Job, source: Snapshot | Prebuilt, added: Additions
    ) -> Recipe:
        build, request = job.build, self._request(job)
        origin = (job.cell.build, job.cell.optional) if build.from_ else repr(build.source)
        group = digest(self._matrix.path.absolute(), origin, build.files, build.workdir)
        sent = self._with_source(
            (group, source.cache_key), partial(volumes_of, source, group, self._engine, self._downloads)
        )
        recipe = project.add_dependencies(machine, request, build, self._setup_memory)
        recipe = project.add_source(recipe, request, job, sent, self._setup_memory)
        if not wheelhouse.applies_to(build):
            return recipe
        pyproject = source.read(str(PurePosixPath(build.workdir, "pyproject.toml")))
        declared = () if build.from_ else wheelhouse.declared(build.run, pyproject)
        groups = [declared] if declared else []
        groups += [(requirement,) for requirement in added.requirements]
        return wheelhouse.add(recipe, request, groups, runs_in=machine)


@cache
def tracer(native: str) -> VolumeSpec:
    entries = [Entry(f"{CELL}/watch", watch_list().encode())]
    for directory in ("cell", "compile-cache"):
        entries += shipped_files(directory, "/cudamatrix")
    step = Step("compile the tracer", files=partial(list, entries), script="tracer.sh")
    return VolumeSpec(step, (CELL,), native)
