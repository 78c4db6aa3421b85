"""The recipes of the kinds, against a channel on disk that lists packages and holds none."""

import json
import re
from pathlib import Path

import pytest

from cudamatrix.catalogue import tables
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.kinds import components
from cudamatrix.kinds.assembly import sources
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.model.progress import Progress
from kinds.installs import install, toolkit

RELEASE = tables.releases()["12.8.1"]


@pytest.fixture
def downloads(tmp_path):
    return DownloadCache(tmp_path / "cache", Progress())


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Lists every package of a release but those named."""
    monkeypatch.setattr("cudamatrix.fetch.condaforge.channel_url", (tmp_path / "channel").as_uri)

    def publish(*lacking, release=RELEASE):
        listed = {"linux-64": {}, "win-64": {}, "noarch": {}}
        for row in tables.components().values():
            version = components.version(row, release) or "12.8.90"
            slices = sources.for_linux(row, release, tables.platform_of(None)).packages
            for subdir, names in (("linux-64", slices), ("win-64", row.import_libraries)):
                for name in set(names) - set(lacking):
                    listed[subdir][f"{name}-{version}-0.conda"] = {
                        "name": name,
                        "version": version,
                        "build": "0",
                        "build_number": 0,
                        "subdir": subdir,
                        "depends": [] if row.stub else ["cuda-version >=12.8,<12.9"],
                        "sha256": "0" * 64,
                        "size": 1,
                    }
        for subdir, records in listed.items():
            directory = tmp_path / "channel" / subdir
            directory.mkdir(parents=True, exist_ok=True)
            (directory / "repodata.json").write_text(json.dumps({"packages.conda": records}))

    return publish


def parts(made):
    return {part.component: part for volume in made.volumes for part in volume.step.files.args[1]}


def test_the_default_install_has_the_small_things_and_offers_the_big(downloads, publish):
    publish()
    made = install(downloads, toolkit("runfile-12.8", without=("cupti", "npp")))
    assert {"cuobjdump", "nvprune", "cuxxfilt", "opencl", "nvtx", "nvml"} < set(made.components)
    assert {"cusparse", "cublas-static"} < set(made.on_request)
    left_out = {"cupti", "cupti-static", "npp", "npp-static", "cudnn", "nccl", "import-libraries"}
    assert not left_out & {*made.components, *made.on_request}


def test_a_package_that_the_channel_lacks_is_an_error_and_is_not_remembered(downloads, publish):
    publish("cuda-nvvm-tools")
    with pytest.raises(InfrastructureError, match=r"has no cuda-nvvm-tools 12\.8\.93"):
        install(downloads, "package-12.8")
    publish()
    assert "nvcc" in install(downloads, "package-12.8").components


def test_a_component_that_the_channel_lacks_is_an_error_once_it_is_needed(downloads, publish):
    publish("cuda-nvprune")
    made = install(downloads, "runfile-12.8")
    assert "nvprune" in made.on_request and "nvprune" not in made.components
    with pytest.raises(InfrastructureError, match="has no cuda-nvprune"):
        install(downloads, "runfile-12.8", ["nvprune"])


def test_a_wheel_fills_in_for_a_package_with_the_same_files(downloads, publish):
    publish("cuda-cupti-dev")
    assert parts(install(downloads, "runfile-12.8"))["cupti"].wheels == ["nvidia-cuda-cupti-cu12==12.8.90"]


def test_wheels_stand_in_while_the_channel_lacks_a_release(downloads, publish):
    publish(release=tables.releases()["13.2.0"])
    made = install(downloads, "package-13.5.1")
    assert "nvidia-cuda-nvcc==13.5.79.post1" in parts(made)["nvcc"].wheels
    assert not parts(made)["nvcc"].packages
    assert [package["version"] for package in parts(made)["driver"].packages] == ["13.2.51"]
    assert "lacks nvcc, runtime" in made.notes[0] and "stub is 13.2.51" in made.notes[1]
    (pattern,) = made.cannot_tell
    assert re.search(pattern, "undefined reference to `cuNewThing'")
    assert not re.search(pattern, "undefined reference to `cudaMalloc'")
    with pytest.raises(InfrastructureError, match="has no libcublas-static"):
        install(downloads, "package-13.5.1", ["cublas-static"])

    whole = install(downloads, "package-13.2")
    assert parts(whole)["nvcc"].packages and not whole.notes and not whole.cannot_tell


def test_an_empty_channel_is_an_error_though_wheels_could_stand_in(downloads, publish, tmp_path):
    publish()
    (tmp_path / "channel/linux-64/repodata.json").write_text("{}")
    with pytest.raises(InfrastructureError, match=r"channel/linux-64 has no .* at all"):
        install(downloads, "package-13.5")


def test_the_debs_of_cuda_13_bring_opencl_without_its_headers(downloads, publish):
    publish(release=tables.releases()["13.2.0"])
    assert not parts(install(downloads, "package-13.2"))["opencl"].installs("include/CL/cl.h")
    assert parts(install(downloads, "package-13.2", ["opencl"]))["opencl"].installs("include/CL/cl.h")
    assert parts(install(downloads, "package-13.2", platform="rocky-9"))["opencl"].installs("include/CL/cl.h")
    arguments = install(downloads, "package-13.2", fidelity="vendor").volumes[0].step.arguments
    assert "?cuda-opencl-13-2=13.2.51" in arguments


@pytest.mark.parametrize(
    ("output", "is_missing"),
    [
        ("Get:1 /repos/ubuntu2404/x86_64 libcublas [404 MB]\nNo space left on device", False),
        ("Err:1 /repos/ubuntu2404/x86_64 Release\n  404  Not Found", True),
        ("Status code: 404 for /repos/rhel9/x86_64/repodata/repomd.xml", True),
    ],
)
def test_only_a_real_404_is_blamed_on_a_missing_release(downloads, output, is_missing):
    step = install(downloads, "package-12.8", platform="ubuntu-24.04", fidelity="vendor").volumes[0].step
    assert any(re.search(pattern, output) for pattern in step.explain) == is_missing


def test_each_input_changes_the_key(downloads, publish):
    publish()
    keys = [
        install(downloads, "package-12.8").volumes[0].key,
        install(downloads, "runfile-12.8").volumes[0].key,
        install(downloads, "hpc-sdk-12.8").volumes[0].key,
        install(downloads, "package-12.8", platform="rocky-9").volumes[0].key,
        install(downloads, "package-12.8", fidelity="vendor").volumes[0].key,
        install(downloads, toolkit("package-12.8", root="/opt/cuda")).volumes[0].key,
    ]
    assert len(set(keys)) == len(keys)
    assert install(downloads, "package-12.8", ["nvprune", "cublas"], "debian-13").volumes[0].key == keys[0]


def test_every_install_of_a_release_shares_the_volume_of_a_component(downloads, publish):
    publish()
    installs = ["package-12.8", "runfile-12.8", "hpc-sdk-12.8", toolkit("runfile-12.8", root="/opt/cuda")]
    volumes = []
    for each, others in zip(installs, ([], ["cufft"], ["npp"], ["all"]), strict=True):
        volumes += install(downloads, each, ["cublas", *others]).volumes
    for component in ("nvcc", "cublas"):
        assert len({volume.key for volume in volumes if f"fetch {component} " in volume.step.title}) == 1


def test_cudnn_is_in_the_system_beside_debs_and_in_the_root_of_a_runfile(downloads, publish):
    publish()
    debs = install(downloads, "package-12.8", ["cudnn"])
    assert debs.volumes[0].key == install(downloads, "package-12.8").volumes[0].key
    assert debs.layers[0].step.files.args[2:] == ("/usr/include", "/usr/lib/x86_64-linux-gnu")
    runfile = install(downloads, "runfile-12.8", ["cudnn"])
    assert not runfile.layers and parts(runfile)["cudnn"].wheels[0].startswith("nvidia-cudnn-cu12==")


def test_windows_takes_its_import_libraries_from_conda_forge(downloads, publish):
    publish()
    cudart = parts(install(downloads, "windows-12.8", platform="windows-wine"))["cudart"]
    assert [each["name"] for each in cudart.packages] == [
        "cuda-cudart-dev_win-64",
        "cuda-cudart-static_win-64",
    ]


def test_wheels_go_into_the_cells_python(downloads):
    made = install(downloads, "wheel-13.0", python="3.13")
    assert made.root == "/opt/venv/lib/python3.13/site-packages/nvidia/cu13"
    assert (made.layers, made.on_request) == ((), ())
    assert made.python_layers[0].step.arguments == ("/opt/venv/bin/pip",)


def test_the_packages_of_12_5_1_are_its_own(downloads):
    made = install(downloads, "package-12.5.1", fidelity="vendor")
    assert "cuda-nvcc-12-5=12.5.82" in made.volumes[0].step.arguments


def test_a_mirror_changes_no_key_of_a_runfile(downloads, monkeypatch):
    usual = install(downloads, "runfile-12.8", fidelity="vendor").volumes[0].key
    monkeypatch.setenv("CUDAMATRIX_NVIDIA_MIRROR", Path("/mirror").as_uri())
    assert install(downloads, "runfile-12.8", fidelity="vendor").volumes[0].key == usual


def test_none_installs_nothing(downloads):
    made = install(downloads, "none")
    assert (made.root, made.volumes, made.layers, made.directories) == ("/usr/local/cuda", (), (), ())
