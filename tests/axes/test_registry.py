"""linker.py, dropped into a copy of the package, is an axis with no other edit."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cudamatrix
from cudamatrix.shipped import IMAGES

pytestmark = pytest.mark.integration

TESTS = Path(__file__).parents[1]
CELL = "lib/debian-12/none/-/none"
MATRIX = """
[matrix]
toolkit = ["none"]
hints = ["none", "path"]
linker = ["bfd", "gold"]

[build.lib]
run = ["make"]

[profile.windows]
platform = ["windows-wine"]

[profile.pr]
cmake = ["-", "3.31"]
pairwise = true

[[exclude]]
when = { linker = "g*", hints = "path", cmake = "-" }
reason = "not with gold"
"""
RECIPES = """
import json, pathlib
from runner.jobs import Run, Toolkit, job_of

run = Run(pathlib.Path.cwd())
jobs = [job_of(Toolkit("none", "none", None), axes={"linker": each}) for each in ("-", "bfd", "gold")]
recipes = [run.recipe(job) for job in jobs]
print(json.dumps({
    "flags": [recipe.env.get("LDFLAGS") for recipe in recipes],
    "recipes": [recipe.key for recipe in recipes],
    "results": [run.key(job) for job in jobs],
}))
"""
REPORT = f"""
from cudamatrix.report.causes import causes_of
from report.runs import cell

cells = [cell("{CELL}/linker=-"), cell("{CELL}/linker=bfd"), cell("{CELL}/linker=gold", "fail")]
print(causes_of(cells)[0].patterns[0].sentence)
"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    checkout = tmp_path_factory.mktemp("checkout")
    package = checkout / "orchestrator" / "cudamatrix"
    shutil.copytree(Path(cudamatrix.__file__).parent, package)
    shutil.copytree(IMAGES, checkout / "images")
    shutil.copy(TESTS / "axes" / "linker.py", package / "axes")
    (checkout / "matrix.toml").write_text(MATRIX)
    return checkout


def python(checkout, *arguments, status=0):
    search_path = os.pathsep.join([str(checkout / "orchestrator"), str(TESTS)])
    env = os.environ | {"PYTHONPATH": search_path}
    done = subprocess.run([sys.executable, *arguments], cwd=checkout, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def listed(checkout, *options):
    return python(checkout, "-m", "cudamatrix", "list", *options).splitlines()


def test_it_multiplies_the_cells_and_a_rule_can_name_it(checkout):
    assert listed(checkout) == [
        f"{CELL}/linker=bfd",
        f"{CELL}/linker=gold",
        "lib/debian-12/none/-/path/linker=bfd",
        "lib/debian-12/none/-/path/linker=gold  skip: not with gold",
    ]


def test_a_selector_takes_its_values_and_no_others(checkout):
    assert listed(checkout, "--where", "linker=gold", "--hints", "none") == [f"{CELL}/linker=gold"]
    refusal = python(checkout, "-m", "cudamatrix", "list", "--where", "linker=mold", status=2)
    assert "It must be 'bfd', 'gold' or '-'." in refusal


def test_its_obstacle_makes_a_skip(checkout):
    first, *_ = listed(checkout, "--profile", "windows")
    assert first.endswith("/linker=bfd  skip: windows-wine has no choice of linker")


def test_a_pairwise_subset_covers_it(checkout):
    ids = [line.split("/") for line in listed(checkout, "--profile", "pr") if "skip" not in line]
    assert len(ids) < 7
    assert len({(hints, linker) for *_, hints, linker in ids}) == 4


def test_a_report_words_it(checkout):
    assert "with the linker gold" in python(checkout, "-c", REPORT)


def test_the_schema_has_it_in_every_table_of_axes(checkout):
    tables = json.loads(python(checkout, "-m", "cudamatrix", "schema"))["$defs"]
    for name in ("Axes", "Profile", "Build"):
        assert tables[name]["properties"]["linker"]["items"]["pattern"] == "^(?:-|bfd|gold)$"
    assert "linker" in tables["When"]["properties"]


def test_each_value_has_its_own_recipe_and_the_module_is_in_the_keys(checkout):
    before = json.loads(python(checkout, "-c", RECIPES))
    assert before["flags"] == [None, "-fuse-ld=bfd", "-fuse-ld=gold"]
    assert len(set(before["recipes"])) == len(set(before["results"])) == 3
    assert json.loads(python(checkout, "-c", RECIPES)) == before

    with (checkout / "orchestrator/cudamatrix/axes/linker.py").open("a") as module:
        module.write("# edited\n")
    after = json.loads(python(checkout, "-c", RECIPES))
    assert not set(after["results"]) & set(before["results"])
