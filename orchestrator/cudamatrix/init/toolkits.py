"""Chooses the toolkits, hints and PyTorch of a first matrix, with the likeliest to pass first."""

import re
from pathlib import Path

from packaging.specifiers import SpecifierSet

from cudamatrix.init import switches
from cudamatrix.init.draft import NO_ISOLATION, Draft
from cudamatrix.init.libraries import providers
from cudamatrix.init.tree import read_toml
from cudamatrix.versions import numbers

# In order of preference. Debian's 11.8 is the only CUDA 11 that can be installed without NVIDIA's servers.
_SERIES = ("12.8", "12.9", "12.6", "12.4", "12.2", "12.1", "13.0", "13.1", "13.2", "11.8")
_FIRST_MATRIX = read_toml(Path(__file__).with_name("toolkits.toml"))
_HOME = re.compile(r"\bCUDA_?(?:HOME|PATH|ROOT)\b")


def choose_toolkits(draft: Draft, *, is_slow: bool) -> None:
    accepted = _accepted_series(draft)
    if draft.torch is not None:
        accepted = _choose_torch(draft, draft.torch, accepted)
    by_likelihood = _likeliest_first(draft, accepted)
    first = accepted[0] if draft.variant else by_likelihood[0]
    later = [series for series in accepted if numbers(series)[0] > numbers(first)[0]]
    candidates = {"likeliest": [first], "accepted": accepted, "later": later}
    for row in _FIRST_MATRIX["slow" if is_slow else "quick"]:
        fitting = [series for series in candidates[row["of"]] if series in SpecifierSet(row["series"])]
        draft.toolkits += [f"{row['kind']}-{series}" for series in fitting[:1]]
    _cover_major_versions(draft, by_likelihood)


def _cover_major_versions(draft: Draft, accepted: list[str]) -> None:
    """Each gets a whole install, in which nothing but the version can be at fault."""
    by_major = {numbers(accepted[0])[0]: accepted[0]}
    for series in accepted:
        if numbers(series) >= (12,):  # CUDA 11 takes 8 GB, so it is only for a project that needs it
            by_major.setdefault(numbers(series)[0], series)
    for series in by_major.values():
        rows = [row for row in _FIRST_MATRIX["whole"] if series in SpecifierSet(row["series"])]
        whole = [f"{row['kind']}-{series}" for row in rows]
        toolkit = next((each for each in whole if each in draft.toolkits), whole[0])
        draft.major_toolkits.append(toolkit)
        if toolkit not in draft.toolkits:
            draft.toolkits.append(toolkit)


def choose_hints(draft: Draft, *, is_slow: bool) -> None:
    draft.hints = ["path", "none"] if is_slow else ["path", "cuda-home", "none"]
    if draft.torch is None:  # PyTorch works out its own CUDA_HOME
        assigned = re.findall(r"^(\w+)[ \t]*:?=", draft.code, re.M)  # a Makefile's outrank the environment's
        draft.home_variables = sorted(set(_HOME.findall(draft.code)).difference(assigned))
    if draft.home_variables:
        draft.hints[: 1 if is_slow else 0] = ["path-and-home"]
    if draft.needs_nvcc_on_path:
        draft.hints = [hints for hints in draft.hints if hints.startswith("path")]


def _accepted_series(draft: Draft) -> list[str]:
    accepted = list(_SERIES)
    effective = []
    for limit in draft.cuda_limits:
        # A series stands for its last patch.
        remaining = [series for series in accepted if f"{series}.999" in SpecifierSet(limit)]
        if not remaining:
            draft.decisions.append(
                f"The build files ask for CUDA {limit}, which these toolkits are not. Check `toolkit`."
            )
        elif remaining != accepted:
            accepted = remaining
            effective.append(limit)
    if effective:
        draft.explain("toolkit", f"The build files call for CUDA {', '.join(effective)}.")
    return accepted


def _likeliest_first(draft: Draft, accepted: list[str]) -> list[str]:
    """Only CUDA 11 compiles for sm_35. The others stay in the matrix: that they fail is the finding."""
    architectures = set() if draft.is_told_architecture else switches.architectures_in(draft.code)
    # One that also names a recent architecture most likely picks from its list by the toolkit's version.
    if architectures and 35 <= min(architectures) < 50 and max(architectures) < 80:
        return sorted(accepted, key=lambda series: numbers(series) >= (12,))
    # pip gives an isolated build the newest PyTorch, which refuses a toolkit of an earlier major version.
    if draft.torch is not None and NO_ISOLATION in draft.variant.options:
        return sorted(accepted, key=lambda series: -numbers(series)[0])
    return accepted


def _choose_torch(draft: Draft, wanted: SpecifierSet, accepted: list[str]) -> list[str]:
    """Returns the series for which PyPI has a PyTorch that suits the project."""
    builds: dict[str, str] = providers("torch")
    newest = {series: release for release, series in builds.items()}
    draft.torches = ["matching"]
    draft.requires.append("numpy")  # PyTorch warns without it, and does not depend on it
    reason = "It stands for the user's GPU, which PyTorch would ask."
    draft.set_variable("TORCH_CUDA_ARCH_LIST", switches.DOTTED_ARCHITECTURE, reason)

    has_upper_limit = "999" not in wanted
    matching = []
    for series in accepted:
        # The matching release for CUDA 13 is whatever is newest by then.
        release = "999" if series.startswith("13.") else newest.get(series)
        if release and release in wanted:
            matching.append(series)
    pins = [each.version for each in wanted if each.operator == "==" and "*" not in each.version]
    for release in (*pins, *reversed(builds)) if has_upper_limit else ():
        same_series = [
            series for known, series in builds.items() if numbers(known)[:2] <= numbers(release)[:2]
        ]
        if release in wanted and same_series and same_series[-1] in accepted:
            if matching[:1] == same_series[-1:]:
                break
            draft.torches = [release]
            return same_series[-1:]
    if not matching:
        draft.decisions.append(
            f"PyPI has no PyTorch{wanted} for these toolkits. Set `torch` and `toolkit` to a pair that fits."
        )
    return matching or accepted
