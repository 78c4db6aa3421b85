"""The CUDA-related environment variables whose values a report states, or lets one deduce."""

import re

_LISTS = (
    *("PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"),
    *("PKG_CONFIG_PATH", "LIB", "INCLUDE"),
)
# Whole names, since a report's `env | grep CUDA` also holds such things as CUDA_LICENSE_KEY.
KNOWN = (
    *_LISTS,
    *("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_DIR", "CUDA_INSTALL_PATH", "NVHPC_CUDA_HOME"),
    *("CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR", "CUDA_TOOLKIT_ROOT", "CUDA_TOOLKIT_PATH"),
    *("CUDA_BIN_PATH", "CUDA_INC_DIR", "CUDA_INC_PATH", "CUDA_INCLUDE_PATH"),
    *("CUDA_LIB_DIR", "CUDA_LIB_PATH", "CUDA_LIBRARY_PATH"),
    *("CUDACXX", "CUDAHOSTCXX", "CUDAFLAGS", "NVCC", "NVCC_CCBIN"),
    *("NVCC_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS", "NVCC_THREADS"),
    *("CUDAARCHS", "TORCH_CUDA_ARCH_LIST", "CUDA_ARCH", "CUDA_ARCH_LIST", "CUDA_COMPUTE_CAP"),
    *("CUDA_DOCKER_ARCH", "CUDA_VER", "CUDA_VERSION", "CUDA_VISIBLE_DEVICES"),
)
_ANY = "|".join(KNOWN)
_NAME = rf"(?<![\w$%/{{-])(?P<name>{_ANY})(?!\w)"
_WINDOWS_PATH = r"[A-Za-z]:\\(?:[^\s\"'`]|(?: (?=Files|GPU|Computing|Toolkit|Visual|Studio|\(x86))){1,2000}"
_PATH = rf"{_WINDOWS_PATH}|:?[/~$][^\s\"'`,)]{{1,2000}}"
_QUOTED_PATH = rf"[`\"']?(?P<value>{_PATH})[`\"']?"
_IS = " += | {0,40}: +| (?:is )?(?:set to|points (?:to|at)) | is "

_ASSIGNED = (
    rf"(?<!-D ){_NAME}=(?P<quote>[\"'])(?P<value>[^\n\"']{{1,2000}})(?P=quote)",
    rf"(?<!-D )(?<!-- ){_NAME}=(?P<value>{_WINDOWS_PATH}|[^\s\"'`=][^\s\"'`]{{0,2000}})",
    rf"(?<!-- ){_NAME}[`*]{{0,2}}(?:{_IS}){_QUOTED_PATH}",
    rf"\b(?:set|pointed|ENV) `?{_NAME}`? (?:to |at )?{_QUOTED_PATH}",
    rf"echo \"?(?:\$env:|\$\{{?|%)(?P<name>{_ANY})[%}}\"]*\s*\n *(?P<value>{_PATH}) *$",
)
_ADDED = (
    rf"{_NAME}`? (?:contains|includes|has) {_QUOTED_PATH}",
    rf"\b(?:added|put|appended|prepended) {_QUOTED_PATH} (?:to|on|in) (?:my |the )?`?\$?{_NAME}\b",
    rf"(?<!\S){_QUOTED_PATH},? (?:so|and) I (?:put|added) (?:that|it|this) (?:to|on|in) `?{_NAME}\b",
)


def stated_variables(text: str) -> dict[str, str]:
    """The last assignment wins; what a list is said to contain adds up."""
    stated: dict[str, str] = {}
    statements: list[re.Match[str]] = []
    for source in _ASSIGNED + _ADDED:
        statements += re.finditer(source, text, re.MULTILINE)
    for found in sorted(statements, key=re.Match.start):
        name = found["name"]
        value = re.sub(r"(?<=[\w/])(?:[.,]| ?\\)$", "", found["value"])  # a sentence's or a line's end
        if name in _LISTS:
            value = _extended(name, value, stated.get(name, ""), adds=found.re.pattern in _ADDED)
        if value:
            stated[name] = value
    return stated


def _extended(name: str, value: str, before: str, *, adds: bool) -> str:
    """Puts the list's earlier value, or nothing, where it refers to itself."""
    separator = ";" if ";" in value or "\\" in value else ":"
    value = re.sub(rf"\$\{{{name}:\+(:?)\$\{{?{name}\}}?(:?)\}}", rf"\1${name}\2", value)
    itself = (f"${name}", f"${{{name}}}", f"%{name}%")
    entries = [before if entry in itself else entry for entry in value.split(separator)]
    if adds:
        entries.insert(0, before)
    return separator.join(dict.fromkeys(filter(None, entries)))


def implied_variables(text: str) -> dict[str, str]:
    """A build that runs `X/bin/nvcc` for a malformed X most likely took X from CUDA_HOME."""
    malformed = r"(?<![^\s'\"`])([\w./:+-]{0,300}(?::[\w./:+-]{0,300}|/bin|/lib64|/nvcc))/bin/nvcc"
    found = re.search(malformed, text)
    return {"CUDA_HOME": found[1]} if found and "/" in found[1] else {}
