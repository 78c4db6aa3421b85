"""Files that stand for those of a component that has not been fetched.

A probe for one succeeds, and ldconfig lists it. The tracer reports a read of one (images/cell/marks.c), and
the cell then runs again with the real file.
"""

import re
import struct
from collections.abc import Iterator

from cudamatrix.catalogue.tables import Component
from cudamatrix.tarball import USUAL_DATE, Entry

DATE = USUAL_DATE - 50
NOT_ASSEMBLED = "-"  # in place of a component, for a file that we have no source of
_MACHINES = {"x86_64": 62, "aarch64": 183}  # ELF's numbers
_SHARED_LIBRARY = re.compile(r"lib.+\.so(\.\d+)*")


def placeholder(name: str, component: str, arch: str, soname: str | None = None) -> Entry:
    """A linker takes the comment for an empty script. So it goes on, and opens its other libraries too."""
    file_name = name.rpartition("/")[2]
    content = f"/* placeholder of {component} from cudamatrix */\n".encode()
    is_library = _SHARED_LIBRARY.fullmatch(file_name)
    if is_library:
        content = _empty_library(soname or file_name, arch) + content
    return Entry(name, content, mode=0o755 if is_library or "bin/" in name else 0o644, mtime=DATE)


def catalogued_names(row: Component, windows: bool) -> Iterator[str]:
    """As pieces. For a component whose packages cannot be listed, because the mirror lacks them."""
    files = [*row.headers, *row.files]
    for library in row.libraries:
        files.append(f"{library}.lib" if windows else f"lib{library}.{'a' if row.part_of else 'so'}")
    for name in files:
        if name.endswith(".lib"):
            yield f"lib/x64/{name}"
        elif name.endswith((".a", ".so")):
            yield f"lib/stubs/{name}" if row.stub else f"lib/{name}"
        elif "." in name:
            yield f"include/{name}"
        else:
            yield f"bin/{name}.exe" if windows else f"bin/{name}"


def _empty_library(soname: str, arch: str) -> bytes:
    """An ELF header, a segment that maps the whole file, and a dynamic segment that holds only the soname."""
    dynamic_at, dynamic_size = 64 + 2 * 56, 4 * 16
    strings = f"\0{soname}\0".encode()
    strings_at = dynamic_at + dynamic_size
    size = strings_at + len(strings)
    header = struct.pack(
        "<16sHHIQQQI6H", b"\x7fELF\2\1\1", 3, _MACHINES[arch], 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0
    )
    load = struct.pack("<II6Q", 1, 6, 0, 0, 0, size, size, 0x1000)
    segment = struct.pack("<II6Q", 2, 6, dynamic_at, dynamic_at, dynamic_at, dynamic_size, dynamic_size, 8)
    soname_tag, strings_tag, strings_size_tag = 14, 5, 10
    dynamic = struct.pack("<8Q", soname_tag, 1, strings_tag, strings_at, strings_size_tag, len(strings), 0, 0)
    return header + load + segment + dynamic + strings
