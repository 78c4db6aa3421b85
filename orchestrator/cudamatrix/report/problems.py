"""What every report starts with: what is broken for whom, and the next command."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cudamatrix.catalogue import tables
from cudamatrix.model.diff import Change, Release
from cudamatrix.model.results import Result, Run
from cudamatrix.report.audience import who_fails
from cudamatrix.report.causes import cause_of
from cudamatrix.report.changes import release_lines
from cudamatrix.report.cover import Space
from cudamatrix.report.next_steps import Step, next_steps
from cudamatrix.report.status import grouped
from cudamatrix.text import at_most, count

_MOST_AUDIENCES = 3
_MOST_RELEASES = 4


@dataclass(frozen=True)
class Problem:
    """The cells that fail with one cause."""

    cause: str
    cells: Sequence[Result]
    example: Result
    audiences: Sequence[str]  # sentences, that of the most cells first
    scattered: int  # the cells that none of them holds
    age: str | None  # with a baseline: "new" or "still broken"
    releases: Sequence[Release]  # those that changed since a cell last passed, the example's first
    steps: Sequence[Step]

    @property
    def title(self) -> str:
        """Such as "cccl-moved (12 cells, new)"."""
        return f"{self.cause} ({', '.join(filter(None, [count(len(self.cells), 'cell'), self.age]))})"

    @property
    def meaning(self) -> str:
        return str(tables.rows("causes").get(self.cause, {}).get("meaning", ""))

    @property
    def who(self) -> list[str]:
        elsewhere = [f"And {count(self.scattered, 'more cell')} elsewhere"] if self.scattered else []
        return [*self.audiences, *elsewhere]

    @property
    def release_lines(self) -> list[str]:
        return at_most(release_lines(self.releases), _MOST_RELEASES, "more release")


def problems_of(
    failures: Sequence[Result],
    space: Space,
    run: Run,
    ages: Mapping[str, str],
    changes: Mapping[str, Change],
) -> list[Problem]:
    """The new ones first, and then the commonest. `ages` and `changes` are by id."""
    keys = {cell.id: f"{cause_of(cell)} {ages.get(cell.id)}" for cell in failures}
    members = space.split(lambda cell: keys.get(cell.id))
    releases = {id: change.releases for id, change in changes.items() if change.releases}
    problems = []
    for key, cells in grouped(failures, lambda cell: keys[cell.id]).items():
        left = members[key]
        regions = space.cover(left, _MOST_AUDIENCES)
        for region in regions:
            left &= ~region.members
        typical = space.cells_in(regions[0].members)
        example = next((cell for cell in [*typical, *cells] if cell.id in releases), typical[0])
        changed = [release for cell in [example, *cells] for release in releases.get(cell.id, ())]
        problem = Problem(
            cause=str(cause_of(example)),
            cells=cells,
            example=example,
            audiences=[who_fails(region, space) for region in regions],
            scattered=left.bit_count(),
            age=ages.get(example.id),
            releases=list(dict.fromkeys(changed)),
            steps=next_steps(example, releases.get(example.id, ()), run),
        )
        problems.append(problem)
    return sorted(problems, key=lambda each: (each.age == "still broken", -len(each.cells), each.cause))
