"""`python`: a CPython in a volume, and the cell's virtual environment made from it."""

import re
from dataclasses import replace
from functools import partial

from cudamatrix.axes import torch
from cudamatrix.axes.protocol import MachineAxis, MachineRequest, SweepRequest, not_on_windows
from cudamatrix.fetch import condaforge
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.axes import LATEST
from cudamatrix.model.forms import Form
from cudamatrix.recipe import Layer, Recipe, Step, VolumeSpec
from cudamatrix.versions import numbers

_PREFIX = "/opt/python"
_SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
_OLDEST = (3, 9)


def published(downloads: DownloadCache, *, free_threaded: bool = False) -> list[str]:
    """The series of which conda-forge has a final release, oldest first."""
    series = set()
    for package, _ in condaforge.builds_of(downloads, "python"):
        is_final = package["version"].replace(".", "").isdigit()
        if is_final and bool(re.search(r"_cp\d+t$", package["build"])) == free_threaded:
            series.add(numbers(package["version"])[:2])
    return [
        f"{major}.{minor}{'t' * free_threaded}"
        for major, minor in sorted(series)
        if (major, minor) >= _OLDEST
    ]


def _releases(request: SweepRequest) -> list[str]:
    return published(request.downloads, free_threaded=(request.values["python"] or "").endswith("t"))


def _settle(request: MachineRequest) -> MachineRequest:
    """A new Python has no PyTorch for months, and a cell with PyTorch should not wait for that."""
    if request.values["python"] != LATEST:
        return request
    newest_first = published(request.downloads)[::-1]
    python = newest = newest_first[0]
    if request.values["torch"]:
        python = next((each for each in newest_first if torch.exists_for(request, each)), newest)
    if python != newest:
        note = f"Python is {python}, since this PyTorch has no build for {newest}."
        request = replace(request, notes=(*request.notes, note))
    return replace(request, values={**request.values, "python": python})


def _add(recipe: Recipe, request: MachineRequest) -> Recipe:
    asked, has_torch = request.values["python"], bool(request.values["torch"])
    brought = recipe.installs[0].python
    present = request.platform.python if recipe.platform else None
    # What Python an image has is unknown, and PyTorch has to be chosen for one.
    wanted = asked or (request.platform.python if has_torch else None)
    if brought or not wanted or wanted == present:
        recipe = replace(recipe, python=brought or present)
    else:
        recipe = _with_own_python(recipe, request, wanted)
    if wanted:
        recipe = recipe.with_resolved(python=recipe.python)
    for install in recipe.installs:
        for layer in install.python_layers:
            recipe = recipe.with_layer(layer)
    return recipe


def _with_own_python(recipe: Recipe, request: MachineRequest, version: str) -> Recipe:
    downloads, platform = request.downloads, request.platform
    packages = condaforge.solve(downloads, [condaforge.python_spec(version)], _SUBDIRS[platform.arch])
    files = partial(condaforge.prefix, downloads, packages, _PREFIX, _PREFIX)
    unpack = Step(f"install Python {version}", files=files, script="python.sh", size=250 * 10**6)
    recipe = recipe.with_volume(VolumeSpec(unpack, (_PREFIX,), platform.name), linked=True)

    venv = Step(f"make a Python {version} environment", script="venv.sh", arguments=(version,), online=True)
    layer = Layer(venv, sets_env=True, cache_bust=request.cache_bust(venv.key))
    return replace(recipe.with_layer(layer), python=version)


AXIS = MachineAxis(
    name="python",
    title="Python",
    wording="with Python {}",
    absent="with the default Python",
    description=(
        'CPython releases from "3.9" on, a free-threaded one such as "3.14t", "latest", '
        "or \"-\" for the platform's or the conda install's own."
    ),
    form=Form(
        r"-|latest|3\.(9|1[0-2]|(1[3-9]|[2-9][0-9])t?)",
        "a Python from '3.9' on, such as '3.12', a free-threaded one from '3.13t' on, 'latest', "
        "or '-' for the install's own",
    ),
    versioned=True,
    rank=30,
    settle=_settle,
    add=_add,
    obstacle=not_on_windows("{platform} has no choice of Python"),
    releases=_releases,
)
