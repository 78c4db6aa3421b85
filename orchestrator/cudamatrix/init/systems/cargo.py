"""What a Rust crate or workspace needs, whether Cargo or maturin builds it."""

import glob
import os
import re
import shlex
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from cudamatrix.init import switches
from cudamatrix.init.draft import Draft
from cudamatrix.init.instructions import instructions
from cudamatrix.init.libraries import providers
from cudamatrix.init.systems import BuildSystem
from cudamatrix.init.systems.cmake import oldest_and_newest
from cudamatrix.init.tree import Tree, lookup, read, read_toml

_KERNEL_BUILDERS = {"bindgen_cuda", "cudaforge"}  # they run nvcc, for the GPU that nvidia-smi reports


def draft_cargo(tree: Tree) -> Draft:
    manifest = tree.root / "Cargo.toml"
    name = lookup(read_toml(manifest), "package.name", tree.root.name)
    draft = Draft(str(name), "Cargo", builds_auxiliary=False)
    command = ["cargo", "build", "--offline"]
    if any("--release" in each.arguments for each in instructions(tree, "cargo")):
        command.append("--release")
    if features := study_cargo(tree, draft, manifest):
        command += ["--features", ",".join(features)]
    draft.run = [shlex.join(command)]
    draft.check = shlex.join(["cargo", "test", *command[2:]])
    return draft


def study_cargo(tree: Tree, draft: Draft, manifest: Path) -> list[str]:
    """Returns the features that turn CUDA on."""
    # Debian 12's plain rustc is 1.63, which few crates still accept.
    draft.packages += ["rustc-web", "cargo-web"]
    fetch = ["cargo", "fetch"]
    if manifest.parent != tree.root:
        fetch += ["--manifest-path", Path(os.path.relpath(manifest, tree.root)).as_posix()]
    draft.setup.append(shlex.join(fetch))

    manifest = Path(os.path.realpath(manifest))
    workspace = _workspace_of(manifest)
    if tree.root not in workspace.parents:
        draft.source = Path(os.path.relpath(workspace.parent, tree.root)).as_posix()
        draft.explain("source", "The crate is a member of the workspace there.")
    crates = set(re.findall(r'^name = "(.+)"', read(workspace.with_name("Cargo.lock")), re.M))
    manifests = _local_crates(manifest, workspace)
    for path, table in manifests.items():
        crates.update(_dependencies(table))
        script = path.parent / str(lookup(table, "package.build", "build.rs"))
        draft.code += re.sub(r"//.*", "", read(script))
        draft.code += "".join(f"{each}\n" for each in re.findall(r'path *= *"(\.\./.*?)"', read(path)))

    for crate, packages in providers("crates").items():
        if crate in crates:
            draft.packages += packages
    if "cmake" in crates:
        draft.cmakes = oldest_and_newest(SpecifierSet("<4"))[-1:]  # many crates wrap old CMake projects
    if crates & _KERNEL_BUILDERS or "CUDA_COMPUTE_CAP" in draft.code:
        draft.set_variable("CUDA_COMPUTE_CAP", switches.ARCHITECTURE, "It stands for the user's GPU.")
        draft.is_told_architecture = True
    compiles = re.search(r"nvcc|\.cuda\(true\)|\.cu\"|" + "|".join(_KERNEL_BUILDERS), draft.code)
    draft.runs_nvcc |= bool(compiles) and any(Tree(path.parent).kernels for path in [workspace, *manifests])
    if "nightly" in read(tree.root / "rust-toolchain.toml") + read(tree.root / "rust-toolchain"):
        draft.decisions.append(
            "The project asks for a nightly Rust, and Debian's is stable. Install it in `setup`."
        )
    return _cuda_features(manifests)


def _workspace_of(manifest: Path) -> Path:
    """The manifest of the crate's workspace, or else its own."""
    for directory in manifest.parents:
        candidate = directory / "Cargo.toml"
        table = read_toml(candidate)
        if "workspace" in table:
            is_part = candidate == manifest or manifest in _local_crates(candidate, candidate)
            return candidate if is_part else manifest
    return manifest


def _local_crates(manifest: Path, workspace: Path) -> dict[Path, dict[str, Any]]:
    """The manifests that building this one reaches, through members and path dependencies. Its own first."""
    inherited = lookup(read_toml(workspace), "workspace.dependencies", {})
    tables: dict[Path, dict[str, Any]] = {}
    pending = [manifest.parent]
    while pending:
        path = Path(os.path.realpath(pending.pop(0)), "Cargo.toml")
        if path in tables:
            continue
        table = tables[path] = read_toml(path)
        for pattern in lookup(table, "workspace.members", []):
            pending += [path.parent / each for each in sorted(glob.glob(pattern, root_dir=path.parent))]
        for name, entry in _dependencies(table).items():
            base = path.parent
            if isinstance(entry, dict) and entry.get("workspace"):
                base, entry = workspace.parent, inherited.get(name)
            if isinstance(entry, dict) and "path" in entry:
                pending.append(base / entry["path"])
    return tables


def _dependencies(table: dict[str, Any]) -> dict[str, Any]:
    dependencies: dict[str, Any] = {}
    for section in (table, *table.get("target", {}).values()):
        dependencies |= section.get("dependencies", {}) | section.get("build-dependencies", {})
    return dependencies


def _cuda_features(manifests: dict[Path, dict[str, Any]]) -> list[str]:
    """The crate's own, or else that of a member or a direct dependency."""
    top, *others = manifests.values()
    for table in (top, *others):
        name = lookup(table, "package.name")
        for feature in sorted(switches.cuda_switches(table.get("features", {})), key=len):
            if table is top or "package" not in top:
                return [feature]
            if name in _dependencies(top):
                return [f"{name}/{feature}"]
    return []


SYSTEM = BuildSystem(40, ("Cargo.toml",), draft_cargo, programs=("cargo",))
