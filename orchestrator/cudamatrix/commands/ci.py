"""`ci`: what a project's pipeline is to run, and what to know before committing it."""

from collections.abc import Sequence
from contextlib import suppress

from cudamatrix.ci.workflow import MOST_SHARDS, UPCOMING, Plan
from cudamatrix.model.axes import AXES
from cudamatrix.model.cell import Fidelity
from cudamatrix.model.errors import InputError
from cudamatrix.model.matrix import Matrix
from cudamatrix.patterns import is_specifier
from cudamatrix.plan import cells, costs, shards
from cudamatrix.plan.cover import covering_plan
from cudamatrix.plan.selection import Selection


def nightly_plans(
    matrix: Matrix, profile: str | None, selection: Selection, fidelity: Fidelity
) -> list[Plan]:
    plans = [plan(matrix, profile, selection, fidelity)]
    if UPCOMING in matrix.tables.profile and profile != UPCOMING:
        # The other selectors name today's releases, and would leave none of that profile's.
        with suppress(InputError):  # it has none of those builds
            plans.append(plan(matrix, UPCOMING, Selection(build=selection.build), fidelity))
    return plans


def plan(
    matrix: Matrix, profile: str | None, selection: Selection, fidelity: Fidelity, *, cover: bool = False
) -> Plan:
    planned = cells.plan(matrix, profile=profile, selection=selection, fidelity=fidelity)
    if cover:
        planned = covering_plan(matrix, planned, fidelity)
    sizing = shards.sizing(costs.estimate(matrix, planned, fidelity), 1 if cover else MOST_SHARDS)
    projects = len({matrix.tables.build[cell.build].source for cell in planned.cells})
    selectors = _words(selection)
    return Plan(
        matrix.path, planned.cells, profile, fidelity, selectors, projects, sizing.count, sizing.gigabytes
    )


def warnings(plans: Sequence[Plan], system: str) -> list[str]:
    found = []
    for each in plans:
        if not each.runnable:
            of_profile = f" of the profile {each.profile}" if each.profile else ""
            found.append(
                f"Every cell{of_profile} is a skip, so every run would fail. `cudamatrix list` says why."
            )
    if system == "gitlab" and any(each.emulated for each in plans):
        found.append("The matrix has an Arm platform, so the runners' hosts need qemu-user-static.")
    fullest = max(plans, key=lambda each: each.gigabytes)
    if system == "gitlab" and fullest.outgrows_gitlabs_default:
        found.append(
            f"A job needs about {fullest.gigabytes} GB of disk, more than GitLab.com's default "
            "runner has free. Give the jobs that build the `tags` of a larger one."
        )
    return found


def _words(selection: Selection) -> list[str]:
    words = []
    for axis, patterns in selection.patterns().items():
        for pattern in patterns:
            condition = axis + pattern if is_specifier(pattern) else f"{axis}={pattern}"
            words += [f"--{axis}", pattern] if axis in AXES else ["--where", condition]
    return words
