"""Which files of a directory git tracks, and which others it does not ignore."""

import codecs
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from cudamatrix.model.progress import Progress
from cudamatrix.source import index, products
from cudamatrix.source.git import GitError, git, top_of


class Rules:
    """Names are relative to the directory. `tracked` and `untracked` include their parents' names."""

    def __init__(self, directory: Path, scratch: Path, progress: Progress, alone: bool = False) -> None:
        """With `alone`, the directory is taken to be in no repository."""
        self.directory = directory
        self.entries: list[index.Tracked] | None = None  # of the index; None outside a repository
        self._excludes = scratch / "excludes"
        self._location: dict[str, str] = {}

        # Through an empty repository, git reads a directory that belongs to none.
        git(scratch, "init", "--quiet", "--bare", "--template=")
        try:
            is_governed = not alone and self._join_repository()
        except GitError as error:  # an unpacked sdist may have a submodule's .git file, which leads nowhere
            progress.note(f"{directory} is copied without its repository: {error.message}")
            is_governed = False
        if not is_governed:
            self._location = {"GIT_DIR": str(scratch), "GIT_WORK_TREE": str(directory)}
            self._write_excludes(scratch)

        entries: list[index.Tracked] = self.entries or []
        self.submodules = {entry.name for entry in entries if entry.mode == index.SUBMODULE}
        self.tracked = _with_parents(entry.name for entry in entries)
        self.untracked = _with_parents(self._ask("ls-files", "-z", "--others", "--exclude-standard"))

    def unignored(self, names: Collection[str]) -> set[str]:
        """For empty directories, which git does not list."""
        ignored = {name for name, pattern in self._patterns(names).items() if not pattern.startswith("!")}
        return set(names) - ignored

    def asked_for(self, names: Collection[str]) -> set[str]:
        """Those that a `!` rule names. A catch-all, such as `!*/` or `!*.*`, names nothing."""
        asked = set()
        for name, pattern in self._patterns(names).items():
            if pattern.startswith("!") and pattern.strip("!*./"):
                asked.add(name)
        return asked

    def _join_repository(self) -> bool:
        """Whether a repository's rules apply. A directory that they ignore as a whole was still asked for."""
        top = top_of(self.directory)
        if top is None:
            return False
        self._write_excludes(top)
        entries = index.read(self.directory)
        is_governed = top == self.directory or bool(self.unignored([f"../{self.directory.name}"]))
        if is_governed or entries:
            self.entries = entries
        return is_governed

    def _write_excludes(self, repository: Path) -> None:
        """git reads this file last, and a later line in it overrides an earlier one."""
        self._excludes.write_bytes(products.PATTERNS.read_bytes() + global_patterns(repository))

    def _patterns(self, names: Collection[str]) -> dict[str, str]:
        """The pattern that decides each name, if one does."""
        if not names:
            return {}
        paths = "".join(f"./{name}\0" for name in names)  # so that a leading colon is no pathspec magic
        fields = self._ask("check-ignore", "--stdin", "-z", "--no-index", "--verbose", stdin=paths)
        return {path[2:]: pattern for pattern, path in zip(fields[2::4], fields[3::4], strict=True)}

    def _ask(self, *arguments: str, stdin: str = "") -> list[str]:
        answer = git(
            self.directory,
            *arguments,
            settings={"core.excludesFile": str(self._excludes)},
            variables=self._location,
            stdin=stdin,
            successes=(0, 1),
        )
        return answer.split("\0")[:-1]


def global_patterns(repository: Path) -> bytes:
    """The user's global gitignore."""
    default = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git/ignore")
    path = git(repository, "config", "--path", f"--default={default}", "--get", "core.excludesFile")
    return patterns_in(repository / path.removesuffix("\n"))


def patterns_in(path: Path) -> bytes:
    """Without comments, and in whole lines."""
    lines = []
    with suppress(OSError):
        lines = path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()
    return b"".join(line + b"\n" for line in lines if not line.startswith(b"#"))


def _with_parents(names: Iterable[str]) -> set[str]:
    found = {""}
    for name in names:
        while name not in found:
            found.add(name)
            name = name.rpartition("/")[0]
    return found
