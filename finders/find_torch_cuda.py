"""Builds a PyTorch extension with the CUDA toolkit that suits PyTorch. Copy this file beside setup.py.

    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))  # pip leaves it out
    from find_torch_cuda import BuildExtension, CUDAExtension  # in place of torch.utils.cpp_extension's

Or keep PyTorch's own, and call use_toolkit() before you import them.
No GPU is needed, so do not make the build depend on torch.cuda.is_available().
Add `include find_torch_cuda.py` to MANIFEST.in. From cudamatrix, under the MIT licence.
"""

from __future__ import annotations

import atexit
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

try:
    import torch
    from torch.utils import cpp_extension
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    sys.exit(
        f"error: No module named 'torch' in {sys.executable}\n"
        "  Install PyTorch first, and give pip --no-build-isolation so that the build can see it."
    )

WINDOWS = os.name == "nt"
CPU = platform.machine()
NVCC = "nvcc.exe" if WINDOWS else "nvcc"
VARIABLES = ["CUDAToolkit_ROOT", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "NVHPC_CUDA_HOME"]
LIBRARY_DIRECTORIES = ["lib/x64", "lib64", "lib", f"lib/{CPU}-linux-gnu"]
# ATen includes these. A small toolkit lacks them, and the wheels that PyTorch depends on have them.
ATEN_HEADERS = ["cublas_v2.h", "cusparse.h", "cusolverDn.h"]

BuildExtension = cpp_extension.BuildExtension


@dataclass
class Toolkit:
    root: Path
    version: str  # "12.8"; empty when there is no nvcc that runs
    include_dirs: list[Path]
    library_dirs: list[Path]

    def header(self, name: str) -> Path | None:
        return next((each / name for each in self.include_dirs if (each / name).is_file()), None)

    def library(self, name: str) -> Path | None:
        for directory in self.library_dirs:
            patterns = [f"{name}.lib"] if WINDOWS else [f"lib{name}.so", f"lib{name}.so.[0-9]*"]
            for pattern in patterns:
                if files := sorted(directory.glob(pattern)):
                    return files[0]
        return None


def CUDAExtension(name: str, sources: list[str], *args: Any, **options: Any) -> Any:
    """Takes the arguments of torch.utils.cpp_extension.CUDAExtension."""
    if torch.version.hip:
        return cpp_extension.CUDAExtension(name, sources, *args, **options)
    toolkit = find_toolkit()
    _tell_pytorch(toolkit)
    options["include_dirs"] = [*options.get("include_dirs", []), *_include_dirs(toolkit)]
    options["library_dirs"] = list(options.get("library_dirs", []))
    extension = cpp_extension.CUDAExtension(name, sources, *args, **options)
    _link(extension, toolkit)
    return extension


def use_toolkit() -> str | None:
    """Leads PyTorch, the compiler and the linker to the toolkit that suits PyTorch, and returns its root.

    With none it returns None and changes nothing, so that a build without CUDA still works.
    """
    if not torch.version.cuda:
        return None
    try:
        toolkit = find_toolkit()
        _tell_pytorch(toolkit)
    except SystemExit as failure:
        print(str(failure).replace("error", "warning", 1), file=sys.stderr)
        return None
    nvcc, on_path = toolkit.root / "bin" / NVCC, shutil.which(NVCC)
    if not (on_path and nvcc.samefile(on_path)):
        os.environ["PATH"] = f"{nvcc.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    if not WINDOWS:
        # conda's own include/ and lib/ are those of every package.
        shared = (
            [toolkit.root / "include", toolkit.root / "lib"] if (toolkit.root / "targets").is_dir() else []
        )
        libraries = [each for each in toolkit.library_dirs if each not in shared]
        links = _unversioned_names([*libraries, *sorted(_wheels().glob("*/lib"))])
        _add_to_variable("CPATH", [each for each in _include_dirs(toolkit) if Path(each) not in shared])
        _add_to_variable("LIBRARY_PATH", [*libraries, links, *_existing(libraries, ["stubs"])])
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


