import pytest

from cudamatrix.axes.cmake import wheel_of
from cudamatrix.model.errors import InputError


@pytest.mark.parametrize(
    ("written", "wheel"),
    [
        ("3.23", "3.23.3"),
        ("3.24.1", "3.24.1"),
        ("3.18.4", "3.18.4.post1"),
        ("3.27.4", "3.27.4.1"),
        ("3.31.1", "3.31.1"),
        ("3.31.99", "3.31.99"),
        ("9.1", "9.1"),
    ],
)
def test_wheel_of(written, wheel):
    assert wheel_of(written) == wheel


@pytest.mark.parametrize(
    ("written", "advice"),
    [("3.16", "'3.17.0'"), ("3.2", "'3.17.0'"), ("3.31.5", "'3.31.4' or '3.31.6'"), ("v3.31", "Write it as")],
)
def test_refused(written, advice):
    with pytest.raises(InputError, match=advice):
        wheel_of(written)
