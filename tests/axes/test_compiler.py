import pytest

from cudamatrix.axes.compiler import compiler_for
from cudamatrix.catalogue import tables
from cudamatrix.plan.expansion import skip_reason
from kinds.installs import toolkit
from runner.jobs import job_of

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
    assert compiler_for(PLATFORMS[platform], toolkit(name), wish) == compiler


@pytest.mark.parametrize(
    ("name", "compiler", "said"),
    [
        ("conda-12.8", "gcc-14", None),
        ("conda-12.4", "gcc-14", "newer than 13"),
        ("conda-12.8", "clang", "brings GCC"),
        ("runfile-12.3", "supported", None),
        ("runfile-12.8", "gcc-14", "debian-12 has no gcc-14"),
    ],
)
def test_a_compiler_that_cannot_be_had_is_a_skip(name, compiler, said):
    job = job_of(toolkit(name), compiler=compiler)
    reason = skip_reason(job.cell, job.toolkit, job.build, "assembled")
    assert reason is None if said is None else said in reason
