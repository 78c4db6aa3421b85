"""What a Rust crate or workspace needs, whether Cargo or maturin builds it."""

import os
import re
import shlex
from pathlib import Path

from packaging.specifiers import SpecifierSet

from cudamatrix.init import switches
from cudamatrix.init.draft import Draft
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

    is_workspace_only = "package" not in read_toml(manifest)
    features: list[str] = []
    crates = set(re.findall(r'^name = "(.+)"', read(manifest.with_name("Cargo.lock")), re.M))
    for path in filter(tree.is_main, tree.named("Cargo.toml")):
        if "target" in path.relative_to(tree.root).parts:  # Cargo's own output
            continue
        table = read_toml(path)
        crates.update(table.get("dependencies", {}), table.get("build-dependencies", {}))
        if path == manifest or is_workspace_only:
            features += table.get("features", {})
        script = path.parent / str(lookup(table, "package.build", "build.rs"))
        draft.code += re.sub(r"//.*", "", read(script))
        draft.code += "".join(f"{each}\n" for each in re.findall(r'path *= *"(\.\./.*?)"', read(path)))

    for crate, packages in providers("crates").items():
        if crate in crates:
            draft.packages += packages
    if "cmake" in crates:
        draft.cmakes = oldest_and_newest(SpecifierSet("<4"))[-1:]  # many crates wrap old CMake projects
    if crates & _KERNEL_BUILDERS or "CUDA_COMPUTE_CAP" in draft.code:
        draft.set_variable("CUDA_COMPUTE_CAP", switches.ARCHITECTURE, "Without it, the build asks a GPU.")
        draft.has_architecture_switch = True
    compiles = re.search(r"nvcc|\.cuda\(true\)|\.cu\"|" + "|".join(_KERNEL_BUILDERS), draft.code)
    draft.runs_nvcc |= bool(tree.kernels and compiles)
    if "nightly" in read(tree.root / "rust-toolchain.toml") + read(tree.root / "rust-toolchain"):
        draft.decisions.append(
            "The project asks for a nightly Rust, and Debian's is stable. Install it in `setup`."
        )
    return sorted(switches.cuda_switches(features), key=len)[:1]


SYSTEM = BuildSystem(40, ("Cargo.toml",), draft_cargo)
