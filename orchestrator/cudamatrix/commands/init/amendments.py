"""What may be wrong with a draft, given how its cell failed.

Only what users bring themselves is amended: the requirements, a GPU, the network, and the switch for CUDA.
So is the check, which is a guess. Paths, flags, architectures and pip's isolation stay as users have them.
"""

import re
import shlex
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cudamatrix.commands.init.debian import Lack, lacks_in
from cudamatrix.diagnose.advice import component_of
from cudamatrix.init import switches, systems
from cudamatrix.init.draft import Draft
from cudamatrix.init.instructions import guides_text, instructions
from cudamatrix.init.libraries import providers
from cudamatrix.init.tree import Tree, read, read_code
from cudamatrix.model.installation import shows_isolation
from cudamatrix.model.results import CUDA_NOT_USED, Result
from cudamatrix.text import listed

_NO_MODULE = re.compile(r"No module named '([\w.]+)'")
_NOT_A_MODULE = re.compile(r"does not define module export function \(PyInit_(\w+)\)")
_IN_THE_WHEEL = re.compile(r"adding '(\w+)(?:/__init__\.py|(?:\.[\w-]+)?\.so|\.py)'")
# What cudart says of the simulated driver.
_REFUSED = re.compile(r"operation not supported|cudaErrorNotSupported|CUDA_ERROR_NOT_SUPPORTED")
_LISTS_REQUIREMENTS = ("*requirements*.txt", "environment*.y*ml")
_WANTS_A_GPU = ("no-gpu-at-build", "driver-not-installed", "driver-stub-not-searched")
_SETTING = re.compile(r"(?:-D|\b)([A-Za-z_]\w*)(?::[A-Z]+)?=[\"']?(\w+)")
_MOST_SWITCHES = 3


@dataclass(frozen=True)
class Failure:
    draft: Draft
    tree: Tree
    result: Result
    log: str
    packages_for: Callable[[Lack], list[str]]


@dataclass(frozen=True)
class Amendment:
    words: str  # such as "added zlib1g-dev to `packages`, for zlib.h"
    draft: Draft


def amendments(failure: Failure) -> Iterator[Amendment]:
    """Lazily, since looking for a Debian package takes a container."""
    for propose in (
        _gpu,
        _spelling,
        _network,
        _component,
        _requirement,
        _check,
        _switch,
        _debian_package,
        _uses,
    ):
        yield from propose(failure)


def _gpu(failure: Failure) -> Iterator[Amendment]:
    cause = failure.result.cause
    if not failure.draft.device and (cause in _WANTS_A_GPU or cause == CUDA_NOT_USED):
        draft = deepcopy(failure.draft)
        draft.simulate_gpu("The build needs the GPU or the driver, which users have.")
        yield Amendment("added a simulated GPU, as `device`", draft)


def _spelling(failure: Failure) -> Iterator[Amendment]:
    """Of the architecture that the draft passes for the user's GPU: some projects want 86, and others 8.6."""
    spellings = {switches.ARCHITECTURE, switches.DOTTED_ARCHITECTURE}
    for name, value in failure.draft.env.items():
        is_quoted = re.search(rf"(?i)arch.*(?<![\d.]){re.escape(value)}\b", failure.result.excerpt or "")
        if value in spellings and is_quoted and name != "TORCH_CUDA_ARCH_LIST":
            draft = deepcopy(failure.draft)
            (draft.env[name],) = spellings - {value}
            yield Amendment(f"spelt {name} as {draft.env[name]}", draft)


def _network(failure: Failure) -> Iterator[Amendment]:
    if failure.result.cause == "network-needed" and not failure.draft.network:
        draft = deepcopy(failure.draft)
        draft.network = True
        draft.explain("network", "The build downloads something. A cell with the network is never cached.")
        yield Amendment("set `network`, since the build downloads something", draft)


def _component(failure: Failure) -> Iterator[Amendment]:
    missing = failure.result.missing
    component = component_of(missing)
    if component and not component.default and component.name not in failure.draft.components:
        draft = deepcopy(failure.draft)
        draft.components.append(component.name)
        yield Amendment(f"added {component.name} to `components`, for {missing}", draft)


def _requirement(failure: Failure) -> Iterator[Amendment]:
    """A package is never guessed from a module's name, which on the index may be anybody's."""
    is_check = failure.result.stage == "check"
    if shows_isolation(failure.log) and not is_check and failure.result.command == failure.draft.run[0]:
        return  # what users have installed does not reach it either
    for missing in _NO_MODULE.findall(failure.log)[-1:]:
        module = missing.partition(".")[0]
        known = (providers("modules") | providers("run-time-modules")).get(module)
        name = canonicalize_name(Requirement(known).name if known else module)
        is_documented = name in _documented_requirements(failure.tree)
        is_documented |= bool(known) and _is_asked_for(failure.tree, name, module)
        # An installed package that imports what it never asked for fails for its users too.
        if name != "torch" and (is_documented or (known and not is_check)):
            draft = deepcopy(failure.draft)
            draft.requires.append(known or name)
            yield Amendment(f"added {known or name} to `requires`", draft)


def _is_asked_for(tree: Tree, *names: str) -> bool:
    """Whether a guide names it within a few lines of a word such as "requires", and not just in passing."""
    asking = r"requir|depend|install|\bneed"
    return bool(re.search(rf"(?i)({asking})(.*\n){{0,8}}.*\b({'|'.join(names)})\b", guides_text(tree)))


