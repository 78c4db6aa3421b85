"""The `.git` directories of a snapshot, in which git answers as it does on the host.

Each has the user's commits, tags, branch and index, and the files of HEAD. It has no older content, no other
branch, and no remote, hook or stash.
"""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.source import dates, index, packs
from cudamatrix.source.git import GitError
from cudamatrix.source.index import SUBMODULE, Stat, Tracked
from cudamatrix.source.listing import DIRECTORY, FILE, LINK, PROGRAM, Listing, Member
from cudamatrix.source.repository import Repository
from cudamatrix.source.selection import Selection
from cudamatrix.source.store import HASH_LENGTH

_SETTINGS = {
    # A cell's copy has the dates and sizes that the index gives, but inodes of its own.
    "core.checkstat": "minimal",
    "core.trustctime": "false",
    # Repacking, and the search for renames in `git show`, would read the files of older commits.
    "diff.renames": "false",
    "status.renames": "true",
    "gc.auto": "0",
    "maintenance.auto": "false",
    # For a build that commits or stashes a patch.
    "user.name": "cudamatrix",
    "user.email": "cudamatrix@localhost",
}


def added_to(
    files: Listing, repositories: Sequence[Repository], selection: Selection, downloads: DownloadCache
) -> Listing:
    members = list(files.members)
    generated: dict[str, Path | bytes] = {}
    recorded: dict[str, str] = {}  # the commit at which each submodule's parent wants it
    for repository in sorted(repositories, key=lambda each: each.base):
        directory = _GitDirectory(repository, files, selection)
        with packs.packer(repository, selection.patterns, downloads) as packer:
            directory.fill(packer, recorded.get(repository.base))
        members += directory.members.values()
        generated |= directory.generated
        for entry in directory.submodules:
            recorded[f"{repository.base}{entry.name}/"] = entry.object_id
    return replace(files, members=tuple(sorted(members)), generated=generated)


