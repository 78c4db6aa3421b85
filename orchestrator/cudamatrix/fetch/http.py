"""HTTP from the host: bounded retries, resumed transfers, and messages that hold no credential."""

import io
import os
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import requests
import tenacity
import urllib3

from cudamatrix.fetch.redaction import redacted
from cudamatrix.fetch.remote import Remote, local_path
from cudamatrix.fetch.tls import SystemTrust
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.model.progress import Progress

T = TypeVar("T")

TIMEOUT = 30.0  # seconds of silence that make a stall
QUICK_TIMEOUT = 10.0
FIRST_WAIT = 0.5
LONGEST_WAIT = 15.0
_ATTEMPTS = 5
_CHUNK = 1 << 18
_HEADWAY = 1 << 20  # a try that gains this much is not counted, so a poor line still finishes a runfile
_TRICKLE = 1 << 10  # fewer bytes than this in TIMEOUT is a stall too

_FAULTS = (requests.RequestException, urllib3.exceptions.HTTPError, TimeoutError)


class NotFoundError(InfrastructureError):
    """The server answers, and has no such file."""


class ForbiddenError(InfrastructureError):
    """The server refuses. One that serves an S3 bucket also says so of a file that it does not have."""


def login_of(url: str) -> tuple[str, str] | None:
    parts = urlsplit(url)
    return (unquote(parts.username), unquote(parts.password or "")) if parts.username else None


def request(method: str, url: str, **options: Any) -> requests.Response:
    """One try. An error status raises requests.HTTPError."""
    try:
        with requests.Session() as session:
            session.mount("https://", SystemTrust())
            response = session.request(method, url, **{"timeout": TIMEOUT, "auth": login_of(url), **options})
    except ValueError:
        message = f"cannot fetch {redacted(url)}: it or its proxy is not an HTTP URL"
        raise InfrastructureError(message) from None
    if not response.ok:
        response.close()
        response.raise_for_status()
    return response


def retried(url: str, attempt: Callable[[], T]) -> T:
    """What `attempt` gives, tried again after faults that may pass; then InfrastructureError."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        stop=tenacity.stop_after_attempt(_ATTEMPTS) | tenacity.stop_before_delay(3.5 * TIMEOUT),
        wait=_wait,
        reraise=True,
    )
    with _explained(url):
        return retrying(attempt)


def get(remote: Remote, **headers: str) -> requests.Response:
    """A response that is small enough to hold in memory."""

    def attempt() -> requests.Response:
        with request("GET", remote.url, stream=True, headers=headers, **remote.options) as response:
            body = b"".join(_pieces(response, decoded=True))
        response.raw = io.BytesIO(body)  # from which requests reads `content`
        return response

    return retried(remote.url, attempt)


def size_if_ranged(remote: Remote) -> int | None:
    """The file's size, if its server sends parts of it on request."""
    options = {"stream": True, "headers": {"Range": "bytes=0-0"}, **remote.options}
    response = retried(remote.url, lambda: request("GET", remote.url, **options))
    response.close()
    size = response.headers.get("Content-Range", "").rpartition("/")[2]
    return int(size) if size.isdigit() else None


def fetch(remote: Remote, part: Path, progress: Progress, title: str) -> None:
    """Completes `part`, which may hold the start of the file."""
    most = _size(part)

    def attempt() -> bool:
        nonlocal most
        try:
            _append(remote, part, progress, title)
        except _FAULTS:
            if _size(part) < most + _HEADWAY:
                raise
            most = _size(part)
            return False
        return True

    while not retried(remote.url, attempt):
        pass


def size_of(url: str) -> int | None:
    """None when the server does not say, or does not answer."""
    with suppress(OSError, ValueError, KeyError, InfrastructureError):
        if path := local_path(url):
            return path.stat().st_size
        answer = request("HEAD", url, timeout=QUICK_TIMEOUT, headers={"Accept-Encoding": "identity"})
        return int(answer.headers["Content-Length"])
    return None


