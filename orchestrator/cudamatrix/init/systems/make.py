"""What a project built with Make needs."""

import re
import shlex

from cudamatrix.init import switches
from cudamatrix.init.draft import Draft
from cudamatrix.init.systems import BuildSystem
from cudamatrix.init.tree import Tree, read_code

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_ASSIGNMENT = re.compile(r"^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*(?:\?|::?)?=[ \t]*(.*?)[ \t]*$", re.M)
_CONDITION = re.compile(r"^[ \t]*(?:else[ \t]+)?(ifdef|ifeq|ifneq)\b(.*)", re.M)
_VARIABLE = re.compile(r"\$[({](\w+)[)}]")


def draft_make(tree: Tree) -> Draft:
    draft = Draft(tree.root.name, "Make", check="make check")
    draft.add_code(tree, *MAKEFILES, "*.mk")
    makefile = next(tree.root / name for name in MAKEFILES if tree.has(name))
    text = read_code(makefile)
    defaults = dict(reversed(_ASSIGNMENT.findall(text)))
    on_values = _on_values(text, defaults)
    command = ["make"]
    for name in switches.cuda_switches(on_values)[:1]:
        if defaults.get(name, "").lower() in switches.OFF:
            command.append(f"{name}={on_values[name]}")
    for name, default in defaults.items():
        if "$" not in default and (value := switches.one_architecture(name, default)):
            command.append(f"{name}={value}")
            draft.has_architecture_switch = True
    draft.run = [shlex.join(command)]
    return draft


def _on_values(text: str, defaults: dict[str, str]) -> dict[str, str]:
    """The variables that conditions test, each with the Makefile's own spelling of "on"."""
    compared_with: dict[str, list[str]] = {}
    for directive, operands in _CONDITION.findall(text):
        names = operands.split() if directive == "ifdef" else _VARIABLE.findall(operands)
        for name in filter(str.isidentifier, names[:1]):
            compared_with.setdefault(name, []).extend(re.findall(r"\w+", operands))
    on_values = {}
    for name, words in compared_with.items():
        spellings = (word for word in words if word.lower() in switches.ON)
        on_values[name] = next(spellings, switches.on_value(defaults.get(name, "")))
    return on_values


SYSTEM = BuildSystem(60, MAKEFILES, draft_make)
