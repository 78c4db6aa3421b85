"""Fixes for a toolkit, a GPU and a source that are not of an age. No date here contradicts the report."""

import re

from cudamatrix.diagnose import history
from cudamatrix.diagnose.advice import extensions, packages, pytorch, toolkits
from cudamatrix.diagnose.advice.case import Case, Sentences, major, sentence
from cudamatrix.diagnose.advice.finding import FRESH_BUILD
from cudamatrix.diagnose.history import is_before

_CAPABILITY = "`nvidia-smi --query-gpu=compute_cap --format=csv`"
_TRY_TORCH = '`python -c "import torch; print(torch.ones(1).cuda() + 1)"`'
_COMMON_ARCHITECTURES = ("12.0", "9.0", "8.6", "8.0", "7.5", "7.0", "6.1")


def _architecture(capability: str) -> str:
    return "sm_" + capability.replace(".", "")


def _capability_in(architecture: str | None) -> str | None:
    found = re.search(r"(\d+)\.?(\d)", architecture or "")
    return f"{found[1]}.{found[2]}" if found else None


def _upgrade(case: Case, least: str) -> Sentences:
    """PyTorch refuses a toolkit of another major version, so it may have to move too."""
    installed = [series for series in case.versioned_roots if not is_before(series, least)]
    version = toolkits.at_least(case, least)
    if installed and version not in installed:
        version = max(installed, key=float)
    yield sentence(toolkits.switch_to(case, version)) + "."
    torch_cuda = pytorch.cuda_of(case)
    if torch_cuda and major(torch_cuda) != major(version) and (build := pytorch.choose(case, near=version)):
        yield f"PyTorch has to be for CUDA {major(version)} too: {pytorch.install(case, build)}."
    yield FRESH_BUILD


def gpu_arch_unsupported(case: Case) -> Sentences:
    name, toolkit = case.missing, case.facts.toolkit
    added, removed = history.added_in(name), history.removed_in(name)
    # With no toolkit stated, a recent architecture is more often too new than dropped.
    is_dropped = not is_before(toolkit, removed) if toolkit else not added or is_before(added, "10")
    if case.shows("triton-ptxas") or case.shows("nvrtc-option"):
        yield from _run_time_compiler(case)
    elif case.symptom.kind != "gpu-arch":
        yield from _script_refuses_architecture(case)
    elif removed and is_dropped:
        yield from _architecture_dropped(case, removed)
    elif added and not history.is_unknown_major(toolkit):
        yield from _needs_toolkit(case, name or "", added, toolkit)
        if not toolkit or is_before(toolkit, added):
            yield from _older_architecture(case, added)
    else:
        yield f"{sentence(case.this_toolkit)} does not know {name or 'that architecture'}."
        yield from _build_for_own_gpu(case)


def _needs_toolkit(case: Case, subject: str, least: str, known: str | None) -> Sentences:
    """A toolkit that the report names and that is new enough is not the one in use, and may not be there."""
    in_use = case.facts.toolkit if is_before(case.facts.toolkit, least) else "an older one"
    yield f"{subject} needs CUDA {least} or later, and the build uses {in_use}."
    if not known or is_before(known, least):
        yield from _upgrade(case, least)
        return
    yield from toolkits.locate_home(case)
    root = case.versioned_roots.get(case.facts.toolkit or "")
    yield f"{sentence(toolkits.point_at(case, root or case.home()))}."
    if not root:
        yield f"If `nvcc --version` is still older, {toolkits.install(case, toolkits.at_least(case, least))}."
    yield FRESH_BUILD


