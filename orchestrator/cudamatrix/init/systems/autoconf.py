"""What a project with a configure.ac needs."""

import re
import shlex

from cudamatrix.init import switches
from cudamatrix.init.draft import Draft
from cudamatrix.init.instructions import for_cuda, instructions
from cudamatrix.init.systems import BuildSystem
from cudamatrix.init.tree import Tree, read_code

_DECLARATION = re.compile(r"AC_ARG_(WITH|ENABLE)\(\s*\[?([\w-]+)")
_OPTION = re.compile(r"--(with|without|enable|disable)-([\w-]+)(?:=(.*))?")
_OPPOSITES = {"without": "with", "disable": "enable"}
_A_DIRECTORY = re.compile(r"(?i)[/$]|\.\.\.|dir|path|prefix")


def draft_autoconf(tree: Tree) -> Draft:
    draft = Draft(tree.root.name, "Autoconf", check="make check")
    draft.add_code(tree, "configure.ac", "Makefile.am")
    if not tree.has("configure"):
        draft.packages += ["autoconf", "automake", "libtool"]
        draft.run.append("autoreconf --install")
    draft.run += [" ".join(["./configure", *_options(tree, draft)]), "make"]
    return draft


def _options(tree: Tree, draft: Draft) -> list[str]:
    """The README's, and the one that turns CUDA on. They are quoted for the shell."""
    macros = "\n".join([draft.code, *map(read_code, tree.named("*.m4"))])
    declared = [f"{verb.lower()}_{name}".replace("-", "_") for verb, name in _DECLARATION.findall(macros)]
    told = [_settings(each.arguments) for each in instructions(tree, "configure")]
    chosen = {name: value for name, value in for_cuda(told).items() if name in declared}
    if not switches.cuda_switches(chosen):
        chosen |= dict.fromkeys(switches.cuda_switches(declared)[:1], "yes")
    endings = {name: "" if value == "yes" else f"={shlex.quote(value)}" for name, value in chosen.items()}

    # Where the README or the help says --with-cuda=DIR, a bare --with-cuda would look in "yes".
    in_help = _settings(re.findall(r"--with-[\w-]+=[\w/<]+", macros))
    for settings in (*told, in_help):
        for name, value in settings.items():
            if name in declared and switches.may_name_toolkit(name) and _A_DIRECTORY.search(value):
                endings[name] = '="$CUDA_HOME"'
                draft.home_variables, draft.needs_home = ["CUDA_HOME"], True
                draft.explain("run", "Users are told to pass the toolkit's directory.")
    return [f"--{name.replace('_', '-')}{ending}" for name, ending in endings.items()]


def _settings(words: list[str]) -> dict[str, str]:
    """By the variables that configure keeps them in, such as with_cuda."""
    settings = {}
    for option in filter(None, map(_OPTION.fullmatch, words)):
        verb, name, value = option.groups()
        variable = f"{_OPPOSITES.get(verb, verb)}_{name}".replace("-", "_")
        settings[variable] = "no" if verb in _OPPOSITES else value or "yes"
    return settings


SYSTEM = BuildSystem(50, ("configure.ac",), draft_autoconf, programs=("configure", "make"))
