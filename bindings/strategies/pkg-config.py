"""Folders from cudart's .pc file. NVIDIA puts the version in its name, so the name has to be looked up."""

import re
import shlex
import shutil
import subprocess
import sys


def ask(*arguments: str) -> str:
    return (
        subprocess.check_output(["pkg-config", *arguments], text=True) if shutil.which("pkg-config") else ""
    )


def find() -> dict[str, list[str]]:
    names = re.findall(r"(?m)^cudart(?:-[\d.]+)?(?=\s)", ask("--list-all"))
    if not names:
        sys.exit("error: pkg-config knows no cudart package")
    newest = max(names, key=lambda name: [int(part) for part in re.findall(r"\d+", name)])
    return {
        "include_dirs": [flag[2:] for flag in shlex.split(ask("--cflags-only-I", newest))],
        "library_dirs": [flag[2:] for flag in shlex.split(ask("--libs-only-L", newest))],
    }
