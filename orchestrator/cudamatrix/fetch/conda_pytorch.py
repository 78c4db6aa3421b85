"""conda-forge's CUDA builds of PyTorch."""

import re
from dataclasses import dataclass

from cudamatrix.fetch import condaforge
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.condaforge import Package
from cudamatrix.model.errors import ImpossibleCellError
from cudamatrix.versions import numbers

_BUILD = re.compile(r"cuda(\d+)(\d)_?(?:[a-z]+_)?py3(\d+)")  # as in cuda129_mkl_py313_h623d66f_303
_METADATA = re.compile(r"site-packages/torch-([^/-]+)(-py[\d.]+)?\.(dist|egg)-info")


@dataclass(frozen=True)
class Build:
    package: Package
    cuda: str
    python: str

    @property
    def spec(self) -> str:
        return f"pytorch =={self.package['version']} {self.package['build']}"


def builds(downloads: DownloadCache, series: str) -> list[Build]:
    """Those that can be installed with a toolkit of that series, the best last."""
    suitable = []
    for package, depends in condaforge.builds_of(downloads, "pytorch"):
        named = _BUILD.match(package["build"])
        # Those for CUDA 11 require the `cudatoolkit` package, which has no compiler.
        if named and condaforge.accepts(depends, "cuda-version", series):
            is_free_threaded = any(re.fullmatch(r"python_abi .*_cp\d+t", each) for each in depends)
            python = f"3.{named[3]}{'t' * is_free_threaded}"
            suitable.append(Build(package, f"{named[1]}.{named[2]}", python))
    suitable.sort(key=lambda each: (numbers(each.package["version"]), numbers(each.cuda)))
    return suitable


def choose(downloads: DownloadCache, series: str, python: str | None) -> Build:
    """The newest. With no Python asked for, PyTorch decides, as it would in `conda create`."""
    suitable = builds(downloads, series)
    for build in reversed(suitable):
        if python in (None, build.python):
            return build
    pythons = ", ".join(sorted({build.python for build in suitable}, key=numbers))
    others = f" on Python {python}, only on {pythons}" if suitable else ""
    raise ImpossibleCellError(f"conda-forge has no PyTorch for CUDA {series}{others}")


def version(downloads: DownloadCache, build: Build) -> str:
    """As pip sees it. Some have conda's build number in it, as 2.5.1.post303 does."""
    for member in condaforge.contents(downloads, build.package):
        if named := _METADATA.search(member["path"]):
            return named[1]
    return build.package["version"]
