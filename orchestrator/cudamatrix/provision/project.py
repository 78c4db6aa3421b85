"""The project's own part of a recipe: `packages`, `requires`, the source and `setup`."""

import shlex
from dataclasses import replace
from functools import partial

from cudamatrix.digest import digest
from cudamatrix.provision import generations, pytorch
from cudamatrix.provision.request import RecipeRequest
from cudamatrix.recipe import INPUT, Layer, Limits, Recipe, Step, VolumeSpec
from cudamatrix.tarball import Entry

_LEAST_SECONDS = 1800  # for installing, which a build's short `timeout` is not about


def add_dependencies(recipe: Recipe, request: RecipeRequest, memory: int) -> Recipe:
    """These steps see neither the source nor `env`, so no edit runs them again."""
    build, downloads = request.job.build, request.downloads
    limits = Limits(max(build.timeout, _LEAST_SECONDS), memory)
    if build.packages:
        packages = tuple(sorted(build.packages))
        step = Step(f"install {', '.join(packages)}", script="packages.sh", arguments=packages, online=True)
        generation = generations.shared(downloads, step.key)
        recipe = recipe.with_layer(Layer(step, own=limits, generation=generation))
    if build.requires:
        # Named too, so that pip cannot replace the cell's PyTorch to suit another package.
        torch = recipe.resolved.get("torch")
        arguments = (pytorch.pin(torch) if torch else "", *sorted(build.requires))
        title = f"install {', '.join(build.requires)}"
        step = Step(title, script="requires.sh", arguments=arguments, online=True)
        generation = generations.private(downloads, step.key)
        recipe = recipe.with_layer(Layer(step, own=limits, generation=generation))
    return recipe


def add_source(recipe: Recipe, request: RecipeRequest, source: tuple[VolumeSpec, ...], memory: int) -> Recipe:
    """With `setup` the source is part of the image, so that cells see what `setup` did to it."""
    job, build = request.job, request.job.build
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
        generation=generations.private(request.downloads, ("setup", build.setup)),
        slot=digest(source[0].slot, job.cell.build, job.variables),
    )
    return recipe.with_layer(layer)


def _variables_file(env: dict[str, str]) -> list[Entry]:
    lines = [f"export {name}={shlex.quote(value)}\n" for name, value in env.items()]
    return [Entry(f"{INPUT}/build.env", "".join(lines).encode())]
