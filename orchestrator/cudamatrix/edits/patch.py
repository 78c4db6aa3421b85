"""From a file's bytes to text that edits can read, and back; and the patch between two versions."""

import base64
import codecs
import difflib
import hashlib
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress

_BINARY_LINE = 52  # bytes, of a git binary patch


def text_of(content: bytes) -> str:
    content = content.removeprefix(codecs.BOM_UTF8)
    return content.decode(_encoding(content)).replace("\r\n", "\n")


def saved_like(original: bytes, text: str) -> bytes:
    """A line that the edit did not touch keeps its bytes. A new one ends as most of the others do."""
    mark = codecs.BOM_UTF8 if original.startswith(codecs.BOM_UTF8) else b""
    kept = _lines(original.removeprefix(mark))
    old = [line.replace(b"\r\n", b"\n") for line in kept]
    new = _lines(text.encode(_encoding(original), errors="replace"))
    ending = b"\r\n" if original.count(b"\r\n") * 2 > original.count(b"\n") else b"\n"
    lines = []
    for tag, old_start, old_end, start, end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal":
            lines += kept[old_start:old_end]
        else:
            lines += [line.replace(b"\n", ending) for line in new[start:end]]
    return mark + b"".join(lines)


def patch(originals: Mapping[str, bytes], edited: Mapping[str, bytes]) -> str:
    """For `git apply`. The project's own files come first, and then the new ones."""
    names = sorted(edited, key=lambda name: (name not in originals, name))
    return "".join(_of_file(name, originals.get(name), edited[name]) for name in names)


def _of_file(name: str, old: bytes | None, new: bytes) -> str:
    before, after = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    header = f"diff --git {before} {after}\n"
    if old is None:
        header, before = f"{header}new file mode 100644\n", "/dev/null"
    # A patch must also fit in JSON. Less context may leave out the bytes that are not UTF-8.
    for context in (3, 1):
        with suppress(UnicodeDecodeError):
            return f"{header}--- {before}\n+++ {after}\n{b''.join(_hunks(old or b'', new, context)).decode()}"
    return f"{header}index {_object_id(old or b'')}..{_object_id(new)}\n{_binary(new)}"


def _hunks(old: bytes, new: bytes, context: int) -> Iterator[bytes]:
    _, _, *lines = difflib.diff_bytes(difflib.unified_diff, _lines(old), _lines(new), n=context)
    for line in lines:
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _binary(content: bytes) -> str:
    packed = zlib.compress(content)
    lines = ["GIT binary patch", f"literal {len(content)}"]
    for start in range(0, len(packed), _BINARY_LINE):
        piece = packed[start : start + _BINARY_LINE]
        length = chr(ord("A") + len(piece) - 1) if len(piece) <= 26 else chr(ord("a") + len(piece) - 27)
        lines.append(length + base64.b85encode(piece, pad=True).decode())
    return "\n".join(lines) + "\n\n"


def _object_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()


def _quoted(path: str) -> str:
    if re.fullmatch(r"[\w./+@=,-]+", path, re.ASCII):
        return path
    escaped = re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % byte[0][0], os.fsencode(path))
    return f'"{escaped.decode()}"'


def _encoding(content: bytes) -> str:
    """Latin-1 gives any bytes back as they were."""
    with suppress(UnicodeDecodeError):
        content.decode()
        return "utf-8"
    return "latin-1"


def _lines(content: bytes) -> list[bytes]:
    """As git sees them: a lone carriage return ends none."""
    return re.findall(rb"[^\n]*\n|[^\n]+", content)
