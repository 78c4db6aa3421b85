"""Gets a report's text from a file, standard input, or the JSON that `gh issue view` prints."""

import json
import re
import sys
from contextlib import nullcontext
from pathlib import Path

from cudamatrix.model.errors import InputError

LIMIT_MB = 64
_BINARY = re.compile("\0\0\0|[\x03-\x06]")


def read_report(path: Path | None) -> str:
    """None and `-` are standard input."""
    file = None if str(path) == "-" else path
    name = file or "standard input"
    try:
        with file.open("rb") if file else nullcontext(sys.stdin.buffer) as stream:
            data = stream.read((LIMIT_MB << 20) + 1)
    except OSError as error:
        advice = "Give a text file, or - for standard input."
        raise InputError(f"cannot read {name}: {error.strerror}", advice) from None
    if len(data) > LIMIT_MB << 20:
        raise InputError(f"{name} is larger than {LIMIT_MB} MB", "Cut it down to the command that failed.")
    try:
        text = data.decode(json.detect_encoding(data))  # UTF-8, 16 or 32, with or without a BOM
    except UnicodeDecodeError:
        text = data.decode("latin-1")  # tools' messages are ASCII, so any single-byte code page serves
    if _BINARY.search(text, 0, 1000):
        raise InputError(f"{name} is not text", "Unpack it, or paste the report into a text file.")
    text = _issue_text(text, str(name))
    if not text.strip():
        raise InputError(f"{name} is empty", "Give the text of the report, with the failed build's output.")
    return text


def _issue_text(text: str, name: str) -> str:
    """An issue's title and body, and its author's comments: other people's are about other machines."""
    if not re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        return text
    try:
        issue = json.loads(text)
    except (ValueError, RecursionError):
        return text  # a log of JSON lines
    if not isinstance(issue, dict) or not isinstance(issue.get("body"), str):
        advice = "Give the output of `gh issue view NUMBER --json title,body,author,comments`, or plain text."
        raise InputError(f"{name} is JSON, but not one issue with a body", advice)
    parts = [issue.get("title"), issue["body"]]
    comments = issue.get("comments")  # GitHub's REST API gives only their number
    for comment in comments if isinstance(comments, list) else ():
        if isinstance(comment, dict) and _login(issue) in (None, _login(comment)):
            parts.append(comment.get("body"))
    return "\n\n".join(str(part) for part in parts if part)


def _login(post: dict[str, object]) -> object:
    author = post.get("author")
    return author.get("login") if isinstance(author, dict) else None
