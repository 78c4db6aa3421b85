"""Places the pieces of a Linux toolkit by a row of catalogue/layouts.toml."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import Template

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Layout
from cudamatrix.kinds.assembly import pieces
from cudamatrix.kinds.assembly.placeholders import NOT_ASSEMBLED, placeholder
from cudamatrix.kinds.assembly.toolkit import COMPONENT
from cudamatrix.shipped import IMAGES
from cudamatrix.tarball import Entry
from cudamatrix.versions import numbers

# Wheels have no .pc files, so trees made from them get these.
_PKGCONFIG = {"cudart": "CUDA Runtime Library", "nvrtc": "A runtime compilation library for CUDA C++"}


@dataclass(frozen=True)
class Directories:
    """Where the headers and libraries of some components go. Their programs keep their place under `root`."""

    root: str
    include: str
    lib: str

    def entries(self, by_component: pieces.ByComponent) -> Iterator[Entry]:
        places = {"include": self.include, "lib": self.lib}
        for named in by_component.values():
            for name, piece in named.items():
                top, _, rest = name.partition("/")
                if top != "pkgconfig":
                    yield replace(piece, name=f"{self.root}/{places.get(top, top)}/{rest}")


@dataclass(frozen=True)
class Placement:
    layout: Layout
    release: str
    arch: str  # as NVIDIA names it
    root: str
    system: str = ""  # stands for "/"
    usual_root: bool = True
    pc_template: str = field(default_factory=lambda: (IMAGES / "library.pc").read_text("utf-8"))

    @property
    def directories(self) -> tuple[str, str]:
        return self.root, self.system

    @property
    def target(self) -> str:
        return f"targets/{self.arch}-linux"

    def entries(self, by_component: pieces.ByComponent) -> Iterator[Entry]:
        yield from self.files(by_component)
        if "nvcc" in by_component:
            yield from self._debuggers_and_profilers()
        if "cupti" in by_component:
            yield from (Entry(f"{self.root}/{directory}") for directory in self.layout.directories)
        if self.layout.version_file:
            versions = {"cuda": {"name": "CUDA SDK", "version": self.release}}
            yield _text(f"{self.root}/version.json", json.dumps(versions, indent=3, separators=(",", " : ")))
        if self.layout.pkgconfig:
            yield from self._pkgconfig(by_component, self.layout.pkgconfig)
        yield from self._loader(by_component)
        if self.usual_root:
            for name, link in self.layout.links.items():
                yield Entry(self.system + self._filled(name), link=self._filled(link))

    def files(self, by_component: pieces.ByComponent) -> Iterator[Entry]:
        """The programs, headers and libraries, and the links to their directories."""
        has_headers = False
        for component, named in by_component.items():
            has_headers |= any(name.startswith("include/") for name in named)
            yield from self._directories(component, self.root).entries({component: named})
        if has_headers:
            yield Entry(f"{self.root}/include", link=f"{self.target}/include")
        yield Entry(f"{self.root}/lib64", link=f"{self.target}/lib")

    def home_of(self, component: str) -> tuple[str, Directories]:
        return self.root, self._directories(component, COMPONENT)

    def _directories(self, component: str, root: str) -> Directories:
        if component in ("cupti", "cupti-static"):
            return Directories(root, *(self._filled(self.layout.cupti[top]) for top in ("include", "lib")))
        return Directories(root, f"{self.target}/include", f"{self.target}/lib")

    def _debuggers_and_profilers(self) -> Iterator[Entry]:
        for name, until in tables.rows("absent")["programs"].items():
            if not until or numbers(self.release) < numbers(until):
                yield placeholder(f"{self.root}/bin/{name}", NOT_ASSEMBLED, self.arch)

    def _pkgconfig(self, by_component: pieces.ByComponent, template: str) -> Iterator[Entry]:
        series = self._filled("{major}.{minor}")
        texts = {}
        for component, named in by_component.items():
            if component in _PKGCONFIG:
                texts[f"{component}-{series}.pc"] = Template(self.pc_template).safe_substitute(
                    LIBRARY=component, DESCRIPTION=_PKGCONFIG[component], SERIES=series, ARCH=self.arch
                )
            for name, piece in named.items():
                if name.startswith("pkgconfig/") and isinstance(piece.content, Path):
                    texts[name.removeprefix("pkgconfig/")] = piece.content.read_text("utf-8")

        directory = self._filled(template) if template.startswith("{root}") else self.system + template
        root = self.root.replace(" ", "\\ ")
        for name, text in texts.items():
            rooted = re.sub(r"(?m)^cudaroot=.*", lambda _: f"cudaroot={root}", text.rstrip())
            yield _text(f"{directory}/{name}", rooted)

    def _loader(self, components: Iterable[str]) -> Iterator[Entry]:
        roots = dict(self.layout.loader)
        for component in components:
            roots.update(self.layout.component_loader.get(component, {}))
        for name, template in roots.items():
            root = self._filled(template) if self.usual_root else self.root
            yield _text(f"{self.system}/etc/ld.so.conf.d/{self._filled(name)}", f"{root}/{self.target}/lib")

    def _filled(self, template: str) -> str:
        major, minor = self.release.split(".")[:2]
        rank = 1000 - int(major)  # so that the loader reads a newer toolkit's file first
        return template.format(root=self.root, target=self.target, major=major, minor=minor, rank=rank)


def _text(name: str, text: str) -> Entry:
    return Entry(name, f"{text}\n".encode(), mode=0o644)
