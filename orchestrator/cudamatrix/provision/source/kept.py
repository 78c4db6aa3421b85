"""Checkouts and unpacked sdists, kept in the depot and made again if anything in them has changed."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cudamatrix.model.digest import digest
from cudamatrix.provision.depot import Depot
from cudamatrix.provision.source import walk
from cudamatrix.provision.source.listing import Listing, scan


def kept(depot: Depot, key: object, make: Callable[[Path], tuple[Path, Any]]) -> tuple[Listing, Any]:
    """`make` works in an empty folder, and gives the tree's root with a JSON value to keep beside it."""
    root = depot.folder / "sources" / digest(key)
    with depot.locked(root):
        record = depot.read(root.with_suffix(".json"))
        if record and root.is_dir():
            tree = scan(root, walk.everything(root), depot)
            if tree.digest() == record["digest"]:
                return tree, record["value"]
        with depot.scratch() as scratch:
            try:
                (scratch / "new").mkdir()
                made, value = make(scratch / "new")
                root.parent.mkdir(exist_ok=True)
                if os.path.lexists(root):
                    root.rename(scratch / "old")
                made.rename(root)
            except OSError as error:
                raise depot.write_failure(error) from error
        tree = scan(root, walk.everything(root), depot)
        depot.write(root.with_suffix(".json"), {"digest": tree.digest(), "value": value})
        return tree, value
