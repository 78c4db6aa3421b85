"""Copies one of the files in finders/ into a project."""

from pathlib import Path

from cudamatrix.model.errors import InputError
from cudamatrix.shipped import SHIPPED
from cudamatrix.templates import template

FINDERS = {
    "cmake": "find_cuda.cmake",
    "make": "find_cuda.mk",
    "setuptools": "find_cuda.py",
    "torch": "find_torch_cuda.py",
}


def write_finder(system: str, out: Path | None) -> Path:
    """`out` is the file, or a directory for it. A path without the file's suffix is a directory."""
    source = SHIPPED / "finders" / FINDERS[system]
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
    text = template(Path(__file__).with_name("usage.txt.j2"), {"repr": repr})
    return text.render(system=system, path=target).strip()
