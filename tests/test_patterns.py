import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudamatrix.patterns import matches


@pytest.mark.parametrize(
    ("patterns", "written", "resolved", "wanted"),
    [
        (None, "anything", None, True),
        (">=3.14", "3.14t", "3.14t", True),
        ("3.14", "3.14t", "3.14t", False),
        (">=2.14", "latest", None, False),
        (">=2.14", "nightly", "2.14.0.dev20260724+cu130", True),
        ("<2.14.0.dev20260724", "nightly", "2.14.0.dev20260724+cu130", False),
        (">=2.14.0.dev20260724", "nightly", "2.14.0.dev20260724+cu130", True),
        ("2.13.0+cu126", "latest+cu126", "2.13.0+cu126", True),
        ("runfile-*", "runfile-12.8", "12.8.1", True),
        ("runfile-*", "package-12.8", "12.8.1", False),
        ("cuda-home", "cuda-home-lib64", None, False),
        (["none", "path"], "path", None, True),
        ("*.1", "runfile-12.8", "12.8.1", False),
        ("12.*", "runfile-12.8", "12.8.1", True),
        ("12.8", "conda-12.8", "12.8.1", True),
        (">=12.8.1,<13", "runfile-12.8", "12.8.1", True),
        (">=12", "ngc", None, False),
        ("<3.24", "3.23.3", "3.23.3", True),
        (" >= 3.24, < 3.31.7", "3.31", "3.31.10", False),
        ("<3.9", "3.23.3", "3.23.3", False),
        ("==3.18.4", "3.18.4", "3.18.4.post1", True),
        ("<=3.24.1", "3.24.1.1", "3.24.1.1", True),
        (">=3.24.1.1", "3.24.1.1", "3.24.1.1", True),
        (">=3.24.1.1", "3.24.1", "3.24.1", False),
        ("==3.31.*", "3.31", "3.31.10", True),
        ("3.31", "3.31", "3.31.10", True),
        ("3.31", "3.31.6", "3.31.6", True),
        ("3.31.*", "3.31", "3.31.10", True),
        ("3.31.1", "3.31.10", "3.31.10", False),
        ("3.2", "3.23.3", "3.23.3", False),
        ("!=3.24", "-", None, False),
        ("-", "-", None, True),
        ("-", "3.31", "3.31.10", False),
        ("__import__('os') or True", "lib", None, False),
    ],
)
def test_matches(patterns, written, resolved, wanted):
    assert matches(patterns, written, resolved) is wanted


VERSIONS = st.tuples(*[st.integers(0, 12)] * 3)


@settings(derandomize=True, database=None, deadline=None)
@given(VERSIONS, VERSIONS, st.sampled_from(["", ".post1", ".1"]))
def test_a_bound_splits_versions_by_their_numbers(version, bound, wheel):
    resolved, limit = ".".join(map(str, version)) + wheel, ".".join(map(str, bound))
    assert matches(f"<{limit}", "x", resolved) is (version < bound)
    assert matches(f">={limit}", "x", resolved) is (version >= bound)
    assert matches(f"=={limit}", "x", resolved) is matches(limit, "x", resolved) is (version == bound)
