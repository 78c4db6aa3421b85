import pytest

from commands.machine import PASS, Machine, fail
from cudamatrix.commands.answers import sweep_json, sweep_text
from cudamatrix.commands.sweep import check_request, published_releases, sweep
from cudamatrix.model.errors import InputError
from cudamatrix.model.matrix import Profile

AXES = {"hints": ["path", "none"], "platform": ["debian-13", "windows-wine"], "axes": {"link": ["z", "a"]}}
RELEASES = {"python": ["3.9", "3.10", "3.11"], "torch": ["2.5.1", "2.6.0", "2.7.1", "2.8.0"]}


@pytest.fixture(autouse=True)
def published(monkeypatch):
    def releases(downloads, axis, job):
        return RELEASES.get(axis) or published_releases(downloads, axis, job)

    monkeypatch.setattr("cudamatrix.commands.sweep.published_releases", releases)


def swept(axis, within=None, behave=lambda job, env: PASS):
    machine = Machine(behave, axes=AXES)
    check_request(machine.matrix, axis, within)
    job = machine.job("a/debian-12/runfile-12.8/-/none/link=a")
    return sweep(machine, job, axis, within)


@pytest.mark.parametrize(
    ("axis", "within", "values"),
    [
        ("python", ">=3.10", ["3.10", "3.11"]),
        ("torch", ">=2.7", ["2.7.1", "2.8.0"]),
        ("toolkit", ">=12.8,<13.1,!=12.9.*", ["12.8.1", "13.0.2"]),
        ("compiler", None, ["gcc-11", "gcc-12", "clang-13", "clang-14", "clang-15", "clang-16", "clang-19"]),
        ("platform", None, ["debian-13", "windows-wine"]),
        ("link", None, ["z", "a"]),
    ],
)
def test_the_values_of_each_axis(axis, within, values):
    assert [point.version for point in swept(axis, within).tried] == values


def test_hints_really_change():
    answer = swept("hints", behave=lambda job, env: PASS if "cuda" in env["PATH"] else fail("unknown"))
    assert list(sweep_json(answer)) == ["start", "changes", "tried"]
    assert sweep_text(answer, "hints").endswith("From hints path: pass; from none: fail.")


@pytest.mark.parametrize(
    ("axis", "within", "message"),
    [
        ("torch", None, "4 releases of PyTorch"),
        ("hints", ">=1", "hints has none"),
        ("python", "newest", "not a version specifier"),
        ("python", ">4", "no python release"),
        ("device", None, "no values of device"),
        ("pyton", None, "Did you mean 'python'"),
        ("build", None, "varies the machine"),
    ],
)
def test_refusals(axis, within, message):
    with pytest.raises(InputError, match=message):
        swept(axis, within)


def test_the_values_are_those_of_the_cells_profile():
    machine = Machine(lambda job, env: PASS)
    answer = sweep(machine, machine.job(), "platform", None, Profile(platform=["ubuntu-22.04", "rocky-9"]))
    assert [point.version for point in answer.tried] == ["ubuntu-22.04", "rocky-9"]
