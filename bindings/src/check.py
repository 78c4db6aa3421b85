"""Imports the extension from the working folder, and compares what it linked with what it included."""

import importlib
import sys

sys.path.insert(0, "")
extension = importlib.import_module("cudaversions")

# Before CUDA 12 the runtime cannot tell its version without a driver, so the import is the whole check.
if extension.runtime()[1] >= 12000:
    for name in ("runtime", "cupti", "kernel"):
        if hasattr(extension, name):
            linked, included = getattr(extension, name)()
            print(f"{name}: linked {linked}, headers {included}")
            if linked != included:
                sys.exit(
                    f"error: the CUDA headers say version {included}, but the {name} library is {linked}"
                )
