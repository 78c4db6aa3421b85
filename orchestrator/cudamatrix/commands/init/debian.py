"""Finds the Debian package with the file that a failed build lacks, in Debian's own index of files."""

import re
import shlex
from dataclasses import dataclass, replace

from cudamatrix.init.libraries import providers
from cudamatrix.model.job import Job
from cudamatrix.model.matrix import Build
from cudamatrix.trials.runner import Trials

_NAME = r"(?P<name>\w[\w.+-]*)"
_HEADER = r"(?:/usr/include/(?:[^/]+/){0,2})NAME"
_LIBRARY = r"/usr/lib/(?:[^/]+/){0,2}libNAME\.(?:so|a)"
_PROGRAM = r"/(?:usr/)?bin/NAME"
_PKG_CONFIG = r"/usr/(?:lib|share)/(?:[^/]+/)?pkgconfig/NAME\.pc"
_CMAKE_PACKAGE = r"/usr/(?:lib|share)/.*/NAME-?config\.cmake"
# Each message, with the paths that would satisfy it.
_MESSAGES = {
    r"fatal error: (?P<name>\w[\w./+-]*): No such file": [_HEADER],
    r"checking for (?P<name>\w[\w./+-]*\.h(?:pp)?)\.\.\. no\n(?:.*\n){0,2}configure: error": [_HEADER],
    rf"cannot find -l{_NAME}": [_LIBRARY],
    rf"checking for \w+ in -l{_NAME}\.\.\. no\n(?:.*\n){{0,2}}configure: error": [_LIBRARY],
    rf"\b{_NAME}: (?:command )?not found": [_PROGRAM],
    rf"make(?:\[\d+\])?: {_NAME}: No such file": [_PROGRAM],
    rf"(?:FileNotFoundError: .* directory:|error: command|Program) '{_NAME}'(?: failed: No| not found|$)": [
        _PROGRAM
    ],
    rf"(?:No package|Package|Dependency) ['\"]{_NAME}['\"](?:, required by .*,)? (?:not )?found": [
        _PKG_CONFIG
    ],
    rf"Package {_NAME} was not found in the pkg-config": [_PKG_CONFIG],
    rf"configuration file provided by\s+\"{_NAME}\"": [_CMAKE_PACKAGE],
    rf"^\s+Could NOT find {_NAME}": [_CMAKE_PACKAGE, _PKG_CONFIG, _LIBRARY, _PROGRAM],
}
_OF_MPI = re.compile(r"mpi(\.h|cc|cxx|c\+\+|CC)")  # Debian makes these links when it installs a package
# These would stand in for the toolkit under test.
_BRINGS_CUDA = re.compile(r"nvidia|cuda|thrust|libcub-|libcu\+\+|rocm|hip|torch|clang-common")
_ENDING = 50_000  # characters of a log
_MOST = 3


@dataclass(frozen=True)
class Lack:
    name: str
    paths: tuple[str, ...]  # regular expressions, the likeliest first


def lacks_in(log: str) -> list[Lack]:
    """The last in the log come first: a build goes on after what it can do without."""
    by_position = {}
    for message, paths in _MESSAGES.items():
        for match in re.finditer(message, log[-_ENDING:], re.M):
            name = match["name"]
            lack = Lack(name, tuple(path.replace("NAME", re.escape(name)) for path in paths))
            by_position[match.start()] = lack
    last_first = [by_position[position] for position in sorted(by_position, reverse=True)]
    return list(dict.fromkeys(last_first))[:_MOST]


def packages_for(trials: Trials, failed: Job, lack: Lack) -> list[str]:
    name = "mpi" if _OF_MPI.fullmatch(lack.name) else lack.name.lower()
    if name in providers("dependencies"):
        return list(providers("dependencies")[name])
    trials.note(f"Asking apt-file which package has {lack.name}.")
    (search,) = trials.run_all([_search(failed, lack)])
    return best_package(lack, trials.log(search.result))


def _search(failed: Job, lack: Lack) -> Job:
    """A cell asks, so that the answer comes from the mirror that it installs from."""
    # Given a regular expression, apt-file reads every line in Perl, which takes many times as long.
    command = f"apt-file search --ignore-case {shlex.quote(lack.name)} || true"
    build = Build(source=failed.build.source, packages=["apt-file"], setup=["apt-file update"], run=[command])
    cell = replace(failed.cell, build="apt-file", cmake="-", hints="none", optional=())
    return replace(failed, cell=cell, build=build, hints={})


def best_package(lack: Lack, listing: str) -> list[str]:
    """From lines of `PACKAGE: PATH`. Many packages carry a private copy, which lies deeper."""
    rows = re.findall(r"^([a-z0-9][a-z0-9.+-]+): (/.*)$", listing, re.M)
    for wanted in lack.paths:
        fitting = []
        for package, path in rows:
            if re.fullmatch(wanted, path, re.I) and not _BRINGS_CUDA.search(package):
                fitting.append((path.replace("x86_64-linux-gnu/", "").count("/"), len(package), package))
        if fitting:
            return [min(fitting)[-1]]
    return []
