"""A real project, as its maintainer has it: a directory with the source and a matrix."""

import shutil
from pathlib import Path

import tomli
import tomli_w

from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.progress import Progress
from cudamatrix.plan.load import load
from cudamatrix.runner.context import cache_directory
from cudamatrix.source.snapshot import snapshot


def unpack(matrix: Path, directory: Path, **keys: object) -> Path:
    """`matrix` has one build, of an sdist, which gets `keys`. A new directory has an empty compile cache."""
    loaded = load(matrix)
    (build,) = loaded.tables.build.values()
    for entry in snapshot(build, loaded, DownloadCache(cache_directory(), Progress()), []).entries():
        if isinstance(entry.content, Path):
            (directory / entry.name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(entry.content, directory / entry.name)
    tables = tomli.loads(matrix.read_text("utf-8"))
    for table in tables["build"].values():
        table.update(keys, source=".")
    (directory / "matrix.toml").write_text(tomli_w.dumps(tables))
    return directory
