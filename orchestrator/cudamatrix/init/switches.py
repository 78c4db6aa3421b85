"""Tells from its name and default what a build's variable, option or feature is for.

CMake options, environment variables, Make variables and Cargo features all follow the same few habits.
"""

import re
from collections.abc import Iterable

ARCHITECTURE = "86"  # every toolkit from 11.1 on can compile for it
DOTTED_ARCHITECTURE = "8.6"
ON = ("1", "on", "true", "yes", "y")
OFF = ("", "0", "off", "false", "no", "n")

_VERBS = {"WITH", "USE", "ENABLE", "ENABLED", "BUILD", "FORCE", "SUPPORT", "BACKEND", "EXT", "OPS"}
_CONTRARY = re.compile(
    r"NO|NOT|SKIP|DISABLED?|WITHOUT|ONLY|STATIC|SHARED|DYNAMIC|SYSTEM|DEBUG|CLANG|HAS|HAVE|IS|FOUND|FAKE|MOCK"
    r"|TESTS?|TESTING|EXAMPLES?|BENCHMARKS?|MULTI|MPI|AMD|HIP|ROCM|INTEL|PATH|DIR|NUM|MIN|MAX|DOWNLOAD"
)
_ARCHITECTURES = re.compile(
    r"(\w+_)?((CUDA|GPU|NVCC|SM)_?(ARCH|ARCHS|ARCHITECTURES?)(_LIST|_BIN)?|COMPUTE_CAP(ABILITY|ABILITIES)?)"
    r"|SMS?|COMPUTE",
    re.I,
)
_ARCHITECTURE_FLAGS = re.compile(r"(\s*(-gencode[= ]+arch=|-arch[= ]+(?=sm_|compute_))\S+(?!\S))+\s*")
_NUMBER = r"(?:[235-9]|1[0-2])\.?\d"
_NAMED_ARCHITECTURE = re.compile(rf"(?:compute|sm)_({_NUMBER})(?!\d)")
_BARE_ARCHITECTURE = re.compile(rf"(?<![\w.])({_NUMBER})(?![\d.])")
_ABOUT_ARCHITECTURES = re.compile(
    r"(?i)arch|\bsms?\b|gencode|capabilit|^([\d.;,\s]|[af]\b|\+PTX|-real|-virtual)+$"
)
_FROM_SOURCE = re.compile(r"(\w+_)?(FORCE_(SOURCE_)?(BUILD|COMPILE)|BUILD_FROM_SOURCE)")


def cuda_switches(names: Iterable[str]) -> list[str]:
    """Those that turn CUDA on. A project that has both USE_CUDA and USE_GPU means OpenCL by the second."""
    names = list(dict.fromkeys(names))
    for subject in ("CUDA", "GPU"):
        if switches := [name for name in names if _turns_on(name, subject)]:
            return switches
    return []


def _turns_on(name: str, subject: str) -> bool:
    words = re.split(r"[_-]", name.upper())
    if subject not in words or any(_CONTRARY.fullmatch(word) for word in words):
        return False
    # Anything but a verb after the subject names a detail, as in USE_CUDA_GRAPHS.
    return _VERBS.issuperset(words[words.index(subject) + 1 :])


def turns_cuda_off(name: str) -> bool:
    return bool(re.fullmatch(r"(\w+_)?((NO|SKIP|DISABLE|WITHOUT)_(CUDA|GPU)(_BUILD)?|CPU_ONLY)", name))


def may_name_toolkit(name: str) -> bool:
    """Its directory, that is. A bare CUDA may as well be a switch."""
    return bool(re.fullmatch(r"(?ai)(with_)?cuda(_?(toolkit|install|home|path|root|dir|prefix|base))*", name))


def forces_source_build(name: str) -> bool:
    return bool(_FROM_SOURCE.fullmatch(name))


def on_value(default: str) -> str:
    """The opposite of a switch's default, in the same spelling."""
    opposites = {"OFF": "ON", "FALSE": "TRUE", "False": "True", "false": "true", "no": "yes", "off": "on"}
    return opposites.get(default, "1")


def names_architectures(name: str) -> bool:
    return one_architecture(name, "") is not None


def architectures_in(text: str) -> set[int]:
    """Such as 86, for sm_86, or for 8.6 in a line about architectures."""
    written = _NAMED_ARCHITECTURE.findall(text)
    for line in filter(_ABOUT_ARCHITECTURES.search, text.splitlines()):
        written += _BARE_ARCHITECTURE.findall(line)
    return {int(each.replace(".", "")) for each in written}


def differs_from_one(default: str) -> bool:
    """Whether one recent architecture is quicker to build than these, or builds where they cannot."""
    architectures = architectures_in(default)
    names_all = re.search(r"(?im)(^|ARCH\w*[ =])(all(-major)?|common)\b", default)
    return bool(names_all) or len(architectures) > 1 or min(architectures, default=50) < 50


def users_architecture(name: str, example: str) -> str:
    """What a user passes where the project asks for their GPU's, spelt like its example."""
    return (
        one_architecture(name, re.sub(r"\d\.\d|[xX]\.[xXyY]", DOTTED_ARCHITECTURE, example)) or ARCHITECTURE
    )


def one_architecture(name: str, default: str) -> str | None:
    """A value for a list of GPU architectures, spelt like its default. None for any other variable."""
    if _ARCHITECTURE_FLAGS.fullmatch(default):
        return f"-arch=sm_{ARCHITECTURE}"
    if not _ARCHITECTURES.fullmatch(name) or "gfx" in default or re.search("HIP|ROCM|AMD", name):
        return None
    listed = re.findall(r"\d+", default.replace(".", ""))
    # A project may know only the architectures of its own list. CUDA 13 knows none before 75.
    usable = [each for each in listed if int(each) >= 75]
    chosen = usable[0] if usable and ARCHITECTURE not in usable else ARCHITECTURE
    if re.search(r"\d\.\d", default) or (not listed and name.endswith(("_LIST", "_BIN"))):
        return f"{chosen[:-1]}.{chosen[-1]}"
    prefix = re.search("sm_|compute_", default)
    return prefix[0] + chosen if prefix else chosen
