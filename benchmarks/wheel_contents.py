"""A wheel's content, without what nvcc picks by chance. Needs `cuobjdump` on PATH."""

import io
import re
import subprocess
import tempfile
import zipfile
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Section, SymbolTableSection

# nvcc puts its process id into the names of temporary files. If a file defines only templates, it makes up an
# id for its symbols too, from the source's date, the working directory and the process id.
_PROCESS_ID = re.compile(rb"tmpxft_[0-9a-f]{8}|(?<=_cu_)[0-9a-f]{8}_[0-9]{4}")
# An id of another length would move all that comes after it. From here on they have four digits.
USE_UP_SHORT_IDS = "for each in $(seq 1000); do /bin/true; done"


def contents(path: Path) -> dict[str, bytes]:
    """By file and ELF section. RECORD and a build id are hashes of the rest; .symtab covers .strtab."""
    parts: dict[str, bytes] = {}
    with zipfile.ZipFile(path) as wheel:
        for name in wheel.namelist():
            data = wheel.read(name)
            if data.startswith(b"\x7fELF"):
                parts |= {f"{name} {part}": content for part, content in _elf_parts(data).items()}
            else:
                parts[name] = data
    left_out = ("/RECORD", ".build-id", " .strtab")
    return {name: data for name, data in parts.items() if not name.endswith(left_out)}


def _elf_parts(data: bytes) -> dict[str, bytes]:
    parts: dict[str, bytes] = {}
    for section in ELFFile(io.BytesIO(data)).iter_sections():
        if section.name == ".nv_fatbin":  # which may be compressed
            parts |= _device_code(data)
        else:
            parts[section.name] = _section_data(section)
    return parts


def _device_code(library: bytes) -> dict[str, bytes]:
    with tempfile.NamedTemporaryFile() as file, tempfile.TemporaryDirectory() as directory:
        file.write(library)
        file.flush()
        for option in ("--extract-elf", "--extract-ptx"):
            subprocess.run(
                ["cuobjdump", option, "all", file.name], cwd=directory, check=True, capture_output=True
            )
        prefix = Path(file.name).name  # cuobjdump names some files after its input
        return {
            path.name.removeprefix(prefix): _PROCESS_ID.sub(b"", path.read_bytes())
            for path in Path(directory).iterdir()
        }


def _section_data(section: Section) -> bytes:
    if section.name != ".symtab" or not isinstance(section, SymbolTableSection):
        return _PROCESS_ID.sub(b"", section.data())
    # The linker lists local symbols by the hashes of their names, so a process id changes their order.
    rows = []
    for symbol in section.iter_symbols():
        fields = [symbol.name, *(symbol[key] for key in ("st_value", "st_size", "st_info", "st_shndx"))]
        rows.append(_PROCESS_ID.sub(b"", repr(fields).encode()))
    return b"\n".join(sorted(rows))