def _tell_pytorch(toolkit: Toolkit) -> None:
    if not os.environ.get("TORCH_CUDA_ARCH_LIST") and not torch.cuda.is_available():
        os.environ["TORCH_CUDA_ARCH_LIST"] = _architectures(toolkit)
    # PyTorch made its own guess when it was imported, and takes nvcc from there.
    cpp_extension.CUDA_HOME = os.environ["CUDA_HOME"] = str(toolkit.root)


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


@cache
def find_toolkit() -> Toolkit:
    """The user's choice if PyTorch accepts it, else PyTorch's own release, else its major version."""
    wanted = torch.version.cuda
    if not wanted:
        sys.exit(f"error: PyTorch {torch.__version__} was built without CUDA. Install a build that has it.")
    chosen = list(_roots(_chosen()))
    toolkits = [_examine(root) for root in dict.fromkeys([*chosen, *_roots(_installed())])]
    faults = {toolkit.root: _fault(toolkit, wanted) for toolkit in toolkits}
    usable = [toolkit for toolkit in toolkits if not faults[toolkit.root]]
    if not usable:
        sys.exit(_failure(wanted, filter(None, faults.values())))

    best = min(usable, key=lambda toolkit: (toolkit.root not in chosen, toolkit.version != wanted))
    for fault in filter(None, map(faults.get, dict.fromkeys(chosen))):
        print(fault)
    print(f"Using CUDA {best.version} at {best.root}, for PyTorch built with CUDA {wanted}", flush=True)
    return best


def _fault(toolkit: Toolkit, wanted: str) -> str | None:
    files = {
        NVCC: toolkit.version,
        "cuda_runtime.h": toolkit.header("cuda_runtime.h"),
        "crt/host_config.h": toolkit.header("crt/host_config.h"),
        "nv/target (CCCL)": toolkit.header("nv/target"),  # cuda_fp16.h includes it
        "libcudart": toolkit.library("cudart"),
    }
    missing = [name for name, found in files.items() if not found]
    if NVCC in missing and "cuda_runtime.h" in missing:
        return f"There is none at {toolkit.root}"
    if toolkit.version and toolkit.version.split(".")[0] != wanted.split(".")[0]:
        return (  # in PyTorch's words, which users search for
            f"At {toolkit.root}: The detected CUDA version ({toolkit.version}) mismatches the version "
            f"that was used to compile PyTorch ({wanted})."
        )
    return f"The CUDA toolkit at {toolkit.root} has no {', '.join(missing)}" if missing else None


def _failure(wanted: str, faults: Iterable[str]) -> str:
    major = int(wanted.split(".")[0])
    if major >= 13:  # earlier wheels have no nvcc
        # In 13.0.2 and 13.1.1 the nvcc extra alone brings the newest nvvm, whose PTX ptxas refuses.
        install = f'pip install "cuda-toolkit[nvcc,crt,nvvm,cudart,cccl]=={wanted}.*"'
    elif major == 12:
        install = f"conda install -c conda-forge cuda-nvcc cuda-version={wanted}"
    else:  # conda-forge starts at 12, and without the label NVIDIA's channel gives the newest of each part
        install = f"conda install -c nvidia/label/cuda-{wanted}.0 cuda-toolkit"
    lines = [
        f"error: cannot find a CUDA {major} toolkit for PyTorch {torch.__version__}",
        *faults,
        f"Also tried: {', '.join(VARIABLES)}, CUDACXX, nvcc on PATH, NVIDIA's wheels and the HPC SDK.",
        f"Set CUDA_HOME to the root of CUDA {wanted}, or install it, for example with `{install}`.",
    ]
    return "\n  ".join(lines)


