"""What a build with `from` starts with: another cell's artifacts, or a published wheel."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from cudamatrix.digest import digest
from cudamatrix.fetch.cache import sha256_of
from cudamatrix.model.results import Result
from cudamatrix.tarball import Entry


class Prebuilt:
    """Offers what a Snapshot does."""

    untracked: Collection[str] = ()
    is_large = False  # a wheel is a few files

    def __init__(self, files: Mapping[str, Path], workdir: str, producer: Result | None = None) -> None:
        self.files = dict(sorted(files.items()))  # by their names under `workdir`
        self.producer = producer
        self._workdir = Path(workdir)

    @cached_property
    def cache_key(self) -> str:
        contents = [(name, self._mode(path), sha256_of(path)) for name, path in self.files.items()]
        return digest(self._workdir, contents)

    @property
    def files_key(self) -> str:
        return self.cache_key

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.files.values())

    def entries(self) -> Iterator[Entry]:
        yield Entry(self._workdir.as_posix())
        for name, path in self.files.items():
            yield Entry((self._workdir / name).as_posix(), path, mode=self._mode(path))

    def read(self, name: str) -> bytes | None:
        return None

    def explain(self, log: str) -> list[str]:
        return []

    @staticmethod
    def _mode(path: Path) -> int:
        return 0o755 if path.stat().st_mode & 0o100 else 0o644
