"""Chooses the toolkit's components and the OS packages that a project needs."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from cudamatrix.catalogue import tables
from cudamatrix.init.draft import Draft
from cudamatrix.init.tree import Tree, read, read_toml

_SOURCE = re.compile(r".+\.(c|cc|cpp|cxx|cu|h|hh|hpp|hxx|cuh|inl|pyx|pxd|pxi)(\.in)?")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)|^[ \t]*#if 0\b.*?(?:^[ \t]*#e|\Z)", re.S | re.M)
_INCLUDE = re.compile(r"^[ \t]*(?:#[ \t]*include|cdef extern from)[ \t]*[<\"']+([\w./]+)", re.M)
# cublas, -lcublas, libcublas_static.a, CUDA::cublas, CUDA_CUBLAS_LIBRARIES, CUDA::nvtx3
_DECORATION = re.compile(r"^(-l|lib|cuda_)|(3|_static\w*|_librar(y|ies))$")
_INCLUDED_BY_ATEN = {"cublas", "cusolver", "cusparse"}


@cache
def providers(table: str) -> dict[str, Any]:
    return dict(read_toml(Path(__file__).with_name("libraries.toml"))[table])


def is_provided(name: str) -> bool:
    return name.lower() in providers("dependencies") or bool(_components_named({name.lower()}, set()))


def add_dependency(draft: Draft, name: str, *, required: bool) -> None:
    """For something that the build looks up by name, as with find_package."""
    draft.packages += providers("dependencies").get(name.lower(), [])
    if required and not is_provided(name):
        draft.decisions.append(
            f"The build requires {name}. Add its Debian package to `packages`, or install it in `setup`."
        )


def included_headers(tree: Tree, draft: Draft) -> set[str]:
    headers: set[str] = set()
    for path in tree.files:
        if not _SOURCE.fullmatch(path.name) or tree.is_vendored(path):
            continue
        if draft.builds_auxiliary or not tree.is_auxiliary(path):
            headers.update(_INCLUDE.findall(_COMMENT.sub("", read(path))))
    return headers


def add_header_packages(tree: Tree, draft: Draft, headers: set[str]) -> None:
    if draft.system == "setuptools":  # a Makefile's are mostly for features that are off
        for library in re.findall(r"^-l(\w+)$", draft.code, re.M):
            add_dependency(draft, library, required=False)
    for beginning, dependency in providers("headers").items():
        wanted = tuple(f"/{header}" for header in headers if header.startswith(beginning))
        if wanted and not any(path.as_posix().endswith(wanted) for path in tree.files):
            add_dependency(draft, dependency, required=False)


def add_components(draft: Draft, headers: Iterable[str]) -> None:
    words = {_DECORATION.sub("", word) for word in re.findall(r"[\w-]+", draft.code.lower())}
    if draft.torch is not None:
        words |= _INCLUDED_BY_ATEN
        draft.explain("components", "PyTorch's own headers include those of cuBLAS, cuSOLVER and cuSPARSE.")
    file_names = {header.rpartition("/")[2] for header in headers}
    for component in _components_named(words, file_names):
        if not component.default:
            draft.components.append(component.name)
            draft.cuda_limits.append(f">={component.since}")


def _components_named(words: set[str], headers: set[str]) -> list[tables.Component]:
    named = []
    for component in tables.components().values():
        if not component.libraries:  # a program, or a group such as `all`
            continue
        names = {component.name, *map(str.lower, component.libraries)}
        if words & names or headers & set(component.headers):
            named.append(component)
    return named
