import pytest

from cudamatrix.observe.loads import LibraryOpen, Loads
from cudamatrix.observe.owners import Owners
from cudamatrix.recipe import Install

SYSTEM = "/usr/lib/x86_64-linux-gnu"
INSTALLS = [
    Install("distro", "distro", "11.8.0", "vendor", "/usr", SYSTEM, (SYSTEM,)),
    Install("torch-wheels", "wheel", "12.8", "vendor", "/opt/torch", "/opt/torch", ("/opt/torch/nvidia",)),
]


def loading(*paths, how="search", has_cache="0"):
    loads = Loads(Owners(INSTALLS))
    for path in paths:
        loads.record_open("7", LibraryOpen(path, path, path, how, has_cache, ""))
        loads.record_mapping("7")
    return loads


@pytest.mark.parametrize(
    ("how", "has_cache", "via"),
    [
        ("direct", "1", "ldconfig"),
        ("direct", "0", "path"),
        ("search", "1", "default"),
        ("search", "0", "rpath"),
    ],
)
def test_via(how, has_cache, via):
    loads = loading(f"{SYSTEM}/libcudart.so.11.0", how=how, has_cache=has_cache)
    assert loads.loaded()["libcudart.so.11.0"].via == via


def test_only_cudas_libraries_are_reported():
    loads = loading(
        f"{SYSTEM}/libcurl.so.4", "/torch/libc10_cuda.so", "/x.libs/libcudart-0123abcd.so.12.1.105"
    )
    assert list(loads.loaded()) == ["libcudart-0123abcd.so.12.1.105"]


def test_the_driver_is_of_no_toolkit_and_cufft_has_its_own_numbers():
    loads = loading(f"{SYSTEM}/libcuda.so.1", "/opt/torch/nvidia/cufft/lib/libcufft.so.11")
    assert (loads.warnings("12.1.1"), loads.warnings("11.8.0")) == ([], ["loaded-other-major"])


def test_a_search_that_failed_is_forgotten_once_the_library_is_loaded():
    loads = Loads(Owners(INSTALLS))
    for directory in ("/a/glibc-hwcaps/x86-64-v3", "/a/tls/x86_64", "/a", "/b/x86_64"):
        path = f"{directory}/libcublas.so.12"
        loads.record_open("7", LibraryOpen(path, path, "", "search", "0", ""))
    assert loads.not_loaded() == {"libcublas.so.12": ["/a", "/b/x86_64"]}
    loads.record_open("7", LibraryOpen(*["/c/libcublas.so.12"] * 3, "direct", "0", ""))
    loads.record_mapping("7")
    assert (loads.not_loaded(), list(loads.loaded())) == ({}, ["libcublas.so.12"])


def test_a_search_that_ends_at_a_file_which_is_mapped_already_has_not_failed():
    real = "/cuda/lib/libcudart.so.12.8.90"
    loads = loading(real)
    for path, realpath in (("/a/libcudart.so", ""), ("/cuda/lib/libcudart.so", real)):
        loads.record_open("7", LibraryOpen(path, path, realpath, "search", "0", ""))
    assert loads.not_loaded() == {}
