"""The files that the package indexes list for a project, looked for where the host's pip would look."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from packaging.tags import Tag
from packaging.utils import BuildTag, canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from cudamatrix.fetch import http
from cudamatrix.fetch.hostconfig import pip_settings, pytorch_mirror
from cudamatrix.fetch.http import ForbiddenError, NotFoundError
from cudamatrix.fetch.redaction import redacted
from cudamatrix.fetch.remote import Remote, local_path
from cudamatrix.model.errors import InfrastructureError

_YES = ("1", "y", "yes", "t", "true", "on")
_PYTORCH = "https://download.pytorch.org/whl"
_NEXT_PAGE = re.compile(rb"""<(a|link)\b[^>]*\brel=["']?next\b""", re.IGNORECASE)


@dataclass(frozen=True)
class Distribution:
    """A wheel or, without tags, an sdist."""

    version: Version
    tags: frozenset[Tag]
    build: BuildTag
    remote: Remote
    yanked: bool = False
    requires_python: str | None = None
    size: int | None = None
    metadata_url: str | None = None
    uploaded: datetime | None = None


def index_urls() -> list[str]:
    """The main index, then the extra ones; none under pip's `no-index`."""
    from pypi_simple import PYPI_SIMPLE_ENDPOINT  # slow to import, and a rerun does not need it

    settings = pip_settings()
    if settings.get("no-index", "").lower() in _YES:
        return []
    return [settings.get("index-url", PYPI_SIMPLE_ENDPOINT), *settings.get("extra-index-url", "").split()]


def pytorch_url(channel: str = "") -> str:
    """A directory of PyTorch's own index, such as "cu126" or "nightly/cu126". Each is an index."""
    return f"{(pytorch_mirror() or _PYTORCH).rstrip('/')}/{channel}"


def project_pages(name: str) -> list[str]:
    return [f"{index.rstrip('/')}/{name}/" for index in index_urls()]


def access_options(url: str) -> dict[str, Any]:
    """pip's trust, client certificate, proxy and login for `url`, as keyword arguments of requests."""
    settings = pip_settings()
    options: dict[str, Any] = {}
    if {urlsplit(url).hostname, _origin(url)[1]} & set(settings.get("trusted-host", "").split()):
        options["verify"] = False
    if "client-cert" in settings:
        options["cert"] = os.path.expanduser(settings["client-cert"])
    if "proxy" in settings:
        options["proxies"] = dict.fromkeys(("http", "https"), settings["proxy"])
    for known in (url, *index_urls(), *_find_links(), pytorch_url()):
        login = http.login_of(known)
        if login and _origin(known) == _origin(url):
            return options | {"auth": login}
    return options


def distributions(
    project: str,
    wanted: Callable[[Distribution], bool],
    channel: str | None = None,
    *,
    complete: bool = False,
) -> Iterator[Distribution]:
    """Place by place, the best first. With a channel, only in that directory of PyTorch's own index.

    As with pip, a failing index matters only if no other has a match. Whoever looks for the newest release
    asks for a `complete` list, since the other's may be an older one.
    """
    name = canonicalize_name(project)
    places = [f"{pytorch_url(channel)}/{name}/"] if channel else [*_find_links(), *project_pages(name)]
    failure: InfrastructureError | None = None
    found = False
    for place in places:
        try:
            matches = sorted(filter(wanted, _listed(name, place)), key=_preference)
        except ForbiddenError as error:  # which PyTorch's and other indexes on S3 answer for a missing page
            if complete and place in project_pages(name)[:1] and "/whl" not in place:
                raise  # the main index
            failure = failure or (None if channel else error)
        except InfrastructureError as error:
            if complete:
                raise
            failure = failure or error
        else:
            found = found or bool(matches)
            yield from matches
    if failure and not found:
        raise failure


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.rpartition("@")[2]


def _find_links() -> Iterator[str]:
    for link in pip_settings().get("find-links", "").split():
        yield link if re.match(r"\w+:", link) else os.path.abspath(os.path.expanduser(link))


def _listed(name: str, place: str) -> Iterator[Distribution]:
    if directory := local_path(place):
        for path in sorted(directory.glob("*")):
            yield from _parsed(name, path.name, Remote(str(path)))
        return
    files = _page(name, place)
    examples = {_origin(file.url): file.url for file in files}
    options = {origin: access_options(example) for origin, example in examples.items()}
    for file in files:
        yield from _parsed(
            name,
            file.filename,
            Remote(file.url, file.digests.get("sha256"), options[_origin(file.url)]),
            yanked=file.is_yanked,
            requires_python=file.requires_python,
            size=file.size,
            uploaded=file.upload_time,
            metadata_url=file.metadata_url if file.has_metadata else None,
        )


def _page(name: str, url: str) -> list[Any]:
    import pypi_simple

    try:
        response = http.get(
            Remote(url, options=access_options(url)), Accept=pypi_simple.ACCEPT_JSON_PREFERRED
        )
        if "next" in response.links or _NEXT_PAGE.search(response.content):
            raise InfrastructureError(
                f"{redacted(url)} lists its files on several pages, and pip reads only the first",
                "Turn the mirror's paging off, or use another.",
            )
        return pypi_simple.ProjectPage.from_response(response, name).packages
    except NotFoundError:
        return []
    except (ValueError, pypi_simple.UnsupportedRepoVersionError):
        advice = "Check the address: pip's index-url, or CUDAMATRIX_PYTORCH_MIRROR."
        raise InfrastructureError(f"{redacted(url)} is not a package index", advice) from None


def _parsed(name: str, filename: str, remote: Remote, **details: Any) -> Iterator[Distribution]:
    """Nothing for a file that is no distribution of this project."""
    try:
        if filename.endswith(".whl"):
            project, version, build, tags = parse_wheel_filename(filename)
        else:
            project, version = parse_sdist_filename(filename)
            build, tags = (), frozenset()
    except ValueError:
        return
    if project == name:
        yield Distribution(version, tags, build, remote, **details)


def _preference(each: Distribution) -> tuple[bool, ...]:
    """A wheel for any Python, and then one with the platform's programs in it."""
    universal = any((tag.interpreter, tag.abi) == ("py3", "none") for tag in each.tags)
    return each.yanked, not universal, any(tag.platform == "any" for tag in each.tags)
