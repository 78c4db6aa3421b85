import pytest

from cudamatrix.catalogue import tables
from cudamatrix.kinds import availability
from kinds.installs import toolkit

PLATFORMS = tables.platforms()


@pytest.mark.parametrize(
    ("platform", "name", "said"),
    [
        ("debian-12", "conda-13.0", None),  # whether the channel has it is for the channel to say
        ("debian-12", "runfile-12.3", None),
        ("debian-12", "runfile-11.8", "--fidelity vendor"),
        ("windows-wine", "none", None),
        ("debian-12-arm64", "hpc-sdk-13.0", "has no hpc-sdk install"),
    ],
)
def test_obstacles(platform, name, said):
    reason = availability.obstacle(PLATFORMS[platform], toolkit(name), "assembled")
    assert reason is None if said is None else said in reason


def test_static_libraries_come_with_their_component_and_go_with_it():
    assert {"cusolver", "cublas"} < set(
        availability.components_of(toolkit("conda-12.8"), ["cusolver-static"])
    )
    lean = toolkit("conda-12.8", without=("nvrtc",))
    assert not {"nvrtc", "nvrtc-static"} & set(availability.components_of(lean, ["nvrtc-static"]))


def test_all_is_the_toolkit_proper():
    chosen = set(availability.components_of(toolkit("conda-12.1", without=("npp",)), ["all"]))
    assert {"cublas", "nvtx", "cuobjdump"} < chosen
    assert not {"all", "npp", "nvfatbin", "cudnn", "nccl", "cublas-static"} & chosen


@pytest.mark.parametrize(
    ("name", "file", "absent"),
    [
        ("runfile-12.8", "libcuinj64.so", True),
        ("conda-12.8", "libcuinj64.so", False),
        ("hpc-sdk-12.8", "cutensor.h", True),
        ("runfile-12.8", "cutensor.h", False),
    ],
)
def test_what_cannot_be_assembled(name, file, absent):
    assert availability.cannot_be_assembled(toolkit(name), file) == absent
