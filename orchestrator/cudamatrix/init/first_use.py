"""What an extension needs that PyTorch compiles on first use. That first use is its build."""

import ast
import os
import re
import shlex
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from cudamatrix.init import switches
from cudamatrix.init.draft import Draft
from cudamatrix.init.instructions import instructions
from cudamatrix.init.libraries import providers
from cudamatrix.init.load_calls import Trigger, find_triggers
from cudamatrix.init.python_module import outside_imports
from cudamatrix.init.tree import Tree, read_code
from cudamatrix.text import listed

_MOST_TRIGGERS = 6  # each takes a minute or more
_ASKS_FOR_A_GPU = re.compile(r"cuda\.(is_available|device_count)")
# Emptying the variable makes PyTorch itself ask.
_ASKS_WHICH_GPU = re.compile(r"cuda\.get_device_(capability|name)|TORCH_CUDA_ARCH_LIST'\] = ''")
_USES_THE_GPU = re.compile(r"\.cuda\(|(device=|\.to\(|device\()'cuda")


def draft_first_use(tree: Tree) -> Draft | None:
    """For a project that is run from its checkout."""
    draft = Draft(tree.root.name, "Python", builds_auxiliary=False)
    return draft if add_first_use(tree, draft, declared=[]) else None


def add_first_use(tree: Tree, draft: Draft, declared: list[str]) -> bool:
    """Adds a command for each extension, after any `pip install`. Returns whether there is one."""
    triggers, unreached = find_triggers(tree)
    if not triggers and not unreached:
        return False
    # Such an install leaves the sources where they are.
    is_editable = any(
        {"-e", "develop"} & set(each.arguments) for each in instructions(tree, "pip", "setup.py")
    )
    is_installed = bool(draft.run) and not is_editable
    chosen = triggers[:_MOST_TRIGGERS]
    for trigger in chosen:
        draft.run.append(_command(tree, draft, trigger, is_installed=is_installed))
        draft.code += "\n".join(_strings(trigger)) + "\n"
    _add_requirements(tree, draft, chosen, declared)
    if draft.torch is None:
        draft.torch = SpecifierSet()
    draft.runs_nvcc = True
    draft.explain("run", "PyTorch compiles the extension on its first use, so that is the build.")

    left_out = [each.chain[-1].place for each in triggers[_MOST_TRIGGERS:]] + [
        each.place for each in unreached
    ]
    if left_out:
        draft.decisions.append(
            f"CUDA is {'also ' if chosen else ''}compiled on first use at {listed(left_out[:9])}. "
            "Add a command to `run` that gets there without a GPU."
        )
    if not chosen:
        draft.run.append("echo 'Add the command that compiles the extension to matrix.toml.' && false")
    return True


def _command(tree: Tree, draft: Draft, trigger: Trigger, *, is_installed: bool) -> str:
    command = f"python -c {shlex.quote('; '.join(_statements(draft, trigger)))}"
    module = trigger.module
    directory = _working_directory(tree, trigger)
    if is_installed and "." in module.name and module.base.name in (tree.root.name, "src", "python"):
        return f"cd / && {command}" if directory is None else command
    directory = directory or tree.root
    search_path = [each for each in dict.fromkeys([module.base, tree.root]) if each != directory]
    if search_path:
        relative = ":".join(os.path.relpath(each, directory) for each in search_path)
        command = f"PYTHONPATH={shlex.quote(relative)} {command}"
    if directory != tree.root:
        command = f"cd {shlex.quote(directory.relative_to(tree.root).as_posix())} && {command}"
    return command


def _statements(draft: Draft, trigger: Trigger) -> list[str]:
    before, after = _answers_for_the_gpu(draft, trigger), []
    is_caught = any(each.module.is_caught(each.node) for each in trigger.chain)
    use = [f"import {trigger.module.name}"]
    if trigger.call:
        use = [f"from {trigger.module.name} import {re.split('[.(]', trigger.call)[0]}"]
        use.append(f"assert {trigger.call} is not False" if is_caught else trigger.call)

    if is_caught:
        draft.explain("run", "The project carries on when that fails, so the command checks that it did not.")
        before += ["loaded = []", *_after_loading(trigger, "loaded.append((args, options))")]
        # A fallback may load a library of the same name from C++ alone.
        is_loaded = "loaded" if trigger.loader == "load_inline" else '".cu" in str(loaded)'
        after.append(f'assert {is_loaded}, "no CUDA extension was loaded"')
    elif _goes_on_to_use_the_gpu(trigger):
        draft.explain("run", "It stops once that is loaded, since the script goes on to use a GPU.")
        before += ["import sys", *_after_loading(trigger, "sys.exit()")]
    return [*before, *use, *after]


