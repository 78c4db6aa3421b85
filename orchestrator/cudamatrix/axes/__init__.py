"""The axes that change a cell's machine. Each is one module here, whose `AXIS` is a `MachineAxis`.

The tables of matrix.toml are made from them. So none may import `model.matrix` or `model.job`, nor a network
client before it needs one.
"""

import pkgutil
from functools import cache
from importlib import import_module

from cudamatrix.axes.protocol import MachineAxis


def modules() -> list[str]:
    return [f"{__name__}.{each.name}" for each in pkgutil.iter_modules(__path__) if each.name != "protocol"]


@cache
def registry() -> dict[str, MachineAxis]:
    """Every axis by name, in the order in which they add to a recipe."""
    found: list[MachineAxis] = [import_module(module).AXIS for module in modules()]
    return {axis.name: axis for axis in sorted(found, key=lambda axis: axis.rank)}
