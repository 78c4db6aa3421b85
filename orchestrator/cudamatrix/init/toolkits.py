"""Chooses the toolkits, hints and PyTorch of a first matrix, with the likeliest to pass first."""

import re
from pathlib import Path

from packaging.specifiers import SpecifierSet

from cudamatrix.catalogue import pytorch
from cudamatrix.init import switches
from cudamatrix.init.draft import NO_ISOLATION, Draft
from cudamatrix.init.tree import read_toml
from cudamatrix.model.axes import axis_named
from cudamatrix.versions import numbers

# In order of preference. Debian's 11.8 is the only CUDA 11 that can be installed without NVIDIA's servers.
_SERIES = ("12.8", "12.9", "12.6", "12.4", "12.2", "12.1", "13.0", "13.1", "13.2", "11.8")
_OLDEST_TORCH = (1, 13)  # the first with a wheel for the default Python
_FUTURE_TORCH = "999"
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
        from_environment = set(_HOME.findall(draft.code)).difference(assigned)
        draft.home_variables = sorted(from_environment.union(draft.home_variables))
    if draft.needs_home:
        draft.hints = ["path-and-home"]
    elif draft.home_variables:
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
    draft.torches = ["matching"]
    draft.requires.append("numpy")  # PyTorch warns without it, and does not depend on it
    reason = "It stands for the user's GPU, which PyTorch would ask."
    draft.set_variable("TORCH_CUDA_ARCH_LIST", switches.DOTTED_ARCHITECTURE, reason)

    matching = [series for series in accepted if (release := _matching_torch(series)) and release in wanted]
    # Where `matching` has to take the build for another series, that toolkit comes later.
    matching.sort(key=lambda series: all(series != each.default for each in pytorch.releases()))
    has_upper_limit = _FUTURE_TORCH not in wanted
    for release in _torches_within(wanted) if has_upper_limit else ():
        series = _toolkit_for(release, accepted)
        if series and matching[:1] == [series]:
            break
        if series:
            draft.torches = [release]
            return [series]
    if not matching:
        draft.decisions.append(
            f"PyPI has no PyTorch{wanted} for these toolkits. Set `torch` and `toolkit` to a pair that fits."
        )
    return matching or accepted


def _matching_torch(series: str) -> str | None:
    """The release that "matching" gives. For the newest CUDA, that is whatever is newest by then."""
    built_for = [each.version for each in pytorch.releases() if each.default == series]
    newest = pytorch.releases()[-1]
    if built_for and series != newest.default:
        return built_for[-1]
    return _FUTURE_TORCH if numbers(series)[0] >= numbers(newest.default)[0] else None


def _torches_within(wanted: SpecifierSet) -> list[str]:
    """A pin, then the known releases from the newest down, then a lower limit that is newer than those."""
    pins = [each.version for each in wanted if each.operator == "==" and "*" not in each.version]
    known = [each.version for each in reversed(pytorch.releases())]
    limits = [each.version.removesuffix(".*") for each in wanted if each.operator in ("==", ">=", "~=")]
    candidates = [release for release in (*pins, *known, *limits) if release in wanted]
    return [release for release in candidates if axis_named("torch").has_form(release)]


def _toolkit_for(torch: str, accepted: list[str]) -> str | None:
    """The series that a release was built for. One that is newer than the catalogue is like its last."""
    public, _, label = torch.partition("+")
    earlier = [each for each in pytorch.releases() if numbers(each.version)[:2] <= numbers(public)[:2]]
    if not earlier or numbers(public) < _OLDEST_TORCH:
        return None
    built_for = f"{label[2:-1]}.{label[-1]}" if label.startswith("cu") else earlier[-1].default
    if built_for in accepted:
        return built_for
    # There is no toolkit of some series, and PyTorch takes any of the same major version.
    same_major = [series for series in accepted if numbers(series)[0] == numbers(built_for)[0]]
    return same_major[0] if same_major and built_for not in _SERIES else None
