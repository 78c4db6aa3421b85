"""What a project with a configure.ac needs."""

import re
import shlex

from cudamatrix.init import switches
from cudamatrix.init.draft import Draft
from cudamatrix.init.systems import BuildSystem
from cudamatrix.init.tree import Tree


def draft_autoconf(tree: Tree) -> Draft:
    draft = Draft(tree.root.name, "Autoconf", check="make check")
    draft.add_code(tree, "configure.ac", "Makefile.am")
    if not tree.has("configure"):
        draft.packages += ["autoconf", "automake", "libtool"]
        draft.run.append("autoreconf --install")
    declared = re.findall(r"AC_ARG_(WITH|ENABLE)\(\s*\[?([\w-]+)", draft.code)
    flags = switches.cuda_switches(f"--{verb.lower()}-{name}" for verb, name in declared)
    draft.run += [shlex.join(["./configure", *flags[:1]]), "make"]
    return draft


SYSTEM = BuildSystem(50, ("configure.ac",), draft_autoconf, programs=("configure", "make"))
