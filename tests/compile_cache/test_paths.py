"""The cache on against off, for each way in which a path can reach an output.

A first cell fills the cache, and a second has the same files in another place. Each case also says how many of the
second's steps are hits, so that it shows both what is shared and what must not be.
"""

import pytest

pytestmark = pytest.mark.integration

FIRST, SECOND = "opt/a/rather/long/way/to/cuda/bin/..//include", "cuda"

PLAIN = "static inline int f(int x) { return x + 1; }\n"
UNUSED_ASSERT = "#include <assert.h>\ninline void g(int x) { assert(x); }\n" + PLAIN
ASSERT = "#include <assert.h>\nstatic inline int f(int x) { assert(x); return x; }\n"
LENGTH = "constexpr int length(const char *s) { return *s ? 1 + length(s + 1) : 0; }\n"
OWN_ASSERT = """static inline int __assert_fail(const char *, const char *file, int, const char *) {
    return __builtin_strlen(file);
}
static inline int f(int) { return __assert_fail("", __FILE__, __LINE__, ""); }
"""
OWN_DEBUG = """namespace cub { constexpr int Debug(int, const char *file, int) { return length(file); } }
static inline int f(int) { constexpr int n = cub::Debug(0, __FILE__, __LINE__); return n; }
"""
SOURCE_LOCATION = """#include <source_location>
static inline int f(int) { constexpr int n = length(std::source_location::current().file_name()); return n; }
"""
WARNING = "static inline int f(int x) { int unused; return x; }\n"
INLINE_ASSEMBLY = 'static inline int f(int x) { asm volatile("nop"); return x; }\n'


def returning(expression):
    return f"static inline int f(int) {{ constexpr int n = {expression}; return n; }}\n"


GCC_CASES = {
    "plain": (PLAIN, "", 2),
    "unused assert": (UNUSED_ASSERT, "-O2", 2),
    "assert": (ASSERT, "-O2", 0),
    "assert, piped": (ASSERT, "-pipe", 0),
    "assert in another charset": (ASSERT, "-fexec-charset=IBM1047", 0),
    "size of __FILE__": (returning("sizeof __FILE__"), "-O2", 0),
    "length of __builtin_FILE": (LENGTH + returning("length(__builtin_FILE())"), "-O2", 0),
    "source_location": (LENGTH + SOURCE_LOCATION, "-O2 -std=c++20", 0),
    "own __assert_fail": (OWN_ASSERT, "-O2", 0),
    "own cub::Debug": (LENGTH + OWN_DEBUG, "-O2", 0),
    "inline assembly": (INLINE_ASSEMBLY, "-O2 -S", 1),
    "warning": (WARNING, "-Wall", 2),
    "wrapped warning": (WARNING, "-Wall -fmessage-length=150", 1),
    "debug": (UNUSED_ASSERT.replace("assert(x);", ""), "-g -O2", 1),
    "debug with an assert": (ASSERT, "-g -O2", 0),
    "debug, piped": (PLAIN, "-g -pipe", 1),
    "DWARF 4 with macros": (PLAIN, "-gdwarf-4 -g3", 1),
    "GCC's own line table": (PLAIN, "-g -gno-as-loc-support", 0),
    "map of the first": (PLAIN, f"-g -fdebug-prefix-map=$PWD/{FIRST}=/mapped", 0),
    "map of the second": (PLAIN, f"-g -fdebug-prefix-map=$PWD/{SECOND}=/mapped", 0),
    "map onto the first": (PLAIN, f"-g -fdebug-prefix-map=$PWD/main.cpp=$PWD/{FIRST}/h.h", 0),
    "map of neither": (PLAIN, "-g -ffile-prefix-map=/build/python=.", 1),
    "LTO": (PLAIN, "-flto -frandom-seed=1", 0),
    "sanitizer": (PLAIN, "-fsanitize=undefined", 0),
    "coverage": (PLAIN, "--coverage -frandom-seed=1", 0),
}


@pytest.mark.parametrize("header, flags, hits", GCC_CASES.values(), ids=GCC_CASES)
def test_a_header_under_another_root(cells, header, flags, hits):
    cells.write({f"{root}/h.h": header for root in (FIRST, SECOND)})
    cells.write({"main.cpp": "#include <h.h>\nint run(int x) { return f(x); }\n"})
    command = f"g++ {flags} -MD -c $PWD/main.cpp -o out/main.o -I$PWD/"
    cells.products(command + FIRST)
    assert cells.assert_exact(command + SECOND).compiles[0] == hits


@pytest.mark.parametrize("root", ["with space", "naïve", 'quo"te', "long" * 60])
def test_a_root_with_an_unusual_name(cells, root):
    cells.write({f"{each}/h.h": WARNING + ASSERT.replace(" f(", " g(") for each in (root, SECOND)})
    cells.write({"main.c": "#include <h.h>\nint run(int x) { return f(x) + g(x); }\n"})
    for each in (root, SECOND, root):
        build = cells.assert_exact(f"gcc -g -Wall -I$PWD/'{each}' -c main.c -o out/main.o")
    assert build.compiles == (2, 0)


