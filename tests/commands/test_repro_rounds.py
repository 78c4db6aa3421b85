from pathlib import Path

import pytest

from commands.machine import Machine
from cudamatrix.commands.repro.rounds import plan_rounds
from cudamatrix.commands.repro.toolkits import platforms_for
from cudamatrix.diagnose.report import diagnose

REPORTS = Path(__file__).parents[1] / "diagnose/reports"
PLANNED = [Machine(None).job(f"a/debian-12/runfile-12.8/{cmake}/none") for cmake in ("-", "4.0.0")]


def staged(number):
    (path,) = REPORTS.glob(f"{number}-*/report.txt")
    diagnosis = diagnose(path.read_text())
    return plan_rounds(diagnosis, platforms_for(diagnosis)[0], PLANNED, {})


@pytest.mark.integration
@pytest.mark.parametrize("report", sorted(path.name[:2] for path in REPORTS.glob("[0-4][0-9]-*")))
def test_every_report_gives_cells_and_says_what_it_assumed(report):
    plan = staged(report)
    notes = [plan.notes, plan.rounds[0].notes]
    assert plan.rounds[0].jobs
    assert any(each.assumed or each.unmatched for each in notes) or report in ("36", "40")


@pytest.mark.parametrize(
    ("report", "nearest"),
    [
        ("06", "debian-12/wheel-13.0"),
        ("07", "windows-wine/windows-13.0"),
        ("18", "debian-12-arm64/package-13.0"),
        ("19", "debian-12/distro-11.8"),
        ("24", "ubuntu-24.04/runfile-12.8"),
        ("37", "debian-13/package-12.9"),
    ],
)
def test_the_nearest_platform_and_toolkit(report, nearest):
    cell = staged(report).rounds[0].jobs[0].cell
    assert f"{cell.platform}/{cell.toolkit}" == nearest


def test_a_cmake_without_a_wheel_is_replaced_by_the_one_before_it():
    plan = staged("35")
    assert {job.cell.cmake for job in plan.rounds[0].jobs} == {"-", "3.25.0"}
    assert any("3.25.1" in note for note in plan.notes.unmatched)


def test_an_open_kind_tries_each_candidate():
    whole = [each for each in staged("08").rounds if not each.damage]
    assert {each.jobs[0].toolkit.kind for each in whole} == {"package", "runfile", "conda", "wheel"}
