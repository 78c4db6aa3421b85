"""What a snapshot lacks that the user's own directory has, and whether a failure's log names it."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

_COMPLAINT = re.compile(
    r"no such file|no rule to make|not ?found|missing|not exist|(cannot|can't|could not|unable to) ", re.I
)
_PREBUILT = re.compile(r"\.(o|a|so(\.\d+)*|dll|exe|ptx|cubin|fatbin|ltoir|optixir)$")
_COMPILABLE = (".c", ".cc", ".cpp", ".cxx", ".cu", ".d", ".f", ".f90", ".pyx", ".s", ".S")


def may_be_prebuilt(name: str) -> bool:
    """Whether it is the kind of compiler output that some projects take as an input."""
    return bool(_PREBUILT.search(name))


def without_sources(binaries: Collection[str], names: Iterable[str]) -> list[str]:
    """Those that none of `names` looks like the source of, as kernel.cu does for kernel.ptx."""
    stems = {_stem(name) for name in names if name.endswith(_COMPILABLE)} if binaries else set()
    return [name for name in binaries if stems.isdisjoint((_stem(name), _stem(name).removeprefix("lib")))]


def _stem(name: str) -> str:
    return name.rpartition("/")[2].partition(".")[0]


class Omission(NamedTuple):
    sentence: str
    is_binary: bool = False


def describe(
    links: Mapping[str, str], binaries: Iterable[str], submodules: Iterable[str]
) -> dict[str, Omission]:
    """`links` are all of the source's, with their targets."""
    omitted = {}
    for name, target in links.items():
        if link_destination(name, target).partition("/")[0] in ("", ".."):
            omitted[name] = Omission(
                f"{name} is a link to {target}, which a cell's copy of the source does not hold."
                " Make it a relative link, and `source` a directory that holds both."
            )
    for name in binaries:
        sentence = (
            f"{name} was not copied: git does not track it, and compiler output counts as ignored."
            " If it is an input that no build makes, track it, or name it after a `!` in .gitignore."
        )
        omitted[name] = Omission(sentence, is_binary=True)
    for name in submodules:
        advice = "Run `git submodule update --init --recursive`."
        omitted[name] = Omission(f"The submodule {name} is empty. {advice}")
    return dict(sorted(omitted.items()))


def link_destination(name: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(name), target))


def named_in(log: str, omitted: Mapping[str, Omission]) -> list[str]:
    all_words = _words(log)
    # A build names its own objects and libraries all the time, so for those only a complaint counts.
    missing_words = _words("\n".join(filter(_COMPLAINT.search, log.splitlines())))
    sentences = []
    for name, omission in omitted.items():
        filename = posixpath.basename(name)
        spellings = {filename}
        if library := re.fullmatch(r"lib(.+)\.(a|so[.\d]*)", filename):
            spellings.add(f"-l{library[1]}")
        words = missing_words if omission.is_binary else all_words
        if any(_words(spelling) <= words for spelling in spellings):
            sentences.append(omission.sentence)
    return sentences


def _words(text: str) -> set[str]:
    """Each part of a path is one."""
    return {word.rstrip(".") for word in re.findall(r"[\w.+-]+", text)}
