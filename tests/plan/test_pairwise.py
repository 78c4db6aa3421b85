from itertools import product

from cudamatrix.model.cell import Cell
from cudamatrix.plan.pairwise import covering


def test_the_subset_is_near_the_product_of_the_two_longest_axes():
    axes = [[str(value) for value in range(size)] for size in (13, 2, 8, 3, 4)]
    assert 13 * 8 <= len(covering([Cell(*values) for values in product(*axes)])) <= 13 * 8 * 1.1


def test_one_skipped_cell_stays_for_each_reason():
    cells = [Cell(build, "p", toolkit, "-", "none", skip=toolkit) for build, toolkit in product("abc", "xy")]
    assert covering(cells) == cells[:2]
