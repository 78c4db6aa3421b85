"""Wheels that are fetched beforehand, so that pip and uv can isolate a build in a cell with no network."""

import re
from collections.abc import Sequence

import tomli
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cudamatrix.axes.protocol import MachineRequest
from cudamatrix.digest import digest
from cudamatrix.model.matrix import Build
from cudamatrix.recipe import Recipe, Step, VolumeSpec

_WHEELHOUSE = "/opt/wheelhouse"
_ISOLATING = re.compile(
    r"(\bpip3? (install|wheel)|\buv (build|sync)|-m build)\b(?!.*(--no-(build-)?isolation|\.whl))"
)
_OFFLINE = re.compile(r"--no-index|--offline|\b(PIP_NO_INDEX|UV_OFFLINE)\b")
_WITHOUT_BUILD_SYSTEM = ("setuptools>=40.8.0",)  # what pip and uv assume


def applies_to(build: Build) -> bool:
    """A build that keeps pip from the index would not get these wheels on a user's machine either."""
    texts = (*build.run, *build.check, *build.env)
    return not build.network and not any(map(_OFFLINE.search, texts))


def declared(commands: Sequence[str], pyproject: bytes | None) -> tuple[str, ...]:
    """The static build requirements, if a command will ask for them. A broken file is pip's to report."""
    if not any(_ISOLATING.search(command.replace("\\\n", " ")) for command in commands):
        return ()
    try:
        listed = tomli.loads((pyproject or b"").decode("utf-8-sig"))["build-system"]["requires"]
        if isinstance(listed, list):
            return tuple(sorted(str(Requirement(each)) for each in listed))
    except (ValueError, KeyError, TypeError):
        pass
    return _WITHOUT_BUILD_SYSTEM


def add(recipe: Recipe, request: MachineRequest, groups: Sequence[Sequence[str]], runs_in: Recipe) -> Recipe:
    """Each group is resolved as one, into a volume of its own, so that a new one fetches no other again."""
    directories = []
    for requirements in groups:
        interpreter = f"{recipe.platform or recipe.base} {recipe.python}"
        directory = f"{_WHEELHOUSE}/{digest(interpreter, requirements)[:8]}"
        step = Step(
            f"fetch {', '.join(requirements)}",
            script="wheelhouse.sh",
            arguments=(request.platform.spell(directory), interpreter, *requirements),
            online=True,
        )
        cache_bust = request.cache_bust(step.key, private=True)
        volume = VolumeSpec(step, (directory,), runs_in=runs_in, cache_bust=cache_bust)
        recipe = recipe.with_volume(volume)
        directories.append(request.platform.spell(directory))
    if not directories:
        return recipe
    names = {canonicalize_name(Requirement(each).name) for group in groups for each in group}
    if request.values["torch"] and "torch" in names:
        recipe = recipe.with_note(
            "pip isolates this build, so it compiles against the PyTorch that pip picks, as for users. "
            "Only `check` has the cell's. Pass --no-build-isolation to compile against that."
        )
    pip = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": " ".join(directories)}
    uv = {"UV_OFFLINE": "1", "UV_FIND_LINKS": ",".join(directories)}
    return recipe.with_env(pip | uv)
