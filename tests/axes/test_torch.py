"""The words of the `torch`, `python` and `cmake` axes, from a loopback index to a recipe."""

import pytest

from cudamatrix import axes
from cudamatrix.axes.protocol import SweepRequest
from cudamatrix.catalogue import tables
from cudamatrix.fetch import condaforge, pytorch, split_wheel
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.cell import Toolkit
from cudamatrix.model.errors import ImpossibleCellError, InfrastructureError
from cudamatrix.model.progress import Progress
from cudamatrix.trials import variants
from fetch.loopback import installable
from runner.jobs import RUNFILE, Run, fake_lookups, job_of

CONDA = Toolkit("conda-12.8", "conda", "12.8.1")
CONDA_BUILDS = {
    "python": [
        ("3.13.1", "h_cp313"),
        ("3.14.2", "h_cp314"),
        ("3.14.2", "h_cp314t"),
        ("3.15.0rc1", "h_cp315"),
    ],
    "pytorch": [
        ("2.7.1", "cpu_mkl_py313_h_100"),
        ("2.7.1", "cuda126_mkl_py313_h_300", "cuda-version >=12.6,<13"),
        ("2.8.0", "cuda129_mkl_py313_h_300", "cuda-version >=12.9,<13"),
    ],
}


@pytest.fixture
def recipe(server, tmp_path, monkeypatch):
    def builds_of(downloads, name):
        return [({"version": version, "build": build}, rest) for version, build, *rest in CONDA_BUILDS[name]]

    real = pytorch.resolve, split_wheel.varying_files
    fake_lookups(monkeypatch)
    monkeypatch.setattr(pytorch, "resolve", real[0])
    monkeypatch.setattr(split_wheel, "varying_files", real[1])
    monkeypatch.setattr(condaforge, "builds_of", builds_of)
    metadata = "lib/python3.13/site-packages/torch-2.7.1.post300.dist-info/RECORD"
    monkeypatch.setattr(condaforge, "contents", lambda *package: [{"path": metadata}])

    def recipe(toolkit=RUNFILE, *, refresh=False, cmake="-", **values):
        return Run(tmp_path, refresh=refresh).recipe(job_of(toolkit, cmake=cmake, axes=values))

    return recipe


def torch(version, *requirements, python="311"):
    return installable("torch", version, *requirements, tag=f"cp{python}-cp{python}-manylinux_2_28_x86_64")


def test_the_latest_python_is_the_newest_that_the_cells_pytorch_has(server, recipe):
    server.publish("torch", *torch("2.8.0", python="313"))
    assert recipe(python="latest").resolved == {"python": "3.14"}
    with_torch = recipe(python="latest", torch="latest")
    assert (with_torch.resolved["python"], with_torch.resolved["torch"]) == ("3.13", "2.8.0")
    assert "Python is 3.13, since this PyTorch has no build for 3.14." in with_torch.notes
    assert recipe(CONDA, python="latest").resolved == {"python": "3.14"}


def test_the_latest_cmake_stays_until_a_refresh(server, recipe):
    with pytest.raises(InfrastructureError, match=f"{server.url}/simple.* lists no CMake"):
        recipe(cmake="latest")
    server.publish("cmake", "cmake-9.0.0-py3-none-manylinux1_x86_64.whl")
    assert recipe(cmake="latest").resolved["cmake"] == "9.0.0"
    server.publish("cmake", "cmake-9.1.0-py3-none-manylinux1_x86_64.whl")
    assert recipe(cmake="latest").resolved["cmake"] == "9.0.0"
    assert recipe(cmake="latest", refresh=True).resolved["cmake"] == "9.1.0"


def test_tonights_nightly_takes_the_place_of_last_nights(server, recipe):
    def tonight(day):
        version = f"2.17.0.dev202612{day}+cu128"
        server.publish_own("nightly/cu128", *torch(version, "triton", "nvidia-cublas-cu12==12.8.4.1"))
        made = recipe(torch="nightly", refresh=True)
        assert made.resolved["torch"] == version
        return made

    old, new = tonight(29), tonight(30)
    assert old.key != new.key
    groups = [volume.eviction_group for volume in new.linked]
    assert groups == [volume.eviction_group for volume in old.linked] and len(set(groups) - {None}) == 4
    assert [volume.step.arguments[0] for volume in new.linked if volume.step.script] == ["nightly/cu128"] * 2
    server.seen.clear()
    assert (recipe(torch="nightly").key, server.seen) == (new.key, [])


def test_condas_pytorch_is_part_of_the_toolkits_environment(recipe):
    made = recipe(CONDA, torch="conda")
    assert made.resolved == {"python": "3.13", "torch": "2.7.1.post300", "torch_cuda": "12.6"}
    assert "pytorch ==2.7.1 cuda126_mkl_py313_h_300" in [
        each["file"] for each in made.layers[-1].step.files.args[1]
    ]
    assert not made.linked
    with pytest.raises(ImpossibleCellError, match=r"on Python 3.12, only on 3.13"):
        recipe(CONDA, torch="conda", python="3.12")
    assert "only with a conda toolkit" in variants.checked(job_of(axes={"torch": "conda"})).cell.skip


@pytest.mark.parametrize(
    ("written", "nightlies", "wanted"),
    [
        ("latest", False, ["2.7.1", "2.8.0"]),
        ("2.7+cu126", False, ["2.7.1+cu126"]),
        ("nightly", False, ["2.7.1", "2.8.0", "2.9.0.dev20250802+cu128"]),
        ("nightly", True, ["2.7.1", "2.8.0", "2.9.0.dev20250801+cu128", "2.9.0.dev20250802+cu128"]),
    ],
)
def test_what_a_sweep_tries(server, tmp_path, written, nightlies, wanted):
    for version in ("2.7.0", "2.7.1", "2.8.0"):
        server.publish("torch", *torch(version))
    server.publish_own("cu126", *torch("2.7.1+cu126"))
    for day in "12":
        server.publish_own("nightly/cu128", *torch(f"2.9.0.dev2025080{day}+cu128"))
    values, downloads = {"torch": written, "python": None}, DownloadCache(tmp_path, Progress())
    axis = axes.registry()["torch"]
    assert (
        axis.releases(SweepRequest(tables.platform_of(None), RUNFILE, values, downloads, nightlies)) == wanted
    )
    assert all(map(axis.has_form, wanted))


def test_a_sweep_with_the_latest_python_goes_back_before_its_first_pytorch(server, recipe, tmp_path):
    server.publish("torch", *torch("2.8.0", python="313"))
    server.publish("torch", *torch("2.9.0", python="314"))
    values, downloads = {"torch": "latest", "python": "latest"}, DownloadCache(tmp_path, Progress())
    releases = axes.registry()["torch"].releases(
        SweepRequest(tables.platform_of(None), RUNFILE, values, downloads)
    )
    assert [recipe(python="latest", torch=each).resolved["python"] for each in releases] == ["3.13", "3.14"]
