"""Where this copy of cudamatrix came from, as a requirement with which CI can install the same."""

import json
import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from packaging.version import Version

from cudamatrix import __version__
from cudamatrix.fetch.redaction import without_logins
from cudamatrix.fetch.remote import local_path
from cudamatrix.model.errors import InputError
from cudamatrix.source import git

_PACKAGE = Path(__file__).resolve().parents[1]
_RELEASE_TAGS = "v[0-9]*.[0-9]*.[0-9]*"
_SCP_STYLE = re.compile(r"([^/:]{2,}):(?!//)/?(.*)")  # git@host:path. One letter would be a Windows drive.


@dataclass(frozen=True)
class Origin:
    requirement: str
    warnings: tuple[str, ...] = ()


def as_given(requirement: str) -> Origin:
    requirement = requirement.strip()
    if not requirement or requirement.startswith("-"):
        raise InputError(
            f"--requirement: {requirement!r} is no requirement",
            "Give one, such as git+https://HOST/PATH@TAG.",
        )
    if re.search(r"https?://[^/@]*@", requirement):
        raise InputError(
            "--requirement holds a login, which would be committed with the file",
            "Leave it out, and add it to the file's REQUIREMENT from a secret of your CI.",
        )
    return Origin(requirement)


def of_this_copy(top: Path) -> Origin:
    """`top` is the user's repository, which CI has."""
    project = _PACKAGE.parents[1]
    if _PACKAGE.parent.name == "orchestrator":  # an editable install, or none
        return _of_path(project, top) or _of_unreachable(project, None)
    recorded = metadata.distribution("cudamatrix").read_text("direct_url.json")
    return of_record(json.loads(recorded) if recorded else None, top, __version__)


def of_record(record: dict[str, Any] | None, top: Path, version: str) -> Origin:
    """From the direct_url.json of PEP 610, which installers write for anything but an index."""
    if record is None:
        warning = "This copy came from a package index. If that is a private one, set PIP_INDEX_URL in CI."
        return Origin(f"cudamatrix=={version}", (warning,))
    url, subdirectory = record["url"], record.get("subdirectory", "")
    path = local_path(url)
    vcs = record.get("vcs_info")
    if path:
        ref = vcs["commit_id"] if vcs else "HEAD"
        return _of_path(path / subdirectory, top, ref) or _of_unreachable(path, version)
    if vcs:
        # A release's version came from its tag.
        ref = f"v{version}" if _is_release(version) else vcs["commit_id"]
        return _of_url(f"{vcs['vcs']}+{url}", ref, subdirectory)
    return _of_url(url, None, subdirectory)


def _is_release(version: str) -> bool:
    """An archive of a repository with no tags gets the version 0.0, which is none."""
    parsed = Version(version)
    return len(parsed.release) >= 3 and not (parsed.is_devrelease or parsed.local)


def _of_url(url: str, ref: str | None, subdirectory: str) -> Origin:
    parts = urlsplit(url)
    public = without_logins(url)
    warnings = []
    if parts.scheme.endswith("ssh"):
        # The user name, usually `git`, is part of an SSH address and no secret.
        public = public.replace("://", f"://{parts.username}@", 1) if parts.username else public
        warnings.append(f"CI needs an SSH key for {parts.hostname}, or else an https address in REQUIREMENT.")
    elif public != url:
        warnings.append("The address had a login, which was left out. Give CI its own, from a secret.")
    requirement = f"cudamatrix @ {public}"
    if ref:
        requirement += f"@{ref}"
    if subdirectory not in ("", "."):
        requirement += f"#subdirectory={quote(subdirectory)}"
    return Origin(requirement, tuple(warnings))


def _of_path(path: Path, top: Path, ref: str = "HEAD") -> Origin | None:
    path = path.resolve()
    checkout = git.top_of(path) if path.exists() else None
    if checkout == top:
        name = path.relative_to(top).as_posix()
        warnings = () if _is_tracked(path, top) else (f"Commit {name} too: CI installs from it.",)
        return Origin(f"./{name}".removesuffix("/."), warnings)
    if checkout and path.is_dir() and _is_tracked(path, checkout):
        commit, url = git.commit_of(checkout, ref), _remote_url(checkout)
        if commit and url:
            ref = _release_tag(checkout, commit) or commit
            origin = _of_url(f"git+{url}", ref, path.relative_to(checkout).as_posix())
            return Origin(origin.requirement, (*origin.warnings, *_if_unpublished(checkout, commit)))
    return None


def _release_tag(checkout: Path, commit: str) -> str | None:
    tags = git.git(checkout, "tag", "--points-at", commit, "--sort=-v:refname", "--list", _RELEASE_TAGS)
    return next(iter(tags.split()), None)


def _of_unreachable(path: Path, version: str | None) -> Origin:
    if version and _is_release(version):
        warning = (
            f"This copy came from {path}. CI takes that release from its package index, which must have it."
        )
        return Origin(f"cudamatrix=={version}", (warning,))
    warning = (
        f"This copy came from {path}, which CI will not have. Set REQUIREMENT in the file to a git URL or "
        "to a wheel in your repository, or delete the file and pass that as --requirement."
    )
    return Origin(str(path), (warning,))


def _is_tracked(path: Path, checkout: Path) -> bool:
    try:
        return bool(git.git(checkout, "--literal-pathspecs", "ls-files", "--", str(path)))
    except git.GitError:
        return False


def _remote_url(checkout: Path) -> str | None:
    """Of `origin`, or else of the first remote that is on another machine."""
    for name in sorted(git.git(checkout, "remote").split(), key=lambda name: name != "origin"):
        url = git.git(checkout, "config", "--get", f"remote.{name}.url", successes=(0, 1)).strip()
        scp = _SCP_STYLE.fullmatch(url)
        if scp:
            return f"ssh://{scp[1]}/{scp[2]}"
        if urlsplit(url).hostname and not url.startswith("file:"):
            return url
    return None


def _if_unpublished(checkout: Path, commit: str) -> list[str]:
    warnings = []
    if not git.git(checkout, "for-each-ref", "--contains", commit, "refs/remotes", "refs/tags"):
        warnings.append(f"The commit {commit[:12]} of {checkout} is on no remote branch. Push it, for CI.")
    if git.changed_paths(checkout):
        warnings.append(f"{checkout} has uncommitted changes, which CI will not have.")
    return warnings
