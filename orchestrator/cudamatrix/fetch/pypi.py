"""Chooses and fetches wheels from the package index."""

from bisect import bisect
from collections.abc import Callable, Iterable
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import BuildTag, canonicalize_name
from packaging.version import InvalidVersion, Version

from cudamatrix.fetch import http
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.http import NotFoundError
from cudamatrix.fetch.index import Distribution, access_options, distributions, index_urls, project_pages
from cudamatrix.fetch.redaction import redacted
from cudamatrix.fetch.remote import Remote
from cudamatrix.model.errors import InfrastructureError, InputError, NotPublishedError
from cudamatrix.versions import numbers

_NEWEST_GLIBC = 34  # Rocky 9's, the oldest of any platform


def check_indexes() -> str:
    """Raises InfrastructureError unless every index answers, and one of them has CMake."""
    advice = "Set pip's index-url, proxy or cert, so that `pip download cmake` works."
    pages = project_pages("cmake")
    lacking = []
    for url in pages:
        try:
            http.probe(url, **access_options(url))
        except NotFoundError as error:  # as PyTorch's index answers for most names
            lacking.append(error)
        except InfrastructureError as error:
            raise InfrastructureError(error.message, advice) from error
    if lacking and len(lacking) == len(pages):
        raise InfrastructureError(lacking[0].message, advice)
    return "answers" if pages else "not used: pip's no-index is set"


def places() -> str:
    """Where pip's settings lead, for a message."""
    return ", ".join(map(redacted, index_urls())) or "pip's find-links"


def wheel_versions(project: str, platform: str) -> list[str]:
    """Oldest first, without yanked versions and pre-releases. Always asks the index."""
    wheels = distributions(project, lambda each: _suits(each, platform) and not each.yanked, complete=True)
    versions = sorted({wheel.version for wheel in wheels})
    return [str(version) for version in versions if not version.is_prerelease]


def fetch_wheel(downloads: DownloadCache, project: str, version: str, platform: str) -> Path:
    """`platform` is x86_64, aarch64 or win_amd64."""
    key = ("wheel", canonicalize_name(project), str(_version(project, version)), platform)
    return downloads.fetched(key, lambda: locate_wheel(project, version, platform))


def locate_wheel(project: str, version: str, platform: str) -> Remote:
    wanted = _version(project, version)
    for wheel in distributions(project, lambda each: each.version == wanted and _suits(each, platform)):
        return wheel.remote
    others = [Version(each) for each in wheel_versions(project, platform)]
    raise NotPublishedError(
        f"the package index has no {platform} wheel of {project} {version}", nearest(wanted, others)
    )


def _version(project: str, version: str) -> Version:
    try:
        return Version(version)
    except InvalidVersion:
        raise InputError(f"{version!r} is not a version of {project}") from None


def fetch_matching_wheel(downloads: DownloadCache, requirement: str, python: str, arch: str) -> Path | None:
    """The wheel that pip would choose on that Python, or None if it would find none."""
    try:
        parsed = Requirement(requirement)
    except InvalidRequirement:
        raise InputError(f"{requirement!r} is not a requirement", 'Write it like "name==1.0".') from None

    def choose() -> str | None:
        wheels = matching_wheels(parsed.name, parsed.specifier, python, arch)
        return wheels[0].remote.name if wheels else None

    def locate() -> Remote:
        for wheel in distributions(parsed.name, lambda each: each.remote.name == filename):
            return wheel.remote
        raise InfrastructureError(f"the package index no longer has {filename}", "Run with --refresh.")

    filename = downloads.pinned(("matching wheel", str(parsed), python, arch), choose)
    return downloads.fetched(("wheel", filename), locate) if filename else None


def matching_wheels(
    project: str, specifier: SpecifierSet, python: str, arch: str, channel: str | None = None
) -> list[Distribution]:
    """Each version's best wheel for this CPython on Linux, in pip's order of preference."""
    listed = distributions(project, _installable(specifier, python, arch), channel)
    return best_wheels(listed, specifier, python, arch)


def _installable(specifier: SpecifierSet, python: str, arch: str) -> Callable[[Distribution], bool]:
    supported = set(_supported_tags(python, arch))

    def installable(wheel: Distribution) -> bool:
        if wheel.yanked and not is_exact(specifier):
            return False
        fits = not supported.isdisjoint(wheel.tags) and runs_on(wheel, python)
        return fits and specifier.contains(wheel.version, prereleases=True)

    return installable


def best_wheels(
    listed: Iterable[Distribution], specifier: SpecifierSet, python: str, arch: str
) -> list[Distribution]:
    """As `matching_wheels`, of files that are listed already."""
    tag_ranks = {tag: -position for position, tag in enumerate(_supported_tags(python, arch))}

    def rank(wheel: Distribution) -> tuple[bool, Version, int, BuildTag]:
        best_tag = max(tag_ranks[tag] for tag in wheel.tags if tag in tag_ranks)
        return not wheel.yanked, wheel.version, best_tag, wheel.build

    best: dict[Version, Distribution] = {}
    for wheel in sorted(filter(_installable(specifier, python, arch), listed), key=rank, reverse=True):
        best.setdefault(wheel.version, wheel)
    return [best[version] for version in specifier.filter(best)]  # drops unwanted pre-releases


def is_exact(specifier: SpecifierSet) -> bool:
    """Whether it names one version. Only then does pip take a file that was yanked."""
    return any(each.operator in ("==", "===") and "*" not in each.version for each in specifier)


def _suits(wheel: Distribution, platform: str) -> bool:
    """Whatever the Python."""
    return not {tag.platform for tag in wheel.tags}.isdisjoint(["any", *_platform_tags(platform)])


def _platform_tags(arch: str) -> list[str]:
    """For x86_64, aarch64 or win_amd64. The best comes first."""
    if arch.startswith("win"):
        return [arch]
    policies = [f"manylinux_2_{minor}" for minor in range(_NEWEST_GLIBC, 4, -1)]
    policies += ["manylinux2014", "manylinux2010", "manylinux1", "linux"]
    return [f"{policy}_{arch}" for policy in policies]


def _supported_tags(python: str, arch: str) -> list[Tag]:
    """For that CPython, in pip's order of preference."""
    version = numbers(python)[:2]
    interpreter = f"cp{version[0]}{version[1]}"
    abi = f"{interpreter}t" if python.endswith("t") else interpreter
    native = cpython_tags(version, [abi], _platform_tags(arch))
    return [*native, *compatible_tags(version, interpreter, _platform_tags(arch))]


def runs_on(wheel: Distribution, python: str) -> bool:
    late_patch = f"{python.removesuffix('t')}.99"  # as a cell has
    try:
        return late_patch in SpecifierSet(wheel.requires_python or "")
    except InvalidSpecifier:
        return True  # as pip has it


def nearest_to(specifier: SpecifierSet, versions: list[Version]) -> str:
    """Advice for a specifier that none of `versions` satisfies."""
    named = [each.version.removesuffix(".*") for each in specifier if each.operator != "==="]
    return nearest(Version(named[0] if named else "0"), versions)


def nearest(wanted: Version, versions: list[Version]) -> str:
    """Advice for a version that is missing from `versions`, which are in order."""
    at = bisect(versions, wanted)
    near = [each for each in versions[max(at - 2, 0) : at + 2] if each != wanted]
    if not near:
        return f"Nor has it any other version. Check the name, and pip's settings: they lead to {places()}."
    return f"The nearest versions are {', '.join(map(str, near))}."
