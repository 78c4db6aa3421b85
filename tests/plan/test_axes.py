import json

import pytest

from cudamatrix.model.errors import InputError
from cudamatrix.model.job import Job
from cudamatrix.plan import checks, listing
from cudamatrix.plan.cells import Selection, cell_from_id, plan
from cudamatrix.plan.selection import parse_where

OPTIONAL = """toolkit = ["conda-12.8"]
python = ["3.10", "3.13"]
torch = ["matching", "2.8.0"]
axes = { link-mode = ["static", "shared"] }"""
BASE = "lib/debian-12/conda-12.8/-/none"
COMPILERS = 'toolkit = ["runfile-12.8"]\ncompiler = ["gcc-11", "gcc-12"]'


def jobs(matrix, **arguments):
    return [Job(cell, matrix.tables.build[cell.build], None, {}) for cell in plan(matrix, **arguments).cells]


def test_optional_axes_end_the_id_sorted_by_name(matrix_of):
    cells = plan(matrix_of(axes=OPTIONAL)).cells
    assert len(cells) == 8
    assert cells[-1].id == f"{BASE}/link-mode=shared/python=3.13/torch=2.8.0"
    listed = json.loads("".join(listing.as_json(cells)))
    assert listed[0]["axes"] == {"link-mode": "static", "python": "3.10", "torch": "matching"}


def test_a_job_gives_each_value(matrix_of):
    job = jobs(matrix_of('device = "sm_86"', axes=OPTIONAL))[0]
    assert (job.python, job.torch, job.compiler, job.device) == ("3.10", "matching", "supported", "sm_86")
    assert job.variables == {"MATRIX_LINK_MODE": "static"}
    assert [job.device for job in jobs(matrix_of('device = ["-", "sm_90"]'))] == [None, "sm_90"]


@pytest.mark.parametrize("compiler", ["supported", "gcc-12"])
def test_a_builds_string_is_no_axis_and_overrides_the_list(matrix_of, compiler):
    (job,) = jobs(matrix_of(f'compiler = "{compiler}"', axes=COMPILERS))
    assert (job.cell.optional, job.compiler) == ((), compiler)


def test_a_build_overrides_the_profile_and_that_the_matrix(matrix_of):
    rest = 'torch = []\n[profile.pr]\npython = ["3.12"]\ntorch = ["2.7"]\naxes = { link-mode = ["static"] }'
    (cell,) = plan(matrix_of(rest, axes=OPTIONAL), profile="pr").cells
    assert cell.id == f"{BASE}/link-mode=static/python=3.12"


@pytest.mark.parametrize(
    ("where", "cells"),
    [
        (["python=3.10"], 4),
        (["python=>=3.12", "torch=2.8"], 2),
        (["python>=3.12", "link-mode=st*"], 2),
        (["python==3.10", "python=3.13"], 8),
        (["toolkit=conda-*", "device=-"], 8),
    ],
)
def test_where_takes_any_axis(matrix_of, where, cells):
    selection = Selection(where=[parse_where(text) for text in where])
    assert len(plan(matrix_of(axes=OPTIONAL), selection=selection).cells) == cells


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("python", "not NAME=PATTERN"),
        ("python=", "not NAME=PATTERN"),
        ("pyton=3.10", "Did you mean 'python'"),
        ("python=3.12", "no cell of"),
        ("link-mode=statik", "Did you mean 'static'"),
        ("link-mode=>=2", "has no version"),
    ],
)
def test_a_wrong_where_is_refused(matrix_of, where, words):
    with pytest.raises(InputError, match=words):
        plan(matrix_of(axes=OPTIONAL), selection=Selection(where=[parse_where(where)]))


def test_skips_tell_an_exclusion_from_what_cannot_exist(matrix_of):
    rest = """platform = ["windows-wine"]
toolkit = ["windows-12.8"]
python = ["-", "3.10", "3.13"]
[[exclude]]
when = { python = ">=3.12", torch = "-" }
reason = "later"
"""
    assert [(cell.skip, cell.excluded) for cell in plan(matrix_of(rest)).cells] == [
        (None, False),
        ("windows-wine has no choice of Python", False),
        ("later", True),
    ]


def test_pairwise_covers_the_optional_axes(matrix_of):
    cells = plan(matrix_of("[profile.pr]\npairwise = true", axes=OPTIONAL), profile="pr").cells
    assert len(cells) < 8
    for one, other in [("python", "torch"), ("python", "link-mode"), ("torch", "link-mode")]:
        assert len({(cell.value(one), cell.value(other)) for cell in cells}) == 4


def test_an_id_may_give_its_optional_axes_in_any_order_and_leave_out_a_lone_value(matrix_of):
    matrix = matrix_of('torch = ["2.8"]', axes=OPTIONAL)
    cell = cell_from_id(matrix, f"{BASE}/python=3.11/link-mode=other", "assembled")
    assert cell.id == f"{BASE}/link-mode=other/python=3.11/torch=2.8"
    with pytest.raises(InputError, match=r"Add /python=3\.10 or /python=3\.13"):
        cell_from_id(matrix, f"{BASE}/link-mode=static", "assembled")
    with pytest.raises(InputError, match="not a value of link-mode"):
        cell_from_id(matrix, f"{BASE}/python=3.11/link-mode=a b", "assembled")


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("python = [3.10]", 'Quote it: "3.10"'),
        ('python = ["3.8"]', "from '3.9' on"),
        ('torch = ["newest"]', "'matching'"),
        ('compiler = ["gcc-11", "gcc-11"]', "listed 2 times"),
        ('compiler = ["icc"]', r"build.lib.compiler\[1\]"),
        ('device = "8.6"', "sm_86"),
        ('axes = { Python = ["3.12"] }', "built-in axis"),
        ('axes = { a-b = ["x"], A_b = ["y"] }', "both set MATRIX_A_B"),
        ('axes = { arch = ["8.0;8.6"] }', "part of an id"),
        ("axes = { lto = [true] }", 'Quote it: "true"'),
        ("axes = {" + ",".join(f'{name} = ["{"v" * 64}"]' for name in "abcd") + "}", "limit of 240"),
        ('requires = ["-r x.txt"]', "no -"),
        ('requires = ["numpy cython"]', "not a requirement"),
        ('[[exclude]]\nwhen = { linkage = "static" }\nreason = "x"', "when.linkage: unknown key"),
    ],
)
def test_a_wrong_axis_is_refused(matrix_of, rest, words):
    with pytest.raises(InputError, match=words):
        matrix_of(rest)


def test_a_variable_that_no_shell_expands_draws_a_warning(matrix_of):
    (warning,) = checks.warnings(matrix_of('env = { PATH = "/x:$PATH", LDFLAGS = "-Wl,-rpath,$ORIGIN" }'))
    assert "build.lib.env.PATH: $PATH is not expanded" in warning
