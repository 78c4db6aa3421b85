"""Rewrites the catalogue's releases.json from the package index and, if asked, from Spack's cuda package."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from packaging.version import Version

from cudamatrix.catalogue import pytorch, tables
from cudamatrix.fetch import pypi, pytorch_table
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.cuda_releases import TOOLKIT, WheelIndex
from cudamatrix.fetch.redaction import redacted
from cudamatrix.model.errors import CudamatrixError, InfrastructureError, InputError
from cudamatrix.model.progress import Progress

RELEASES = Path(tables.__file__).with_name("releases.json")
OLDEST_CMAKE = Version("3.17")
OLDEST_CUDA = Version("11.8")
# The cuda-toolkit wheel of 12.5.1 pins the components of 12.5.0. These are the versions that 12.5.1 shipped.
_CORRECTIONS = {
    "12.5.1": {
        **dict.fromkeys(("nvcc", "cudart", "cupti", "nvrtc", "nvtx", "nvml"), "12.5.82"),
        **dict.fromkeys(("nvjitlink", "nvfatbin", "cuxxfilt"), "12.5.82"),
        "sanitizer": "12.5.81",
        "cublas": "12.5.3.2",
        "cufft": "11.2.3.61",
        "curand": "10.3.6.82",
        "cusolver": "11.6.3.83",
        "cusparse": "12.5.1.3",
        "npp": "12.3.0.159",
        "nvjpeg": "12.3.2.81",
    }
}
_SPACK_ROW = re.compile(
    r'"([0-9a-f]{64})",\s*"https?://[^"]*/([\d.]+)/local_installers/(cuda_[\d._]+_linux)(_sbsa)?\.run"'
)


def published(project: str) -> list[str]:
    if versions := pypi.wheel_versions(project, "x86_64"):
        return versions
    raise InfrastructureError(f"the package index has no wheels of {project}", "Check pip's settings.")


def from_wheels(downloads: DownloadCache) -> dict[str, dict[str, Any]]:
    index = WheelIndex(downloads)
    published(TOOLKIT)
    rows = {}
    for name in index.releases():
        release = index.read(name)
        if not release.gcc:
            raise InfrastructureError(f"the wheels of CUDA {name} have no header that names its newest GCC")
        wheels = {extra: _corrected(name, extra, pin) for extra, pin in release.wheels.items()}
        rows[name] = {"gcc": release.gcc, "wheels": wheels}
    return rows


def _corrected(release: str, extra: str, pin: str) -> str:
    project, _, version = pin.partition("==")
    return f"{project}=={_CORRECTIONS.get(release, {}).get(extra, version)}"


def runfiles(package: str) -> dict[str, dict[str, Any]]:
    """From the text of Spack's package.py, which is never run."""
    rows: dict[str, dict[str, Any]] = {}
    matches = _SPACK_ROW.findall(package)
    for sha256, release, stem, sbsa in matches:
        if not sbsa:
            rows[release] = {"runfile": f"{stem}.run", "sha256": {"x86_64": sha256}}
    for sha256, release, _, sbsa in matches:
        if sbsa and release in rows:
            rows[release]["sha256"]["sbsa"] = sha256
    return rows


def refreshed(old: dict[str, Any], downloads: DownloadCache, spack: str | None) -> dict[str, Any]:
    cuda = {name: dict(row) for name, row in old["cuda"].items()}
    if spack:
        path = downloads.download(spack if "://" in spack else str(Path(spack).absolute()), None)
        if not (rows := runfiles(path.read_text("utf-8", "replace"))):
            raise InputError(f"{redacted(spack)} names no runfile", "Give the raw text of cuda/package.py.")
        for name, row in rows.items():
            cuda.setdefault(name, {}).update(row)
    for name, row in from_wheels(downloads).items():
        cuda.setdefault(name, {}).update(row)
    return {
        "cmake": [version for version in published("cmake") if Version(version) >= OLDEST_CMAKE],
        "cuda": {
            name: dict(sorted(cuda[name].items()))
            for name in sorted(cuda, key=Version)
            if Version(name) >= OLDEST_CUDA
        },
    }


def main(arguments: Sequence[str] | None = None, releases: Path = RELEASES) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--spack", metavar="PATH_OR_URL", help="Spack's package.py for cuda, for the runfiles"
    )
    parser.add_argument(
        "--pytorch-index", action="store_true", help="ask PyTorch's own index for each release's CUDA builds"
    )
    parser.add_argument(
        "--headers", action="store_true", help="read each release's names and architectures: over 1 GB"
    )
    options = parser.parse_args(arguments)
    torches = releases.with_name(pytorch.TABLE.name)
    try:
        with tempfile.TemporaryDirectory() as directory:
            downloads = DownloadCache(Path(directory), Progress())
            new = refreshed(json.loads(releases.read_bytes()), downloads, options.spack)
            known = json.loads(torches.read_bytes())
            new_torches = pytorch_table.table(known, downloads, own_index=options.pytorch_index)
    except CudamatrixError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    releases.write_text(json.dumps(new, indent=1) + "\n")
    print(f"{releases}: {len(new['cmake'])} releases of CMake, {len(new['cuda'])} of CUDA")
    torches.write_text(json.dumps(new_torches, indent=1) + "\n")
    print(f"{torches}: {len(new_torches)} releases of PyTorch")
    if options.headers:  # in a new process, which sees the releases that were just written
        return subprocess.call([sys.executable, Path(__file__).with_name("generate_history.py")])
    return 0


if __name__ == "__main__":
    sys.exit(main())
