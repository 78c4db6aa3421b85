"""What a cell lacked and a user's machine would not: a component, a package from the index, or ptrace.

Such an attempt says nothing about the project, so the cell is given what it lacked and runs again.
"""

import re
from dataclasses import astuple, fields
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from cudamatrix.digest import digest
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.kinds.components import ALL
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.model.job import Job
from cudamatrix.model.results import Result
from cudamatrix.observe.owners import Owners
from cudamatrix.observe.trace import Trace
from cudamatrix.provision import wheelhouse
from cudamatrix.provision.recipes import Additions
from cudamatrix.recipe import Recipe

_MOST_REQUIREMENTS = 40
_FIELDS = [field.name for field in fields(Additions)]
_NAME_AND_VERSIONS = r"[A-Za-z0-9][\w.-]*(?:\[[\w,.-]+\])?(?:,? ?[<>=!~]=?[\w.*+!]+)*"
_NOT_FOUND = (
    re.compile(rf"No matching distribution found for ({_NAME_AND_VERSIONS})"),  # pip
    re.compile(rf"(?:you require|depends on) ({_NAME_AND_VERSIONS}), we can conclude"),  # uv
    re.compile(r"Failed to fetch: \S+/simple/([\w.-]+)/"),  # uv, before it knows that it is offline
)


def observed(recipe: Recipe, trace: Trace) -> Additions:
    """Raises if the cell read a file that it cannot be given: its outcome is then unknown."""
    owners = Owners(recipe.installs)
    for path, component in trace.placeholders.items():
        install = owners.install_of(path) or recipe.installs[0]
        if component not in install.on_request:
            raise not_assembled(path, install.name)
    components = set(trace.placeholders.values())
    has_checked = trace.command is not None and trace.command[0] == "check"
    if has_checked and not trace.loads.observed and recipe.installs[0].on_request:
        components.add(ALL)  # it may have read any placeholder
    return Additions(tuple(sorted(components)), debugger=trace.uses_ptrace)


def not_assembled(file: str, toolkit: str) -> InfrastructureError:
    return InfrastructureError(
        f"cannot tell: the cell needs {file}, which a real {toolkit} has and an assembled one cannot",
        "Use `--fidelity vendor` or an `image`, or leave the cell out with [[exclude]].",
    )


def after_failure(added: Additions, job: Job, result: Result, log: str) -> Additions:
    """`added`, with the packages that this failure calls for."""
    if result.outcome != "fail" or result.stage == "setup":
        return added
    if not wheelhouse.applies_to(job.build) or len(added.requirements) >= _MOST_REQUIREMENTS:
        return added
    return added | Additions(requirements=tuple(missing_requirements(log)))


def missing_requirements(log: str) -> list[str]:
    """What pip or uv wanted from the index. Only a name and versions pass: the log is the project's text."""
    text = " ".join(log[-50_000:].split())  # uv wraps its sentences
    requirements = []
    for pattern in _NOT_FOUND:
        for written in pattern.findall(text):
            try:
                requirements.append(str(Requirement(written.rstrip("."))))
            except InvalidRequirement:
                continue
    return requirements


def news(before: Additions, after: Additions) -> str:
    """Ends a sentence about a cell."""
    new = {*after.components, *after.requirements} - {*before.components, *before.requirements}
    if not new:
        return "uses ptrace, as sanitizers and debuggers do. Running it again with a tracer that makes way."
    return f"needs {', '.join(sorted(new))}. Fetching that, and running it again."


class Store:
    """Keeps each build's additions, so that its other cells, and the next edit, need no failed attempt."""

    def __init__(self, downloads: DownloadCache, matrix: Path) -> None:
        self._downloads = downloads
        self._matrix = matrix.absolute()
        self._known: dict[Path, Additions] = {}

    def read(self, job: Job) -> Additions:
        place = self._place(job)
        if place not in self._known:
            stored = None if self._downloads.refresh else self._downloads.read(place)
            components, requirements, debugger = stored or astuple(Additions())
            self._known[place] = Additions(tuple(components), tuple(requirements), debugger)
        return self._known[place]

    def write(self, job: Job, added: Additions) -> None:
        if added != self.read(job) or self._downloads.refresh:
            self._known[self._place(job)] = added
            self._downloads.write(self._place(job), astuple(added))

    def _place(self, job: Job) -> Path:
        build = (job.cell.build, job.build.run, job.build.components)
        key = digest(_FIELDS, self._matrix, build, job.cell.platform, job.toolkit, job.python)
        return self._downloads.directory / "pins" / f"{key}.json"
