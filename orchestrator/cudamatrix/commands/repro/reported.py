"""What a report may put into a cell. It is a stranger's text: only plain CUDA paths and values pass."""

import re
from collections.abc import Mapping
from contextlib import suppress

from cudamatrix.model.errors import InputError
from cudamatrix.plan.toolkits import checked_root

_PATHS = (
    *("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_DIR", "CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR"),
    *("CUDA_LIBRARY_PATH", "CUDA_INC_DIR", "CUDA_INC_PATH", "CUDA_LIB_PATH", "CUDACXX"),
    *(
        "PATH",
        "LIBRARY_PATH",
        "LD_LIBRARY_PATH",
        "CPATH",
        "C_INCLUDE_PATH",
        "CPLUS_INCLUDE_PATH",
        "PKG_CONFIG_PATH",
    ),
)
_VALUES = ("CUDAARCHS", "TORCH_CUDA_ARCH_LIST", "CUDA_VER", "CUDA_VERSION")
# No character that a shell or make would act on, in case a build pastes a value into a command.
_PATH = re.compile(r"(/[\w+-][\w.+-]*)+/?", re.ASCII)
_OF_CUDA = re.compile(r"cuda|nvidia|^/usr(/local)?(/include|/lib[\w/-]*)?/?$", re.IGNORECASE)
_VALUE = re.compile(r"[0-9][0-9a-z.+-]{0,15}", re.ASCII)
_USUAL = re.compile(r"/usr/local/cuda(-[\d.]+)?(?![\w.-])")
_LONGEST = 1000
_LABEL = "reported"


def own_root(root: str | None) -> str | None:
    """The reported root, if it is not a usual one and a toolkit can be put there."""
    if not root or len(root) >= _LONGEST or _USUAL.fullmatch(root):
        return None
    if _PATH.fullmatch(root.replace(" ", "_")):
        with suppress(InputError):
            return checked_root(root)
    return None


def variables(env: Mapping[str, str], root: str | None) -> tuple[dict[str, str], list[str]]:
    """As hints, with the reporter's toolkit turned into the cell's; and the names of those left out."""
    hints, refused = {}, []
    for name, value in env.items():
        entries = _entries(name, value, root) if name in _PATHS and len(value) < _LONGEST else []
        if name in _VALUES and _VALUE.fullmatch(value):
            hints[name] = value
        elif entries:
            hints[name] = "{sep}".join([*entries, "{PATH}"] if name == "PATH" else entries)
        else:
            refused.append(name)
    return hints, refused


def _entries(name: str, value: str, root: str | None) -> list[str]:
    if root and len(root) > len("/usr"):
        value = re.sub(rf"{re.escape(root)}(?![\w.-])", "{root}", value)
    value = _USUAL.sub("{root}", value)
    # An empty entry stays in a root's variable, since a stray colon is often the whole fault.
    keeps_empty = name.startswith("CUDA") and value.strip(":")
    entries = [entry for entry in re.split(r"[:;]", value) if _is_plain(entry) or (not entry and keeps_empty)]
    runs_it = name == "CUDACXX" and not all(entry.endswith("/nvcc") for entry in entries)
    return [] if runs_it or not any(entries) else entries


def _is_plain(entry: str) -> bool:
    path = re.sub(r"^\{root\}", "/cuda", entry).replace("\\", "/") if entry.startswith("{root}") else entry
    return bool(_PATH.fullmatch(path) and _OF_CUDA.search(path))


def toolkit_label(name: str) -> str:
    """For a toolkit that was changed to be like the reporter's."""
    return f"{base_of(name)}+{_LABEL}"


def base_of(label: str) -> str:
    return label.removesuffix(f"+{_LABEL}")


def hints_label(guess: str) -> str:
    """For built-in hints with the reporter's variables over them."""
    return _LABEL if guess == "none" else f"{_LABEL}+{guess}"
