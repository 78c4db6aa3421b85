"""What a project built with Make needs."""

import re
import shlex
from itertools import filterfalse, pairwise

from packaging.specifiers import SpecifierSet

from cudamatrix.init import switches
from cudamatrix.init.draft import Draft
from cudamatrix.init.instructions import for_cuda, instructions, settings_in
from cudamatrix.init.systems import BuildSystem
from cudamatrix.init.systems.cmake import oldest_and_newest
from cudamatrix.init.tree import Tree, read_code

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_ASSIGNMENT = re.compile(r"^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*(?:\?|::?)?=[ \t]*(.*?)[ \t]*$", re.M)
_CONDITION = re.compile(r"^[ \t]*(?:else[ \t]+)?(ifdef|ifeq|ifneq)\b(.*)", re.M)
_VARIABLE = re.compile(r"\$[({](\w+)[)}]")
_TARGETS = re.compile(r"^(\w[\w. -]*)::?(?!=)", re.M)
_CHORE = re.compile(r"clean|install|test|check|doc|help|run|format|lint|dist|image|debug|html|bench")
_COMPILES = re.compile(r"\.(cu|o)\b|(?<!\S)-(l\w|I\S)|\bcmake\b|(^|\t)nvcc\b", re.M)


def draft_make(tree: Tree) -> Draft:
    draft = Draft(tree.root.name, "Make", check="make check")
    draft.add_code(tree, *MAKEFILES, "*.mk")
    if not _COMPILES.search(draft.code):  # a list of chores, which may well look for nvcc
        draft.code, draft.runs_nvcc = "", False
    if re.search(r"^\t.*\bcmake\b", draft.code, re.M):
        draft.cmakes = oldest_and_newest(SpecifierSet("<4"))[-1:]
    makefile = next(tree.root / name for name in MAKEFILES if tree.has(name))
    text = read_code(makefile)
    defaults = dict(reversed(_ASSIGNMENT.findall(text)))
    arguments, variables = _documented(tree, draft, text)
    on_values = _on_values(text, defaults)
    for name in switches.cuda_switches(on_values)[:1]:
        if defaults.get(name, "").lower() in switches.OFF:
            variables.setdefault(name, on_values[name])
    _choose_architectures(draft, defaults, variables)
    draft.run = [shlex.join(["make", *arguments, *(f"{name}={value}" for name, value in variables.items())])]
    _pass_toolkit(tree, draft)
    # Not every Makefile that is written by hand can run in parallel.
    if any(word.startswith("-j") for each in instructions(tree, "make") for word in each.arguments):
        draft.run[0] += ' -j "$(nproc)"'
    return draft


def _documented(tree: Tree, draft: Draft, makefile: str) -> tuple[list[str], dict[str, str]]:
    """The targets and variables that users are told to pass."""
    targets = " ".join(_TARGETS.findall(makefile)).split()
    goals, settings = [], []
    for each in instructions(tree, "make"):
        arguments = [word for before, word in pairwise(["", *each.arguments]) if before != "-C"]
        words = [word for word in arguments if "=" not in word and not re.match(r"[-$\d]|\.\.\.", word)]
        words = [word for word in words if word not in ("clean", "install")] or words
        # Prose can begin with "make" too.
        if all(word in targets and not _CHORE.search(word) for word in words):
            goals.append(words)
            settings.append(each.env | settings_in(each.arguments))
    for_gpu = [[name] for name in switches.cuda_switches(filterfalse(_CHORE.search, targets))]
    # One that a plain `make` builds anyway is only a part, and may pass where the whole fails.
    parts = _parts_of(targets[:1], makefile)
    for_gpu = [words for words in for_gpu if words in goals or words[0] not in parts]
    for_gpu.sort(key=lambda words: words not in goals)
    goal = next(iter(for_gpu + sorted(goals, key=bool)), [])
    chosen = for_cuda(each for words, each in zip(goals, settings, strict=True) if words == goal)
    return goal, {name: value for name, value in chosen.items() if re.search(rf"\b{name}\b", draft.code)}


def _parts_of(goals: list[str], makefile: str) -> set[str]:
    """Their prerequisites, direct or not."""
    rules = re.findall(rf"{_TARGETS.pattern}(.*)", makefile, re.M)
    parts: set[str] = set()
    while goals:
        needed = {word for names, words in rules if set(names.split()) & set(goals) for word in words.split()}
        goals = list(needed - parts)
        parts |= needed
    return parts


def _pass_toolkit(tree: Tree, draft: Draft) -> None:
    """Users fill in `make CUDA_PATH=/path/to/cuda`. The hints say whether a cell's user does."""
    told = [settings_in(each.arguments) for each in instructions(tree, "make")]
    names = dict.fromkeys(name for settings in told for name in settings)
    for name in filter(switches.may_name_toolkit, names):
        if re.search(rf"\$[({{]{name}[)}}]/(bin|include|lib)", draft.code):
            draft.run[0] += f' ${{{name}:+{name}="${name}"}}'
            draft.explain("run", f"Users are told to pass the toolkit's directory as {name}.")
            draft.home_variables.append(name)
            draft.needs_home |= all(name in settings for settings in told)


def _choose_architectures(draft: Draft, defaults: dict[str, str], variables: dict[str, str]) -> None:
    has_fallback = "nvidia-smi" in draft.code or switches.differs_from_one(draft.code)
    in_any_makefile = dict(reversed(_ASSIGNMENT.findall(draft.code)))
    for name, written in (in_any_makefile | defaults | variables).items():
        one = None if "$" in written else switches.one_architecture(name, written)
        if one is None:
            continue
        if switches.differs_from_one(written):
            draft.variant.options.append(shlex.quote(f"{name}={one}"))
        elif (defaults | variables).get(name) == "" and not has_fallback:
            variables[name] = one
            draft.explain("run", f"{name} has no default, and stands for the user's GPU.")
        draft.is_told_architecture |= name in variables
    # Whatever its name, a variable after sm_ is an architecture. The README's value is an example.
    for name in re.findall(r"(?:sm|compute)_\$[({](\w+)[)}]", draft.code):
        if name in variables and variables[name].isdigit() and not switches.names_architectures(name):
            variables[name] = switches.ARCHITECTURE
            draft.explain("run", f"{name} stands for the user's GPU.")
            draft.is_told_architecture = True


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


SYSTEM = BuildSystem(60, MAKEFILES, draft_make, programs=("make",))
