"""What an axis's module provides, and what it is given."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Platform
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.axes import ABSENT, Axis
from cudamatrix.model.cell import Cell, Toolkit
from cudamatrix.recipe import Recipe

Obstacle = Callable[[str, Cell, Toolkit], str | None]  # why that value cannot exist there


@dataclass(frozen=True)
class MachineRequest:
    """All that a cell asks of its machine. Cells that ask the same share a recipe."""

    platform: Platform  # an image is taken for some Linux of the engine's CPU
    toolkit: Toolkit
    components: tuple[str, ...]  # those that the build names
    values: Mapping[str, str | None]  # of each axis; None for "-"
    driver_stub: bool
    downloads: DownloadCache
    notes: tuple[str, ...] = ()  # what `settle` has to say

    def cache_bust(self, subject: object, *, private: bool = False) -> str:
        """For a step that fetches without a pin, what CACHEBUST is in a Dockerfile. --refresh renews it.

        It is empty until then, so that all users of an engine share the step's work. A private one is new in
        an empty cache too: a nightly run that starts with one must see today's packages.
        """
        is_new = private or self.downloads.refresh
        return self.downloads.pinned(("cache bust", subject), lambda: os.urandom(8).hex() if is_new else "")


@dataclass(frozen=True)
class SweepRequest:
    """The cell that `sweep` starts from."""

    platform: Platform
    toolkit: Toolkit
    values: Mapping[str, str | None]
    downloads: DownloadCache
    nightlies: bool = False  # each dated nightly too, since the user has named one


@dataclass(frozen=True, kw_only=True)
class MachineAxis(Axis):
    description: str  # one sentence, for the schema
    rank: int  # its place among a recipe's layers: what most cells share comes first
    add: Callable[[Recipe, MachineRequest], Recipe]  # called for every cell, with a value or without
    obstacle: Obstacle | None = None
    # Puts a version in place of a word, where kinds and other axes read the value. It comes before any `add`.
    settle: Callable[[MachineRequest], MachineRequest] | None = None
    # What `sweep` tries, oldest first. Without it, the matrix's values.
    releases: Callable[[SweepRequest], Sequence[str]] | None = None
    default: str = ABSENT  # for a cell that does not have the axis
    takes_string: bool = False  # a build may give one value in place of a list, which then is in no id


def not_on_windows(reason: str) -> Obstacle:
    """The reason may hold {platform}."""

    def obstacle(value: str, cell: Cell, toolkit: Toolkit) -> str | None:
        is_windows = tables.platform_of(cell.platform).system == "windows"
        return reason.format(platform=cell.platform) if is_windows else None

    return obstacle
