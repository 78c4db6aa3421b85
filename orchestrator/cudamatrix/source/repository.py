"""A repository of the user's, as git on the host describes it."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cudamatrix.source import ignores
from cudamatrix.source.git import changed_paths, commit_of, git, top_of
from cudamatrix.source.index import Tracked

# These change what `status`, `diff` and `describe` answer, and hold no address, secret or command.
_HARMLESS_SETTINGS = re.compile(
    r"core\.(autocrlf|eol|filemode|symlinks)|diff\.ignoresubmodules|status\.showuntrackedfiles"
    r"|submodule\.(.+\.)?active|submodule\..+\.ignore"
)


@dataclass(eq=False)
class Repository:
    """The part of it under `directory`, to which all names are relative."""

    directory: Path
    base: str  # the directory's place in the source: empty, or ending in a slash
    index: list[Tracked]
    changes: dict[str, str] = field(default_factory=dict)  # the two letters of `git status`

    def read_changes(self) -> None:
        """Submodules answer for themselves."""
        changed = changed_paths(self.directory, submodules="all")
        self.changes = {name.removeprefix(self.prefix): letters for name, letters in changed.items()}

    @cached_property
    def prefix(self) -> str:
        """The directory's place in the repository: empty, or ending in a slash."""
        return self.git("rev-parse", "--show-prefix").removesuffix("\n")

    @cached_property
    def head(self) -> str | None:
        """None before the first commit."""
        return commit_of(self.directory, "HEAD")

    @property
    def branch(self) -> str:
        """Its whole ref, or nothing for a detached HEAD."""
        return git(self.directory, "symbolic-ref", "--quiet", "HEAD", successes=(0, 1)).strip()

    @cached_property
    def tags(self) -> dict[str, str]:
        """By their refs. A tag of a blob or a tree would bring that content along."""
        columns = "--format=%(refname) %(objectname) %(objecttype) %(*objecttype)"
        tags = {}
        for line in self.git("for-each-ref", columns, "refs/tags").split("\n")[:-1]:
            ref, object_id, *kinds = line.split(" ")
            if {"blob", "tree"}.isdisjoint(kinds):
                tags[ref] = object_id
        return tags

    @cached_property
    def algorithm(self) -> str:
        return self.git("rev-parse", "--show-object-format").strip()

    @cached_property
    def common(self) -> Path:
        """The `.git` directory, which a linked worktree shares with the main one."""
        return (self.directory / self.git("rev-parse", "--git-common-dir").removesuffix("\n")).resolve()

    @cached_property
    def shallow(self) -> bytes:
        """The commits at which a shallow clone's history ends."""
        with suppress(FileNotFoundError):
            return (self.common / "shallow").read_bytes()
        return b""

    @cached_property
    def promised(self) -> list[str]:
        """Empty unless it is a partial clone, and different once that has fetched more."""
        return sorted(path.name for path in self.common.glob("objects/pack/*.promisor"))

    @property
    def excludes(self) -> bytes:
        """The patterns that are in no .gitignore."""
        top = top_of(self.directory) or self.directory
        return ignores.global_patterns(top) + ignores.patterns_in(self.common / "info/exclude")

    @property
    def settings(self) -> dict[str, str]:
        settings = {}
        for entry in self.git("config", "--list", "-z").split("\0"):
            key, has_value, value = entry.partition("\n")
            if _HARMLESS_SETTINGS.fullmatch(key):
                settings[key] = value if has_value else "true"
            elif re.fullmatch(r"submodule\..+\.url", key):
                settings.setdefault(key.removesuffix("url") + "active", "true")
        if self.head:  # git would choose it by the number of objects, and a cell has fewer
            settings["core.abbrev"] = str(len(self.git("rev-parse", "--short", self.head).strip()))
        return settings

    def git(self, *arguments: str, stdin: str = "") -> str:
        """About the objects as they are stored, whatever `git replace` puts in their place."""
        return git(self.directory, *arguments, variables={"GIT_NO_REPLACE_OBJECTS": "1"}, stdin=stdin)