def _run_time_compiler(case: Case) -> Sentences:
    """The program compiles its kernels as it runs, so there is no build to repeat or give flags to."""
    target = case.missing or (case.capability and _architecture(case.capability))
    added, removed = history.added_in(target), history.removed_in(target)
    wanted = f"CUDA {added} or later" if added else "a newer toolkit"
    if removed and is_before(added, "10") and case.symptom.kind != "old-ptxas":
        wanted = f"a toolkit before CUDA {removed}"
    yield f"The program compiles kernels as it runs, and its compiler lacks {target or 'this GPU'}."
    if case.shows("triton-ptxas"):
        yield f"Triton has its own, whatever PATH says: set TRITON_PTXAS_PATH to the ptxas of {wanted}"
        yield f"({case.find('ptxas')} lists yours). A newer PyTorch brings a newer Triton."
    elif case.symptom.kind == "old-ptxas":
        yield f"Put first on PATH a ptxas of {wanted} that is no newer than the driver."
        yield f"If {case.find('ptxas')} shows none, {toolkits.install(case, case.driver_cuda)}."
    elif case.uses_torch:
        yield "That is the NVRTC that came with PyTorch."
        yield from _torch_for_gpu(case)
    else:
        variable = "PATH" if case.windows else "LD_LIBRARY_PATH"
        yield f"It needs the NVRTC of {wanted}: put that first in {variable}, and take any other off it."


def _gpu_too_old(case: Case, least: str) -> Sentences:
    yield f"This code needs a GPU of compute capability {least} or later, and yours has {case.capability}."
    yield "No build option changes that. Choose another backend in the program, such as sdpa or eager"
    yield "for attention, or an older release that supports your GPU."


def _script_refuses_architecture(case: Case) -> Sentences:
    capability = _capability_in(case.missing)
    least = capability if "target" in case.symptom.matched else case.read("least-capability")
    if least and is_before(case.capability, least):
        yield from _gpu_too_old(case, least)
    elif least and case.symptom.matched.startswith("requires"):  # a check as the program starts
        yield f"The program found no GPU of compute capability {least} or later. If {_CAPABILITY}"
        yield "prints less, it needs another GPU or backend. If not, it did not recognise yours:"
        yield "upgrade the package, and the toolkit too if an earlier warning asks for a newer CUDA."
    elif least:
        yield f"This code needs compute capability {least}, and the build also targets an older one."
        yield from _build_for_own_gpu(case)
        yield "If it fails the same way then, this code needs another GPU."
    elif packages.is_torch_extension(case) and capability:
        yield f"This PyTorch does not know architecture {capability}."
        is_own = not is_before(case.capability, capability)
        older = next((each for each in ("8.6", "7.5") if is_before(each, capability)), "6.1")
        if not is_own or is_before(capability, "10"):  # PyTorch itself would not run on a later one
            fallback = older if is_own else case.capability or older
            yield f"To keep it, {packages.for_architecture(case, fallback, ptx=True)} and build again."
        needed = history.added_in(_architecture(capability))
        if is_own and needed:
            yield f"Or, in a new environment, take a PyTorch and a toolkit for CUDA {needed} or later."
    else:
        yield "The build does not support one of the GPU architectures that it was given."
        yield from _build_for_own_gpu(case)


def _build_for_own_gpu(case: Case) -> Sentences:
    remark = "" if case.capability else f", with the number that {_CAPABILITY} prints"
    yield f"Build for your GPU alone: {packages.for_architecture(case, case.capability or '8.6')}{remark}."


def _architecture_dropped(case: Case, removed: str) -> Sentences:
    in_use = f", and the build uses {case.facts.toolkit}" if case.facts.toolkit else ""
    yield f"CUDA {removed} dropped {case.missing}{in_use}."
    own_removed = history.removed_in(_architecture(case.capability)) if case.capability else None
    if own_removed and not is_before(case.facts.toolkit or removed, own_removed):
        yield "Your GPU needs an earlier toolkit:"
        yield f"{toolkits.switch_to(case, str(int(major(own_removed)) - 1))}."
        return
    yield from _build_for_own_gpu(case)
    yield f"If the build's own files name {case.missing}, remove it there."
    if not case.capability:
        yield f"For a GPU that old, use a toolkit before {removed}."


