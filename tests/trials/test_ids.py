import pytest

from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.errors import InputError
from cudamatrix.model.progress import Progress
from cudamatrix.model.results import Results, Run
from cudamatrix.plan.load import load
from cudamatrix.trials.ids import named_cell, remember_run
from report.runs import cell

CONSUMER = "install/debian-12/none/-/none"
MATRIX = """
[matrix]
toolkit = ["runfile-12.8"]
[build.wheel]
run = ["make"]
artifacts = ["*.whl"]
[build.install]
from = { build = "wheel" }
toolkit = ["none"]
run = ["pip install *.whl"]
[profile.same]
hints = ["none"]
"""
NEWER = '[profile.newer]\ntoolkit = ["runfile-13.0"]\n'


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDAMATRIX_CACHE", str(tmp_path / "cache"))

    def write(text):
        (tmp_path / "matrix.toml").write_text(text)
        return load(tmp_path / "matrix.toml")

    return write


def ran(matrix, id, **options):
    results = Results(schema=1, run=Run(**{"fidelity": "assembled", **options}), cells=[cell(id)])
    remember_run(DownloadCache(matrix.directory / "cache", Progress()), matrix, results)


def producer(matrix, profile=None):
    return named_cell(matrix, CONSUMER, profile, None).job.producer.cell.toolkit


def test_where_every_profile_gives_one_producer_an_id_needs_none(write):
    assert producer(write(MATRIX)) == "runfile-12.8"


def test_where_profiles_differ_an_id_that_no_run_here_printed_is_refused(write):
    matrix = write(MATRIX + NEWER)
    with pytest.raises(InputError, match="--profile newer  for wheel/debian-12/runfile-13"):
        producer(matrix)
    assert (producer(matrix, "newer"), producer(matrix, "-")) == ("runfile-13.0", "runfile-12.8")


def test_an_id_means_the_cell_of_the_last_run_that_printed_it(write):
    matrix = write(MATRIX + NEWER)
    ran(matrix, CONSUMER, profile="newer")
    ran(matrix, "wheel/debian-12/runfile-12.8/-/none", fidelity="vendor")
    assert (producer(matrix), producer(matrix, "same")) == ("runfile-13.0", "runfile-12.8")
    assert named_cell(matrix, "wheel/debian-12/runfile-12.8/-/none", None, None).job.fidelity == "vendor"
    ran(matrix, CONSUMER)
    assert producer(matrix) == "runfile-12.8"


def test_a_profile_that_the_matrix_has_lost_is_forgotten(write):
    ran(write(MATRIX + NEWER), CONSUMER, profile="newer")
    assert producer(write(MATRIX)) == "runfile-12.8"


@pytest.mark.parametrize("torches", ['["2.8"]', '["2.7", "2.8"]'])
def test_an_id_gains_no_axis_that_its_profile_took_away(write, torches):
    matrix = write(
        MATRIX.replace("[matrix]", f"[matrix]\ntorch = {torches}") + "[profile.bare]\ntorch = []\n"
    )
    printed = "wheel/debian-12/runfile-12.8/-/none"
    ran(matrix, printed, profile="bare", fidelity="vendor")
    job, profile = named_cell(matrix, printed, None, None)
    assert (job.cell.id, job.fidelity, profile) == (printed, "vendor", matrix.tables.profile["bare"])
