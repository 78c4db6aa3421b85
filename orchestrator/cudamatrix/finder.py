"""Copies one of the files in finders/ into a project."""

import inspect
from dataclasses import dataclass
from pathlib import Path

from cudamatrix.model.errors import InputError
from cudamatrix.shipped import SHIPPED


@dataclass(frozen=True)
class Finder:
    file: str
    usage: str


_IMPORT = """
    In setup.py:

        import os, sys
        sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), {directory!r}))
        from {module} import BuildExtension, CUDAExtension
"""
_MANIFEST = """
    In MANIFEST.in:

        include {path}
"""
FINDERS = {
    "cmake": Finder(
        "find_cuda.cmake",
        """
    In CMakeLists.txt, before project():

        include("{path}")
        find_cuda()  # name the libraries that you need besides cudart: find_cuda(cublas cupti)

    Then use the CUDA language and find_package(CUDAToolkit) as usual.
""",
    ),
    "setuptools": Finder(
        "find_cuda.py",
        _IMPORT
        + """
        extension = CUDAExtension("mylib", ["module.c", "kernel.cu"], cuda_libraries=["cudart_static"])
        setup(ext_modules=[extension], cmdclass={{"build_ext": BuildExtension}})
"""
        + _MANIFEST,
    ),
    "torch": Finder(
        "find_torch_cuda.py",
        _IMPORT
        + """
    They replace those of torch.utils.cpp_extension. Remove any test of torch.cuda.is_available() or
    CUDA_HOME that decides whether to build the kernels.
"""
        + _MANIFEST,
    ),
}


def write_finder(system: str, out: Path | None) -> Path:
    """`out` is the file, or a directory for it. A path without the file's suffix is a directory."""
    source = SHIPPED / "finders" / FINDERS[system].file
    target = out or Path()
    if target.is_dir() or not target.suffix:
        target /= source.name
    if target.suffix != source.suffix:
        raise InputError(
            f"{target} is no name for this file", f"Give --out a name that ends in {source.suffix}."
        )
    if source.suffix == ".py" and not target.stem.isidentifier():
        raise InputError(f"Python cannot import {target.name}", f"Give --out a name like {source.name}.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make the directory {target.parent}: {error.strerror}", "Check --out."
        ) from error
    try:
        with target.open("xb") as file:
            file.write(source.read_bytes())
    except FileExistsError:
        raise InputError(f"{target} already exists", "Remove it, or name another file with --out.") from None
    return target


def usage(system: str, target: Path) -> str:
    """How to use the file at `target`, in a project whose top is the working directory."""
    if target.is_relative_to(Path.cwd()):
        target = target.relative_to(Path.cwd())
    text = inspect.cleandoc(FINDERS[system].usage)
    return text.format(path=target.as_posix(), directory=target.parent.as_posix(), module=target.stem)
