"""Finds what went wrong in a log, the best explanation first."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, islice

from cudamatrix.diagnose.log import ParsedLog, Passage
from cudamatrix.diagnose.patterns import expand, lower_case_word, pattern, table, word
from cudamatrix.model.cell import Stage

_ANY_ERROR = ("error", "killed")
_MATCHES = 200  # of one pattern; a log that has more only repeats itself
_NEIGHBOUR = 200  # a longer line was not wrapped, so no message runs into it
_STATUS_REACH = 8  # lines
_SPELLING = {"cuda_driver": "cuda", "nvcuda": "cuda", "nvtoolsext": "nvToolsExt", "nvtx": "nvToolsExt"}
_SPELLING |= {"nvjitlink": "nvJitLink", "cublaslt": "cublasLt", "cuda_cuda": "cuda"}


@dataclass(frozen=True)
class Symptom:
    kind: str
    passage: Passage
    matched: str = ""
    missing: str | None = None
    stage: Stage | None = None
    weight: int = 0
    fatal: bool = False  # as against a warning, a status line or a remark

    def quote(self, width: int) -> str:
        """The passage, cut down around the words that matched."""
        text = self.passage.text
        at = text.find(self.matched.partition("\n")[0])
        start = max(0, min(at - width // 3, len(text) - width))
        return "..." * (start > 0) + text[start : start + width] + "..." * (start + width < len(text))


@dataclass(frozen=True)
class _Wording:
    regex: re.Pattern[str]
    verbatim: bool
    kind: str
    weight: int
    stage: Stage | None
    missing: str | None


def find_symptoms(log: ParsedLog) -> list[Symptom]:
    """Fatal CUDA errors, then the first other error, then the CUDA warnings and remarks."""
    found = [
        each for each in _search(_complaints(log.passages)) if not word("harmless").search(each.passage.text)
    ]
    errors = [each for each in found if each.kind in _ANY_ERROR]
    flagged = {each.passage for each in errors if each.fatal}
    cuda = [
        replace(each, fatal=each.fatal or (each.passage in flagged and each.kind != "mention"))
        for each in found
        if each.kind not in _ANY_ERROR
    ]
    claimed = {each.passage.first for each in cuda if each.kind != "mention"}
    others = [
        each
        for each in errors
        if each.fatal and each.passage.first not in claimed and not _is_aftermath(each.passage)
    ]
    ranked = _one_for_each_line(sorted(_with_reasons(cuda), key=_rank))
    return [
        *(each for each in ranked if each.fatal),
        *sorted(others, key=lambda each: each.passage.first)[:1],
        *(each for each in ranked if not each.fatal),
    ]


def _rank(symptom: Symptom) -> tuple[bool, int, int]:
    return not symptom.fatal, -symptom.weight, symptom.passage.first


def _one_for_each_line(ranked: Sequence[Symptom]) -> list[Symptom]:
    best = {each.passage.first: each for each in reversed(ranked)}
    return sorted(best.values(), key=_rank)


@cache
def _wordings() -> tuple[_Wording, ...]:
    return tuple(
        _Wording(
            pattern(expand(source).replace(" ", r"\s")),
            key == "messages",
            row["kind"],
            row["weight"],
            row.get("stage"),
            row.get("missing"),
        )
        for row in table("symptoms")["symptom"]
        for key in ("messages", "phrases")
        for source in row.get(key, ())
    )


def _complaints(passages: Sequence[Passage]) -> list[Passage]:
    complains = lower_case_word("complaint").search
    hits = {index for index, passage in enumerate(passages) if complains(passage.text.lower())}
    return [
        passage
        for index, passage in enumerate(passages)
        if index in hits or (len(passage.text) < _NEIGHBOUR and (index - 1 in hits or index + 1 in hits))
    ]


def _search(passages: Sequence[Passage]) -> Iterator[Symptom]:
    text = "\n".join(passage.text for passage in passages)
    starts = [0, *accumulate(len(passage.text) + 1 for passage in passages)]
    for wording in _wordings():
        named = ((found, _missing(wording, found)) for found in wording.regex.finditer(text))
        ours = ((found, missing) for found, missing in named if _is_ours(wording.kind, missing))
        for found, missing in islice(ours, _MATCHES):
            index = bisect_right(starts, found.start()) - 1
            passage = passages[index]
            fatal = wording.verbatim and not _is_aside(passage, passages[index - 1] if index else None)
            stage = "configure" if passage.text.startswith("CMake Error") else wording.stage
            yield Symptom(wording.kind, passage, found[0], missing, stage, wording.weight, fatal)


def _missing(wording: _Wording, found: re.Match[str]) -> str | None:
    """One name for a file, however a tool or a system spells it."""
    name = found.groupdict().get("missing") or wording.missing
    if name is None:
        return None
    if wording.kind == "header":
        return name.replace("\\", "/").rpartition("include/")[2].rstrip(".")
    if wording.kind in ("library", "loader", "symbol"):
        name = re.split(r"[/\\:]", name)[-1].lower()
        name = re.sub(r"^lib|(?:64_[\d._]+)?\.(?:so[\d.]*|a|lib|dll)$|\.$", "", name)
        return _SPELLING.get(name, name)
    return name


def _is_ours(kind: str, missing: str | None) -> bool:
    vocabulary = {"header": "header", "library": "library", "loader": "library"}.get(kind)
    return vocabulary is None or bool(word(vocabulary).fullmatch(missing or ""))


def _is_aside(passage: Passage, before: Passage | None) -> bool:
    """A warning, a status line, or an error that the reporter says is over."""
    text = passage.text
    if text.startswith("CMake Warning"):
        return True
    if not text.startswith("CMake Error") and (word("warning").search(text) or word("status").search(text)):
        return True
    introduction = before.text if before and before.text.endswith(":") else ""
    return any(
        word("bygone").search(said) and not word("present").search(said) for said in (text, introduction)
    )


def _is_aftermath(passage: Passage) -> bool:
    return not passage.text.startswith("CMake Error") and bool(word("aftermath").search(passage.text))


def _with_reasons(symptoms: Sequence[Symptom]) -> Iterator[Symptom]:
    """CMake often gives the reason in a status line, just before an error that only says "not found"."""
    vague = {each.passage.first for each in symptoms if each.fatal and each.kind == "toolkit"}
    for each in symptoms:
        soon = range(each.passage.first, each.passage.first + _STATUS_REACH)
        essential = each.missing in ("nvcc", "cudart", "cuda_runtime.h")
        explains = essential and each.passage.text.startswith("-- ") and not vague.isdisjoint(soon)
        yield replace(each, fatal=True, stage="configure") if explains else each
