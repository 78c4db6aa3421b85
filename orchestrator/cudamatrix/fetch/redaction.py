"""Takes credentials out of text that will be shown or stored."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import unquote

from cudamatrix.fetch.hostconfig import channel_alias, pip_settings, pytorch_mirror
from cudamatrix.model.errors import InputError

_MASK = "***"
_USER = re.compile(r"://(?:[^\s/]*|[^\s/:]*:(?!\d+/)\S*)@")
_QUERY = re.compile(r"(?<=[\w/])\?[^\s'\"]*[^\s'\":,.)]|/t/[\w-]{20,}(?=/)")
_URL = re.compile(r"https?://(?P<host>[^/\s:'\"]+)(?::\d+)?(?P<path>/[^\s'\"?#]*)")
# Cloudsmith, Gemfury and others put the token in the path. Nothing tells it from a name, so only words that
# every mirror has are shown.
_PUBLIC = re.compile(
    r"\+?simple|pypi|python|packages|whl|nightly|cpu|cu\d+|api|artifactory|repository"
    r"|conda(-forge)?|compute|cuda|(debian|ubuntu)(-security|-ports)?|"
)
# Such a part is masked outside a URL too: pip also prints the path alone.
_LIKE_A_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{8,}|(?=.+[A-Z])(?=.*[a-z]).{8,}|[^/]{16,}")


def redacted(text: str) -> str:
    """Without any URL's login, or what may be a token in the address of one of the host's mirrors."""
    return mask_paths(without_logins(text), _mirrors())


def without_logins(text: str) -> str:
    """Without the user, password, query or conda token of any URL. A URL still names the same place."""
    return _QUERY.sub("", _USER.sub("://", text))


def mask_paths(text: str, settings: Iterable[str]) -> str:
    """Hides the parts of the paths of the URLs in `settings`."""
    private: dict[str, set[str]] = {}
    for url in _URL.finditer(without_logins(" ".join(settings))):
        parts = [part for part in url["path"].split("/") if not _PUBLIC.fullmatch(part)]
        private.setdefault(url["host"].lower(), set()).update(parts, map(unquote, parts))

    def masked(url: re.Match[str]) -> str:
        hidden = private.get(url["host"].lower(), ())
        parts = [_MASK if part.rstrip(",.:;)]>`") in hidden else part for part in url["path"].split("/")]
        return url[0].removesuffix(url["path"]) + "/".join(parts)

    tokens = {part for parts in private.values() for part in parts if _LIKE_A_TOKEN.fullmatch(part)}
    for token in sorted(tokens, key=len, reverse=True):
        text = text.replace(token, _MASK)
    return _URL.sub(masked, text)


def _mirrors() -> list[str]:
    addresses = [channel_alias() or "", pytorch_mirror(), os.environ.get("CUDAMATRIX_NVIDIA_MIRROR", "")]
    with suppress(InputError):  # whoever needs these settings reports that they cannot be read
        settings = pip_settings()
        addresses += [settings.get(key, "") for key in ("index-url", "extra-index-url", "find-links")]
    return addresses
