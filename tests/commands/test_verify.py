from cudamatrix.catalogue import tables
from cudamatrix.commands.verify import compare

ROOT = "/usr/local/cuda-13.0"
LIB = f"{ROOT}/targets/x86_64-linux/lib"
OURS = {f"{LIB}/libcupti.so": "-> libcupti.so.13", f"{ROOT}/bin/nvcc.profile": "TOP = .."}
DEFAULTS = [row for row in tables.components().values() if row.default]


def differing(vendor):
    return [each.path for each in compare(OURS, vendor, ROOT, DEFAULTS)[1]]


def test_a_moved_file_a_changed_link_and_changed_text_differ():
    moved = f"{ROOT}/extras/CUPTI/lib64/libcupti.so"
    assert differing({moved: "-> libcupti.so.13", f"{ROOT}/bin/nvcc.profile": "TOP = .."}) == [
        moved,
        f"{LIB}/libcupti.so",
    ]
    assert differing(dict.fromkeys(OURS, "other")) == sorted(OURS)


def test_only_what_a_detector_would_seek_is_missed():
    sought = [
        f"{ROOT}/lib",
        f"{ROOT}/version.json",
        "/etc/ld.so.conf.d/cuda.conf",
        "/usr/lib/pkgconfig/cudart-13.0.pc",
    ]
    unsought = [f"{LIB}/libcublas.so", f"{ROOT}/nsight/libcupti.so", "/usr/lib/pkgconfig/cublas-13.0.pc"]
    assert differing(OURS | dict.fromkeys(sought + unsought, "file")) == sorted(sought)


def test_known_gaps_are_listed_apart():
    _, differences, left_out = compare(OURS, OURS | {f"{LIB}/libcupti_static.a": "file"}, ROOT, DEFAULTS)
    assert (differences, left_out) == ([], [f"{LIB}/libcupti_static.a"])
