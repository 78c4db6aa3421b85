"""Rewrites the catalogue's releases.json from the package index and, if asked, from Spack's cuda package."""

import argparse
import json
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.version import Version

from cudamatrix.catalogue import tables
from cudamatrix.fetch import pypi
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.redaction import redacted
from cudamatrix.model.errors import CudamatrixError, InfrastructureError, InputError
from cudamatrix.model.progress import Progress

RELEASES = Path(tables.__file__).with_name("releases.json")
OLDEST_CMAKE = Version("3.17")
OLDEST_CUDA = Version("11.8")
_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}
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


def wheels_by_release(downloads: DownloadCache) -> dict[str, dict[str, str]]:
    """A later revision of a release, such as 12.8.1.1, replaces an earlier one."""
    releases = {}
    for version in published("cuda-toolkit"):
        with zipfile.ZipFile(pypi.fetch_wheel(downloads, "cuda-toolkit", version, "x86_64")) as wheel:
            name = next(name for name in wheel.namelist() if name.endswith(".dist-info/METADATA"))
            metadata, _ = parse_email(wheel.read(name))
        requirements = [Requirement(line) for line in metadata.get("requires_dist", [])]
        parsed = Version(version)
        release = f"{parsed.major}.{parsed.minor}.{parsed.micro}"
        pins = {}
        for extra in sorted(set(metadata.get("provides_extra", [])) - {"all"}):
            if pin := own_wheel(extra, requirements):
                pins[extra] = _corrected(release, extra, pin)
        releases[release] = pins
    return releases


def _corrected(release: str, extra: str, pin: str) -> str:
    project, _, version = pin.partition("==")
    return f"{project}=={_CORRECTIONS.get(release, {}).get(extra, version)}"


def own_wheel(extra: str, requirements: Iterable[Requirement]) -> str | None:
    """Newer metadata lists under an extra what its wheel depends on too."""
    listed = [each for each in requirements if f'extra == "{extra}"' in str(each.marker)]
    word = "runtime" if extra == "cudart" else extra
    candidates = [each for each in listed if word in each.name.split("-")] or listed
    if not candidates:
        return None
    environment = _LINUX | {"extra": extra}
    on_linux = [each for each in candidates if each.marker and each.marker.evaluate(environment)]
    wheel = (on_linux or candidates)[0]
    # A range, as nvjitlink has, starts at the version that the release shipped.
    bounds = [each.version for each in wheel.specifier if each.operator in ("==", ">=", "~=")]
    return f"{wheel.name}=={bounds[0].removesuffix('.*')}" if bounds else None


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
    for name, wheels in wheels_by_release(downloads).items():
        cuda.setdefault(name, {})["wheels"] = wheels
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
    spack = parser.parse_args(arguments).spack
    try:
        with tempfile.TemporaryDirectory() as directory:
            downloads = DownloadCache(Path(directory), Progress())
            new = refreshed(json.loads(releases.read_bytes()), downloads, spack)
    except CudamatrixError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    releases.write_text(json.dumps(new, indent=1) + "\n")
    print(f"{releases}: {len(new['cmake'])} releases of CMake, {len(new['cuda'])} of CUDA")
    return 0


if __name__ == "__main__":
    sys.exit(main())
