import gzip
import io
import random
import struct
import subprocess
import tarfile
import zipfile

import pytest

from cudamatrix.binaries import archives, runpaths_into, search
from cudamatrix.model.results import Binary
from cudamatrix.report.used import runs_on
from report.runs import cell

PTX, SASS, LTO = 1, 2, 8
SPECIFIC, FAMILY, COMPRESSED = 0x100000, 0x200000, 0x8000


def entry(kind, target, flags=0, extension=b""):
    return (
        struct.pack("<HHIQ12xI8xQ16x", kind, 0x101, 64 + len(extension), 8, target, flags)
        + extension
        + b"payload."
    )


def fatbin(*entries):
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, sum(map(len, entries))) + b"".join(entries)


def elf(code, section=".nv_fatbin", machine=62):
    """An object file with one section."""
    names = b"\0.shstrtab\0" + section.encode() + b"\0"
    header = struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", 1, machine, 1, 0, 0, 64, 0, 64, 0, 0, 64, 3, 1)
    rows = [(0, 0, 0, 0), (1, 3, 256, len(names)), (11, 1, 256 + len(names), len(code))]
    return header + b"".join(struct.pack("<II16xQQ24x", *row) for row in rows) + names + code


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members, mode="w:gz"):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def static_library(*objects):
    return b"!<arch>\n" + b"".join(
        b"%-48s%-10d`\n" % (b"x.o/", len(each)) + each + b"\n" * (len(each) % 2) for each in objects
    )


AMPERE, HOPPER = elf(fatbin(entry(SASS, 80))), elf(fatbin(entry(SASS, 90)))


@pytest.fixture
def read(tmp_path):
    def described(content):
        (tmp_path / "file").write_bytes(content)
        return {binary.path: binary.architectures for binary in search("out", tmp_path / "file")[0]}

    return described


def test_targets_of_every_fat_binary_are_listed_once_and_in_order(read):
    first = fatbin(entry(PTX, 80, COMPRESSED, bytes(16)), entry(SASS, 100, FAMILY), entry(LTO, 75))
    second = fatbin(entry(SASS, 90, SPECIFIC), entry(SASS, 80), entry(SASS, 80))
    assert read(elf(first + bytes(24) + second)) == {"out": ["sm_80", "sm_90a", "sm_100f", "compute_80"]}


def test_concatenated_entries(read, tmp_path):
    group = entry(0x100, 0, COMPRESSED, bytes(8) + entry(SASS, 86)[:64] + bytes(56) + entry(SASS, 90)[:64])
    assert read(elf(fatbin(group))) == {"out": ["sm_86", "sm_90"]}
    (tmp_path / "lib.a").write_bytes(static_library(elf(fatbin(group)), HOPPER))
    (binary,), _ = search("lib.a", tmp_path / "lib.a")
    assert "oldest driver that loads it is not known" in runs_on(binary, cell())[-1]


def test_a_static_library_is_one_binary(read):
    relocatable = elf(fatbin(entry(SASS, 75)), "__nv_relfatbin")
    assert read(static_library(b"odd", HOPPER, relocatable)) == {"out": ["sm_75", "sm_90"]}


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:xz", "w:bz2"])
def test_archives_within_archives(read, mode):
    wheel = zipped(
        {
            "a/b.so": AMPERE,
            "a/c.a": static_library(HOPPER),
            "a/d.so": b"text",
            "k.cubin": elf(b"", machine=190),
        }
    )
    assert read(tarred({"./a.whl": wheel}, mode)) == {
        "out/a.whl/a/b.so": ["sm_80"],
        "out/a.whl/a/c.a": ["sm_90"],
    }


def test_a_damaged_file_claims_nothing_and_hides_no_other(read):
    members = {
        "cut.so": elf(fatbin(entry(SASS, 80), entry(SASS, 90)))[:-40],
        "log.gz": gzip.compress(b"x"),
        "whole.so": AMPERE,
    }
    assert read(zipped(members)) == {"out/cut.so": [], "out/whole.so": ["sm_80"]}


def test_unpacking_stops_at_the_limit(read, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED", 100_000)
    members = {"a.so": AMPERE, "huge.so": AMPERE + bytes(200_000), "z.so": AMPERE}
    assert list(read(zipped(members))) == list(read(tarred(members))) == ["out/a.so"]


def test_random_damage_raises_nothing(read):
    chance = random.Random(0)
    for whole in (AMPERE, zipped({"a.so": AMPERE}), tarred({"a.so": AMPERE}), static_library(AMPERE)):
        for _ in range(50):
            damaged = bytearray(whole)
            for _ in range(3):
                damaged[chance.randrange(len(whole))] = chance.choice([0, 1, 0x7F, 0xFF])
            assert len(read(damaged)) <= 1


@pytest.mark.integration
@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_a_real_shared_library(tmp_path, tags):
    linker = f"-Wl,{tags},--no-as-needed,-rpath,$ORIGIN:/usr/local/cuda/lib64"
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", linker, "-lm", "-o", tmp_path / "x.so"], check=True)
    [binary], _ = search("x.so", tmp_path / "x.so")
    assert "libm.so.6" in binary.needed
    assert binary.runpath == ["$ORIGIN", "/usr/local/cuda/lib64"]


def test_runpaths_into_a_toolkit():
    runpath = ["$ORIGIN/../cuda", "/opt/cuda/bin/../lib64", "/opt/cuda-12/lib", "/opt/cuda/../other"]
    assert runpaths_into([Binary(path="x", runpath=runpath)] * 2, ["/opt/cuda/"]) == [
        "/opt/cuda/bin/../lib64"
    ]


def test_a_search_says_whether_it_reached_the_end(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "whole", "w") as wheel:
        wheel.writestr("a.so", elf(fatbin(entry(SASS, 80))))
        wheel.writestr("notes.gz", gzip.compress(b"no tarball"))
    (tmp_path / "cut").write_bytes((tmp_path / "whole").read_bytes()[:-30])
    assert [search("out", tmp_path / name)[1] for name in ("whole", "cut")] == [True, False]
    monkeypatch.setattr(archives, "MAX_UNPACKED", 10)
    assert search("out", tmp_path / "whole") == ([], False)
