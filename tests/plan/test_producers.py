import pytest

from cudamatrix.model.errors import InputError
from cudamatrix.model.results import Shard
from cudamatrix.plan.cells import plan
from cudamatrix.plan.producers import producers_of
from cudamatrix.plan.shards import shard

TOOLKITS = 'toolkit = ["runfile-12.8", "conda-12.4"]'
ARTIFACTS = 'artifacts = ["dist/*"]\n'
ONE = 'from = { build = "lib", toolkit = "runfile-*" }'


def consumer(keys, name="use"):
    return f'[build.{name}]\nrun = ["true"]\n{keys}\n'


def test_the_producer_is_found_even_if_the_profile_leaves_it_out(matrix_of):
    profile = '[profile.pr]\nbuild = ["use"]\ntoolkit = ["conda-12.4"]'
    matrix = matrix_of(ARTIFACTS + consumer(ONE) + profile, axes=TOOLKITS)
    (cell,) = plan(matrix, profile="pr").cells
    assert (
        producers_of(matrix, cell.build, "pr", "assembled")[cell.build].id
        == "lib/debian-12/runfile-12.8/-/none"
    )


def test_a_published_wheel_has_no_producer(matrix_of):
    matrix = matrix_of('from = { wheel = "cupy-cuda12x==13.4.1" }')
    assert matrix.tables.build["lib"].from_.wheel == "cupy-cuda12x==13.4.1"
    assert plan(matrix).producers == {}


def test_consumers_share_a_shard_with_their_producer(matrix_of):
    other = consumer('toolkit = ["conda-12.4"]\nhints = ["none", "path"]', "other")
    planned = plan(matrix_of(ARTIFACTS + consumer(ONE) + other, axes=TOOLKITS))
    shards = [shard(planned.cells, Shard(index=index, count=2), planned.producers) for index in (1, 2)]
    (home,) = [cells for cells in shards if planned.producers["use"] in cells]
    assert [cell.build for cell in home] == ["lib", "use", "use"]


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        (ARTIFACTS + consumer('from = { build = "lib" }'), "(?s)leaves 2 cells.*lib/debian-12/conda-12.4"),
        (ARTIFACTS + consumer('from = { build = "lib", cmake = "3.31" }'), "leaves no cell"),
        (consumer(ONE), "has no artifacts"),
        (ARTIFACTS + ONE.replace("lib", "use") + "\n" + consumer(ONE), "cycle: lib -> use -> lib"),
        (consumer('from = { build = "lob" }'), "Did you mean 'lib'"),
        (consumer(f'{ONE}\nsource = "."'), "takes the place of a source"),
        (consumer('from = "lib"'), "Write from ="),
        (consumer('from = { wheel = "a b" }'), "not a requirement"),
        (consumer('from = { wheel = "a", build = "lib" }'), "wheel } alone"),
    ],
)
def test_a_wrong_from_is_refused(matrix_of, rest, words):
    with pytest.raises(InputError, match=words):
        plan(matrix_of(rest, axes=TOOLKITS))
