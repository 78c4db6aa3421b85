import pytest

from cudamatrix.model.results import Compiles
from cudamatrix.observe.compiles import CompileSteps


def steps_of(*reports, running=1):
    steps = CompileSteps()
    for report in reports:
        steps.add(report, running)
    return steps


def test_hits_and_misses_are_counted_and_only_hits_save():
    steps = steps_of("hit 1.500 100", "miss", "hit 2 300")
    assert steps.counts == Compiles(hits=2, misses=1)
    assert (steps.saved_seconds(1), steps.saved_memory) == (3.5, 300)


@pytest.mark.parametrize(
    "report",
    ["", "hit", "hit 1", "hit nan 1", "hit inf 1", "hit -1 1", "hit 1 1.5", "hit 1 1\n", "hit ٣ 1", "miss 1"]
    + [pytest.param("hit 1 " + "9" * 5000, id="endless")],
)
def test_a_malformed_report_is_ignored(report):
    steps = steps_of(report, running=8)
    assert (steps.counts, steps.saved_seconds(4), steps.saved_memory) == (Compiles(), 0, 0)


@pytest.mark.parametrize("running, cpus", [(1, 8), (8, 1), (0, 0)])
def test_without_both_parallel_calls_and_cpus_every_second_counts(running, cpus):
    assert steps_of(*["hit 2 1"] * 100, running=running).saved_seconds(cpus) == 200


@pytest.mark.parametrize("running, cpus", [(4, 8), (8, 4)])
def test_many_parallel_steps_share_the_cpus(running, cpus):
    assert 500 <= steps_of(*["hit 2 1"] * 1000, running=running).saved_seconds(cpus) < 550


def test_one_slow_call_among_quick_ones_is_not_shared_out():
    steps = steps_of(*["hit 0.1 1"] * 100, *["hit 50 1"] * 6, running=8)
    assert 300 <= steps.saved_seconds(8) <= 310


def test_the_largest_steps_may_meet_even_if_their_hits_did_not():
    steps = steps_of("hit 1 500", "hit 1 10", "hit 1 400", "hit 1 300")
    steps.add("miss", running=3)
    assert steps.saved_memory == 1200
