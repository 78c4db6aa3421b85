"""Which GPUs and drivers can run a binary, by NVIDIA's rules. docs/after-the-build.md states them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from cudamatrix.catalogue import tables
from cudamatrix.text import listed

Capability = tuple[int, int]
Code = Literal["machine code", "PTX"]

_ARCHITECTURE = re.compile(r"(sm|compute)_(\d+)(\d)([af]?)")
# Only these libraries are numbered after the toolkit. cuFFT, cuRAND, cuSOLVER and cuSPARSE are not.
_NUMBERED = re.compile(r"lib(?:cudart|cublas|cublasLt|nvrtc|cupti|nvJitLink)(?:[-.][0-9a-f]+)?\.so\.(\d\d)\b")


@dataclass(frozen=True)
class _Target:
    is_ptx: bool
    capability: Capability
    suffix: str

    @property
    def suits_any_later(self) -> bool:
        return self.is_ptx and not self.suffix

    def suits(self, gpu: Capability) -> bool:
        if self.suffix == "a":
            return gpu == self.capability
        return gpu >= self.capability and (self.suits_any_later or gpu[0] == self.capability[0])


def code_for(architectures: Iterable[str], gpu: Capability) -> Code | None:
    """What the driver would load on a GPU of this compute capability. It prefers machine code."""
    suitable = [target for target in _targets(architectures) if target.suits(gpu)]
    if not suitable:
        return None
    return "PTX" if all(target.is_ptx for target in suitable) else "machine code"


def summary(
    architectures: Sequence[str], needed: Sequence[str], release: str | None, *, concatenated: bool = False
) -> list[str]:
    """Sentences on a file's GPUs and driver. `release` is its build's toolkit, such as "12.8.1"."""
    targets = _targets(architectures)
    linked = [int(match[1]) for match in map(_NUMBERED.match, needed) if match]
    if not targets and not linked:
        return []
    sentences = _gpus(architectures) if targets else []
    if concatenated:  # driver 580.178.04, which is one for CUDA 13, refused such code
        return [
            *sentences,
            "It was built with `nvcc --concat`, so the oldest driver that loads it is not known.",
        ]

    majors = [*linked, int(release.partition(".")[0])] if release and targets else linked
    has_ptx = any(target.is_ptx for target in targets)
    only_ptx = has_ptx and all(target.is_ptx for target in targets)
    if not (only_ptx and release):
        sentences.append(_oldest_driver(max(majors, default=None)))
    if has_ptx:
        where = "It has only PTX, so it needs" if only_ptx else "Where its PTX must be compiled, it needs"
        sentences.append(f"{where} {_own_driver(release)}.")
    return sentences


def _targets(architectures: Iterable[str]) -> list[_Target]:
    matches = filter(None, map(_ARCHITECTURE.fullmatch, architectures))
    return [_Target(match[1] == "compute", (int(match[2]), int(match[3])), match[4]) for match in matches]


def _gpus(architectures: Sequence[str]) -> list[str]:
    table = tables.rows("compatibility")
    targets = _targets(architectures)
    by_code: dict[Code | None, dict[str, str]] = {"machine code": {}, "PTX": {}, None: {}}
    for number, generation in table["gpus"].items():
        major, minor = map(int, number.split("."))
        by_code[code_for(architectures, (major, minor))][number] = generation
    for target in targets:
        number = "{}.{}".format(*target.capability)
        if not target.is_ptx and number not in table["gpus"]:
            by_code["machine code"][number] = table["embedded"].get(number, "other GPUs")

    native, compiled, unsuited = (_by_generation(gpus) for gpus in by_code.values())
    is_open_ended = any(target.suits_any_later for target in targets)
    (compiled if is_open_ended else unsuited).append("later GPUs")
    sentences = []
    if native:
        sentences.append(f"It runs on {listed(native)}.")
    if compiled:
        sentences.append(f"It runs on {listed(compiled)} once the driver has compiled its PTX.")
    if unsuited:
        sentences.append(f"It cannot run on {listed(unsuited, 'or')}.")
    return sentences


def _by_generation(gpus: dict[str, str]) -> list[str]:
    numbers: dict[str, list[str]] = {}
    for number, generation in gpus.items():
        numbers.setdefault(generation, []).append(number)
    return [f"{generation} ({', '.join(each)})" for generation, each in numbers.items()]


def _oldest_driver(major: int | None) -> str:
    if major is None:
        return "The toolkit that built it is not known, so neither is the oldest driver that it needs."
    if driver := tables.rows("compatibility")["oldest_driver"].get(str(major)):
        return f"It needs driver {driver} or newer, as all of CUDA {major} does."
    return f"It needs a driver for CUDA {major}."


def _own_driver(release: str | None) -> str:
    if release is None:
        return "a driver as new as the toolkit that built it, whose release is not known"
    series = ".".join(release.split(".")[:2])
    if driver := tables.rows("compatibility")["own_driver"].get(series):
        return f"driver {driver} or newer, that of CUDA {series}"
    return f"a driver for which nvidia-smi shows CUDA {series} or newer"
