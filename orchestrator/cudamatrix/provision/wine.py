"""What turns Debian 12 into `windows-wine`: Wine, Windows Python, and stand-ins for cl.exe and link.exe."""

from collections.abc import Iterable
from functools import partial
from itertools import chain

from cudamatrix.axes.protocol import MachineRequest
from cudamatrix.fetch import condaforge
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.condaforge import Package
from cudamatrix.recipe import INPUT, Layer, Recipe, Step, shipped_files
from cudamatrix.tarball import Entry

_PACKAGES = ("clang", "lld", "g++-mingw-w64-x86-64-win32", "wine", "wine64")


def add(recipe: Recipe, request: MachineRequest) -> Recipe:
    if request.platform.emulation != "wine":
        return recipe
    tools = Step(
        "install Wine, clang and lld",
        script="packages.sh",
        arguments=_PACKAGES,
        online=True,
        size=3 * 10**9,
        room=lambda: 6 * 10**9,
    )
    # Not 3.12, whose shutil calls CopyFile2, which Debian 12's Wine lacks.
    python = condaforge.solve(request.downloads, ["python=3.11", "pip", "setuptools", "wheel"], "win-64")
    files = partial(_files, request.downloads, python, shipped_files("wine"))
    windows = Step("set up Windows Python under Wine", files=files, script="wine.sh", size=10**9)
    return recipe.with_layer(Layer(tools)).with_layer(Layer(windows))


def _files(downloads: DownloadCache, python: list[Package], sources: list[Entry]) -> Iterable[Entry]:
    return chain(sources, condaforge.prefix(downloads, python, "C:/Python", f"{INPUT}/Python"))
