"""What the rest of cudamatrix may ask of a kind of install. A kind overrides what it does differently."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Component, Platform
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.kinds.releases import look_up
from cudamatrix.kinds.request import Request
from cudamatrix.model.cell import Fidelity, Release, Toolkit
from cudamatrix.recipe import Install
from cudamatrix.versions import numbers

if TYPE_CHECKING:
    from cudamatrix.fetch.cuda_releases import Source


class Kind(ABC):
    name: str
    rank: int  # its place in reports
    title: str | None = None  # what its users call it
    manager: Literal["system", "conda", "pip"] | None = None  # with which its users add a component
    keys: tuple[str, ...] = ()  # those of a [toolkit.NAME] that it takes, other than `base` and `beside`
    fidelities: tuple[Fidelity, ...] = ("vendor",)
    complete = False  # the real install has every component, whether or not its user asked for it
    one_per_cell = False  # a second could not be installed beside it
    brings_compiler = False  # `gcc-N` means its own GCC, not the platform's

    def releases(self) -> list[str]:
        """Those of the catalogue that it comes in. With none, the kind is not written KIND-VERSION."""
        return []

    def sources(self, platform: Platform, fidelity: Fidelity, downloads: DownloadCache) -> list["Source"]:
        """The indexes that say which releases it comes in today. With none, only the catalogue does."""
        return []

    @property
    def has_sources(self) -> bool:
        return type(self).sources is not Kind.sources

    def look_up(
        self, wanted: str, platform: Platform, fidelity: Fidelity, downloads: DownloadCache
    ) -> Release:
        """What "latest" means, or a version that is not among `versions`."""
        if sources := self.sources(platform, fidelity, downloads):
            return look_up(downloads, wanted, sources)
        return Release(max(self.releases(), key=numbers))

    @cached_property
    def versions(self) -> dict[str, str]:
        """Each way to write a version ("12.8" and "12.8.1"), oldest first, with the release that it means."""
        known = tables.releases()

        def preference(release: str) -> tuple[bool, tuple[int, ...]]:
            return release in known and bool(known[release].runfile), numbers(release)

        meanings = {}
        for release in sorted(self.releases(), key=preference):  # so the last of a series is the one meant
            series = tables.series_of(release)
            meanings[release] = release
            meanings[series.name] = series.release or release
        return {version: meanings[version] for version in sorted(meanings, key=numbers)}

    @property
    def series(self) -> list[str]:
        return [version for version in self.versions if version.count(".") == 1]

    def versions_to_try(self, toolkit: Toolkit, fidelity: Fidelity) -> list[str]:
        """What a sweep puts in the toolkit's place: each release once, under its shortest name."""
        meant = {self.versions[series] for series in self.series}
        others = [release for release in self.releases() if release not in meant]
        return [*self.series, *others]

    def runs_on(self, platform: Platform) -> bool:
        return platform.system == "linux"

    def directory(self, toolkit: Toolkit) -> str | None:
        """The directory that the install has to itself, if there is one."""
        return toolkit.root

    def fidelity(self, toolkit: Toolkit, asked: Fidelity) -> Fidelity:
        return asked if asked in self.fidelities else self.fidelities[0]

    def obstacle(self, platform: Platform, toolkit: Toolkit, fidelity: Fidelity) -> str | None:
        """Why this toolkit cannot exist on a platform that the kind runs on."""
        return None

    def compiler_obstacle(self, toolkit: Toolkit, compiler: str) -> str | None:
        """Why the kind rules out a build's `compiler`, whatever the platform has."""
        return None

    def packages(self, component: Component, release: str, platform: Platform) -> list[str]:
        """What to ask its `manager` for."""
        return []

    @abstractmethod
    def install(self, request: Request) -> Install:
        """The recipe: its root, its layout, and the steps that make it."""
