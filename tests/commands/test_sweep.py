import pytest

from commands.machine import PASS, PASS_WITHOUT_CUDA, Machine, fail
from cudamatrix.commands.answers import sweep_json, sweep_text
from cudamatrix.commands.sweep import check_request, published_releases, search, sweep
from cudamatrix.model.errors import InputError
from cudamatrix.model.matrix import Profile
from cudamatrix.model.results import Resolved
from cudamatrix.versions import numbers

AXES = {"hints": ["path", "none"], "platform": ["debian-13", "windows-wine"], "axes": {"link": ["z", "a"]}}
RELEASES = {"python": ["3.9", "3.10", "3.11"], "torch": ["2.5.1", "2.6.0", "2.7.1", "2.8.0"]}


@pytest.fixture(autouse=True)
def published(monkeypatch):
    def releases(trials, axis, *cell):
        return RELEASES.get(axis) or published_releases(trials, axis, *cell)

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


TORCHES = [f"2.{minor}.1" for minor in range(1, 17)]
NIGHTLY = "2.17.0.dev20270102+cu130"


def torch_machine(monkeypatch, breaks_at=(2, 14), other=()):
    """From 2.11 on PyTorch is built for CUDA 13. Those in `other` fail for a reason of their own."""
    monkeypatch.setitem(RELEASES, "torch", TORCHES)

    def behave(job, env):
        torch = {"latest": TORCHES[-1], "nightly": NIGHTLY}.get(job.torch, job.torch)
        cuda = "13.0" if numbers(torch) >= (2, 11) else "12.8"
        resolved = Resolved(toolkit=job.toolkit.release, torch=torch, torch_cuda=cuda)
        if job.toolkit.series[:2] != cuda[:2]:
            return fail("torch-cuda-mismatch", resolved=resolved)
        if torch in other:
            return fail("unknown", resolved=resolved)
        is_broken = numbers(torch) >= breaks_at
        return fail("cxx-standard-too-old", resolved=resolved) if is_broken else PASS | {"resolved": resolved}

    return Machine(behave, axes={"torch": ["latest"]})


def searched(machine, good=None, bad=None, toolkit="runfile-12.8", torch="latest"):
    check_request(machine.matrix, "torch", None, list(filter(None, [good, bad])))
    return search(machine, machine.job(f"a/debian-12/{toolkit}/-/none/torch={torch}"), "torch", good, bad)


@pytest.mark.parametrize("toolkit", ["runfile-12.8", "runfile-13.0", "runfile-latest"])
@pytest.mark.parametrize("minor", range(2, 17))
@pytest.mark.parametrize(("good", "bad", "most"), [("2.1", None, 7), (None, "2.16.1", 9)])
def test_a_search_finds_any_break_with_few_downloads(monkeypatch, toolkit, minor, good, bad, most):
    answer = searched(torch_machine(monkeypatch, (2, minor)), good, bad, toolkit)
    assert (answer.found.last_good, answer.found.first_bad) == (f"2.{minor - 1}.1", f"2.{minor}.0")
    assert len(answer.tried) <= most
    assert {point.cause for point in answer.tried} == {None, "cxx-standard-too-old"}
    assert bool(answer.found.also_changed) == (minor == 11)


def test_the_answer_names_the_release_and_any_other_toolkit(monkeypatch):
    answer = searched(torch_machine(monkeypatch), "2.13.1", "2.14.0")
    assert sweep_text(answer, "torch").splitlines() == [
        "2.13.1        pass (on runfile-13.0)",
        "2.14.0        fail at compile: cxx-standard-too-old (on runfile-13.0)   <- changes",
        "",
        "The first bad torch is 2.14.0. The last good one is 2.13.1.",
    ]
    assert sweep_json(answer)["first_bad"] == "2.14.0"


def test_a_release_that_only_needs_another_cuda_is_not_bad(monkeypatch):
    machine = torch_machine(monkeypatch, (3,))
    assert "2.11.1 passes (on runfile-13.0)" in sweep_text(searched(machine, "2.10", "2.11"), "torch")
    job = machine.job("a/debian-12/runfile-12.8/-/none/torch=latest")
    assert sweep(machine, job, "torch", ">=2.10,<2.13").changes == []


def test_a_release_that_fails_in_another_way_is_undecided(monkeypatch):
    answer = searched(torch_machine(monkeypatch, other=["2.13.1"]), "2.10")
    assert (answer.found.last_good, answer.found.undecided) == ("2.12.1", ["2.13.1"])
    assert "It may also be 2.13.1" in sweep_text(answer, "torch")


def test_a_good_bound_that_fails_is_not_believed(monkeypatch):
    answer = searched(torch_machine(monkeypatch, (2, 5)), "2.13")
    assert answer.found.last_good is None and "2.13.1 fails in this way already" in sweep_text(
        answer, "torch"
    )


@pytest.mark.parametrize(
    ("before", "after"), [(PASS_WITHOUT_CUDA, fail("unknown")), (PASS, PASS_WITHOUT_CUDA)]
)
def test_a_pass_without_cuda_is_good_unless_it_is_what_is_searched_for(before, after):
    machine = Machine(lambda job, env: before if job.python == "3.9" else after)
    found = search(machine, machine.job(), "python", None, "3.11").found
    assert (found.last_good, found.first_bad) == ("3.9", "3.10")


def test_a_search_starts_from_a_nightly(monkeypatch):
    found = searched(torch_machine(monkeypatch, (2, 17)), "2.15", torch="nightly").found
    assert (found.last_good, found.first_bad) == ("2.16.1", NIGHTLY)


def test_a_search_over_toolkits_starts_from_the_latest():
    def behave(job, env):
        outcome = fail("cccl-moved") if numbers(job.toolkit.release) >= (13,) else PASS
        return outcome | {"resolved": Resolved(toolkit=job.toolkit.release)}

    machine = Machine(behave)
    found = search(machine, machine.job("a/debian-12/runfile-latest/-/none"), "toolkit", "12.4", None).found
    assert (found.last_good[:4], found.first_bad[:4]) == ("12.9", "13.0")


@pytest.mark.parametrize(
    ("axis", "within", "bounds", "message"),
    [
        ("torch", ">=2", ["2.8"], "one or the other"),
        ("hints", None, ["1"], "hints has none"),
        ("torch", None, ["latest"], "not a version"),
        ("torch", None, [""], "not a version"),
        ("torch", None, ["2.10", "2.9"], "not older"),
    ],
)
def test_bounds_that_are_refused(axis, within, bounds, message):
    with pytest.raises(InputError, match=message):
        check_request(Machine(None).matrix, axis, within, bounds)
