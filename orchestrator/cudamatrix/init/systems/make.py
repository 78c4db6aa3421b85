"""What a project built with Make needs."""

import re
import shlex

from cudamatrix.init import switches
from cudamatrix.init.draft import Draft
from cudamatrix.init.systems import BuildSystem
from cudamatrix.init.tree import Tree, read_code

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_ASSIGNMENT = re.compile(r"^[ \t]*(\w+)[ \t]*[?:]?=[ \t]*(.*?)[ \t]*$", re.M)


def draft_make(tree: Tree) -> Draft:
    draft = Draft(tree.root.name, "Make", check="make check")
    draft.add_code(tree, *MAKEFILES, "*.mk")
    makefile = next(tree.root / name for name in MAKEFILES if tree.has(name))
    text = read_code(makefile)
    defaults = dict(reversed(_ASSIGNMENT.findall(text)))
    tested = re.findall(r"^[ \t]*(?:ifdef[ \t]+|ifeq[ \t]*\(\$\()(\w+)", text, re.M)
    command = ["make"]
    for name in switches.cuda_switches(tested)[:1]:
        default = defaults.get(name, "")
        if default.lower() in switches.OFF:
            command.append(f"{name}={switches.on_value(default)}")
    for name, default in defaults.items():
        if "$" not in default and (value := switches.one_architecture(name, default)):
            command.append(f"{name}={value}")
            draft.has_architecture_switch = True
    draft.run = [shlex.join(command)]
    return draft


SYSTEM = BuildSystem(60, MAKEFILES, draft_make)
