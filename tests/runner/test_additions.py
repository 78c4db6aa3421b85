import pytest

from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.model.progress import Progress
from cudamatrix.observe.trace import Trace
from cudamatrix.provision.recipes import Additions
from cudamatrix.runner import additions, outcome
from runner.jobs import job_of, recipe_with

RECIPE = recipe_with(on_request=("cublas", "cufft", "cusolver", "cusparse"))
NO_NINJA = "ERROR: No matching distribution found for ninja"


def after(job=None, log="", added=None, **fields):
    job = job or job_of()
    result = outcome.bare(job, RECIPE, "x86_64", "fail").model_copy(update=fields)
    return additions.after_failure(added or Additions(), job, result, log)


def observed(records):
    trace = Trace(RECIPE.installs)
    trace.feed(records.replace("|", "\t").encode())
    return additions.observed(RECIPE, trace)


def test_the_components_whose_placeholders_were_read_are_added():
    records = "placeholder|cufft|/cuda-12.8/libcufft.so\nplaceholder|cublas|/cuda-12.8/libcublas.so\n"
    assert observed(records) == Additions(("cublas", "cufft"))


def test_a_placeholder_with_no_source_leaves_the_outcome_unknown():
    with pytest.raises(InfrastructureError, match=r"cannot tell: the cell needs \S+/bin/nsys"):
        observed("placeholder|-|/cuda-12.8/bin/nsys\n")


def test_a_check_that_cannot_be_observed_gets_every_component():
    assert observed("unobserved\n") == Additions()
    assert observed("unobserved\ncommand|check|0\n") == Additions(("all",))


def test_earlier_additions_stay_and_the_same_failure_adds_nothing_more():
    added = after(log=NO_NINJA, added=Additions(("cufft",), ("cmake",)))
    assert added == Additions(("cufft",), ("cmake", "ninja"))
    assert after(log=NO_NINJA, added=added) == added


def test_nothing_is_added_where_it_could_not_help():
    assert after(log=NO_NINJA, outcome="pass") == Additions()
    assert after(log=NO_NINJA, stage="setup") == Additions()
    assert after(job_of(network=True), NO_NINJA) == Additions()


def test_a_build_that_always_wants_one_more_comes_to_an_end():
    added = Additions()
    for number in range(60):
        added = after(log=f"{NO_NINJA}{number}", added=added)
    assert len(added.requirements) == 40


@pytest.mark.parametrize(
    ("log", "requirements"),
    [
        ("ERROR: No matching distribution found for setuptools<70,>=61\n[end]", ["setuptools<70,>=61"]),
        ("No matching distribution found for scikit-build-core[pyproject]", ["scikit-build-core[pyproject]"]),
        ("not found and you require\n      cmake>=3.18, we can conclude that", ["cmake>=3.18"]),
        ("Failed to fetch: `https://index.invalid/simple/ninja/`", ["ninja"]),
        ("No matching distribution found for --index-url=elsewhere", []),
        ("No matching distribution found for ./local", []),
        ("No matching distribution found for a @ https://elsewhere.invalid/a.whl", ["a"]),
        ("No matching distribution found for a; touch b", ["a"]),
        ("No matching distribution found for a=1", []),
    ],
)
def test_only_names_and_versions_are_taken_from_a_log(log, requirements):
    assert additions.missing_requirements(log) == requirements


def test_a_later_run_recalls_the_additions_of_that_build_alone(tmp_path):
    def memory(matrix="matrix.toml", refresh=False):
        return additions.Store(DownloadCache(tmp_path, Progress(), refresh), tmp_path / matrix)

    added = Additions(("cufft",), ("ninja",), debugger=True)
    memory().write(job_of(), added)
    assert memory().read(job_of(cmake="3.31")) == added
    assert memory().read(job_of(run=["ninja"])) == Additions()
    assert memory("other.toml").read(job_of()) == Additions()
    assert memory(refresh=True).read(job_of()) == Additions()