def _older_architecture(case: Case, added: str) -> Sentences:
    """The driver compiles PTX for any later GPU."""
    refused = _capability_in(case.missing)
    if is_before(case.capability, refused):
        yield f"Your GPU does not need {case.missing}, so you can keep the toolkit."
        yield from _build_for_own_gpu(case)
        return
    for capability in _COMMON_ARCHITECTURES:
        first = history.added_in(_architecture(capability))
        is_known = is_before(first, added) and not is_before(case.facts.toolkit, first)
        if is_known and is_before(capability, refused):
            yield f"To keep this toolkit, {packages.for_architecture(case, capability, ptx=True)}:"
            yield f"a newer GPU can run that code. An older one needs the number that {_CAPABILITY} prints."
            return


def toolkit_too_old(case: Case) -> Sentences:
    if case.symptom.kind == "old-ptxas":
        yield from _run_time_compiler(case)
        return
    if packages.comes_built(case):
        yield from packages.gpu_build(case)
        return
    is_stated = case.symptom.kind == "needs-newer"
    needed = case.missing if is_stated else history.added_in(case.missing)
    known = toolkits.least_version(case)
    if needed and (is_stated or not known or is_before(known, needed)):
        subject = "The project" if is_stated else case.missing or ""
        yield from _needs_toolkit(case, subject, needed, known)
    else:
        yield f"The source seems to need a newer toolkit than {case.facts.toolkit or 'the one in use'}."
        torch_cuda = pytorch.cuda_of(case)
        if torch_cuda and is_before(case.facts.toolkit, torch_cuda):
            yield from _upgrade(case, torch_cuda)
        else:
            yield f"Install one, set CUDA_HOME to it, and put its bin directory first on PATH. {FRESH_BUILD}"
    yield "An older release of the project may build with the toolkit that you have."
    yield from packages.binary(case)


def toolkit_too_new(case: Case) -> Sentences:
    if packages.comes_built(case):
        yield from packages.gpu_build(case)
        return
    toolkit = case.facts.toolkit
    removed, changed = history.removed_in(case.missing), history.changed_in(case.missing)
    limit = removed or changed
    if limit and not is_before(toolkit, limit):
        in_use = f", and the build uses {toolkit}" if toolkit else ""
        yield f"CUDA {limit} {'removed' if removed else 'changed'} {case.missing}{in_use}."
    else:
        limit = None
        yield f"The source was written for an older toolkit{f' than {toolkit}' if toolkit else ''}."
    if case.missing == "cublas_device":
        yield f"It is CMake before 3.12.2 that asks for it: run {case.install('cmake>=3.31,<4')}."
        yield FRESH_BUILD
        return
    yield "Try the project's newest release or its main branch first."
    # Interfaces go with a major version, but a script that refuses one number may know the one before.
    is_refused = toolkit and case.symptom.kind == "needs-older" and toolkit in case.symptom.block.text
    older = history.series_before(limit or (toolkit if is_refused else toolkit and major(toolkit)))
    if not older or (not limit and is_before(older, "11.7")):
        yield "Otherwise build with an older toolkit."
    elif case.capability and is_before(older, history.added_in(_architecture(case.capability))):
        yield f"CUDA {older} would build it, but is too old for your GPU."
    else:
        installed = [each for each in case.versioned_roots if major(each) == major(older)]
        older = next((each for each in installed if not is_before(older, each)), older)
        yield f"Otherwise {toolkits.switch_to(case, older)}."
        if case.uses_torch and major(pytorch.cuda_of(case) or "") != major(older):
            yield f"PyTorch then has to be a build for CUDA {major(older)} too."


