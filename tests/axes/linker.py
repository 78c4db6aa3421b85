"""`linker`: the linker that the compiler calls."""

from cudamatrix.axes.protocol import MachineAxis, MachineRequest, not_on_windows
from cudamatrix.model.forms import Form
from cudamatrix.recipe import Recipe


def _add(recipe: Recipe, request: MachineRequest) -> Recipe:
    linker = request.values["linker"]
    return recipe.with_env({"LDFLAGS": f"-fuse-ld={linker}"}) if linker else recipe


AXIS = MachineAxis(
    name="linker",
    title="linker",
    wording="with the linker {}",
    absent="with the default linker",
    description='Linkers: "bfd", "gold", or "-" for the default one.',
    form=Form(r"-|bfd|gold", "'bfd', 'gold' or '-'"),
    rank=60,
    add=_add,
    obstacle=not_on_windows("{platform} has no choice of linker"),
)
