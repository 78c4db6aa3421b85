"""The directory that one patch is for: the build files of the sources in it, and jobs with them edited."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pathspec import GitIgnoreSpec

from cudamatrix.edits import choice, patch
from cudamatrix.edits.choice import Edit
from cudamatrix.edits.files import Files
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import GitSource, Matrix, SdistSource
from cudamatrix.source.git import top_of
from cudamatrix.source.snapshot import Snapshot

Place = Path | GitSource | SdistSource


def origin(job: Job) -> Job:
    """The one that is built from a source, if any is."""
    return [job, *job.producers][-1]


def place_of(matrix: Matrix, job: Job) -> tuple[Place, str] | None:
    """Where `git apply` takes paths from, and the source's own path there. None for a published wheel."""
    build = origin(job).build
    if build.from_:
        return None
    if not isinstance(build.source, str):
        return build.source, ""
    project = Path(os.path.realpath(matrix.directory))
    source = Path(os.path.realpath(project / os.path.expanduser(build.source)))
    anchor = project if source.is_relative_to(project) else source
    top = top_of(anchor) or anchor
    return top, "" if source == top else f"{source.relative_to(top).as_posix()}/"


@dataclass(frozen=True)
class Tree:
    matrix: Matrix
    place: Place
    originals: Mapping[str, bytes]
    texts: Files

    @classmethod
    def read(cls, matrix: Matrix, place: Place, sources: Sequence[tuple[str, Snapshot]]) -> "Tree":
        """Each source comes with its path in the place."""
        originals, texts = {}, {}
        for root, source in sources:
            for name in filter(choice.is_build_file, source.regular_files()):
                content = source.read(name) or b""
                if choice.is_editable(name, text := patch.text_of(content)):
                    originals[root + name], texts[root + name] = content, text
        return cls(matrix, place, originals, texts)

    def root_of(self, job: Job) -> str:
        found = place_of(self.matrix, job)
        assert found
        return found[1]

    def changes(self, edits: Sequence[Edit]) -> dict[str, bytes]:
        changes = {}
        for name, text in choice.applied(self.texts, edits).items():
            if text != self.texts.get(name):
                changes[name] = patch.saved_like(self.originals.get(name, b""), text)
        return changes

    def edited(self, job: Job, changes: Mapping[str, bytes]) -> Job:
        if job.producer:
            return replace(job, producer=self.edited(job.producer, changes))
        root = self.root_of(job)
        inside = [name for name in sorted(changes) if name.startswith(root)]
        return replace(job, edits=tuple((name.removeprefix(root), changes[name]) for name in inside))

    def unselected(self, job: Job, changes: Mapping[str, bytes]) -> list[str]:
        """The files of the patch that the build's `files` would leave out."""
        patterns = origin(job).build.files
        selected = GitIgnoreSpec.from_lines(patterns)
        names = [name for name, _ in origin(self.edited(job, changes)).edits]
        finders = [name for name in names if re.search(r"(^|/)find_\w*cuda", name)]
        return [f"/{name}" for name in finders if patterns and not selected.match_file(name)]

    def matrix_with(self, patterns: Mapping[str, Sequence[str]]) -> tuple[str, bytes, bytes] | None:
        """The matrix's path, and it before and after these join each build's `files`. None if it cannot."""
        path = Path(os.path.realpath(self.matrix.path))
        if not (isinstance(self.place, Path) and path.is_relative_to(self.place)):
            return None
        original = path.read_bytes()
        text = patch.text_of(original)
        for build, added in patterns.items():
            table = rf"""^\[build\.["']?{re.escape(build)}["']?\].*\n(?:(?!\[).*\n)*?"""
            key = re.search(rf"{table}files *= *\[", text, re.M)
            if not key:
                return None
            text = text[: key.end()] + "".join(f"{json.dumps(each)}, " for each in added) + text[key.end() :]
        return path.relative_to(self.place).as_posix(), original, patch.saved_like(original, text)
