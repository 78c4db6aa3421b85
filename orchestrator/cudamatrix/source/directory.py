"""A directory as it is now, uncommitted work included."""

from pathlib import Path

from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.errors import InputError
from cudamatrix.source import dates, store
from cudamatrix.source.listing import Source, scan
from cudamatrix.source.selection import Selection
from cudamatrix.source.walk import WorkingTree


def copy(root: Path, selection: Selection, downloads: DownloadCache) -> Source:
    if not root.is_dir():
        raise InputError(f"there is no directory {root}", "A path is relative to the matrix file.")
    try:
        found = WorkingTree(root, selection, downloads)
        with store.copies(downloads, ("directory", root, selection.patterns)) as copies:
            files = scan(root, found.names, downloads, copies)
    except PermissionError as error:
        advice = "Allow that, or name it in .gitignore."
        raise InputError(f"{error.filename} cannot be read", advice) from None

    # After the scan, so that a file which is saved meanwhile is not taken for an unchanged one.
    date_of = {name: dates.of_untracked(name) for name in found.untracked}
    for repository in found.repositories:
        repository.read_changes()
        for name in repository.changes:
            date_of.setdefault(repository.base + name, dates.EDITED)
    files = files.dated(lambda name: date_of.get(name, dates.TRACKED))
    return Source(files, found.repositories, None, found.dropped_binaries, found.empty_submodules)
