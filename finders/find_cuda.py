"""Builds a setuptools extension with CUDA, however the user installed it. Copy this file beside setup.py.

    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))  # pip leaves it out
    from find_cuda import BuildExtension, CUDAExtension

    extension = CUDAExtension("mylib", ["module.c", "kernel.cu"], cuda_libraries=["cudart_static", "cupti"])
    setup(ext_modules=[extension], cmdclass={"build_ext": BuildExtension})

A script that compiles CUDA in its own way calls use_toolkit() first, and stays as it is.
Add `include find_cuda.py` to MANIFEST.in. From cudamatrix, under the MIT licence.
"""

from __future__ import annotations

import atexit
import copy
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from setuptools import Extension
from setuptools.command.build_ext import build_ext

WINDOWS = os.name == "nt"
CPU = platform.machine()
NVCC = "nvcc.exe" if WINDOWS else "nvcc"
VARIABLES = ["CUDAToolkit_ROOT", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "NVHPC_CUDA_HOME"]
LIBRARY_DIRECTORIES = ["lib/x64", "lib64", "lib", f"lib/{CPU}-linux-gnu"]
HEADERS = {
    "cublas": "cublas_v2.h",
    "cuda": "cuda.h",
    "cufft": "cufft.h",
    "cupti": "cupti.h",
    "curand": "curand.h",
    "cusolver": "cusolverDn.h",
    "cusparse": "cusparse.h",
    "nvidia-ml": "nvml.h",
    "nvJitLink": "nvJitLink.h",
    "nvrtc": "nvrtc.h",
}
# These come with the driver. A toolkit has stubs to link against, but the wheels have none.
DRIVER_LIBRARIES = ["cuda", "nvidia-ml"]
DRIVER_DIRECTORIES = [Path(f"/usr/lib/{CPU}-linux-gnu"), Path("/usr/lib64"), Path("/usr/lib/wsl/lib")]


@dataclass
class Toolkit:
    root: Path
    nvcc: Path | None
    include_dirs: list[Path]
    libraries: dict[str, Path]
    missing: list[str]


class CUDAExtension(Extension):
    """An Extension whose sources may be .cu files. `cuda_libraries` are named as for the linker's -l."""

    def __init__(
        self,
        *args: Any,
        cuda_libraries: Iterable[str] = ("cudart_static",),
        nvcc_flags: Iterable[str] = (),
        **options: Any,
    ) -> None:
        super().__init__(*args, **options)
        self.cuda_libraries = list(cuda_libraries)
        self.nvcc_flags = list(nvcc_flags)


class BuildExtension(build_ext):
    """Looks for CUDA only when it builds, so that making an sdist needs none."""

    def build_extension(self, original: Extension) -> None:
        if not isinstance(original, CUDAExtension):
            super().build_extension(original)
            return
        extension = copy.deepcopy(original)
        kernels = [source for source in extension.sources if source.endswith(".cu")]
        toolkit = find_toolkit(extension.cuda_libraries, compiler=bool(kernels))

        extension.sources = [source for source in extension.sources if source not in kernels]
        extension.include_dirs += map(str, toolkit.include_dirs)
        objects = [self._compile(kernel, extension, toolkit) for kernel in kernels]
        extension.depends += objects
        # By full path: the wheels have no libcudart.so, and -l could take another toolkit's.
        extension.extra_objects += [*objects, *map(str, toolkit.libraries.values())]
        if not WINDOWS:
            extension.libraries += ["stdc++", "rt", "dl", "pthread"]  # for nvcc's host code, and cudart
            extension.runtime_library_dirs += _run_paths(toolkit)
        super().build_extension(extension)

    def _compile(self, source: str, extension: CUDAExtension, toolkit: Toolkit) -> str:
        name = re.sub(r"[/\\:]", "-", source) + self.compiler.obj_extension
        output = Path(self.build_temp, extension.name, name)
        output.parent.mkdir(parents=True, exist_ok=True)
        command = [str(toolkit.nvcc), "-c", source, "-o", str(output)]
        command += ["-Xcompiler", "/MD" if WINDOWS else "-fPIC"]
        command += [f"-I{directory}" for directory in [*extension.include_dirs, *self.include_dirs]]
        for macro, value in extension.define_macros:
            command.append(f"-D{macro}" if value is None else f"-D{macro}={value}")
        if host_compiler := os.environ.get("CUDAHOSTCXX"):
            command += ["-ccbin", host_compiler]
        command += extension.nvcc_flags
        print(*command, flush=True)
        if subprocess.run(command).returncode:
            sys.exit(f"error: {toolkit.nvcc} could not compile {source}")
        return str(output)


