"""Recognises a project by its build files, which are read and never run, and drafts its matrix."""

import os
import re
from pathlib import Path

from cudamatrix.init import libraries, switches, systems
from cudamatrix.init.draft import Draft
from cudamatrix.init.first_use import draft_first_use
from cudamatrix.init.instructions import documented_subdirectory, instructions, least_cuda
from cudamatrix.init.toolkits import choose_hints, choose_toolkits
from cudamatrix.init.tree import Tree, read
from cudamatrix.init.upcoming import upcoming_axes
from cudamatrix.model.errors import InputError
from cudamatrix.text import listed

_USES_CUDA = re.compile(
    r"nvcc|CUDAExtension|cudart|CUDA_?(HOME|PATH|ROOT)|CUDA::|-lcuda|package\(CUDA|'cuda'|^cuda$", re.I | re.M
)
_LINKS_DRIVER = re.compile(
    r"-l(cuda|nvidia-ml)\b|CUDA::(cuda_driver|nvml)|cuda_driver_LIBRARY|nvidia-ml\b"
    r"|link_libraries\(.* cuda[ )]|link-lib=(dylib=)?cuda\b",
    re.M,
)
_COMMON_DIRECTORIES = ("src", "source", "code", "lib", "cuda", "gpu")  # which name no project
_DEEPEST_SUBPROJECT = 3
_MOST_SUBPROJECTS = 30
# On one job, FlashAttention 3 takes three minutes a file, and users report up to ten for FlashAttention 2.
_SECONDS_A_KERNEL = 900
_LEAST_TIMEOUT, _MOST_TIMEOUT = 7200, 1_000_000


def draft_matrix(directory: Path) -> Draft:
    top = Tree(directory)
    tree, draft = top, _recognise(top)
    documented = _documented_subproject(top)
    if documented or draft is None or not _builds_cuda(draft):
        tree, draft = _choose_subproject(top, draft, documented)
        if draft.name.lower() in _COMMON_DIRECTORIES:
            draft.name = top.root.name
    _choose_source(top, tree, draft)
    _report_empty_submodules(directory / draft.source, draft)

    headers = libraries.included_headers(tree, draft)
    libraries.add_components(draft, headers)
    libraries.add_header_packages(tree, draft, headers)
    if re.search(r"nvidia-smi|\barch[= ]native", draft.code):
        draft.simulate_gpu("The build asks which GPU the machine has.")
    # A bare "cuda" in a setup.py is a library's name, or with PyTorch a directory's or a device's.
    names_driver = draft.torch is None and "cuda" in draft.code.splitlines()
    if (names_driver and "cuda.h" in headers) or _LINKS_DRIVER.search(draft.code):
        draft.simulate_gpu("The project links the driver's libraries.")
    if not _builds_cuda(draft):
        draft.decisions.append(
            "The build files show no use of CUDA. If it takes a switch, add that to `run` or `env`. "
            "If CUDA is only loaded at run time, remove `uses`."
        )

    is_slow = _allow_for_size(tree, draft)
    draft.cuda_limits += least_cuda(tree)
    choose_toolkits(draft, is_slow=is_slow)
    choose_hints(draft, is_slow=is_slow)
    draft.upcoming = upcoming_axes(draft)
    if draft.has_own_torch_architectures:
        _leave_architectures_to_the_project(draft)
    return draft


def _leave_architectures_to_the_project(draft: Draft) -> None:
    draft.env.pop("TORCH_CUDA_ARCH_LIST", None)
    if draft.device:  # which sets it too
        draft.run[0] = f"env -u TORCH_CUDA_ARCH_LIST {draft.run[0]}"
    else:
        draft.variant.env["TORCH_CUDA_ARCH_LIST"] = switches.DOTTED_ARCHITECTURE


def _recognise(tree: Tree) -> Draft | None:
    """By the first build system that builds CUDA, unless users are told of a later one and not of it."""
    first: Draft | None = None
    with_cuda: Draft | None = None
    for system in systems.found_in(tree):
        is_documented = bool(instructions(tree, *system.programs))
        if with_cuda and not with_cuda.lacks_switch and not is_documented:
            continue
        try:
            draft = system.draft(tree)
        except (AttributeError, TypeError) as error:
            manifest = tree.root / system.files[0]
            if manifest.suffix != ".toml" or not manifest.is_file():
                raise
            # One of its keys has a value of the wrong type.
            raise InputError(f"{manifest} is not valid: {error}", "Fix it first.") from error
        first = first or draft
        if draft.runs_nvcc if with_cuda else _builds_cuda(draft):
            if is_documented and not draft.lacks_switch:
                return draft
            with_cuda = draft
    return with_cuda or first


def _builds_cuda(draft: Draft) -> bool:
    return draft.runs_nvcc or bool(_USES_CUDA.search(draft.code))


def _documented_subproject(top: Tree) -> tuple[Tree, Draft] | None:
    directory = documented_subdirectory(top)
    if directory is None:
        return None
    tree = Tree(directory, top)
    draft = _recognise(tree)
    if draft is None or not _builds_cuda(draft):
        return None
    draft.explain("workdir", "The README builds there.")
    return tree, draft


