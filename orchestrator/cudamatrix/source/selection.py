"""What a snapshot leaves out on purpose: all that is outside `files`, and cudamatrix's own files."""

import os
import stat
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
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

    def leave_out(self, paths: Iterable[Path], root: Path) -> None:
        for path in (*paths, *_log_files()):
            real = Path(os.path.realpath(path))
            if root in real.parents:
                self.own.add(real.relative_to(root).as_posix())


def _log_files() -> set[Path]:
    """Those of `> run.log` and `| tee run.log`, which change with every run. Only Linux's /proc tells."""
    targets = {_target(Path("/proc/self/fd", number)) for number in ("1", "2")}
    pipes = {target for target in targets if target.startswith("pipe:")}
    for process in Path("/proc").glob("[0-9]*") if pipes else ():
        if _target(process / "fd/0") in pipes:
            targets |= _written_by(process)
    return {Path(target) for target in targets if os.path.isfile(target)}


def _written_by(process: Path) -> set[str]:
    targets = set()
    with suppress(OSError):
        for descriptor in (process / "fd").iterdir():
            if descriptor.lstat().st_mode & stat.S_IWUSR:  # the link's mode is how the file was opened
                targets.add(_target(descriptor))
    return targets


def _target(descriptor: Path) -> str:
    try:
        return os.readlink(descriptor)
    except OSError:  # another user's process, or one that has ended
        return ""
