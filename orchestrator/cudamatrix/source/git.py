"""Asks git about a repository, without letting it prompt or run anything that the repository names."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from cudamatrix.fetch.redaction import redacted
from cudamatrix.model.errors import InfrastructureError

_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "gc.auto": "0",
    "maintenance.auto": "false",
    "http.lowSpeedLimit": "100",
    "http.lowSpeedTime": "60",
}
AS_COMMITTED = {"core.autocrlf": "false", "core.symlinks": "true"}  # whatever the user's own settings
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "force",
}
# Set when we are run from a git hook, and they would point every command at that hook's repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
# In a partial clone even a question can start a fetch, and with it the repository's own ssh command.
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}


class GitError(InfrastructureError):
    """git is missing, or exited with an error."""


def git(
    directory: Path,
    *arguments: str,
    settings: Mapping[str, str] = {},
    variables: Mapping[str, str] = {},
    online: bool = False,
    stdin: str = "",
    successes: tuple[int, ...] = (0,),
) -> str:
    environment = _environment(settings, online) | dict(variables)
    command = ["git", "-C", str(directory), *arguments]
    try:
        done = subprocess.run(command, env=environment, input=os.fsencode(stdin), capture_output=True)
    except FileNotFoundError:
        raise GitError("git is not installed", "Install it: git lists the files of a source.") from None
    if done.returncode not in successes:
        lines = redacted(done.stderr.decode(errors="replace")).strip().splitlines()
        errors = [line for line in lines if line.startswith(("fatal:", "error:"))]
        message = " ".join(errors[:2] or lines[-1:])
        raise GitError(f"git {arguments[0]} failed: {''.join(filter(str.isprintable, message))}")
    return os.fsdecode(done.stdout)


def _environment(settings: Mapping[str, str], online: bool) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    environment |= _ENVIRONMENT if online else _ENVIRONMENT | _OFFLINE
    # Through the environment, because `-c` cannot spell a key that holds "=".
    first = int(environment.get("GIT_CONFIG_COUNT") or 0)
    for index, (key, value) in enumerate({**_SETTINGS, **settings}.items(), first):
        environment[f"GIT_CONFIG_KEY_{index}"] = key
        environment[f"GIT_CONFIG_VALUE_{index}"] = value
        environment["GIT_CONFIG_COUNT"] = str(index + 1)
    return environment


def commit_of(repository: Path, ref: str) -> str | None:
    try:
        return git(repository, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
    except GitError:
        return None


def changed_paths(directory: Path, submodules: str = "dirty") -> dict[str, str]:
    """The tracked files under `directory` that differ from HEAD, each with its two letters of `git status`.

    Names are relative to the top. `submodules` is which of their changes to ignore.
    """
    # The user's own filters, such as Git LFS, tell an edit from a file that was only touched.
    fields = git(directory, "config", "--list", "--show-scope", "--name-only", "-z").split("\0")[:-1]
    no_filters = {}
    for scope, key in zip(fields[::2], fields[1::2], strict=True):
        if key.startswith("filter.") and scope in ("local", "worktree"):
            no_filters[key] = ""
    options = (
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=no",
        f"--ignore-submodules={submodules}",
    )
    lines = git(directory, "status", *options, "--", ".", settings=no_filters).split("\0")[:-1]
    return {line[3:]: line[:2] for line in lines}


def top_of(directory: Path) -> Path | None:
    """The top of the work tree that holds `directory`."""
    return next((each for each in (directory, *directory.parents) if os.path.exists(each / ".git")), None)
