"""`compiler`: the system's compiler, where the cell wants another than the platform's default."""

from typing import Literal, NamedTuple

from cudamatrix import kinds
from cudamatrix.axes.protocol import MachineAxis, MachineRequest, SweepRequest
from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Platform
from cudamatrix.model.axes import ABSENT
from cudamatrix.model.cell import Cell, Toolkit
from cudamatrix.model.forms import Form
from cudamatrix.recipe import Layer, Recipe, Step

# What a user of clang sets, since Python's sysconfig and nvcc would call GCC by its name.
_CLANG_VARIABLES = {"CC": "clang", "CXX": "clang++", "CUDAHOSTCXX": "clang++", "NVCC_CCBIN": "clang++"}


class Compiler(NamedTuple):
    family: Literal["gcc", "clang"]
    major: int


def compiler_for(platform: Platform, toolkit: Toolkit, wish: str) -> Compiler | None:
    """The system's compiler for a build's `compiler` key, or None when the platform has no such compiler."""
    family, _, major = wish.partition("-")
    if family == "clang":
        clang = int(major) if major else platform.clang
        return Compiler("clang", clang) if clang and clang in platform.clangs else None
    if wish == "supported":
        return _supported(platform, toolkit)
    if wish == "default" or kinds.get(toolkit.kind).brings_compiler:
        return Compiler("gcc", platform.gcc)
    return Compiler("gcc", int(major)) if int(major) in platform.compilers else None


def _supported(platform: Platform, toolkit: Toolkit) -> Compiler | None:
    """The platform's default GCC if every toolkit accepts it, and otherwise the newest that they do."""
    limits = [tables.newest_gcc(each) for each in (toolkit, *toolkit.beside)]
    limit = min([platform.gcc, *filter(None, limits)])
    accepted = [gcc for gcc in platform.compilers if gcc <= limit]
    return Compiler("gcc", max(accepted)) if accepted else None


def _obstacle(wish: str, cell: Cell, toolkit: Toolkit) -> str | None:
    if cell.platform == ABSENT:
        # The id would name a compiler that the cell does not use.
        names_compiler = "compiler" in cell.axes and wish not in ("supported", "default")
        return "an image brings its own compiler" if names_compiler else None
    if reason := kinds.get(toolkit.kind).compiler_obstacle(toolkit, wish):
        return reason
    if compiler_for(tables.platforms()[cell.platform], toolkit, wish):
        return None
    wanted = f"GCC that CUDA {toolkit.series} accepts" if wish == "supported" else wish
    return f"{cell.platform} has no {wanted}"


def _releases(request: SweepRequest) -> list[str]:
    platform = request.platform
    return [*(f"gcc-{each}" for each in platform.compilers), *(f"clang-{each}" for each in platform.clangs)]


def _add(recipe: Recipe, request: MachineRequest) -> Recipe:
    if not recipe.platform:
        return recipe
    wish = str(request.values["compiler"])
    compiler = compiler_for(request.platform, request.toolkit, wish)
    if compiler is None or (compiler.family, compiler.major) == ("gcc", request.platform.gcc):
        return recipe
    step = Step(
        f"install {compiler.family}-{compiler.major}",
        script="compiler.sh",
        arguments=(compiler.family, str(compiler.major)),
        online=True,
        size=(600 if compiler.family == "clang" else 200) * 10**6,
    )
    recipe = recipe.with_layer(Layer(step, cache_bust=request.cache_bust(step.key)))
    if wish == "supported":
        recipe = recipe.with_note(
            f"The compiler is GCC {compiler.major}, since this CUDA refuses GCC {request.platform.gcc}. "
            'Users must switch too, and `compiler = "default"` shows what they get otherwise.'
        )
    return recipe.with_env(_CLANG_VARIABLES) if compiler.family == "clang" else recipe


AXIS = MachineAxis(
    name="compiler",
    title="compiler",
    wording="with compiler {}",
    absent="with the build's own compiler",
    description='Host compilers: "supported", "default", "clang", or a release such as "gcc-12".',
    form=Form(
        r"supported|default|clang|(gcc|clang)-[1-9][0-9]?",
        "'supported', 'default', 'clang', or a release such as 'gcc-12' or 'clang-16'",
    ),
    default="supported",
    takes_string=True,
    rank=10,
    add=_add,
    obstacle=_obstacle,
    releases=_releases,
)
