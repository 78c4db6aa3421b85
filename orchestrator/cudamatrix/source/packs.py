"""A repository's objects as packs for a cell: its commits and tags, recent trees, and one commit's files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from cudamatrix.code import code_digest
from cudamatrix.digest import digest
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.source import index, store
from cudamatrix.source.git import git
from cudamatrix.source.repository import Repository

# Without deltas, and compressed anew, the same objects give the same bytes however they are stored.
_REPRODUCIBLE = ("--window=0", "--no-reuse-object", "--threads=1", "--compression=1", "--index-version=2")
_OBJECTS_IN_A_PACK = 1024  # on average
_RECENT_COMMITS = 1000  # as far back as `git log -- FILE` can look


class Pack(NamedTuple):
    key: str  # of its objects
    data: str  # the hashes of its .pack and its .idx
    lookup: str


class Group(NamedTuple):
    """The packs that answer one question."""

    packs: list[Pack]
    replacements: dict[str, str]  # for `git replace`: trees of only the source, by the commits' own trees


class Packer:
    """Walks no commit and makes no pack that the last snapshot of the source had."""

    def __init__(self, repository: Repository, copies: store.Copies, scratch: Path, record: Any) -> None:
        self.directory = copies.directory
        self.groups: dict[str, Group] = {}  # the next snapshot's `record`
        self._repository = repository
        self._copies = copies
        self._scratch = scratch
        self._last: dict[str, Group] = {}
        for key, (packs, replacements) in record.items():
            self._last[key] = Group([Pack(*pack) for pack in packs], replacements)
        self._known = {pack.key: pack for group in self._last.values() for pack in group.packs}

    def add_history(self, commits: Sequence[str], tags: Sequence[str]) -> None:
        """Commits and tags, with no tree."""
        self._add((commits, tags, self._repository.shallow), lambda: self._history(commits, tags))

    def add_recent_trees(self, commit: str) -> None:
        """With no blob. Even `git show --no-patch` compares a commit's tree with its parent's."""
        question = ("trees", commit, self._repository.shallow, self._repository.promised)
        self._add(question, lambda: self._recent_trees(commit))

    def add_files(self, commit: str, keeps: Callable[[index.Tracked], bool], selection: object) -> None:
        """Those that `keeps` accepts. `selection` is what that was made from."""
        self._add((commit, selection, self._repository.promised), lambda: self._files(commit, keeps))

    def add_blobs(self, object_ids: Sequence[str]) -> None:
        self._add(object_ids, lambda: Group(list(self._packs(object_ids)), {}))

    def _add(self, question: object, make: Callable[[], Group]) -> None:
        key = digest(question)
        group = self._last.get(key)
        if group is None or not all(map(self._is_kept, group.packs)):
            group = make()
        self.groups[key] = group

    def _is_kept(self, pack: Pack) -> bool:
        return self._copies.use(pack.data) and self._copies.use(pack.lookup)

    def _history(self, commits: Sequence[str], tags: Sequence[str]) -> Group:
        starts = _lines([*commits, *tags])
        ancestors = self._repository.git("rev-list", "--reverse", "--stdin", stdin=starts).split()
        options = ("--objects", "--no-walk", "--filter=tree:0", "--missing=allow-any", "--no-object-names")
        tagged = self._repository.git("rev-list", *options, "--stdin", stdin=starts).split()
        annotations = sorted(set(tagged).difference(ancestors))
        return Group([*self._packs(ancestors), *self._packs(annotations)], {})

    def _recent_trees(self, commit: str) -> Group:
        commits = self._repository.git(
            "rev-list", "--reverse", f"--max-count={_RECENT_COMMITS}", commit
        ).split()
        tops = self._trees_at(commits, "")
        parts = self._trees_at(commits, self._repository.prefix)
        empty = self._write_tree([])
        part_of = {top: part or empty for top, part in zip(tops, parts, strict=True) if top}
        options = ("--objects", "--filter=blob:none", "--missing=allow-any", "--no-object-names")
        trees = self._git("rev-list", *options, "--stdin", stdin=_lines(part_of.values())).split()
        # A tree that is in use stays itself. A project that moved into a subdirectory has one that was a top.
        replacements = {top: part_of[top] for top in part_of.keys() - trees}
        return Group(list(self._packs(trees)), replacements)

    def _trees_at(self, commits: Sequence[str], directory: str) -> list[str | None]:
        names = _lines(f"{commit}:{directory}" for commit in commits)
        found = self._git("cat-file", "--batch-check=%(objecttype) %(objectname)", stdin=names).splitlines()
        return [line.removeprefix("tree ") if line.startswith("tree ") else None for line in found]

    def _files(self, commit: str, keeps: Callable[[index.Tracked], bool]) -> Group:
        entries = index.read_tree(self._repository.directory, commit)
        kept = list(filter(keeps, entries))
        top = self._repository.git("rev-parse", f"{commit}^{{tree}}").strip()
        is_whole = not self._repository.prefix and len(kept) == len(entries)
        tree = top if is_whole else self._write_tree(kept)
        directories = map(str.split, self._git("ls-tree", "-r", "-d", tree).splitlines())
        subtrees = [object_id for _, kind, object_id, *_ in directories if kind == "tree"]
        blobs = [entry.object_id for entry in kept if entry.mode != index.SUBMODULE]
        packs = [*self._packs([tree, *subtrees]), *self._packs(blobs)]
        return Group(packs, {} if tree == top else {top: tree})

    def _write_tree(self, entries: Iterable[index.Tracked]) -> str:
        lines = "".join(f"{entry.mode:o} {entry.object_id}\t{entry.name}\0" for entry in entries)
        self._git("read-tree", "--empty")
        self._git("update-index", "-z", "--index-info", stdin=lines)
        return self._git("write-tree", "--missing-ok").strip()

    def _packs(self, object_ids: Sequence[str]) -> Iterator[Pack]:
        """An object's own id says whether a pack ends with it, so a change leaves the other packs alone."""
        if self._repository.promised:
            found = self._git("cat-file", "--batch-check=%(objectname)", stdin=_lines(object_ids))
            object_ids = [line for line in found.splitlines() if not line.endswith("missing")]
        unique = list(dict.fromkeys(object_ids))
        start = 0
        for end, object_id in enumerate(unique, 1):
            if int(object_id[-4:], 16) % _OBJECTS_IN_A_PACK == 0 or end == len(unique):
                yield self._pack(unique[start:end])
                start = end

    def _pack(self, object_ids: list[str]) -> Pack:
        key = digest(object_ids)
        if key in self._known and self._is_kept(self._known[key]):
            return self._known[key]
        name = self._git("pack-objects", "--quiet", *_REPRODUCIBLE, "new", stdin=_lines(object_ids)).strip()
        data, lookup = (self._workshop / f"new-{name}.{suffix}" for suffix in ("pack", "idx"))
        return Pack(key, self._copies.move(data), self._copies.move(lookup))

    @cached_property
    def _workshop(self) -> Path:
        """A repository that borrows the user's objects, so that nothing is written in the user's own."""
        algorithm = f"--object-format={self._repository.algorithm}"
        git(self._scratch, "init", "--quiet", "--bare", "--template=", algorithm)
        (self._scratch / "objects/info/alternates").write_bytes(bytes(self._repository.common / "objects"))
        return self._scratch

    def _git(self, *arguments: str, stdin: str = "") -> str:
        settings = {"pack.packSizeLimit": "0", "core.ignoreCase": "false", "core.quotePath": "true"}
        return git(self._workshop, *arguments, settings=settings, variables={"GIT_DIR": "."}, stdin=stdin)


@contextmanager
def packer(repository: Repository, selection: object, downloads: DownloadCache) -> Iterator[Packer]:
    key = ("packs", repository.directory, selection)
    with store.copies(downloads, key) as copies, downloads.scratch() as scratch:
        code = code_digest(__name__)  # another release may pack other objects
        record = downloads.directory / "hashes" / f"{digest(key, code)}.json"
        made = Packer(repository, copies, scratch, downloads.read(record) or {})
        yield made
        downloads.write(record, made.groups)


def _lines(words: Iterable[str]) -> str:
    return "".join(f"{word}\n" for word in words)
