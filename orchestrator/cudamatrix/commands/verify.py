"""Holds an assembled toolkit against the one that NVIDIA's installer makes."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cudamatrix import kinds
from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Component
from cudamatrix.engine.containers import Spec, container
from cudamatrix.engine.log import Log
from cudamatrix.kinds import availability
from cudamatrix.model.cell import Fidelity, Toolkit
from cudamatrix.model.errors import InfrastructureError, InputError
from cudamatrix.model.matrix import Axes, Matrix, Tables
from cudamatrix.plan.axes import check_value
from cudamatrix.plan.load import load
from cudamatrix.plan.toolkits import toolkit_of
from cudamatrix.provision.recipes import tracer
from cudamatrix.recipe import CELL
from cudamatrix.runner.cells import Runner

_LIBRARY = re.compile(r"lib(.+?)\.(a|so[\d.]*)")
_LANDMARK = re.compile(r"/usr/local/cuda[^/]*|/etc/alternatives/cuda[^/]*|/etc/ld\.so\.conf\.d/[^/]+")
_IN_ROOT = re.compile(
    r"include|lib|lib64|version\.(json|txt)|bin/nvcc(\.profile)?|nvvm/(bin/cicc|libdevice/.+)"
)


@dataclass(frozen=True)
class Difference:
    path: str
    assembled: str | None  # "file", "-> TARGET" or the file's text; None when it is absent
    vendor: str | None


@dataclass(frozen=True)
class Verification:
    toolkit: str
    platform: str
    compared: int
    differences: Sequence[Difference]
    left_out: Sequence[str]  # the vendor's static libraries that the assembled tree was not given


def subject(file: Path, name: str, platform: str, *, optional: bool) -> tuple[Matrix, Toolkit]:
    """A toolkit that is KIND-VERSION can be verified where there is no matrix."""
    absent = optional and not file.exists()
    matrix = Matrix(file, Tables.model_construct(matrix=Axes(), build={})) if absent else load(file)
    check_value(matrix, "platform", platform)
    toolkit = toolkit_of(matrix, name)
    _require_both(toolkit, platform)
    return matrix, toolkit


def _require_both(toolkit: Toolkit, platform: str) -> None:
    with_both = [name for name, kind in kinds.registry().items() if len(kind.fidelities) > 1]
    if toolkit.kind not in with_both:
        only = "always" if kinds.get(toolkit.kind).fidelities == ("assembled",) else "never"
        raise InputError(
            f"{toolkit.name} is {only} assembled", f"Only {' and '.join(with_both)} come in both fidelities."
        )
    row = tables.platforms()[platform]
    for fidelity, each in _both(toolkit).items():
        if not each.wanted and each.release not in tables.releases():
            raise InputError(f"the catalogue does not have CUDA {each.release}, so it cannot be assembled")
        if reason := availability.obstacle(row, each, fidelity):
            raise InputError(f"{toolkit.name} cannot be verified on {platform}: {reason}")


def verify(runner: Runner, toolkit: Toolkit, platform: str) -> Verification:
    toolkit = runner.toolkits.toolkit(toolkit, tables.platforms()[platform], "vendor")
    trees = {}
    for fidelity, each in _both(toolkit).items():
        trees[fidelity] = _described(runner, each, platform, fidelity)
    root = str(kinds.get(toolkit.kind).directory(toolkit))
    rows = [tables.components()[name] for name in availability.components_of(toolkit, ())]
    return Verification(toolkit.name, platform, *compare(trees["assembled"], trees["vendor"], root, rows))


def compare(
    assembled: Mapping[str, str], vendor: Mapping[str, str], root: str, components: Sequence[Component]
) -> tuple[int, list[Difference], list[str]]:
    """All that the assembled tree has, and what only the vendor's has if a detector would look for it."""
    headers = {name for row in components for name in row.headers}
    libraries = {name for row in components for name in row.libraries}
    names = {row.name for row in components}
    static = {name for row in tables.components().values() if row.part_of in names for name in row.libraries}
    libraries |= static
    gaps = {f"lib{name}.a" for name in static}  # which the channel may lack

    paths, left_out = set(assembled), []
    for path in sorted(vendor.keys() - assembled.keys()):
        if not _is_looked_for(path, root, headers, libraries):
            continue
        if path.rpartition("/")[2] in gaps:
            left_out.append(path)
        else:
            paths.add(path)
    pairs = [Difference(path, assembled.get(path), vendor.get(path)) for path in sorted(paths)]
    return len(paths), [pair for pair in pairs if pair.assembled != pair.vendor], left_out


def _is_looked_for(path: str, root: str, headers: Collection[str], libraries: Collection[str]) -> bool:
    name = path.rpartition("/")[2]
    if _LANDMARK.fullmatch(path):
        return not name.startswith("gds-") or "cufile" in libraries
    if name.endswith(".pc"):
        return name.rpartition("-")[0] in libraries
    # A full runfile install also has Nsight and the sanitizer, with copies of their own.
    inside = path.removeprefix(f"{root}/")
    if not re.match(r"targets/|extras/CUPTI/(include|lib)|nvvm/(include|lib64)/", inside):
        return bool(_IN_ROOT.fullmatch(inside))
    library = _LIBRARY.fullmatch(name)
    return name in headers or bool(library and library[1] in libraries)


def _both(toolkit: Toolkit) -> dict[Fidelity, Toolkit]:
    """The vendor's first, since it is the likelier to fail."""
    release = kinds.get(toolkit.kind).versions.get(str(toolkit.release), toolkit.release)
    alone = replace(toolkit, beside=(), release=release)
    return {"vendor": alone, "assembled": replace(alone, runfile=None)}


def _described(runner: Runner, toolkit: Toolkit, platform: str, fidelity: Fidelity) -> dict[str, str]:
    builder, engine = runner.context.builder, runner.context.engine
    install = runner.resolver.recipes.install(toolkit, platform, fidelity)
    native = tables.native_platform(engine.capacity.arch).name
    mounts = builder.volumes([*install.volumes, tracer(native)])
    command = ["/bin/sh", f"{CELL}/describe.sh", install.directories[0], str(install.system)]
    listing, errors = Log(), Log()
    with container(engine, Spec(builder.platform(native).result().id, command, read_only=mounts)) as made:
        if made.run(listing.write, errors.write).status:
            raise InfrastructureError(f"cannot list the {fidelity} tree: {errors.text()}")
    described = {}
    for line in listing.text().splitlines():
        path, _, text = line.partition("\t")
        described[path] = text.strip()
    return described
