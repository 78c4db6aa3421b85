"""A log or a pasted report, freed of what terminals, CI systems and issue trackers add to it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cudamatrix.diagnose.patterns import table

_ENDS = 100_000  # characters kept whole at each end of a long log
_WHOLE = 400_000  # characters up to which a log is read whole
_SHARE = 5_000  # characters kept from between the ends, for each notable word
_WIDTH = 1200  # a longer line is read in overlapping pieces
_OVERLAP = 300
_CMAKE_LINES = 30

# Pasting often loses the escape character, or turns it into a picture of one.
_COLOUR = re.compile(
    r"(?:\x1b|\^\[|␛|\ufffd|\\x1b|\\033)\[[0-9;?]{0,20}[A-Za-z]|\x1b\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)"
    r"|\[(?:\d{1,2};){0,4}\d{1,2}m(?:\[K)?"
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff]")
_TYPOGRAPHY = {"\xa0": " ", "’": "'", "‘": "'", "“": '"', "”": '"', "&gt;": ">", "&lt;": "<", "&quot;": '"'}  # noqa: RUF001
_MARGIN = re.compile(
    r"""^(?:
        \ {0,8}>\ ?                                                       # quoting
      | (?:[^\t\n]{1,80}\t[^\t\n]{1,80}\t)?                               # job and step, from `gh run view`
        \[?(?:\d{4}-\d\d-\d\d[T\ ])?\d\d:\d\d:\d\d(?:[.,]\d+)?Z?\]?\ ?    # a time
      | \#\d+\ \d+\.\d+\ ?                                                # docker build
      | \ {0,8}\d{1,3}>                                                   # MSBuild
      | \#\#\[\w+\] | \[(?:cmake|build|stderr|stdout)\]\ ? | \ {0,8}(?:cargo:warning=|│\ ?)
    ){1,6}""",
    re.MULTILINE | re.VERBOSE,
)
_CMAKE_START = re.compile(r"\s*CMake (?:Error|(?:Deprecation )?Warning)\b")
_CMAKE_END = re.compile(r"\s*(?:Call Stack|-- |CMake (?:Error|Warning)|```)")
_WITHOUT_DIGITS = str.maketrans("", "", "0123456789")


@dataclass(frozen=True, slots=True)
class Passage:
    """One line, or one of CMake's wrapped messages, with single spaces. It covers lines[first:last]."""

    text: str
    first: int
    last: int


@dataclass(frozen=True)
class ParsedLog:
    text: str
    lines: Sequence[str]
    passages: Sequence[Passage]


def parse(raw: str) -> ParsedLog:
    text = clean(_condense(raw))
    lines = text.split("\n")
    return ParsedLog(text, lines, tuple(_passages(lines)))


def clean(raw: str) -> str:
    text = _COLOUR.sub("", raw).replace("\r\n", "\n").replace("\r", "\n")
    for fancy, plain in _TYPOGRAPHY.items():
        text = text.replace(fancy, plain)
    return _MARGIN.sub("", _CONTROL.sub("", text))


def _condense(raw: str) -> str:
    """Both ends of a long log, and from its middle the surroundings of each distinct error and fact."""
    if len(raw) <= _WHOLE:
        return raw
    middle = _COLOUR.sub("", raw[_ENDS - _WIDTH : -_ENDS + _WIDTH])
    # Through ASCII, because lower() alone can change a text's length.
    lowered = middle.encode("ascii", "replace").lower().decode()
    spans = sorted(span for needle in table("words")["notable"] for span in _around(lowered, needle))
    kept, reached = [], 0
    for start, end in spans:
        kept.append(("\n" if start > reached else "") + middle[max(start, reached) : end])
        reached = max(reached, end)
    return "\n".join([raw[:_ENDS], "".join(kept), raw[-_ENDS:]])


def _around(lowered: str, needle: str) -> Iterator[tuple[int, int]]:
    """Lines that name CUDA have their own share, so that a flood of other errors cannot crowd them out."""
    seen: set[str] = set()
    room = {True: _SHARE, False: _SHARE}
    position = 0
    while (at := lowered.find(needle, position)) >= 0:
        earliest = max(0, at - _OVERLAP)
        start = max(earliest, lowered.rfind("\n", earliest, at) + 1)
        line = lowered[start : at + _OVERLAP].partition("\n")[0]
        position = start + len(line)
        about_cuda = "cud" in line or "nvcc" in line or "cupti" in line
        if room[about_cuda] <= 0 or ("warning" in line and "cmake" not in line):
            continue
        if (shape := line.translate(_WITHOUT_DIGITS)) not in seen:
            seen.add(shape)
            end = position + (_WIDTH if "cmake error" in line else _OVERLAP)
            room[about_cuda] -= end - start
            yield start, max(position, lowered.rfind("\n", position, end))


def _passages(lines: Sequence[str]) -> Iterator[Passage]:
    first = 0
    while first < len(lines):
        last = _end_of_message(lines, first) if _CMAKE_START.match(lines[first]) else first + 1
        text = " ".join(" ".join(lines[first:last]).split())
        if len(text) > _WIDTH:
            for start in range(0, len(text) - _OVERLAP, _WIDTH - _OVERLAP):
                yield Passage(text[start : start + _WIDTH], first, last)
        elif text:
            yield Passage(text, first, last)
        first = last


def _end_of_message(lines: Sequence[str], first: int) -> int:
    """CMake indents a message under its heading. Where pasting lost that, a blank line ends it."""
    body = lines[first + 1 : first + _CMAKE_LINES]
    margin = _indent(lines[first])
    indented = _indent(next(filter(str.strip, body), "")) > margin
    for offset, line in enumerate(body):
        outside = bool(line.strip()) and _indent(line) <= margin if indented else not line.strip()
        if outside or _CMAKE_END.match(line):
            return first + 1 + offset
    return first + 1 + len(body)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
