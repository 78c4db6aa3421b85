import pytest

from cudamatrix.plan.cells import plan
from cudamatrix.plan.cover import covering_plan
from report.runs import command

TOOLKITS = ["package-12.8", "package-13.0", "runfile-12.4", "runfile-13.0", "conda-12.8", "wheel-13.0"]
AXES = f'toolkit = {TOOLKITS}\nhints = ["none", "path", "cuda-home"]\npython = ["3.11", "3.12"]'
FAST = '[build.fast]\nrun = ["make fast"]\n'


def covered(matrix):
    return covering_plan(matrix, plan(matrix), "assembled").cells


def test_the_first_build_gets_each_major_and_the_rest_is_covered_once(matrix_of):
    cells = covered(matrix_of(FAST, axes=AXES))
    assert {cell.toolkit.split("-")[1][:2] for cell in cells if cell.build == "lib"} == {"12", "13"}
    assert {cell.build for cell in cells} == {"lib", "fast"}
    assert sorted(cell.toolkit.split("-")[0] for cell in cells) == ["conda", "package", "runfile", "wheel"]


def test_a_single_cell_has_hints(matrix_of):
    (cell,) = covered(matrix_of(axes='toolkit = ["runfile-12.8"]\nhints = ["none", "path"]'))
    assert cell.hints == "path"


def test_neither_the_order_of_values_nor_a_command_moves_the_choice(matrix_of):
    before = covered(matrix_of(FAST, axes=AXES))
    reordered = AXES.replace(str(TOOLKITS), str(TOOLKITS[::-1]))
    assert set(covered(matrix_of(FAST, axes=reordered, build='run = ["ninja"]'))) == set(before)


def test_a_known_failure_is_taken_only_if_nothing_else_covers_it(matrix_of):
    rules = """
        [[expect]]
        when = { build = "*" }
        reason = "needs CUDA_HOME"
        [[expect]]
        when = { hints = "cuda-home", toolkit = ["package-*", "runfile-*", "conda-*"] }
        outcome = "pass"
        reason = "has it"
    """
    cells = covered(matrix_of(rules, axes=AXES))
    assert [cell.hints for cell in cells if cell.toolkit != "wheel-13.0"] == ["cuda-home"] * 3
    assert len(cells) == 4


def test_no_second_pytorch_is_installed_for_nothing(matrix_of):
    axes = 'toolkit = ["package-12.8", "runfile-12.8"]\ntorch = ["2.7.0", "2.8.0"]\npython = ["3.11", "3.12"]'
    first, second = covered(matrix_of(axes=axes))
    assert first.axes == second.axes


def test_a_consumer_comes_with_its_producer(matrix_of):
    consumer = '[build.use]\nfrom = { build = "lib", toolkit = "runfile-12.4", hints = "none", python = "3.11" }\nrun = ["true"]'
    cells = covered(matrix_of(consumer, axes=AXES, build='run = ["make"]\nartifacts = ["a"]'))
    assert "lib/debian-12/runfile-12.4/-/none/python=3.11" in [cell.id for cell in cells]


@pytest.mark.parametrize(("excluded", "lines"), [("runfile-*", 3), ("*", 36)])
def test_list_shows_skips_only_when_there_is_nothing_else(write, excluded, lines):
    path = write(f'[[exclude]]\nwhen = {{ toolkit = "{excluded}" }}\nreason = "no"', axes=AXES)
    listed = command("list", "-f", path, "--cover").stdout.splitlines()
    assert len(listed) == lines and all(("skip" in line) == (excluded == "*") for line in listed)
