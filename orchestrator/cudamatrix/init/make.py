"""What a project built with Make, Autoconf or Meson needs."""

import re
import shlex
from pathlib import Path

from cudamatrix.init import switches
from cudamatrix.init.draft import Draft
from cudamatrix.init.libraries import add_dependency
from cudamatrix.init.tree import Tree, read

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_ASSIGNMENT = re.compile(r"^[ \t]*(\w+)[ \t]*[?:]?=[ \t]*(.*?)[ \t]*$", re.M)
_MESON_OPTION = re.compile(r"option\(\s*'([\w-]+)'\s*,\s*type\s*:\s*'(boolean|feature)'")


def draft_make(tree: Tree) -> Draft:
    draft = Draft(tree.root.name, "Make", check="make check")
    _add_code(tree, draft, [path for path in tree.files if path.name in MAKEFILES or path.suffix == ".mk"])
    makefile = next(tree.root / name for name in MAKEFILES if tree.has(name))
    text = _without_comments(makefile)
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


def draft_autoconf(tree: Tree) -> Draft:
    draft = Draft(tree.root.name, "Autoconf", check="make check")
    _add_code(tree, draft, [path for path in tree.files if path.name in ("configure.ac", "Makefile.am")])
    if not tree.has("configure"):
        draft.packages += ["autoconf", "automake", "libtool"]
        draft.run.append("autoreconf --install")
    declared = re.findall(r"AC_ARG_(WITH|ENABLE)\(\s*\[?([\w-]+)", draft.code)
    flags = switches.cuda_switches(f"--{verb.lower()}-{name}" for verb, name in declared)
    draft.run += [shlex.join(["./configure", *flags[:1]]), "make"]
    return draft


def draft_meson(tree: Tree) -> Draft:
    draft = Draft(tree.root.name, "Meson", requires=["meson"], check="meson test -C build")
    options = study_meson(tree, draft)
    draft.run = [shlex.join(["meson", "setup", "build", *options]), "meson compile -C build"]
    return draft


def study_meson(tree: Tree, draft: Draft) -> list[str]:
    """Returns the -D option that turns CUDA on, if there is one."""
    _add_code(tree, draft, [path for path in tree.files if path.name == "meson.build"])
    for name in re.findall(r"\bdependency\(\s*'([\w+.-]+)'", draft.code):
        add_dependency(draft, name, required=False)
    declared = read(tree.root / "meson.options") + read(tree.root / "meson_options.txt")
    types = dict(_MESON_OPTION.findall(declared))
    on_values = {"boolean": "true", "feature": "enabled"}
    return [f"-D{name}={on_values[types[name]]}" for name in switches.cuda_switches(types)[:1]]


def _add_code(tree: Tree, draft: Draft, paths: list[Path]) -> None:
    draft.code += "\n".join(_without_comments(path) for path in paths if not tree.is_vendored(path))
    draft.runs_nvcc |= bool(tree.kernels and re.search(r"nvcc|\.cu\b", draft.code, re.I))


def _without_comments(path: Path) -> str:
    return re.sub(r"#.*|\becho\b.*|\$\((info|warning|error) .*", "", read(path)).replace("\\\n", " ")
