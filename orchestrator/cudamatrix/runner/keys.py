"""The digest under which a cell's result is cached."""

from functools import cache

from cudamatrix import axes, kinds
from cudamatrix.code import code_digest
from cudamatrix.digest import digest
from cudamatrix.model.axes import all_axes
from cudamatrix.model.job import Job
from cudamatrix.recipe import Recipe

# The cell has one value of each axis, and the source has a key of its own. Every other key counts.
_ELSEWHERE = {*all_axes(), "axes", "source", "files", "from_"}


def result_key(job: Job, recipe: Recipe, source_key: str) -> str:
    """How the source reaches the engine, whole or as edits, is no part of it."""
    build = job.build.model_dump(exclude=_ELSEWHERE)
    cell = (job.cell.id, job.toolkit, build, job.hints, job.unset)
    return digest(code_digest(*running_code()), cell, recipe.without_source().key, source_key)


@cache
def running_code() -> tuple[str, ...]:
    """These import all that runs, observes or explains a cell. No import leads to a kind or an axis."""
    kind_modules = [type(kind).__module__ for kind in kinds.registry().values()]
    return "cudamatrix.runner.session", *kind_modules, *axes.modules()
