"""cuDNN and NCCL, which NVIDIA ships apart from the toolkit. Their files come from its wheels."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from cudamatrix.catalogue.tables import Component
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.kinds import components
from cudamatrix.kinds.assembly import pieces
from cudamatrix.kinds.assembly.layout import Directories
from cudamatrix.kinds.request import Request
from cudamatrix.recipe import Layer, Step
from cudamatrix.tarball import Entry


def part(request: Request, row: Component) -> pieces.Part:
    wheels = components.wheels(row, request.contents, request.platform)
    return pieces.Part(row.name, (), wheels, request.platform.wheel_tag)


def layers(request: Request, rows: Iterable[Component]) -> tuple[Layer, ...]:
    """Installs them in the system's directories, as NVIDIA's debs and rpms do."""
    lib = request.platform.library_directory
    steps = []
    for row in rows:
        placed = partial(files, request.downloads, [part(request, row)], "/usr/include", lib)
        steps.append(Step(f"install {row.name}", files=placed, size=components.size([row])))
    return tuple(map(Layer, steps))


def files(downloads: DownloadCache, parts: Sequence[pieces.Part], include: str, lib: str) -> Iterator[Entry]:
    return pieces.placed(downloads, parts, Directories("", include.lstrip("/"), lib.lstrip("/")))