def no_gpu_at_build(case: Case) -> Sentences:
    package = packages.known(case)
    if package and not package.torch and case.symptom.kind != "no-gpu":
        yield from extensions.cpu_only_build(case)
        return
    always = ", as is always so in `docker build`" if "in-docker-build" in case.conditions else ""
    capability = case.capability or "8.6"
    variables = packages.architecture_variables(case, capability)
    is_named = bool(case.facts.env.get("TORCH_CUDA_ARCH_LIST"))
    if "TORCH_CUDA_ARCH_LIST" in variables:
        variables = {"FORCE_CUDA": "1"} if is_named else variables | {"FORCE_CUDA": "1"}
    if case.symptom.kind == "built-without" and not (always and variables):
        yield f"The package left CUDA out when it was built, because it saw no GPU or no toolkit{always}."
        yield "Check that `nvcc --version` works, and that CUDA_HOME is that toolkit's root."
        yield from packages.rebuild(case, **variables)
    elif variables and always:
        settings = " ".join(f"{name}={value}" for name, value in variables.items())
        yield f"The build saw no GPU{always}. Before that step, add `ENV {settings}`."
    elif variables:
        yield f"The build saw no GPU. Run {case.set(**variables)} and build again."
    else:
        yield f"The build saw no GPU{always}. Name yours: {packages.for_architecture(case, capability)}."
    if not case.capability and not is_named and (variables or case.symptom.kind != "built-without"):
        yield f"8.6 stands for your GPU's number, which {_CAPABILITY} prints."
    if is_named and case.symptom.kind != "built-without":
        yield "If its setup.py asks for the GPU whatever is set,"
        yield "try a newer release, or build where there is one."
    if case.uses_torch and not always and not case.facts.torch_cuda:
        yield f"If {toolkits.TORCH_CUDA} prints None, install a CUDA build of PyTorch first."


def no_kernel_image(case: Case) -> Sentences:
    capability = case.capability
    gpu = f"the {case.facts.gpu}" if case.facts.gpu else "your GPU"
    gpu += f", whose compute capability is {capability}" if capability else ""
    package = packages.known(case)
    built_for = case.facts.env.get("TORCH_CUDA_ARCH_LIST")
    least = "8.0" if package and package.name == "flash-attn" else case.read("least-capability")
    if least and is_before(capability, least):
        yield from _gpu_too_old(case, least)
        return
    is_torch = pytorch.lacks_gpu(case)
    is_other_suspect = package or built_for or case.shows("built-at-run-time")
    if is_torch:
        yield f"This build of PyTorch has no code for {gpu}."
        yield from _torch_for_gpu(case)
        return
    if is_torch is None and case.uses_torch and not is_other_suspect:
        yield f"PyTorch or another package has no code for {gpu}. If {_TRY_TORCH} works, keep PyTorch,"
        yield "and take a release of the other package that has your GPU (an older one for an old GPU),"
        yield "or rebuild it here. If that command fails too, it is PyTorch."
        yield from _torch_for_gpu(case)
        return
    yield f"The binary has no code for {gpu}."
    if built_for:
        yield f"It was built for {built_for}."
    first = history.added_in(_architecture(capability)) if capability else None
    needs = f", with CUDA {first} or later" if first and not is_before(first, "11.8") else ""
    yield f"Install a release of it that has this GPU, or build it here{needs}."
    if variables := packages.architecture_variables(case, capability or "8.6"):
        yield from packages.rebuild(case, **variables)
        if not capability:
            yield f"8.6 stands for your GPU's number, which {_CAPABILITY} prints."
    else:
        yield from _build_for_own_gpu(case)


def _torch_for_gpu(case: Case) -> Sentences:
    build = pytorch.choose(case)
    if not case.capability:
        yield "An RTX 50 or another Blackwell GPU needs a build for CUDA 12.8 or later, and a GTX 10 or older"
        yield f"one for 12.6 or earlier: in a new environment, use {pytorch.index_of('12.8')}, or cu126."
    elif build and pytorch.label(build.cuda) in case.text and not pytorch.lacks_gpu(case):
        yield f"You took a build for CUDA {build.cuda} already, so check that {toolkits.TORCH_CUDA}"
        yield "prints that, with the Python that fails: pip keeps an earlier build. If so, update the driver."
    elif build:
        yield sentence(pytorch.install(case, build)) + "."
        yield "Then reinstall or rebuild every extension, for that PyTorch."
        yield from packages.binary(case)
    elif is_before(case.capability, "5.0"):
        yield "No current build has: run on the CPU, or build PyTorch from source with an older toolkit."
    else:
        yield "The builds that have it need a newer Python or driver than yours, so upgrade those first."
