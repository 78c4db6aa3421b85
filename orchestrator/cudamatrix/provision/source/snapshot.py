"""A build's source at one moment: the digest that results are cached under, and the files to send."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from cudamatrix.model.digest import digest
from cudamatrix.model.errors import BadInput
from cudamatrix.model.matrix import Build, GitSource, Matrix, SdistSource
from cudamatrix.model.tarball import Entry
from cudamatrix.provision.depot import Depot
from cudamatrix.provision.source import git, walk
from cudamatrix.provision.source.checkout import checkout
from cudamatrix.provision.source.git import Described
from cudamatrix.provision.source.listing import Listing, scan
from cudamatrix.provision.source.sdist import unpacked

_VERSIONED_BY_GIT = re.compile(
    rb"setuptools[-_.]scm|hatch[-_]vcs|use_scm_version|versioneer|versioningit", re.I
)

Keep = Callable[[str], bool]


@dataclass(frozen=True)
class Snapshot:
    digest: str
    _tree: Listing
    _describe: Callable[[], Described | None]  # it costs several runs of git, and a rerun seldom asks

    @property
    def described(self) -> Described | None:
        """What a repository in the cell must say of itself; None when there should be no repository."""
        return self._describe()

    def entries(self) -> Iterator[Entry]:
        """Parents come first. Raises Infrastructure if a file has changed since it was digested."""
        return self._tree.entries()


def snapshot(build: Build, matrix: Matrix, depot: Depot, leave_out: Sequence[Path]) -> Snapshot:
    try:
        keep = GitIgnoreSpec.from_lines(build.files).match_file if build.files else lambda name: True
    except ValueError as error:
        raise BadInput(f"{_where(build, matrix, 'files')}: {error}", "Write them as in .gitignore.") from None
    try:
        tree, commit, describe = _read(build, matrix, depot, leave_out, keep)
    except BadInput as error:
        raise BadInput(f"{_where(build, matrix, 'source')}: {error.message}", error.advice) from None
    if build.files and not tree.members:
        raise BadInput(
            f"{_where(build, matrix, 'files')}: nothing in the source matches",
            "The patterns are relative to `source`, and written as in .gitignore.",
        )
    if not _has_folder(tree, build.workdir):
        raise BadInput(
            f"{_where(build, matrix, 'workdir')}: the source has no folder {build.workdir!r}",
            "It is relative to `source`, and must not be left out by .gitignore or `files`.",
        )
    described = describe() if _is_versioned(tree.root, build.workdir) else None
    return Snapshot(digest(tree.digest(), commit, described), tree, describe)


def _read(
    build: Build, matrix: Matrix, depot: Depot, leave_out: Sequence[Path], keep: Keep
) -> tuple[Listing, str | None, Callable[[], Described | None]]:
    """The files, the commit of a git ref, and how to describe them."""
    if isinstance(build.source, SdistSource):
        return _narrowed(unpacked(build.source.sdist, matrix.folder, depot), keep), None, lambda: None
    if isinstance(build.source, GitSource):
        found = checkout(build.source, matrix.folder, depot)
        return _narrowed(found.tree, keep), found.commit, lambda: found.described
    root = Path(os.path.realpath(matrix.folder / os.path.expanduser(build.source)))
    if not root.is_dir():
        raise BadInput(f"there is no folder {root}", "A path is relative to the matrix file.")
    left_out = {os.path.realpath(path) for path in (matrix.path, depot.folder, *leave_out)} - {str(root)}
    try:
        tree = scan(
            root, filter(keep, walk.working_files(root, left_out, depot.progress)), depot, build.files
        )
    except PermissionError as error:
        raise BadInput(f"{error.filename} cannot be read", "Allow that, or name it in .gitignore.") from None

    def belongs(path: Path) -> bool:
        inside = path.is_relative_to(root) and keep(path.relative_to(root).as_posix())
        return inside and not any(
            path.is_relative_to(each) for each in left_out if not root.is_relative_to(each)
        )

    return tree, None, cache(lambda: _describe_folder(root, build.workdir, belongs))


def _narrowed(tree: Listing, keep: Keep) -> Listing:
    return Listing(tree.root, tuple(member for member in tree.members if keep(member.name)))


def _describe_folder(root: Path, workdir: str, belongs: Callable[[Path], bool]) -> Described | None:
    top = git.top_of(root)
    if top is None or not (top == root or _is_versioned(root, workdir)):
        return None
    try:
        dirty = any(belongs(top / name) for name in git.changed_paths(top))
    except git.GitFailed:
        return None
    head = git.commit_of(top, "HEAD")
    return git.describe(top, head, dirty=dirty) if head else Described(None, 0, dirty)


def _is_versioned(root: Path, workdir: str) -> bool:
    names = ("pyproject.toml", "setup.py", "setup.cfg")
    files = {folder / name for folder in (root, root / workdir) for name in names}
    return any(file.is_file() and _VERSIONED_BY_GIT.search(file.read_bytes()) for file in files)


def _has_folder(tree: Listing, workdir: str) -> bool:
    name = os.path.relpath(os.path.realpath(tree.root / workdir), os.path.realpath(tree.root))
    return name == "." or any(
        each.name.startswith(f"{name}/") or (each.name == name and stat.S_ISDIR(each.mode))
        for each in tree.members
    )


def _where(build: Build, matrix: Matrix, key: str) -> str:
    name = next((name for name, each in matrix.tables.build.items() if each == build), "*")
    return f"{matrix.path}: build.{name}.{key}"
