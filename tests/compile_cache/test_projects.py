"""Real code under two toolkit roots: the second cell's files and messages are the same with the cache on and off."""

import shutil
from pathlib import Path

import pytest

from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.progress import Progress
from cudamatrix.source.sdist import unpacked

pytestmark = pytest.mark.integration

# --keep gives nvcc's files names with no process id, which debug information would otherwise hold.
KEEP = "--keep --keep-dir out"
THRUST = """#include <thrust/device_vector.h>
#include <thrust/sort.h>
int main() {
    thrust::device_vector<int> numbers(100);
    thrust::sort(numbers.begin(), numbers.end());
    return numbers[0];
}
"""


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def source_of(sdist, cache):
    return unpacked(sdist, Path(), DownloadCache(Path(cache), Progress())).root


@pytest.fixture(scope="session")
def zfp(cache):
    return source_of("hdf5plugin==7.1.0", cache) / "lib/zfp"


def second_cell(cells, roots, command):
    first, second = (f"CUDA={root}; {command}" for root in roots)
    cells.products(first)
    return cells.assert_exact(second)


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags, hits", [("-O1", 6), ("-g", 3), ("-O3 -g -ffile-prefix-map=$PWD=.", 3), ("-O2 -flto", 0)]
)
def test_zfps_c_files_in_pips_temporary_directories(cells, zfp, flags, hits):
    """With its headers in one such directory, as a build requirement's are."""
    files = " ".join(f"{zfp}/src/{name}.c" for name in ("bitstream", "encode1f", "decode1d"))
    for name in ("pip-1", "pip-22"):
        shutil.copytree(zfp / "include", cells.root / name)
    command = f"cd out && gcc {flags} -frandom-seed=1 -Wall -MD -c {files} -I{cells.root}/"
    cells.products(command + "pip-1")
    assert cells.assert_exact(command + "pip-22").compiles[0] == hits


@pytest.mark.parametrize(
    "flags, hits", [slow("-O3 -DNDEBUG", 6), slow(f"-O3 -g -lineinfo {KEEP}", 2), slow(f"-G {KEEP}", 1)]
)
def test_zfps_cuda_file(cells, roots, zfp, flags, hits):
    command = f"$CUDA/bin/nvcc {flags} -I{zfp}/include -MD -c {zfp}/src/cuda_zfp/cuZFP.cu -o out/zfp.o"
    assert second_cell(cells, roots, command).compiles[0] == hits


@pytest.mark.parametrize("flags, hits", [slow("-O2", 6), (f"-g -lineinfo {KEEP}", 2)])
def test_warp_rnnts_kernels(cells, roots, cache, flags, hits):
    source = source_of("warp-rnnt==0.7.0", cache)
    command = f"$CUDA/bin/nvcc {flags} -arch=sm_86 -MD -c {source}/core.cu -o out/core.o"
    assert second_cell(cells, roots, command).compiles[0] == hits


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags, hits", [("-O2", 6), ("", 4), (f"-O2 -g {KEEP}", 3), (f"-O2 -lineinfo {KEEP}", 1)]
)
def test_thrust(cells, roots, flags, hits):
    cells.write({"sort.cu": THRUST})
    command = f"$CUDA/bin/nvcc {flags} -arch=sm_80 -MD -c sort.cu -o out/sort.o"
    assert second_cell(cells, roots, command).compiles[0] == hits