def _after_loading(trigger: Trigger, expression: str) -> list[str]:
    """Statements that make PyTorch's loader evaluate this whenever it succeeds."""
    loader = f"jit.{trigger.loader}"
    return [
        "import torch.utils.cpp_extension as jit",
        f"{loader} = lambda *args, load={loader}, **options: (load(*args, **options), {expression})[0]",
    ]


def _answers_for_the_gpu(draft: Draft, trigger: Trigger) -> list[str]:
    code = "\n".join(ast.unparse(each.module.syntax) for each in trigger.chain)
    if _ASKS_FOR_A_GPU.search(code) or _ASKS_WHICH_GPU.search(code):
        draft.simulate_gpu("The project asks PyTorch whether there is a GPU.")
    if not _ASKS_WHICH_GPU.search(code):
        return []
    capability = tuple(map(int, switches.DOTTED_ARCHITECTURE.split(".")))
    draft.explain("run", "The command answers for the GPU, where the simulated one cannot.")
    return [
        "import torch",
        f"torch.cuda.get_device_capability = lambda device=None: {capability}",
        'torch.cuda.get_device_name = lambda device=None: "simulated"',
    ]


def _goes_on_to_use_the_gpu(trigger: Trigger) -> bool:
    last = trigger.chain[-1]
    for node in last.module.nodes:
        is_later = isinstance(node, ast.Call) and node.lineno > last.node.lineno
        if is_later and last.is_run_with(node) and _USES_THE_GPU.search(ast.unparse(node)):
            return True
    return False


def _strings(trigger: Trigger) -> list[str]:
    """Those of the code around each call, which has the sources and the flags."""
    strings = []
    for call in trigger.chain:
        for node in call.module.nodes:
            if not isinstance(node, ast.Constant) or not isinstance(node.value, str) or "\n" in node.value:
                continue
            if call.is_run_with(node):
                strings.append(node.value)
    return strings


def _working_directory(tree: Tree, trigger: Trigger) -> Path | None:
    """Where users must be, if the loader is given relative paths as they stand."""
    call = trigger.chain[0]
    for argument in (*call.node.args, *(each.value for each in call.node.keywords)):
        for element in argument.elts if isinstance(argument, ast.List) else ():
            if not isinstance(element, ast.Constant) or not str(element.value).endswith(".cu"):
                continue
            for directory in call.module.path.parents:
                if directory.is_relative_to(tree.root) and os.path.isfile(directory / str(element.value)):
                    return directory
    return None


def _add_requirements(tree: Tree, draft: Draft, triggers: list[Trigger], declared: list[str]) -> None:
    """Only what the commands import. A module's name alone is no reason to install a package of that name."""
    imported: set[str] = set()
    for trigger in triggers:
        called = [call.function for call in trigger.chain if call.function]
        imported |= outside_imports(trigger.module, called, [call.module for call in trigger.chain])
    texts = [*declared, *(read_code(path) for path in tree.named("requirements*.txt", "environment*.y*ml"))]
    texts += [" ".join(each.arguments) for each in instructions(tree, "pip")]
    named = set(map(canonicalize_name, re.findall(r"[A-Za-z][\w.-]*", " ".join(texts))))
    known = providers("modules") | providers("run-time-modules")
    unknown = []
    for module in sorted(imported - {"torch", "setuptools"}):
        if module in known:
            draft.requires.append(known[module])
        elif canonicalize_name(module) in named and module.isascii():
            draft.requires.append(canonicalize_name(module))
        else:
            unknown.append(module)
    if unknown:
        draft.decisions.append(f"The extension's modules import {listed(unknown)}. Add that to `requires`.")