def use_toolkit(variables: Iterable[str] = (), roots: Iterable[str] = ()) -> str:
    """Puts a toolkit on PATH and on the compiler's and the linker's search paths, and returns its root.

    `variables` are the script's own names for that root. They are read first and then set, like CUDA_HOME.
    Next come `roots` and the nvcc on PATH. With no toolkit nothing changes, so a build without CUDA works.
    """
    variables, roots = list(variables), list(roots)
    first = [Path(place) for place in [*map(os.environ.get, variables), *roots] if place]
    candidates = dict.fromkeys(_roots([*first, *_around(NVCC)]))
    toolkits = [_examine(root, ["cudart"], compiler=False) for root in candidates]
    usable = [toolkit for toolkit in toolkits if not toolkit.missing]
    if not usable:
        return str(first[0]) if first else "/usr/local/cuda"
    toolkit = min(usable, key=lambda toolkit: not toolkit.nvcc)
    print(f"Using the CUDA toolkit at {toolkit.root}", file=sys.stderr, flush=True)

    on_path = shutil.which(NVCC)
    if toolkit.nvcc and not (on_path and toolkit.nvcc.samefile(on_path)):
        os.environ["PATH"] = f"{toolkit.nvcc.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    if toolkit.root != Path("/usr"):
        _add_search_paths(toolkit)
    os.environ.update(dict.fromkeys([*variables, "CUDA_HOME", "CUDA_PATH"], str(toolkit.root)))
    return str(toolkit.root)


def supported_architectures(text: str) -> str:
    """After use_toolkit(): "-arch=sm_52" or "5.2;8.0", with the nearest in place of each that nvcc lacks."""
    known = sorted(map(int, re.findall(r"compute_(\d+)", _output(NVCC, "--list-gpu-arch"))))

    def nearest(match: re.Match[str]) -> str:
        prefix, major, dot, minor = match.groups()
        number = int(major + minor)
        if not known or number in known:
            return match[0]
        number = next((each for each in known if each > number), known[-1])
        other = f"{prefix}{number // 10}{dot}{number % 10}"
        print(f"This nvcc lacks {match[0]}, so building for {other}", file=sys.stderr)
        return other

    prefix = "sm_|compute_" if "_" in text else ""
    return re.sub(rf"({prefix})(\d+)(\.?)(\d)[af]?", nearest, text)


def _add_search_paths(toolkit: Toolkit) -> None:
    parts = _parts(toolkit.root)
    if (toolkit.root / "targets").is_dir():  # conda's own include/ and lib/ are those of every package
        parts.remove(toolkit.root)
    includes = _existing(parts, ["include", "include/cccl"])
    libraries = _existing(parts, LIBRARY_DIRECTORIES)
    if WINDOWS:
        _add_to_variable("INCLUDE", includes)
        _add_to_variable("LIB", libraries)
        return
    _add_to_variable("CPATH", includes)
    stubs = _existing(libraries, ["stubs"])
    _add_to_variable("LIBRARY_PATH", [*libraries, _unversioned_names(libraries), *stubs])
    if not toolkit.root.is_relative_to("/usr"):  # elsewhere, no installer has told the loader
        _add_to_variable("LD_RUN_PATH", libraries)


def _add_to_variable(name: str, directories: Iterable[str | Path]) -> None:
    entries = [*os.environ.get(name, "").split(os.pathsep), *map(str, directories)]
    os.environ[name] = os.pathsep.join(dict.fromkeys(filter(None, entries)))


def _unversioned_names(directories: list[Path]) -> str:
    """A directory of links. The wheels have libcudart.so.13 and no libcudart.so, which -lcudart looks for."""
    links = tempfile.mkdtemp(prefix="cuda-libraries-")
    atexit.register(shutil.rmtree, links, ignore_errors=True)
    for directory in directories:
        for file in directory.glob("lib*.so.*") if "nvidia" in directory.parts[-3:] else ():
            link = Path(links, file.name.partition(".so.")[0] + ".so")
            if not link.exists():
                link.symlink_to(file)
    return links


def _existing(parts: list[Path], names: list[str]) -> list[Path]:
    return [part / name for part in parts for name in names if (part / name).is_dir()]


