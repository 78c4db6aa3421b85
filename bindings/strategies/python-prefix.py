"""The toolkit that was installed with this Python: in its conda prefix, or as wheels in its site-packages."""

import os
import sys
import sysconfig
from pathlib import Path


def find() -> dict[str, list[str]]:
    wheels = Path(sysconfig.get_path("platlib"), "nvidia")
    roots = [*Path(sys.prefix).glob("targets/*-linux"), *wheels.glob("cu[0-9]*"), *wheels.glob("cuda_*")]
    if not roots:
        sys.exit(f"error: no CUDA toolkit under the Python prefix {sys.prefix}")
    return {
        "include_dirs": [str(root / "include") for root in roots],
        "library_dirs": [str(root / ("lib/x64" if os.name == "nt" else "lib")) for root in roots],
    }
