"""`hpc-sdk`: the CUDA of the NVIDIA HPC SDK, whose math libraries are not under the toolkit's root."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Platform
from cudamatrix.kinds import components
from cudamatrix.kinds.assembly import pieces, separate, sources
from cudamatrix.kinds.assembly.layout import Directories, Placement
from cudamatrix.kinds.assembly.placeholders import NOT_ASSEMBLED, placeholder
from cudamatrix.kinds.assembly.toolkit import COMPONENT, assemble
from cudamatrix.kinds.protocol import Kind
from cudamatrix.kinds.request import Request
from cudamatrix.model.cell import LATEST, Fidelity, Toolkit
from cudamatrix.recipe import Install
from cudamatrix.shipped import IMAGES
from cudamatrix.tarball import Entry

_COMPILERS = ("nvc", "nvc++", "nvfortran")
_NCCL = "nccl"  # the SDK bundles it, in comm_libs


@dataclass(frozen=True)
class Sdk:
    directory: str
    series: str
    cuda: Placement
    math_libs: Sequence[str]  # components
    links: Mapping[str, Sequence[str]]
    nvcc: str  # the text of compilers/bin/nvcc

    @property
    def math(self) -> Placement:
        return replace(self.cuda, root=f"{self.directory}/math_libs/{self.series}")

    @property
    def nccl(self) -> str:
        return f"{self.directory}/comm_libs/{self.series}/nccl"

    @property
    def roots(self) -> tuple[str, ...]:
        """Each is a volume of its own, for components to be laid over."""
        return self.cuda.root, self.math.root, self.nccl

    def home_of(self, component: str) -> tuple[str, Directories]:
        if component == _NCCL:
            return self.nccl, Directories(COMPONENT, "include", "lib")
        return (self.math if component in self.math_libs else self.cuda).home_of(component)

    def entries(self, by_component: pieces.ByComponent) -> Iterator[Entry]:
        yield from map(Entry, self.roots)
        toolkit = dict(by_component)
        math = {name: toolkit.pop(name) for name in self.math_libs if name in toolkit}
        yield from Directories(self.nccl, "include", "lib").entries({_NCCL: toolkit.pop(_NCCL, {})})
        yield from self.cuda.entries(toolkit)
        yield from self.math.files(math)
        for parent, names in self.links.items():
            for name in names:
                yield Entry(f"{self.directory}/{parent}/{name}", link=f"{self.series}/{name}")
        if "nvcc" in toolkit:
            script = self.nvcc.replace("@SDK@", self.directory).replace("@SERIES@", self.series)
            yield Entry(f"{self.directory}/compilers/bin/nvcc", script.encode())
            for name in _COMPILERS:
                yield placeholder(f"{self.directory}/compilers/bin/{name}", NOT_ASSEMBLED, self.cuda.arch)


class HpcSdk(Kind):
    name = "hpc-sdk"
    rank = 55
    keys = ("without",)
    fidelities = ("assembled",)
    complete = True

    def releases(self) -> list[str]:
        return list(tables.rows(self.name)["sdk"])

    def versions_to_try(self, toolkit: Toolkit, fidelity: Fidelity) -> list[str]:
        return sources.tried(self.series)

    def runs_on(self, platform: Platform) -> bool:
        return platform.system == "linux" and platform.arch == "x86_64"

    def directory(self, toolkit: Toolkit) -> str:
        return f"/opt/nvidia/hpc_sdk/Linux_x86_64/{tables.rows(self.name)['sdk'][toolkit.release]}"

    def install(self, request: Request) -> Install:
        apart = [row for row in request.separate if row.name != _NCCL]
        rows = [*request.whole, *(row for row in components.allowed(request.toolkit) if row.name == _NCCL)]
        sdk = self._sdk(request)
        parts = sources.choose(request, rows, sources.for_linux)
        made = assemble(request, parts, sdk, (sdk.directory, *sdk.roots), sdk.home_of)
        made = sources.with_stand_ins(made, request, parts)
        if request.toolkit.name.endswith(LATEST):
            note = f"No index lists the SDK's releases, so {LATEST} is the newest that cudamatrix knows."
            made = replace(made, notes=(*made.notes, note))
        return replace(
            made,
            root=sdk.cuda.root,
            lib=f"{sdk.cuda.root}/lib64",
            layers=separate.layers(request, apart),
            components=(*made.components, *components.names(apart)),
        )

    def _sdk(self, request: Request) -> Sdk:
        data = tables.rows(self.name)
        directory, series = self.directory(request.toolkit), request.toolkit.series
        layout = tables.layouts()[self.name]
        cuda = Placement(layout, request.release, request.platform.nvidia_arch, f"{directory}/cuda/{series}")
        math_libs = []
        for row in tables.components().values():
            if (row.part_of or row.name) in data["math_libs"]:
                math_libs.append(row.name)
        nvcc = (IMAGES / "hpc-sdk-nvcc.sh").read_text("utf-8")
        return Sdk(directory, series, cuda, math_libs, data["links"], nvcc)


KIND = HpcSdk()
