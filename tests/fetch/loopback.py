"""A real HTTP server on loopback that serves files and package pages, and misbehaves when told to."""

import hashlib
import io
import os
import threading
import zipfile
from collections import defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

from cudamatrix.fetch import http


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def wheel(metadata="", padding=0):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("padding", bytes(padding))
        archive.writestr("any.dist-info/METADATA", metadata)
    return buffer.getvalue()


def installable(name, version, *requirements, tag="py3-none-any"):
    """The file name and the content of a wheel that pip can install, with a module that has its version."""
    stem = f"{name}-{version}"
    required = "".join(f"Requires-Dist: {each}\n" for each in requirements)
    files = {
        f"{name}/__init__.py": f"__version__ = {version!r}\n",
        f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{required}",
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    record = f"{stem}.dist-info/RECORD"
    files[record] = "".join(f"{path},,\n" for path in (*files, record))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return f"{stem}-{tag}.whl", buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    """A fault is a status, "cut" or "stall" (half-way), "trickle", "silence" or "no-range"."""

    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path)
        server.seen.append((path, self.headers))
        fault = server.faults[path].pop(0) if server.faults[path] else None
        if server.login and self.headers["Authorization"] != server.login:
            fault = 401
        with suppress(ConnectionError):
            if fault == "silence":
                server.closing.wait()
            elif isinstance(fault, int) or path not in server.files:
                self.answer(fault or (403 if path.startswith("/whl/") else 404), 0, {"Retry-After": "3600"})
            else:
                self.send(server.files[path], fault)

    do_HEAD = do_GET

    def send(self, content, fault):
        asked = self.headers["Range"] if fault != "no-range" else None
        first, _, last = (asked or "0-").removeprefix("bytes=").partition("-")
        start, end = int(first), int(last) + 1 if last else len(content)
        if asked and start >= len(content):
            return self.answer(416, 0, {})
        body, span = content[start:end], f"bytes {start}-{end - 1}/{len(content)}"
        self.answer(206 if asked else 200, len(body), {"Content-Range": span} if asked else {})
        if self.command == "HEAD":
            return None
        while fault == "trickle" and not self.server.closing.wait(0.02):
            self.wfile.write(b"x")
        self.wfile.write(body[: len(body) // 2] if fault in ("cut", "stall") else body)
        return self.server.closing.wait() if fault == "stall" else None

    def answer(self, status, length, headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, "Content-Type": "text/html", **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.seen, self.login = {}, defaultdict(list), [], None
        self.closing = threading.Event()

    def add(self, path, content, *faults):
        self.files[path] = content
        self.faults[path] = list(faults)
        return self.url + path

    def publish(self, project, filename, content=b"content", *, yanked=False, index="simple", attributes=""):
        url, page = self.add(f"/files/{filename}", content), f"/{index}/{project}/"
        link = (
            f'<a href="{url}#sha256={sha256(content)}" {"data-yanked" * yanked} {attributes}>{filename}</a>'
        )
        self.files[page] = self.files.get(page, b"") + link.encode()

    def publish_own(self, channel, filename, content):
        """As PyTorch's own index does: links from the root, with + escaped, and no checksum for a nightly."""
        path, project = f"/whl/{channel}/{filename}", filename.partition("-")[0].replace("_", "-")
        self.add(path, content)
        checksum = "" if channel.startswith("nightly") else f"#sha256={sha256(content)}"
        page, link = f"/whl/{channel}/{project}/", f'<a href="{quote(path)}{checksum}">{filename}</a><br/>'
        self.files[page] = self.files.get(page, b"") + link.encode()


@contextmanager
def serving(monkeypatch):
    """The server is also the only package index and PyTorch's own, and every wait is short."""
    server = Server()
    for name in list(os.environ):
        if name.startswith("PIP_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
    monkeypatch.setenv("CUDAMATRIX_PYTORCH_MIRROR", f"{server.url}/whl")
    monkeypatch.setattr(http, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(http, "LONGEST_WAIT", 0.02)
    threading.Thread(target=server.serve_forever, args=(0.002,), daemon=True).start()
    try:
        yield server
    finally:
        server.closing.set()
        server.shutdown()
        server.server_close()
