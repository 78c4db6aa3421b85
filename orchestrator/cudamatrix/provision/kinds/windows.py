"""`windows`: the files of NVIDIA's Windows wheels, placed as its Windows installer places them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from cudamatrix.model.recipe import Install, Step, Tree
from cudamatrix.model.tarball import Entry
from cudamatrix.provision import wheels, wine
from cudamatrix.provision.assembly import pieces
from cudamatrix.provision.kinds.request import Request


def install(request: Request) -> Install:
    toolkit, platform, depot = request.toolkit, request.platform, request.depot
    root = f"{wine.DRIVE}/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v{toolkit.series}"
    pins = request.wheel_pins

    def placed(paths: Sequence[Path]) -> Iterator[Entry]:
        with depot.scratch() as scratch:
            for path in paths:
                wheels.unpack(path, scratch / path.name)
                for piece in pieces.of_wheel(scratch / path.name):
                    yield replace(piece, name=f"{root}/{_place(piece.name, cupti='cupti' in path.name)}")

    step = Step(
        f"assemble windows-{request.release}",
        pins,
        lambda: placed([wheels.fetch(depot, pin, platform.wheel_tag) for pin in pins]),
    )
    spelt = platform.spell(root)
    env = (
        {"CUDA_PATH": spelt, f"CUDA_PATH_V{toolkit.series.replace('.', '_')}": spelt} if request.first else {}
    )
    return Install(
        toolkit.name,
        "windows",
        request.release,
        "assembled",
        root,
        f"{root}/lib/x64",
        (root,),
        (Tree(step, (root,)),),
        env=env,
    )


def _place(name: str, *, cupti: bool) -> str:
    if cupti:
        return "extras/CUPTI/" + re.sub(r"^(bin|lib)(/x86_64|/x64)?/", "lib64/", name)
    return name.replace("bin/x86_64/", "bin/x64/")
