"""Headers and lib64 from CUDA_HOME or CUDA_PATH: the first try at the fix. Flat installs have only lib."""

import os
import sys


def find() -> dict[str, list[str]]:
    roots = os.environ.get("CUDA_HOME", os.environ.get("CUDA_PATH"))
    if not roots:
        sys.exit("error: neither CUDA_HOME nor CUDA_PATH is set")
    return {
        "include_dirs": [os.path.join(root, "include") for root in roots.split(os.pathsep)],
        "library_dirs": [os.path.join(root, "lib64") for root in roots.split(os.pathsep)],
    }
