"""Makes requests as `provision` does, and reads the listings of real installs."""

import csv
import io
import zipfile
from pathlib import Path

from cudamatrix import kinds
from cudamatrix.catalogue import tables
from cudamatrix.kinds import availability
from cudamatrix.kinds.request import Request
from cudamatrix.model.cell import Toolkit


def toolkit(name, **keys):
    kind, version = kinds.split(name)
    return Toolkit(name, kind, kinds.get(kind).versions.get(version), **keys)


def install(downloads, asked, wanted=(), platform="debian-12", fidelity="assembled", **more):
    asked = toolkit(asked) if isinstance(asked, str) else asked
    components = availability.components_of(asked, wanted)
    return kinds.install(
        Request(asked, tables.platforms()[platform], components, fidelity, True, downloads, **more)
    )


def header_wheel(gcc):
    """A wheel whose host_config.h accepts GCC up to that version."""
    header = f"#if __GNUC__ > {gcc}\n\n#error -- unsupported GNU version! Too new.\n#endif\n"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("nvidia/cu13/include/crt/host_config.h", header)
    return buffer.getvalue()


def real_files(listing, root):
    """The programs, headers and libraries of a listing in tests/data, under their full paths."""
    with (Path(__file__).parents[1] / "data" / listing).open() as table:
        paths = [str(Path(root, row["path"])) for row in csv.DictReader(table, delimiter="\t")]
    directories = ("/bin/", "/include/", "/lib/", "/lib64/", "/libdevice/")
    return [path for path in paths if path.startswith(root) and any(each in path for each in directories)]


REAL = [
    ("runfile-12.1", real_files("runfile-12.1.tsv", "/usr/local/cuda-12.1")),
    ("package-13.0", real_files("deb-13.0.tsv", "/usr/local/cuda-13.0")),
]
