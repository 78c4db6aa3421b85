"""What a Meson project needs, whether it is built directly or through pip."""

import re
import shlex

from cudamatrix.init import switches
from cudamatrix.init.draft import Draft
from cudamatrix.init.instructions import for_cuda, instructions, settings_in
from cudamatrix.init.libraries import add_dependency
from cudamatrix.init.systems import BuildSystem
from cudamatrix.init.tree import Tree, read

_OPTION = re.compile(r"option\(\s*'([\w-]+)'\s*,\s*type\s*:\s*'(boolean|feature)'")
_ON = {"boolean": "true", "feature": "enabled"}


def draft_meson(tree: Tree) -> Draft:
    draft = Draft(tree.root.name, "Meson", requires=["meson"], check="meson test -C build")
    options = study_meson(tree, draft)
    draft.run = [shlex.join(["meson", "setup", "build", *options]), "meson compile -C build"]
    return draft


def study_meson(tree: Tree, draft: Draft) -> list[str]:
    """Returns the -D options that users are told to pass, and the one that turns CUDA on."""
    draft.add_code(tree, "meson.build")
    for name in re.findall(r"\bdependency\(\s*'([\w+.-]+)'", draft.code):
        add_dependency(draft, name, required=False)
    declared = read(tree.root / "meson.options") + read(tree.root / "meson_options.txt")
    types = dict(_OPTION.findall(declared))
    told = []
    for each in instructions(tree, "meson"):
        told.append(settings_in(word.removeprefix("-D") for word in each.arguments))
    options = {name: value for name, value in for_cuda(told).items() if f"'{name}'" in declared}
    options |= {name: _ON[types[name]] for name in switches.cuda_switches(types)[:1]}
    return [f"-D{name}={value}" for name, value in options.items()]


SYSTEM = BuildSystem(30, ("meson.build",), draft_meson, programs=("meson",))
