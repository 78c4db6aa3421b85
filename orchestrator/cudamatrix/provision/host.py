"""The host's mirror, proxy and certificate settings, for the containers that use the network."""

import os
import re
import shlex
import ssl
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import requests.utils

from cudamatrix.catalogue.tables import Platform
from cudamatrix.fetch import apt, index, tls
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.hostconfig import channel_alias, pip_settings
from cudamatrix.fetch.redaction import mask_paths, without_logins
from cudamatrix.shipped import IMAGES
from cudamatrix.tarball import Entry, entry_of

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
# Not find-links or constraint: they name files that a container lacks.
_PIP = ("index-url", "extra-index-url", "trusted-host", "proxy", "timeout", "default-timeout", "retries")
_UV = {
    "PIP_INDEX_URL": "UV_DEFAULT_INDEX",
    "PIP_EXTRA_INDEX_URL": "UV_INDEX",
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
}
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)
_LOOPBACK_URL = re.compile(r"(\w+)://(?:[^/\s]*@)?(?P<host>localhost\b|127\.[\d.]+|\[::1\])(?::(\d+))?")
_SECRETS = re.compile(r"://(?:[^/\s:@]*:)?([^/\s]{4,})@|\bpassword\s+(\S{4,})")


@dataclass(frozen=True)
class Settings:
    variables: Mapping[str, str]  # may hold credentials
    certificates: bytes

    @property
    def script(self) -> str:
        return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in self.variables.items())

    @property
    def on_loopback(self) -> set[tuple[str, int]]:
        """The host and port of each proxy or mirror that only the host's own network reaches."""
        addresses = set()
        for scheme, host, port in _LOOPBACK_URL.findall(self.script):
            addresses.add((host, int(port or (443 if scheme == "https" else 80))))
        return addresses

    def with_loopback_as(self, name: str) -> "Settings":
        def renamed(url: re.Match[str]) -> str:
            return url[0][: url.start("host") - url.start()] + name + url[0][url.end("host") - url.start() :]

        variables = {key: _LOOPBACK_URL.sub(renamed, value) for key, value in self.variables.items()}
        return Settings(variables, self.certificates)

    def public_files(self, directory: str) -> Iterator[Entry]:
        yield entry_of(IMAGES / "steps" / "online.sh", f"{directory}/online.sh")
        yield Entry(f"{directory}/ca.pem", self.certificates, mode=0o644)

    def files(self, directory: str) -> Iterator[Entry]:
        """Only for a directory that no image keeps."""
        yield from self.public_files(directory)
        yield Entry(f"{directory}/host.env", self.script.encode(), mode=0o600)

    def scrub(self, text: str) -> str:
        for in_url, in_auth_file in _SECRETS.findall(self.script):
            secret = in_url or in_auth_file
            for spelling in (secret, unquote(secret), secret.rstrip("'")):
                text = text.replace(spelling, "***")
        return mask_paths(without_logins(text), self.variables.values())


def settings(platform: Platform | None, downloads: DownloadCache) -> Settings:
    variables = {}
    for name in _PROXIES:
        if value := os.environ.get(name) or os.environ.get(name.upper()):
            variables[name] = variables[name.upper()] = value
    pip = pip_settings()
    for key in _PIP:
        remote = [word for word in pip.get(key, "").split() if not word.startswith(("file:", "/"))]
        if remote:
            variables["PIP_" + key.upper().replace("-", "_")] = " ".join(map(_with_login, remote))
    variables |= {of_uv: variables[of_pip] for of_pip, of_uv in _UV.items() if of_pip in variables}
    if alias := channel_alias():
        variables["CONDA_CHANNEL_ALIAS"] = alias
    variables["HOST_PYTORCH_INDEX"] = _with_login(index.pytorch_url())
    variables["HOST_APT_CONF"] = apt.options()
    variables["HOST_APT_AUTH"] = apt.logins()
    if platform and (mirrors := apt.mirrors(platform, downloads)):
        variables["HOST_APT_SOURCES"] = mirrors.sources(platform)
    return Settings(variables, _certificates())


def _with_login(word: str) -> str:
    """An index's login from .netrc goes into its URL, so that the file's other logins stay on the host."""
    url = urlsplit(word)
    lacks_login = url.scheme in ("http", "https") and not url.username
    login = requests.utils.get_netrc_auth(word) if lacks_login else None
    if not login:
        return word
    user, password = (quote(part, safe="") for part in login)
    return url._replace(netloc=f"{user}:{password}@{url.netloc}").geturl()


def _certificates() -> bytes:
    """All that any of the host's tools trust. Only certificates: such a file may also hold a key."""
    usual = (ssl.get_default_verify_paths().cafile, *_SYSTEM_BUNDLES, requests.utils.DEFAULT_CA_BUNDLE_PATH)
    certificates = []
    for path in filter(None, (*tls.named_bundles().values(), *usual)):
        with suppress(OSError):
            certificates += _CERTIFICATE.findall(Path(path).read_bytes())
    return b"\n".join(dict.fromkeys(certificates)) + b"\n"