def probe(url: str, **options: Any) -> None:
    """Raises InfrastructureError, with the cause, unless `url` answers at the first try."""
    if path := local_path(url):
        if not path.exists():
            raise NotFoundError(f"{path} does not exist")
        return
    with _explained(url):
        request("GET", url, stream=True, timeout=QUICK_TIMEOUT, **options).close()


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _open_from(remote: Remote, offset: int) -> tuple[requests.Response, int]:
    """The response, and the offset at which its body starts."""
    headers = {"Accept-Encoding": "identity"}
    if offset:
        headers["Range"] = f"bytes={offset}-"
    try:
        response = request("GET", remote.url, stream=True, headers=headers, **remote.options)
    except requests.HTTPError as error:
        if offset and _status_of(error) == 416:
            return _open_from(remote, 0)
        raise
    if response.status_code != 206 or not offset:
        return response, 0
    if response.headers.get("Content-Range", "").startswith(f"bytes {offset}-"):
        return response, offset
    response.close()
    return _open_from(remote, 0)


def _append(remote: Remote, part: Path, progress: Progress, title: str) -> None:
    response, done = _open_from(remote, _size(part))
    length = response.raw.length_remaining
    total = None if length is None else done + length
    with response, part.open("ab" if done else "wb") as file, progress.task(title, total) as advance:
        # Not decoded: some servers label a .tar.gz as gzip-encoded, and the checksum is the archive's.
        for piece in _pieces(response, decoded=False):
            done += file.write(piece)
            advance(done)
        file.flush()
        os.fsync(file.fileno())


def _pieces(response: requests.Response, *, decoded: bool) -> Iterator[bytes]:
    """The body as it arrives. requests' own timeout would let a trickle go on for ever."""
    since, gained = time.monotonic(), 0
    while piece := response.raw.read1(_CHUNK, decode_content=decoded):
        yield piece
        gained += len(piece)
        if gained >= _TRICKLE:
            since, gained = time.monotonic(), 0
        elif time.monotonic() - since > TIMEOUT:
            raise TimeoutError
    if response.raw.length_remaining:
        raise requests.ConnectionError


def _status_of(error: BaseException) -> int | None:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code
    return None


def _caused_by(error: BaseException | None, kind: type[BaseException]) -> BaseException | None:
    while error is not None and not isinstance(error, kind):
        error = error.__cause__ or error.__context__
    return error


def _may_pass(error: BaseException) -> bool:
    if status := _status_of(error):
        return status in (408, 429) or status >= 500
    lasting = (socket.gaierror, ssl.SSLCertVerificationError, requests.TooManyRedirects)
    return isinstance(error, _FAULTS) and not any(_caused_by(error, kind) for kind in lasting)


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    response = getattr(error, "response", None)
    asked = "" if response is None else response.headers.get("Retry-After", "")
    backoff = FIRST_WAIT * 2.0 ** (state.attempt_number - 1)
    return min(max(backoff, float(asked) if asked.isdecimal() else 0), LONGEST_WAIT)


def _cause(error: BaseException) -> tuple[str, str]:
    """What went wrong and what to do, in our words: the library's own repeat the URL's secrets."""
    later = "Check the network, then run the command again: what has arrived is kept."
    if status := _status_of(error):
        advice = "Give a login in the URL or in ~/.netrc." if status in (401, 403) else "Check the address."
        return f"the server answered {status}", "Try again later." if _may_pass(error) else advice
    if isinstance(error, requests.exceptions.ProxyError):
        return "the proxy failed", "Check HTTPS_PROXY, HTTP_PROXY, NO_PROXY and pip's proxy setting."
    if _caused_by(error, socket.gaierror):
        return "DNS does not know the host", "Check the address and the network, or set HTTPS_PROXY."
    if tls := _caused_by(error, ssl.SSLError):
        reason = getattr(tls, "verify_message", None) or getattr(tls, "reason", None)
        advice = (
            "If a private authority signs it, add that to the system's store or name it in SSL_CERT_FILE."
        )
        return f"TLS failed ({reason})", advice
    if _caused_by(error, TimeoutError):
        return "the server stalled", later
    if _caused_by(error, ConnectionRefusedError):
        return "the connection was refused", later
    if isinstance(error, requests.TooManyRedirects):
        return "the server redirects for ever", "Check the address."
    return "the connection failed or was cut", later


@contextmanager
def _explained(url: str) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        cause, advice = _cause(error)
        kind = {403: ForbiddenError, 404: NotFoundError}.get(_status_of(error) or 0, InfrastructureError)
        raise kind(f"cannot fetch {redacted(url)}: {cause}", advice) from None
