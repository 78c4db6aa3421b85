"""What a snapshot leaves out on purpose: all that is outside `files`, and cudamatrix's own files."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec


class Selection:
    """Names are relative to the source. Raises ValueError for a malformed pattern."""

    def __init__(self, patterns: Sequence[str] | None) -> None:
        self.patterns = tuple(patterns or ())
        self.matches: Callable[[str], bool] = lambda name: True
        if self.patterns:
            self.matches = cache(GitIgnoreSpec.from_lines(self.patterns).match_file)
        self.own: set[str] = set()  # the matrix file, the run's log, the cache and the output directory

    def leave_out(self, paths: Iterable[Path | str], root: Path) -> None:
        for path in map(os.path.realpath, paths):
            if root in Path(path).parents:
                self.own.add(Path(path).relative_to(root).as_posix())