def _output(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    except OSError:
        return ""


def find_toolkit(libraries: list[str], compiler: bool = True) -> Toolkit:
    """The first toolkit that has every file, so that two are never mixed. Without one, it exits."""
    passed_over, empty = [], []
    for root in dict.fromkeys(_roots()):
        toolkit = _examine(root, libraries, compiler)
        if not toolkit.missing:
            print(*passed_over, f"Using the CUDA toolkit at {root}", sep="\n", flush=True)
            return toolkit
        if toolkit.nvcc or "cuda_runtime.h" not in toolkit.missing:
            passed_over.append(f"The CUDA toolkit at {root} has no {', '.join(toolkit.missing)}")
        else:
            empty.append(f"There is none at {root}")
    wanted = [NVCC] * compiler + _headers(libraries) + [_file_name(library) for library in libraries]
    lines = [
        f"error: cannot find a CUDA toolkit that has {', '.join(wanted)}",
        *passed_over,
        *empty,
        f"Also tried: {', '.join(VARIABLES)}, CUDACXX, nvcc on PATH, NVIDIA's wheels and the HPC SDK.",
        "Install what is missing, or set CUDA_HOME to the root of a toolkit that has it.",
    ]
    sys.exit("\n  ".join(lines))


def _roots(first: Iterable[Path] = ()) -> Iterator[Path]:
    for root in chain(first, _places()):
        nvcc = root / "bin" / NVCC
        if nvcc.is_file():  # the HPC SDK's cuda/bin is a link into the real root, cuda/X.Y
            yield nvcc.resolve().parents[1]
        yield root.resolve()


def _places() -> Iterator[Path]:
    """The user's choice, then what came with this Python, then the system's."""
    yield from _around(os.environ.get("CUDACXX", ""))
    for name in VARIABLES:
        yield from map(Path, filter(None, os.environ.get(name, "").split(os.pathsep)))
    # pip builds in an isolated environment, which is only on sys.path, and takes site-packages off it.
    for directory in [*sys.path, sysconfig.get_path("platlib")]:
        yield from _newest_first(Path(directory), "nvidia/cu[0-9]*")
        yield from (part.parent for part in Path(directory).glob("nvidia/cuda_runtime"))  # before CUDA 13
    for prefix in filter(None, [sys.prefix, os.environ.get("CONDA_PREFIX")]):
        if Path(prefix, "conda-meta").is_dir():
            yield Path(prefix, "Library" if WINDOWS else "")
    yield from _around(NVCC)
    yield Path("/usr/local/cuda")
    yield from _newest_first(Path("/usr/local"), "cuda-*")
    yield Path("/opt/cuda")
    yield from _newest_first(Path("/opt/nvidia/hpc_sdk"), f"Linux_{CPU}/*.*/cuda/*.*")
    yield Path("/usr")


def _around(command: str) -> Iterator[Path]:
    """The toolkit of an nvcc. It may be a wrapper that lives elsewhere, so it is also asked."""
    if nvcc := shutil.which(command):
        yield Path(nvcc).absolute().parents[1]
        said = subprocess.run([nvcc, "-v", "nothing"], capture_output=True, text=True, errors="replace")
        yield from map(Path, re.findall(r"^#\$ TOP=(.+)", said.stderr, re.MULTILINE))


def _newest_first(directory: Path, pattern: str) -> list[Path]:
    def numbers(path: Path) -> list[int]:
        return [int(digits) for digits in re.findall(r"\d+", str(path))]

    return sorted(directory.glob(pattern), key=numbers, reverse=True)


def _parts(root: Path) -> list[Path]:
    """The directories that may have an include/ and libraries."""
    if (root / "cuda_runtime").is_dir():  # before CUDA 13, each wheel has a directory of its own
        return [part for part in sorted(root.iterdir()) if not re.fullmatch(r"cu\d+", part.name)]
    return [
        root / "targets" / f"{CPU}-linux",  # NVIDIA's installers, and conda
        root / "targets" / ("sbsa-linux" if CPU == "aarch64" else f"{CPU}-linux"),
        root,
        root / "extras" / "CUPTI",  # the runfile
        root.parent.parent / "math_libs" / root.name,  # the HPC SDK
    ]


def _examine(root: Path, libraries: list[str], compiler: bool) -> Toolkit:
    """Looks for files, since every install names its directories differently."""
    parts = _parts(root)
    nvcc = root / "bin" / NVCC
    toolkit = Toolkit(root, nvcc if nvcc.is_file() else None, [], {}, [])
    if compiler and not toolkit.nvcc:
        toolkit.missing.append(NVCC)

    for header in _headers(libraries):
        directory = next((part / "include" for part in parts if (part / "include" / header).is_file()), None)
        if not directory:
            toolkit.missing.append(header)
            continue
        # CUDA 13 moved Thrust and CUB to cccl/. -I/usr/include would hide the compiler's own headers.
        for each in (directory, directory / "cccl"):
            if each.is_dir() and each not in [*toolkit.include_dirs, Path("/usr/include")]:
                toolkit.include_dirs.append(each)

    directories = [part / name for part in parts for name in LIBRARY_DIRECTORIES]
    for library in libraries:
        if file := _library(library, directories):
            toolkit.libraries[library] = file
        else:
            toolkit.missing.append(_file_name(library))
    return toolkit


def _headers(libraries: list[str]) -> list[str]:
    names = [library.removesuffix("_static") for library in libraries]
    return ["cuda_runtime.h", "crt/host_config.h", *(HEADERS[name] for name in names if name in HEADERS)]


def _file_name(library: str) -> str:
    if WINDOWS:
        return f"{library}.lib"
    is_static = library.endswith("_static") or library in ("cudadevrt", "culibos")
    return f"lib{library}.a" if is_static else f"lib{library}.so"


def _library(library: str, directories: list[Path]) -> Path | None:
    if library in DRIVER_LIBRARIES:
        directories = [*(directory / "stubs" for directory in directories), *directories, *DRIVER_DIRECTORIES]
    name = _file_name(library)
    for directory in directories:
        for file in [directory / name, *sorted(directory.glob(f"{name}.[0-9]*"))]:
            if file.is_file():
                return file
    return None


def _run_paths(toolkit: Toolkit) -> list[str]:
    """Never that of a stub, which would be loaded in place of the driver."""
    directories = []
    for library, file in toolkit.libraries.items():
        if file.suffix != ".a" and library not in DRIVER_LIBRARIES:
            directories.append(file.parent)
    return [str(each) for each in dict.fromkeys(directories) if each not in DRIVER_DIRECTORIES]
