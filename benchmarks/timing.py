"""Runs a command, and measures it."""

from __future__ import annotations

import compileall
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cudamatrix

CUDAMATRIX = (sys.executable, "-m", "cudamatrix")


@dataclass(frozen=True)
class Sample:
    seconds: float
    megabytes: float  # peak resident memory


def compile_bytecode() -> None:
    """As pip does when it installs. An editable install under PYTHONDONTWRITEBYTECODE would have none."""
    compileall.compile_dir(Path(cudamatrix.__file__).parent, quiet=1)


def measure(directory: Path, *command: str, status: int = 0) -> Sample:
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, waited, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(waited)
    if process.returncode != status:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Sample(time.perf_counter() - started, usage.ru_maxrss / 1024)


def median(samples: Sequence[Sample]) -> float:
    return statistics.median(sample.seconds for sample in samples)


def row(name: str, samples: Sequence[Sample], *more: str) -> str:
    seconds = sorted(sample.seconds for sample in samples)
    spread = f" ({seconds[0]:.2f} to {seconds[-1]:.2f})" if len(samples) > 1 else ""
    return "| " + " | ".join((name, f"{median(samples):.2f} s{spread}", *more)) + " |"
