"""A build's source at one moment: the keys that results are cached under, and the files to send."""

import hashlib
import os
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cudamatrix.digest import digest
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.errors import InputError
from cudamatrix.model.matrix import Build, GitSource, Matrix, SdistSource
from cudamatrix.source import dates, directory, gitdir, omissions
from cudamatrix.source.checkout import checkout
from cudamatrix.source.listing import DIRECTORY, FILE, LINK, PROGRAM, Listing, Member, Source
from cudamatrix.source.sdist import unpacked
from cudamatrix.source.selection import Selection
from cudamatrix.tarball import Entry

_MANY_FILES, _MANY_BYTES = 2000, 200 * 10**6
_MOST_LINKS = 40  # in one chain, as Linux has it


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Nothing in it changes when the source is edited later."""

    digest: str  # of the files' names and content, and a git ref's commit: the same on any machine
    files_key: str  # of all that a cell can see without reading a file dated `dates.HISTORY`
    cache_key: str  # of all that a cell can see
    untracked: Collection[str]  # regular files
    omitted: Mapping[str, omissions.Omission]  # what was left out and could explain a failure
    _tree: Listing = field(repr=False)

    @property
    def size(self) -> int:
        return sum(member.size for member in self._tree.members)

    def size_of(self, names: Collection[str]) -> int:
        return sum(member.size for member in map(self._tree.find, names) if member)

    @property
    def is_large(self) -> bool:
        """Whether a copy for each cell takes longer than mounting it copy-on-write."""
        return len(self._tree.members) >= _MANY_FILES or self.size >= _MANY_BYTES

    def manifest(self) -> dict[str, str]:
        """For each file, link and directory, a string that changes with its content, kind, mode or date."""
        return self._tree.manifest()

    def entries(self, names: Collection[str] | None = None) -> Iterator[Entry]:
        """All, or those of `names`, each after the directories that hold it."""
        return self._tree.entries(names)

    def read(self, name: str) -> bytes | None:
        member = self._tree.find(posixpath.normpath(name))
        for _ in range(_MOST_LINKS):
            if member and member.mode == LINK:
                member = self._tree.find(omissions.link_destination(member.name, member.content))
        if member is None or member.mode in (LINK, DIRECTORY):
            return None
        content = self._tree.content_of(member)
        return content if isinstance(content, bytes) else content.read_bytes()

    def regular_files(self) -> list[str]:
        return [member.name for member in self._tree.members if member.mode in (FILE, PROGRAM)]

    def with_files(self, files: Mapping[str, bytes]) -> "Snapshot":
        """As if these had been saved in the source, and not committed."""
        members = {member.name: member for member in self._tree.members}
        for name, content in files.items():
            mode = members[name].mode if name in members else FILE
            members[name] = Member(
                name, mode, hashlib.sha256(content).hexdigest(), len(content), dates.EDITED
            )
        edited = [members[name] for name in sorted(files)]
        generated = {**self._tree.generated, **files}
        return replace(
            self,
            digest=digest(self.digest, edited),
            files_key=digest(self.files_key, edited),
            cache_key=digest(self.cache_key, edited),
            untracked=frozenset(self.untracked).difference(files),
            _tree=replace(self._tree, members=tuple(sorted(members.values())), generated=generated),
        )

    def explain(self, log: str) -> list[str]:
        """The sentences of `omitted` whose file a failure's log names."""
        return omissions.named_in(log, self.omitted)


def snapshot(build: Build, matrix: Matrix, downloads: DownloadCache, leave_out: Sequence[Path]) -> Snapshot:
    def mistake(key: str, message: str, advice: str) -> InputError:
        name = next((name for name, each in matrix.tables.build.items() if each == build), "*")
        return InputError(f"{matrix.path}: build.{name}.{key}: {message}", advice)

    try:
        selection = Selection(build.files)
    except ValueError as error:
        raise mistake("files", str(error), "Write them as in .gitignore.") from None
    try:
        source = _take(build, matrix, downloads, leave_out, selection)
    except InputError as error:
        raise mistake("source", error.message, error.advice) from None
    files = source.files
    if build.files and not files.members:
        advice = "The patterns are relative to `source`, and written as in .gitignore."
        raise mistake("files", "nothing in the source matches", advice)
    workdir = os.path.relpath(os.path.realpath(files.root / build.workdir), os.path.realpath(files.root))
    if not files.has_directory(workdir):
        advice = "It is relative to `source`, and must not be left out by .gitignore or `files`."
        raise mistake("workdir", f"the source has no directory {build.workdir!r}", advice)
    return _with_git(source, selection, downloads)


def _take(
    build: Build, matrix: Matrix, downloads: DownloadCache, leave_out: Sequence[Path], selection: Selection
) -> Source:
    if isinstance(build.source, SdistSource):
        whole = Source(unpacked(build.source.sdist, matrix.directory, downloads))
    elif isinstance(build.source, GitSource):
        whole = checkout(build.source, matrix.directory, downloads)
    else:
        root = Path(os.path.realpath(matrix.directory / os.path.expanduser(build.source)))
        selection.leave_out([matrix.path, downloads.directory, *leave_out], root)
        return directory.copy(root, selection, downloads)
    selected = tuple(member for member in whole.files.members if selection.matches(member.name))
    return replace(whole, files=replace(whole.files, members=selected))


def _with_git(source: Source, selection: Selection, downloads: DownloadCache) -> Snapshot:
    files = source.files
    repositories = []
    for repository in source.repositories:
        name = repository.base[:-1] or "."
        if files.has_directory(name) or selection.matches(name):
            repositories.append(repository)
    tree = gitdir.added_to(files, repositories, selection, downloads)

    contents = files.digest()
    file_dates = hashlib.sha256(repr([member.date for member in files.members]).encode()).hexdigest()
    own_files = sorted(selection.own.intersection(tree.generated))
    files_key = digest(contents, file_dates, sorted(each.base for each in repositories), own_files)
    cache_key = digest(files_key, [tree.find(name) for name in sorted(tree.generated)])
    regular = (member for member in files.members if member.mode in (FILE, PROGRAM))
    untracked = frozenset(member.name for member in regular if member.date in dates.WATCHED)
    omitted = _omitted(source, selection)
    return Snapshot(digest(contents, source.commit), files_key, cache_key, untracked, omitted, tree)


def _omitted(source: Source, selection: Selection) -> dict[str, omissions.Omission]:
    members = source.files.members
    links = {member.name: member.content for member in members if member.mode == LINK}
    dropped = list(filter(selection.matches, source.dropped_binaries))
    prebuilt = omissions.without_sources(dropped, (member.name for member in members))
    return omissions.describe(links, prebuilt, source.empty_submodules)
