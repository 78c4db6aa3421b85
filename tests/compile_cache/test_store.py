import fcntl
import hashlib
import os
import resource
import subprocess
import time
from functools import partial

import pytest

pytestmark = pytest.mark.integration

BUILD = "gcc x.c && ./a.out"
# About a second of work for the compiler, and none for the preprocessor.
SLOW = """constexpr long sum() { long s = 0; for (int i = 0; i < 600; i++) for (int j = 0; j < 600; j++) s += j; return s; }
constexpr long value = sum();
"""


@pytest.fixture(autouse=True)
def source(cells):
    cells.write({"x.c": "int main() { return 7; }\n"})


def size_of(directory):
    return sum(path.stat().st_size for path in directory.iterdir() if path.name != "state")


def blake2bp(data):
    data += b"\1" + bytes(-(len(data) + 1) % 512)
    node = partial(hashlib.blake2b, fanout=4, depth=2, inner_size=64)
    leaves = [node(node_offset=number, last_node=number == 3) for number in range(4)]
    for start in range(0, len(data), 128):
        leaves[start // 128 % 4].update(data[start : start + 128])
    digests = b"".join(leaf.digest() for leaf in leaves)
    return node(digests, digest_size=32, node_depth=1, last_node=True).digest()


def test_an_entry_ends_in_the_blake2bp_of_its_key_and_content(cells):
    cells.run(BUILD)
    assert len(cells.entries()) == 2
    for entry in cells.entries():
        content = entry.read_bytes()
        assert blake2bp(bytes.fromhex(entry.name) + content[:-32]) == content[-32:]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:20] + b"?" + data[21:]],
)
def test_a_damaged_entry_is_replaced(cells, damage):
    cells.run(BUILD)
    for path in cells.cache.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    build = cells.run(BUILD)
    assert (build.status, build.compiles) == (7, (0, 2))
    assert cells.run(BUILD).compiles == (2, 0)


def test_a_kill_halfway_through_a_write_leaves_nothing_that_is_used(cells):
    cells.run(BUILD)
    cells.write({"x.c": "int main() { return 8; }\n"})
    # The writer stops at the lock on the total. There it gets a limit, at which the kernel will kill it.
    with open(cells.cache / "state", "r+b") as state:
        fcntl.lockf(state, fcntl.LOCK_EX, 1)
        cell = cells.start(BUILD)
        while not is_waited_for(state):
            assert cell.poll() is None
            time.sleep(0.01)
        writer = last_descendant(cell.pid)
        resource.prlimit(writer, resource.RLIMIT_CORE, (0, 0))
        resource.prlimit(writer, resource.RLIMIT_FSIZE, (100, 100))
    assert cells.finish(cell).status not in (0, 7, 8)
    [half] = cells.cache.glob("*.*")
    assert half.stat().st_size == 100

    build = cells.run(BUILD)
    assert (build.status, build.compiles) == (8, (0, 2))
    os.utime(half, (0, 0))
    cells.trim(cells.cache)
    assert not half.exists()


def is_waited_for(file):
    inode = os.fstat(file.fileno()).st_ino
    with open("/proc/locks") as locks:
        return any("->" in line and f":{inode} " in line for line in locks)


def last_descendant(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as file:
        children = file.read().split()
    return last_descendant(int(children[-1])) if children else pid


def test_cells_side_by_side_compile_once(cells):
    cells.write({"slow.cpp": SLOW})
    started = [cells.start(f"g++ -S slow.cpp -o {number}.s") for number in range(3)]
    assert sorted(cells.finish(cell).compiles for cell in started) == [(0, 1), (1, 0), (1, 0)]


def test_cells_side_by_side_each_report_a_failure(cells):
    cells.write({"slow.cpp": SLOW + "int wrong = undeclared;\n"})
    started = [cells.start("g++ -c slow.cpp") for _ in range(2)]
    assert all("undeclared" in cells.finish(cell).log for cell in started)


def test_the_least_recently_used_entries_go_first(cells):
    def compile(name, limit=1 << 30):
        cells.write({f"{name}.c": f'char text[] = "{name * 20_000}";\n'})
        time.sleep(0.02)  # the file system's clock is coarse
        return cells.run(f"gcc -S {name}.c", limit=limit).compiles

    for name in "abca":
        compile(name)
    compile("d", limit=75_000)
    assert size_of(cells.cache) <= 75_000
    assert [compile(name) for name in "adb"] == [(1, 0), (1, 0), (0, 1)]


def test_trim_prints_the_size_and_removes_only_entries(cells):
    cells.run(BUILD)
    assert cells.trim(cells.cache).stdout == f"{size_of(cells.cache)}\n"
    cells.write({"cache/notes": "mine"})
    assert cells.trim(cells.cache, 0).stdout == "0\n"
    assert sorted(path.name for path in cells.cache.iterdir()) == ["notes", "state"]
    assert "cannot read" in cells.trim(cells.root / "missing").stderr
    assert cells.trim(cells.cache, "5G").returncode == 2


def test_the_directory_survives_tar(cells):
    cells.run(BUILD)
    subprocess.run(
        "tar cf saved.tar cache && rm -r cache && tar xf saved.tar", shell=True, cwd=cells.root, check=True
    )
    assert cells.run(BUILD).compiles == (2, 0)


def test_a_cache_that_is_missing_or_has_no_room_fails_no_build(cells):
    assert cells.run(BUILD, limit=10).status == 7
    assert size_of(cells.cache) == 0
    cells.cache.rename(cells.root / "gone")
    assert cells.run(BUILD).status == 7


@pytest.mark.parametrize(
    "mount, compiles",
    [
        ("mount --bind -o ro cache cache", (2, 0)),
        ("mount -t tmpfs -o size=4k full cache && head -c 4096 /dev/zero >cache/filler", (0, 2)),
    ],
)
def test_a_read_only_or_full_disk_fails_no_build(cells, mount, compiles):
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    cells.run(BUILD)
    prefix = ["unshare", "-rm", "sh", "-c", f'cd {cells.root} && {mount} && exec "$@"', "sh"]
    build = cells.run(BUILD, prefix=prefix)
    assert (build.status, build.compiles) == (7, compiles)
    assert cells.run(BUILD.replace("gcc", "gcc -O2"), prefix=prefix).status == 7


def test_a_wrong_argument_is_refused(cells):
    build = cells.run(BUILD, limit="much")
    assert build.status == 125
    assert "compile-cache:BYTES:/DIRECTORY" in build.log


def test_entries_that_were_unpacked_over_the_cache_count_towards_its_limit(cells):
    cells.run(BUILD)
    cells.write({f"cache/{'a' * 64}": "x" * 100_000})
    cells.run("gcc -O2 -c x.c", limit=50_000)
    assert 0 < size_of(cells.cache) <= 50_000
