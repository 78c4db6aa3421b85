"""The volumes of an assembled toolkit: its outline, and on top of that one for each large component.

A component's volume does not say where it is mounted, so all installs of a release share it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from cudamatrix.catalogue import tables
from cudamatrix.kinds.assembly import outline, pieces
from cudamatrix.kinds.assembly.pieces import Part, Placing
from cudamatrix.kinds.request import Request
from cudamatrix.recipe import Install, Step, VolumeSpec

COMPONENT = "/cudamatrix/component"  # stands for the toolkit's root, while a component's volume is filled
_OUTLINE_SIZE = 50 * 10**6


def assemble(
    request: Request,
    parts: Sequence[Part],
    placing: Placing,
    directories: tuple[str, ...],
    home_of: Callable[[str], tuple[str, Placing]],
) -> Install:
    """An install whose root is the first of `directories`.

    `home_of` gives the one of them that a component is in, and its layout under COMPONENT.
    """
    rows = tables.components()
    # cuDNN and NCCL are no part of a toolkit that was not asked for them.
    outlined = [part for part in parts if rows[part.component] not in request.separate]
    step = Step(
        f"assemble {request.toolkit.kind}-{request.release}",
        files=partial(outline.placed, request.downloads, outlined, placing),
        size=_OUTLINE_SIZE,
    )
    volumes = [VolumeSpec(step, directories)]
    present, on_request = [], []
    for part in parts:
        row = rows[part.component]
        is_asked = row.name in request.components
        if part.is_lacking or (row.is_large and not is_asked):
            on_request += [row.name] if part.is_published else []
            continue
        present.append(row.name)
        if row.is_large:
            directory, layout = home_of(row.name)
            files = partial(pieces.placed, request.downloads, [part], layout)
            step = Step(f"fetch {row.name} of CUDA {request.release}", files, size=row.megabytes * 10**6)
            volumes.append(VolumeSpec(step, (COMPONENT,), laid_over=directory))
    install = request.empty_install(directories[0])
    return replace(install, volumes=tuple(volumes), components=tuple(present), on_request=tuple(on_request))
