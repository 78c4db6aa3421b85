"""Headers from CUDA_HOME or CUDA_PATH; libraries left to the linker. This is cuda-python before PR 837."""

import os
import sys


def find() -> dict[str, list[str]]:
    roots = os.environ.get("CUDA_HOME", os.environ.get("CUDA_PATH"))
    if not roots:
        sys.exit("error: neither CUDA_HOME nor CUDA_PATH is set")
    return {"include_dirs": [os.path.join(root, "include") for root in roots.split(os.pathsep)]}
