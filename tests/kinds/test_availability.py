import pytest

from cudamatrix.catalogue import tables
from cudamatrix.kinds import availability
from kinds.installs import REAL, toolkit

PLATFORMS = tables.platforms()


@pytest.mark.parametrize(
    ("platform", "name", "wish", "compiler"),
    [
        ("debian-13", "runfile-12.4", "supported", ("gcc", 13)),
        ("debian-13", "runfile-12.4", "default", ("gcc", 14)),
        ("debian-13", "runfile-12.1", "gcc-11", None),
        ("debian-13", "runfile-11.8", "supported", None),
        ("debian-13", "none", "supported", ("gcc", 14)),
        ("debian-12", "conda-12.8", "gcc-14", ("gcc", 12)),  # conda brings that one
        ("debian-12", "package-12.8", "clang", ("clang", 14)),
        ("debian-12", "package-12.8", "clang-16", ("clang", 16)),
        ("debian-12", "package-12.8", "clang-17", None),
        ("windows-wine", "windows-13.0", "clang", None),
    ],
)
def test_the_systems_compiler(platform, name, wish, compiler):
    assert availability.compiler_for(PLATFORMS[platform], toolkit(name), wish) == compiler


@pytest.mark.parametrize(
    ("platform", "name", "compiler", "said"),
    [
        ("debian-12", "conda-12.8", "gcc-14", None),
        ("debian-12", "conda-12.4", "gcc-14", "newer than 13"),
        ("debian-12", "conda-12.8", "clang", "brings GCC"),
        (
            "debian-12",
            "conda-13.0",
            "supported",
            None,
        ),  # whether the channel has it is for the channel to say
        ("debian-12", "runfile-12.3", "supported", None),
        ("debian-12", "runfile-11.8", "supported", "--fidelity vendor"),
        ("windows-wine", "none", "supported", None),
        ("debian-12-arm64", "hpc-sdk-13.0", "supported", "has no hpc-sdk install"),
    ],
)
def test_obstacles(platform, name, compiler, said):
    reason = availability.obstacle(
        PLATFORMS[platform], toolkit(name), "assembled", compiler=compiler, cmake=False
    )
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
    ("name", "component"),
    [
        ("cusparse.h", "cusparse"),
        ("cublas_api.h", "cublas"),
        ("nvtx3/nvToolsExt.h", "nvtx"),
        ("crt/host_config.h", "nvcc"),
        ("host_config.h", "cudart"),
        ("thrust/sort.h", "cccl"),
        ("cublas_static", "cublas-static"),
        ("-lcublasLt", "cublas"),
        ("libcufft.so.11", "cufft"),
        ("libcudart.so.12", "runtime"),
        ("cudart", "cudart"),
        ("OpenCL", "opencl"),
        ("cuobjdump", "cuobjdump"),
        ("cublas.lib", "cublas"),
        ("nvrtc.lib", "import-libraries"),
        ("cudnn_version.h", "cudnn"),
        ("cuda_utils.h", None),
        ("libcurl.so.4", None),
    ],
)
def test_component_with(name, component):
    assert availability.component_with(name) == component


@pytest.mark.parametrize(("name", "paths"), REAL, ids=[name for name, _ in REAL])
def test_each_file_of_a_real_install_has_a_component_or_is_known_to_be_absent(name, paths):
    unowned = [path for path in paths if not availability.component_with(path)]
    placeholders = [path for path in paths if path.rpartition("/")[2] in tables.rows("absent")["programs"]]
    absent = [path for path in paths if availability.cannot_be_assembled(toolkit(name), path)]
    assert len(paths) > 50
    assert sorted(unowned) == sorted(placeholders + absent)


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
