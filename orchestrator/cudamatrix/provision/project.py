"""The project's own part of a recipe: `packages`, `requires`, the source and `setup`."""

import shlex
from dataclasses import replace
from functools import partial

from cudamatrix.axes.protocol import MachineRequest
from cudamatrix.axes.torch import pin
from cudamatrix.digest import digest
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Build
from cudamatrix.recipe import INPUT, Layer, Limits, Recipe, Step, VolumeSpec
from cudamatrix.tarball import Entry

_LEAST_SECONDS = 1800  # for installing, which a build's short `timeout` is not about


def add_dependencies(recipe: Recipe, request: MachineRequest, build: Build, memory: int) -> Recipe:
    """These steps see neither the source nor `env`, so no edit runs them again."""
    limits = Limits(max(build.timeout, _LEAST_SECONDS), memory)
    if build.packages:
        packages = tuple(sorted(build.packages))
        step = Step(f"install {', '.join(packages)}", script="packages.sh", arguments=packages, online=True)
        recipe = recipe.with_layer(Layer(step, own=limits, cache_bust=request.cache_bust(step.key)))
    if build.requires:
        # Named too, so that pip cannot replace the cell's PyTorch to suit another package.
        torch = recipe.resolved.get("torch")
        arguments = (pin(torch) if torch else "", *sorted(build.requires))
        title = f"install {', '.join(build.requires)}"
        step = Step(title, script="requires.sh", arguments=arguments, online=True)
        cache_bust = request.cache_bust(step.key, private=True)
        recipe = recipe.with_layer(Layer(step, own=limits, cache_bust=cache_bust))
    return recipe


def add_source(
    recipe: Recipe, request: MachineRequest, job: Job, source: tuple[VolumeSpec, ...], memory: int
) -> Recipe:
    """With `setup` the source is part of the image, so that cells see what `setup` did to it."""
    build = job.build
    if not build.setup:
        return replace(recipe, volumes=(*recipe.volumes, *source))
    step = Step(
        "run setup",
        files=partial(_variables_file, {**job.variables, **build.env}),
        script="setup.sh",
        arguments=(build.workdir, *build.setup),
        online=True,
    )
    layer = Layer(
        step,
        volumes=source,
        own=Limits(build.timeout, memory),
        cache_bust=request.cache_bust(("setup", build.setup), private=True),
        eviction_group=digest(source[0].eviction_group, job.cell.build, job.variables),
    )
    return recipe.with_layer(layer)


def _variables_file(env: dict[str, str]) -> list[Entry]:
    lines = [f"export {name}={shlex.quote(value)}\n" for name, value in env.items()]
    return [Entry(f"{INPUT}/build.env", "".join(lines).encode())]
