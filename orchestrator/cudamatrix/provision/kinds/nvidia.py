"""`package` and `runfile`: one volume for the toolkit's root, and one for the few files outside it."""

from __future__ import annotations

from cudamatrix.model.digest import digest
from cudamatrix.model.recipe import Install, Tree
from cudamatrix.provision import platforms, vendor
from cudamatrix.provision.assembly import assemble
from cudamatrix.provision.kinds.request import Request


def install(request: Request) -> Install:
    toolkit = request.toolkit
    root = toolkit.folder
    system = f"/cudamatrix/system/{digest(root)[:8]}"
    if request.fidelity == "assembled":
        tree = Tree(assemble.step(request, root, system), (root, system))
    elif toolkit.kind == "package":
        tree = Tree(vendor.packages(request, root, system), (root, system), request.platform.name)
    else:
        # One install of a runfile, some 7 GB, serves every platform of that CPU.
        tree = Tree(
            vendor.runfile(request, root, system),
            (root, system),
            platforms.native(request.platform.arch).name,
        )
    named = toolkit.root or "/usr/local/cuda"
    return Install(
        toolkit.name,
        toolkit.kind,
        request.release,
        request.fidelity,
        named,
        f"{named}/lib64",
        (root,),
        (tree,),
        system=system,
    )
