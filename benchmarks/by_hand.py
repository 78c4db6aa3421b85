"""A matrix as `docker run` lines. They get the same images and volumes ready-made, and observe nothing."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from cudamatrix.execute.cell import workdir
from cudamatrix.execute.environment import environment
from cudamatrix.model.job import Job
from cudamatrix.model.progress import Progress
from cudamatrix.plan.cells import plan
from cudamatrix.plan.jobs import job_of
from cudamatrix.plan.load import load
from cudamatrix.recipe import CELL, SOURCE
from cudamatrix.runner.cells import Options, Runner, open_runner

XARGS = ("xargs", "-d", "\n", "-n1", "-P2", "sh", "-c")


def docker_runs(directory: Path, options: Sequence[str] = (), first: str = ":", last: str = ":") -> list[str]:
    """One line for each cell. `options` go to docker, and the commands `first` and `last` surround the build.

    In `last`, {cell} is the cell's id.
    """
    matrix = load(directory / "matrix.toml")
    jobs = [job_of(matrix, cell, {}, "assembled") for cell in plan(matrix).cells]
    with open_runner(matrix, directory / ".cudamatrix", Options(), Progress()) as runner:
        return [_line(runner, job, options, first, last) for job in jobs]


def _line(runner: Runner, job: Job, options: Sequence[str], first: str, last: str) -> str:
    recipe = runner.with_known_additions(runner.resolve(job)).recipe
    image = runner.context.builder.prepare(recipe)
    command = ["docker", "run", "--rm", "--network=none", "--volume=/src", *options]
    command += [f"--volume={name}:{at}:ro" for at, name in image.volumes.items() if at != CELL]
    command += [f"--env={name}={value}" for name, value in environment(job, recipe, image.env).items()]
    steps = [f"cp -RP {system}/. /" for system in recipe.systems]
    steps += [f"cp -a {SOURCE}/. /src", f"cd {workdir(job)}", first]
    steps += [f"({each})" for each in (*job.build.run, *job.build.check)]
    steps.append(last.format(cell=shlex.quote(job.cell.id)))
    return shlex.join([*command, image.image, "sh", "-c", " && ".join(steps)])