def _documented_requirements(tree: Tree) -> set[str]:
    words = [word for each in instructions(tree, "pip") for word in each.arguments[1:]]
    for path in filter(tree.is_main, tree.named(*_LISTS_REQUIREMENTS)):
        words += [line.lstrip(" -") for line in read_code(path).splitlines()]
    return {canonicalize_name(name[0]) for word in words if (name := re.match(r"[A-Za-z][\w.-]*", word))}


def _check(failure: Failure) -> Iterator[Amendment]:
    check = failure.draft.check
    if failure.result.stage != "check" or not check:
        return
    draft, ending = deepcopy(failure.draft), failure.result.excerpt or ""
    guessed = re.search(r"(?<=[ ,])([\w.]+)'$", check)
    missing = _NO_MODULE.findall(failure.log)[-1:]
    is_wrong = guessed and (
        guessed[1].partition(".")[0] in missing
        or guessed[1].rpartition(".")[2] in _NOT_A_MODULE.findall(failure.log)
    )
    if guessed and is_wrong:
        installed = [name for name in _IN_THE_WHEEL.findall(failure.log) if name not in ("test", "tests")]
        for module in installed[:1]:
            draft.check = f"{check[: guessed.start()]}{module}'"
            yield Amendment(f"made `check` import {module}, which the build installs", draft)
    elif failure.draft.device and (failure.result.cause == "no-gpu-at-build" or _REFUSED.search(ending)):
        draft.check_enabled = False
        draft.explain("check", "It needs a real GPU, so it is left out.")
        yield Amendment("left `check` out, since it needs a real GPU", draft)


def _switch(failure: Failure) -> Iterator[Amendment]:
    """First what the build's own messages ask for, and then what its files name."""
    result = failure.result
    is_left_out = result.cause == CUDA_NOT_USED
    if not is_left_out and (result.cause != "unknown" or result.stage not in ("configure", "build")):
        return
    settings = {}
    for name, value in _SETTING.findall(failure.log):
        is_on = value.lower() in switches.ON and switches.cuda_switches([name])
        if is_on or value.lower() == "cuda":
            settings[name] = value
    words = re.findall(r"--[\w-]+", failure.log)
    if is_left_out:
        files = failure.tree.named(*systems.build_files(), "*.cmake", "*.mk")
        words += re.findall(r"[\w-]+", "\n".join(map(read, filter(failure.tree.is_main, files))))
    for name in switches.cuda_switches(word for word in words if re.search(r"\w[_-]\w", word)):
        settings.setdefault(name, "1")
    untried = [name for name in settings if name not in " ".join([*failure.draft.run, *failure.draft.env])]
    for name in untried[:_MOST_SWITCHES]:
        if draft := _with_setting(failure.draft, name, settings[name]):
            written = name if name.startswith("--") else f"{name}={settings[name]}"
            yield Amendment(f"turned CUDA on with {written}", draft)


def _with_setting(original: Draft, name: str, value: str) -> Draft | None:
    """Spelt as the command that configures the build takes it."""
    draft = deepcopy(original)
    if name.startswith("--"):
        spellings = {"./configure": name}
    elif name.isidentifier():
        define = f"-D{name}={value}"
        spellings = {"cmake -S": define, "meson setup": define, "make": f"{name}={value}"}
    else:
        return None
    for position, command in enumerate(draft.run):
        for beginning, word in spellings.items():
            if command.startswith(beginning):
                draft.run[position] += f" {shlex.quote(word)}"
                draft.explain("run", f"CUDA is built only with {word}.")
                return draft
    if not name.isidentifier():
        return None
    draft.set_variable(name, value, "The project's switch for building CUDA.")
    if draft.cmakes:
        options = f"{draft.env.get('CMAKE_ARGS', '')} -D{name}={value}".lstrip()
        draft.set_variable("CMAKE_ARGS", options, "Options for CMake.")
    return draft


def _debian_package(failure: Failure) -> Iterator[Amendment]:
    """Not for a file of the toolkit or of the project: a build that misses those misses them for users."""
    own_files = [path.as_posix() for path in failure.tree.files]
    for lack in lacks_in(failure.log):
        is_own = any(path.endswith(f"/{lack.name}") for path in own_files)
        if is_own or component_of(lack.name) or re.search(r"(?i)cuda|nvcc|nvidia", lack.name):
            continue
        packages = [each for each in failure.packages_for(lack) if each not in failure.draft.packages]
        if packages:
            draft = deepcopy(failure.draft)
            draft.packages += packages
            yield Amendment(f"added {listed(packages)} to `packages`, for {lack.name}", draft)


def _uses(failure: Failure) -> Iterator[Amendment]:
    """Where no switch makes it run nvcc, and what it built still uses the toolkit."""
    result = failure.result
    if not (result.cause == CUDA_NOT_USED and result.found and failure.draft.runs_nvcc):
        return
    kernels = [path.name for path in failure.tree.own_kernels if failure.tree.is_main(path)]
    # A kernel that the build's files name was meant to be compiled, and was not.
    patterns = ["*.cu", "%.cu"] if kernels else []
    has_fallen_back = any(name in failure.draft.code for name in (*kernels, *patterns))
    if not has_fallen_back:
        draft = deepcopy(failure.draft)
        draft.runs_nvcc = False
        yield Amendment(
            f"took nvcc out of `uses`: the build needs only {listed(list(result.found)[:4])}", draft
        )
