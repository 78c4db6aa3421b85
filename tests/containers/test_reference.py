"""The reference bindings, against measurements that were made without cudamatrix."""

import csv
import json
import sys

import pytest
import tomli

from containers.project import REPOSITORY, reference

WAYS = ("misnamed", "vars", "target", "retry")
with (REPOSITORY / "tests/data/findcudatoolkit.tsv").open() as table:
    MEASURED = list(csv.DictReader(table, delimiter="\t"))


@pytest.fixture(scope="module")
def demo(new_project):
    return reference(new_project())


def test_every_pair_of_the_default_matrix_is_as_expected(demo):
    ran = demo.run("--profile", "pull-request")
    assert ran.code == 0, ran.stdout
    assert {cell["toolkit"].split("-")[0] for cell in ran.cells} == {
        "package",
        "runfile",
        "conda",
        "wheel",
        "none",
        "hpc",
    }
    assert len({cell["build"] for cell in ran.cells}) == 17
    failures = [cell for cell in ran.cells if cell["outcome"] == "fail"]
    assert failures and all(
        cell["cause"] != "unknown" and cell["excerpt"] and cell["reason"] for cell in failures
    )
    passed = [cell for cell in ran.cells if cell["outcome"] == "pass"]
    assert all(
        "libcudart_static.a" in cell["found"] for cell in passed if cell["build"] not in ("wheel", "install")
    )
    assert all("libcudart.so.12" in cell["loaded"] for cell in passed if cell["build"] == "install")
    grid = "\n".join(paragraph for paragraph in ran.stdout.split("\n\n") if "\nrobust " in paragraph)
    assert grid and max(map(len, grid.splitlines())) <= 100


def test_the_cuda_python_bug_and_its_fix(demo):
    ran = demo.run("--toolkit", "runfile-12.8", "--build", "library-path", "--build", "cuda-home")
    bug = ran.cell("library-path", hints="cuda-home")
    assert (bug["stage"], bug["cause"], bug["missing"]) == ("link", "lib-dir-not-searched", "cudart_static")
    assert ran.cell("library-path", hints="library-path")["found"]["libcudart_static.a"] == {
        "path": "/usr/local/cuda/lib64/libcudart_static.a",
        "realpath": "/usr/local/cuda-12.8/targets/x86_64-linux/lib/libcudart_static.a",
        "toolkit": "runfile-12.8",
        "via": "env:LIBRARY_PATH",
        "others": [],
    }
    fix = ran.cell("cuda-home", hints="cuda-home")
    assert fix["found"]["libcudart_static.a"]["via"] == "flag"
    assert (fix["resolved"], fix["fidelity"]) == ({"toolkit": "12.8.1", "cmake": None}, "assembled")


@pytest.mark.slow
def test_findcudatoolkit_behaves_as_measured(new_project):
    project = reference(new_project())
    builds = tomli.loads((project.directory / "matrix.toml").read_text())["build"]
    wanted, tables = {}, {}
    for row in MEASURED:
        for way in (way for way in WAYS if row[way] != "-"):
            name = f"{way}-{row['toolkit']}-{row['hints']}"
            axes = {"toolkit": [row["toolkit"]], "hints": [row["hints"]], "cmake": []}
            tables.setdefault(name, builds[f"cmake-{way}"] | axes)["cmake"].append(row["cmake"])
            wanted[name, row["cmake"]] = row[way]
    cells = project.write(tables).run().cells
    assert {(cell["build"], cell["cmake"]): cell["stage"] or "ok" for cell in cells} == wanted
    assert {cell["outcome"] for cell in cells} == {"pass", "fail"}
    assert "unknown" not in {cell["cause"] for cell in cells}


def test_a_broken_strategy_shows_as_exactly_its_cells(new_project):
    project = reference(new_project())
    chosen = (
        "--build",
        "cuda-home",
        "--build",
        "default-root",
        "--toolkit",
        "runfile-12.8",
        "--toolkit",
        "wheel-13.0",
    )
    assert project.run(*chosen, "--out", "before").code == 0
    strategy = project.directory / "bindings/strategies/cuda-home.py"
    strategy.write_text(strategy.read_text().replace('["lib64", "lib"]', '["lib64"]'))
    ran = project.run(*chosen, "--baseline", "before")
    broken = "cuda-home/debian-12/wheel-13.0/-/cuda-home"
    assert ran.code == 1
    assert {cell["build"] for cell in ran.cells if not cell["cached"]} == {"cuda-home"}
    diff = project.call("diff", "before", ".cudamatrix", "--json")
    assert diff.code == 1
    assert [(each["id"], each["kind"], each["regression"]) for each in diff.json["changes"]] == [
        (broken, "broken", True),
        ("cuda-home/debian-12/wheel-13.0/-/library-path", "files", False),  # now only the hint finds it
    ]
    assert broken in (ran.out / "summary.md").read_text()[:1500]


def test_a_noxfile_of_two_lines(new_project):
    project = new_project(
        {"a": "true"}, {"noxfile.py": "import cudamatrix.nox\ncudamatrix.nox.add_sessions()\n"}
    )
    nox = {"prefix": (sys.executable, "-m", "nox")}
    listed = [each["session"] for each in project.call("--list", "--json", **nox).json]
    assert "matrix" in listed
    assert project.call("-s", "toolkit(runfile-12.8)", **nox).cell()["outcome"] == "pass"
    assert project.call("-s", "matrix", "--", "--build", "nothing", **nox).code == 1
    without = project.call(
        "-s", "matrix", env={"DOCKER_HOST": f"unix://{project.directory}/none.sock"}, **nox
    )
    assert without.code == 1 and "exit code 3" in without.stderr


@pytest.mark.slow
def test_three_shards_with_their_own_caches_merge_into_the_same_run(demo, tmp_path):
    def essence(cells):
        return {cell["id"]: (cell["outcome"], cell["cause"], cell["found"]) for cell in cells}

    whole = demo.run()
    assert whole.code == 0 and len(whole.cells) >= 150
    expected = essence(whole.cells)
    for index in "123":
        env = {"CUDAMATRIX_CACHE": str(tmp_path / f"cache-{index}")}
        assert demo.run("--shard", f"{index}/3", "--out", tmp_path / index, env=env).code == 0
    assert demo.call("merge", *(tmp_path / index for index in "123"), "--out", tmp_path / "all").code == 0
    assert essence(json.loads((tmp_path / "all/results.json").read_text())["cells"]) == expected