def _choose_subproject(
    top: Tree, own: Draft | None, documented: tuple[Tree, Draft] | None
) -> tuple[Tree, Draft]:
    subprojects = _subprojects(top, inside_project=own is not None)
    if documented:
        others = [(tree, draft) for tree, draft in subprojects if tree.root != documented[0].root]
        subprojects = [documented, *others]
    with_cuda = [(tree, draft) for tree, draft in subprojects if _builds_cuda(draft)]
    with_cuda.sort(key=lambda each: _needs_framework(each[1]))
    has_no_better = not with_cuda or _needs_framework(with_cuda[0][1])
    if has_no_better and (on_first_use := draft_first_use(top)):
        return top, on_first_use
    if own and not with_cuda:
        return top, own
    if not subprojects:
        raise InputError(
            f"{top.root} has no {listed(systems.build_files(), 'or')} that builds something, "
            "and no call of torch.utils.cpp_extension.load",
            "Run `cudamatrix init` in the project's directory, which a matrix elsewhere names as `workdir`. "
            "`cudamatrix init --demo` writes a matrix to copy.",
        )
    candidates = with_cuda or subprojects
    tree, draft = candidates[0]
    paths = [each.root.relative_to(top.root).as_posix() for each, _ in candidates]
    if len(paths) > 1:
        draft.decisions.append(
            f"This builds {paths[0]}. For {listed(paths[1:9], 'or')}, add a build with that `workdir`, "
            "or run `cudamatrix init` there."
        )
    elif own and not documented:
        draft.decisions.append(
            f"This builds {paths[0]}, since the top directory shows no use of CUDA. Check `workdir`."
        )
    return tree, draft


def _needs_framework(draft: Draft) -> bool:
    """A project often has a port to each framework, and cells have only PyTorch."""
    return bool(re.search(r"(?i)tensorflow|mxnet|paddle|caffe\b|matlab", draft.code))


def _subprojects(top: Tree, *, inside_project: bool) -> list[tuple[Tree, Draft]]:
    directories = []
    for path in top.named(*systems.build_files()):
        depth = len(path.relative_to(top.root).parts) - 1
        if not 0 < depth <= _DEEPEST_SUBPROJECT:
            continue
        if top.is_main(path) or not inside_project:
            directories.append(path.parent)
    directories = sorted(dict.fromkeys(directories), key=lambda each: not top.is_main(each / "file"))

    has_parts = any(system.builds_subdirectories for system in systems.found_in(top))
    subprojects: list[tuple[Tree, Draft]] = []
    for directory in directories[:_MOST_SUBPROJECTS]:
        if any(tree.root in directory.parents for tree, draft in subprojects if _builds_cuda(draft)):
            continue
        tree = Tree(directory, top)
        if has_parts and not any(system.is_standalone for system in systems.found_in(tree)):
            continue
        if draft := _recognise(tree):
            subprojects.append((tree, draft))
    return subprojects


def _choose_source(top: Tree, tree: Tree, draft: Draft) -> None:
    """The source must hold everything that the project's build files reach with `..`."""
    levels = draft.source.count("..")
    for name in systems.build_files():
        text = re.sub(r"#.*", "", read(tree.root / name))
        for reference in re.finditer(r"((?:\.\./)+)\w[\w.-]*", text):
            is_there = reference[0] in draft.code and os.path.exists(tree.root / reference[0])
            if is_there and _may_be_source(Path(os.path.normpath(tree.root / reference[1]))):
                levels = max(levels, reference[1].count("../"))
                draft.explain("source", "The build reaches outside its own directory.")
    needed = Path(os.path.normpath(tree.root.joinpath(*[".."] * levels)))
    source = min(needed, top.root, key=lambda path: len(path.parts))
    draft.source = Path(os.path.relpath(source, top.root)).as_posix()
    draft.workdir = tree.root.relative_to(source).as_posix()


def _may_be_source(directory: Path) -> bool:
    """A `../../../lib` can lead to the machine's own directories, and those are no project to copy."""
    return not Path.home().is_relative_to(directory) and len(directory.parts) > 2


def _report_empty_submodules(source: Path, draft: Draft) -> None:
    paths = re.findall(r"^\s*path\s*=\s*(.+?)\s*$", read(source / ".gitmodules"), re.M)
    empty = [path for path in paths if not any((source / path).glob("[!.]*"))]
    if empty:
        draft.decisions.append(
            f"These submodules are empty: {', '.join(empty)}. "
            "If the build needs them, run `git submodule update --init --recursive` first."
        )


def _allow_for_size(tree: Tree, draft: Draft) -> bool:
    """Returns whether a cell takes minutes. A file that includes PyTorch's headers takes one, and 2 GB."""
    kernels = sum(map(tree.is_main, tree.kernels)) or len(tree.kernels)
    weight = kernels if draft.torch is None else 4 * kernels
    if draft.torch is not None and kernels > 2:
        draft.set_variable("MAX_JOBS", "2", "Each compiler may take several GB.")
    if kernels > 2:  # the default allows for two
        draft.timeout = min(max(kernels * _SECONDS_A_KERNEL, _LEAST_TIMEOUT), _MOST_TIMEOUT)
        draft.explain("timeout", f"In seconds, so that only a hang fails. There are {kernels} .cu files.")
    return draft.torch is not None or weight > 10