@pytest.mark.parametrize(
    "text",
    [
        """static const int million = 1'000'000; const char *embedded = R"x(\n# 1 "PATH" 1\n)x";\n""",
        'const char *header = "PATH";\n',
        "#warning PATH:1: is where it used to be\n",
        "int g() { int unused; /* from PATH:1 */ return 0; }\n",
    ],
    ids=["raw string", "string", "#warning", "quoted comment"],
)
def test_text_that_spells_the_first_cells_path_stays_as_it_is(cells, text):
    cells.write({f"{root}/h.h": PLAIN for root in (FIRST, SECOND)})
    cells.write({"main.cpp": "#include <h.h>\n" + text.replace("PATH", f"{cells.root}/{FIRST}/h.h")})
    command = "g++ -Wall -c main.cpp -o out/main.o -I$PWD/"
    cells.products(command + FIRST)
    cells.assert_exact(command + SECOND)


@pytest.mark.parametrize(
    "flags, hits",
    [("-O2", 2), ("-g", 0), ("-g -ffile-prefix-map=$PWD=.", 0), ("-fsanitize=address", 0)],
)
@pytest.mark.parametrize("source", ["x.cpp", "$PWD/x.cpp"])
def test_a_source_in_another_temporary_directory(cells, source, flags, hits):
    text = "namespace { struct S { S() {} int x; } s; }\n"
    cells.write({"pip-1/x.cpp": text, "pip-22/x.cpp": text})
    command = f"g++ {flags} -c {source} -o out/x.o"
    cells.products(command, workdir="pip-1")
    assert cells.assert_exact(command, workdir="pip-22").compiles[0] >= hits


@pytest.mark.parametrize(
    "flags, before, after",
    [
        ("-g", "int f(int x) { return x; }", "int f(int x) {   return x; }"),
        (
            "-Wall",
            "int f(int) __attribute__((deprecated)); /* old */",
            "int f(int) __attribute__((deprecated));",
        ),
    ],
    ids=["column", "quoted line"],
)
@pytest.mark.parametrize("directory", ["include", "$PWD/include"])
def test_an_edit_of_a_system_header_that_preprocessing_drops(cells, directory, flags, before, after):
    cells.write({"x.c": "#include <h.h>\nint run(void) { return f(1); }\n"})
    for header in (before, after):
        cells.write({"include/h.h": header + "\n"})
        cells.assert_exact(f"gcc {flags} -isystem {directory} -c x.c -o out/x.o")


KERNEL = "#include <h.h>\n__global__ void kernel(int *p) { *p = f(__ldg(p)); }\n"
DEVICE = "__device__ "
DEVICE_ASSERT = ASSERT.replace("static", DEVICE)
# --keep gives nvcc's files names with no process id, which debug information would otherwise hold.
KEEP = "--keep --keep-dir out"
NVCC_CASES = {
    "assert": (DEVICE_ASSERT, "", 1),
}
SLOW_NVCC_CASES = {
    "line information": (DEVICE + WARNING, f"-lineinfo {KEEP}", 2),
    "unused assert": (UNUSED_ASSERT.replace("static", DEVICE), "-O2", 6),
    "size of __FILE__": (DEVICE + returning("sizeof __FILE__"), KEEP, 0),
    "__builtin_FILE": (DEVICE + LENGTH + DEVICE + returning("length(__builtin_FILE())"), KEEP, 0),
    "columns after an assert": (
        DEVICE_ASSERT.replace("assert(x);", "assert(1); x *= 3;"),
        f"-lineinfo {KEEP}",
        1,
    ),
    "warning after an assert": (DEVICE_ASSERT.replace("(x);", "(1); int unused;"), "", 5),
    "host debug": (DEVICE + PLAIN, f"-g {KEEP}", 5),
    "device debug": (DEVICE + PLAIN, f"-G {KEEP}", 1),
    "prefix map": (DEVICE_ASSERT, f"-g -Xcompiler -ffile-prefix-map=$PWD=. {KEEP}", 0),
    "device LTO": (DEVICE + PLAIN, f"-dc -dlto -lineinfo {KEEP}", 1),
    "two architectures": (DEVICE + PLAIN, "-arch=compute_80 -code=sm_80,sm_86", 7),
}


@pytest.mark.parametrize(
    "header, flags, hits",
    [pytest.param(*case, id=name) for name, case in NVCC_CASES.items()]
    + [pytest.param(*case, id=name, marks=pytest.mark.slow) for name, case in SLOW_NVCC_CASES.items()],
)
def test_device_code_under_another_root(cells, roots, header, flags, hits):
    cells.write({"k.cu": KERNEL, f"{FIRST}/h.h": header, f"{SECOND}/h.h": header})
    arguments = f"{flags} -MD -c k.cu -o out/k.o -I$PWD"
    cells.products(f"{roots[0]}/bin/nvcc {arguments}/{FIRST}")
    assert cells.assert_exact(f"{roots[1]}/bin/nvcc {arguments}/{SECOND}").compiles[0] == hits


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["", f"-lineinfo {KEEP}", f"-G -g {KEEP}"])
@pytest.mark.parametrize("source", ["k.cu", "../k.cu"])
def test_device_code_in_another_temporary_directory(cells, roots, source, flags):
    text = "namespace { __global__ void kernel() {} }\nvoid run() { kernel<<<1, 1>>>(); }\n"
    cells.write({"k.cu": text, "pip-1/k.cu": text, "pip-22/k.cu": text})
    command = f"{roots[0]}/bin/nvcc {flags} -c $(realpath {source}) -o out/k.o"
    cells.products(command, workdir="pip-1")
    cells.assert_exact(command, workdir="pip-22")
