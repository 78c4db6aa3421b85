import pytest

from cudamatrix.source import omissions
from source.sources import commit, git, take, write


def test_what_a_snapshot_leaves_out(tmp_path):
    project = write(tmp_path / "project", "main.cu", **{".gitignore": "lib/\n*.a"})
    head = commit(project)
    git(project, "update-index", "--add", "--cacheinfo", f"160000,{head},cutlass")
    (project / "cutlass").mkdir()
    write(project, "libnew.so", "libignored.a", "sdk/lib/libdeep.so", "b/CMakeCache.txt", "b/libbuilt.so")
    (project / "shared").symlink_to("../shared")
    (project / "alias").symlink_to("main.cu")
    taken = take(tmp_path)
    assert list(taken.omitted) == ["cutlass", "libignored.a", "libnew.so", "sdk/lib/libdeep.so", "shared"]
    assert taken.explain("ld: cannot find -ldeep") == [taken.omitted["sdk/lib/libdeep.so"].sentence]


def test_no_note_is_about_a_file_that_the_build_can_make(tmp_path):
    write(
        tmp_path / "project", "main.c", "obj/main.o", "kernel.cu", "kernel.ptx", "libkernel.a", "vendor.cubin"
    )
    assert list(take(tmp_path).omitted) == ["vendor.cubin"]


@pytest.mark.parametrize(
    ("log", "names"),
    [
        ("/usr/bin/ld: cannot find -lfoo: No such file or directory", ["lib/libfoo.so"]),
        ("make: *** No rule to make target 'lib/libfoo.so'.  Stop.", ["lib/libfoo.so"]),
        ("ld: cannot find -lfoobar", []),
        ("gcc main.o -lfoo\nmain.c:1: error: expected ';'", []),
        ("gcc: error: main.o: No such file or directory", ["main.o"]),
        ("fatal error: cutlass/gemm.h: No such file or directory", ["third/cutlass"]),
        ("The source directory\n\n  /src/common\n\ndoes not contain a CMakeLists.txt file.", ["common"]),
        ("nvcc -shared main.cu\nerror: uncommon", []),
    ],
)
def test_only_what_the_log_names_is_explained(log, names):
    links = {"common": "/home/me/common", "shared": "../shared"}
    omitted = omissions.describe(links, ["lib/libfoo.so", "main.o"], ["third/cutlass"])
    assert omissions.named_in(log, omitted) == [omitted[name].sentence for name in names]