def _architectures(toolkit: Toolkit) -> str:
    """With no GPU to ask: those of PyTorch's own that this nvcc knows, and PTX for later ones."""
    known = _output(toolkit.root / "bin" / NVCC, "--list-gpu-code").split()
    # torch.cuda.get_arch_list() is the same list, but is empty without a GPU.
    built = re.findall(r"sm_(\d+)", torch._C._cuda_getArchFlags() or "")
    shared = sorted({int(number) for number in built if f"sm_{number}" in known})
    if not shared:
        sys.exit('error: there is no GPU to build for. Set TORCH_CUDA_ARCH_LIST, for example to "8.6".')
    listed = ";".join(f"{number // 10}.{number % 10}" for number in shared) + "+PTX"
    print(f"There is no GPU, so building for {listed}. Set TORCH_CUDA_ARCH_LIST to build for fewer.")
    return listed


def _include_dirs(toolkit: Toolkit) -> list[str]:
    directories = list(toolkit.include_dirs)
    for header in ATEN_HEADERS:
        if not toolkit.header(header):
            directories += [file.parent for file in _wheels().glob(f"*/include/{header}")]
    # -I/usr/include would hide the compiler's own headers.
    return [str(each) for each in dict.fromkeys(directories) if each != Path("/usr/include")]


def _link(extension: Any, toolkit: Toolkit) -> None:
    """Names each CUDA library by its file, since the wheels have libcudart.so.13 and no libcudart.so."""
    wheels = Toolkit(_wheels(), "", [], sorted(_wheels().glob("*/lib")))
    for position, name in enumerate(extension.libraries):
        if file := toolkit.library(name) or wheels.library(name):
            extension.library_dirs.append(str(file.parent))
            if file.suffix not in (".so", ".lib"):
                extension.libraries[position] = f":{file.name}"
    extension.library_dirs += [
        str(each / "stubs") for each in toolkit.library_dirs if (each / "stubs").is_dir()
    ]


def _wheels() -> Path:
    return Path(torch.__file__).parents[1] / "nvidia"


def _examine(root: Path) -> Toolkit:
    parts = [
        root / "targets" / f"{CPU}-linux",  # NVIDIA's installers, and conda
        root / "targets" / ("sbsa-linux" if CPU == "aarch64" else f"{CPU}-linux"),
        root,
        root / "extras" / "CUPTI",  # the runfile
        root.parent.parent / "math_libs" / root.name,  # the HPC SDK
    ]
    release = re.search(r"release (\d+\.\d+)", _output(root / "bin" / NVCC, "--version"))
    includes = _existing(parts, ["include", "include/cccl"])  # CUDA 13 moved Thrust and CUB to cccl/
    return Toolkit(root, release[1] if release else "", includes, _existing(parts, LIBRARY_DIRECTORIES))


def _existing(parts: list[Path], names: list[str]) -> list[Path]:
    directories = dict.fromkeys((part / name).resolve() for part in parts for name in names)
    return [directory for directory in directories if directory.is_dir()]


def _output(*command: str | Path) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    except OSError:
        return ""


def _roots(places: Iterable[Path]) -> Iterator[Path]:
    for root in places:
        nvcc = root / "bin" / NVCC
        if nvcc.is_file():  # the HPC SDK's cuda/bin is a link into the real root, cuda/X.Y
            yield nvcc.resolve().parents[1]
        yield root.resolve()


def _chosen() -> Iterator[Path]:
    yield from _around(os.environ.get("CUDACXX", ""))
    for name in VARIABLES:
        yield from map(Path, filter(None, os.environ.get(name, "").split(os.pathsep)))


def _installed() -> Iterator[Path]:
    """What came with this Python, then the system's."""
    # Not site-packages alone: pip builds in an isolated environment, which is only on sys.path.
    for directory in sys.path:
        yield from _newest_first(Path(directory), "nvidia/cu[0-9]*")
        yield from Path(directory).glob("nvidia/cuda_runtime")  # before CUDA 13: reported, but has no nvcc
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
