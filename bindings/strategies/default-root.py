"""The root is /usr/local/cuda."""

import os
import sys

ROOT = "/usr/local/cuda"


def find() -> dict[str, list[str]]:
    if not os.path.isdir(ROOT):
        sys.exit(f"error: {ROOT} does not exist")
    return {"include_dirs": [f"{ROOT}/include"], "library_dirs": [f"{ROOT}/lib64"]}