class _GitDirectory:
    def __init__(self, repository: Repository, files: Listing, selection: Selection) -> None:
        self.members: dict[str, Member] = {}
        self.generated: dict[str, Path | bytes] = {}
        self.submodules = [entry for entry in repository.index if entry.mode == SUBMODULE]
        self._repository = repository
        self._base = repository.base
        self._files = files
        self._selection = selection
        self._own = sorted(
            name.removeprefix(self._base) for name in selection.own if name.startswith(self._base)
        )
        self._own_directories = tuple(f"{name}/" for name in self._own)
        # Without .gitmodules, a submodule in the index would stop `git submodule update`.
        self._has_submodules = not repository.prefix and selection.matches(f"{self._base}.gitmodules")

    def fill(self, packer: packs.Packer, recorded: str | None) -> None:
        """`recorded` is the commit that `git submodule update` would check out here."""
        repository = self._repository
        selected = (self._base, self._own, [entry.name for entry in self.submodules if self._keeps(entry)])
        commits = []
        if repository.head:
            packer.add_recent_trees(repository.head)
            packer.add_files(repository.head, self._keeps, selected)
            commits.append(repository.head)
        if recorded and recorded != repository.head:
            with suppress(GitError):  # the user has not fetched it
                packer.add_files(recorded, self._keeps, selected)
                commits.append(recorded)
                # git would fetch a commit that no ref leads to.
                self._add(".git/refs/recorded", f"{recorded}\n".encode(), dates.HISTORY)
        if commits or repository.tags:
            packer.add_history(commits, list(repository.tags.values()))
        self._add_index(packer)
        self._add_packs(packer)
        self._add_refs(packer)
        self._add_settings()

    def _keeps(self, entry: Tracked) -> bool:
        if entry.name.startswith(self._own_directories):
            return False
        name = self._base + entry.name
        if entry.mode == SUBMODULE:
            return self._has_submodules and (self._selection.matches(name) or self._files.has_directory(name))
        return self._selection.matches(name)

    def _add_index(self, packer: packs.Packer) -> None:
        repository = self._repository
        entries = [entry for entry in repository.index if self._keeps(entry) and entry.name not in self._own]
        changed = [entry for entry in entries if entry.name in repository.changes and entry.mode != SUBMODULE]
        packer.add_blobs([entry.object_id for entry in changed if repository.changes[entry.name] != " M"])
        members = {
            member.name: member for member in self._files.members if member.name.startswith(self._base)
        }
        stats = [(entry, self._stat(entry, members.get(self._base + entry.name))) for entry in entries]
        stats += self._add_own_files()
        self._add(".git/index", index.encode(stats, repository.algorithm), dates.GIT_INDEX)

    def _stat(self, entry: Tracked, member: Member | None) -> Stat:
        in_work_tree = self._repository.changes.get(entry.name, "  ")[1]
        if member is None or in_work_tree != " " or entry.stage:
            return Stat(intent_to_add=in_work_tree == "A" and not entry.stage)
        return Stat(member.date, len(os.fsencode(member.content)) if member.mode == LINK else member.size)

    def _add_own_files(self) -> Iterator[tuple[Tracked, Stat]]:
        """A tracked matrix file comes as committed, so an edit changes no key and git misses no file."""
        head = self._repository.head
        if not head or not self._own:
            return
        committed = index.read_tree(self._repository.directory, head, *self._own)
        for entry in filter(self._keeps, committed):
            if entry.mode in (FILE, PROGRAM):
                content = os.fsencode(self._repository.git("cat-file", "blob", entry.object_id))
                self._add(entry.name, content, dates.HISTORY, entry.mode)
                yield entry, Stat(dates.HISTORY, len(content))

    def _add_packs(self, packer: packs.Packer) -> None:
        self._add_directory(".git/objects/info")
        for group in packer.groups.values():
            for pack in group.packs:
                for suffix, content in (("pack", pack.data), ("idx", pack.lookup)):
                    name = f"{self._base}.git/objects/pack/pack-{pack.data}.{suffix}"
                    self.generated[name] = path = packer.directory / content
                    self.members[name] = Member(name, FILE, content, path.stat().st_size)

    def _add_refs(self, packer: packs.Packer) -> None:
        repository = self._repository
        branch = repository.branch
        self._add_directory(".git/refs/tags")
        head = f"ref: {branch}" if branch else repository.head
        self._add(".git/HEAD", os.fsencode(f"{head}\n"), dates.HISTORY)
        if branch and repository.head:
            self._add(f".git/{branch}", f"{repository.head}\n".encode(), dates.HISTORY)
        refs = dict(repository.tags)
        for group in packer.groups.values():  # a replaced tree leaves its commit's hash as it is
            refs |= {f"refs/replace/{tree}": other for tree, other in group.replacements.items()}
        lines = "".join(f"{object_id} {ref}\n" for ref, object_id in sorted(refs.items()))
        self._add(".git/packed-refs", os.fsencode(lines), dates.HISTORY)
        if repository.shallow:
            self._add(".git/shallow", repository.shallow)

    def _add_settings(self) -> None:
        repository = self._repository
        settings = {"core.repositoryformatversion": "0"} | repository.settings | _SETTINGS
        if repository.algorithm != "sha1":
            settings |= {"core.repositoryformatversion": "1", "extensions.objectformat": repository.algorithm}
        self._add(".git/config", _config(settings))
        dropped = "".join(f"/{entry.name}/\n" for entry in self.submodules if not self._keeps(entry))
        self._add(".git/info/exclude", repository.excludes + os.fsencode(dropped))

    def _add(self, name: str, content: bytes, date: int = dates.TRACKED, mode: int = FILE) -> None:
        name = self._base + name
        content_hash = hashlib.sha256(content).hexdigest()[:HASH_LENGTH]
        self.members[name] = Member(name, mode, content_hash, len(content), date)
        self.generated[name] = content

    def _add_directory(self, name: str) -> None:
        self.members[self._base + name] = Member(self._base + name, DIRECTORY)


def _config(settings: Mapping[str, str]) -> bytes:
    lines = []
    for key, value in sorted(settings.items()):
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        lines.append(f"[{section} {_quoted(subsection)}]" if subsection else f"[{section}]")
        lines.append(f"\t{name} = {_quoted(value)}")
    return os.fsencode("\n".join(lines) + "\n")


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
