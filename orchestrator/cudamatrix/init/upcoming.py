"""Chooses the cells of the `upcoming` profile, which tries the releases that users will have next."""

from packaging.specifiers import SpecifierSet

from cudamatrix.catalogue import tables
from cudamatrix.init.draft import NO_ISOLATION, Draft

_FAR_FUTURE = "999"


def upcoming_axes(draft: Draft) -> dict[str, list[str]]:
    """An axis that the project caps stays at its likeliest value. Empty if it caps them all."""
    axes = {"toolkit": draft.major_toolkits[:1], "hints": draft.hints[:1], "cmake": draft.cmakes[-1:]}
    latest: dict[str, list[str]] = {}
    takes_latest_cuda = all(_FAR_FUTURE in SpecifierSet(limit) for limit in draft.cuda_limits)
    if draft.torch is not None:
        # PyTorch refuses a toolkit of another major version, so the two move on together or not at all.
        # Python stays, since PyTorch has no wheels for a new one at first.
        if takes_latest_cuda and _FAR_FUTURE in draft.torch:
            is_isolated = NO_ISOLATION in draft.variant.options  # pip then compiles against a release
            latest["toolkit"] = ["package-latest"]
            latest["torch"] = ["latest"] if is_isolated else ["latest", "nightly"]
    else:
        if takes_latest_cuda:
            latest["toolkit"] = ["package-latest"]
        if draft.python is not None and f"3.{_FAR_FUTURE}" in draft.python:
            latest["python"] = ["latest"]
    if tables.cmake_versions()[-1] in draft.cmakes:
        latest["cmake"] = ["latest"]
    return axes | latest if latest else {}
