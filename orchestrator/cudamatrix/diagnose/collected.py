"""The script that a reporter runs, and the reading of what it printed."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cudamatrix.diagnose.facts import Facts
from cudamatrix.diagnose.log import clean
from cudamatrix.diagnose.patterns import variable_pattern
from cudamatrix.model.build_environment import BuildEnvironment

_BEGIN = "cudamatrix collect: begin"
_END = "cudamatrix collect: end"
_LONGEST = 100_000
_ENTRY = re.compile(r"^ *([a-z_ ]+): (\S.*?) *$", re.MULTILINE)
_TOOLKIT = re.compile(r"(?:(\d+\.\d+)|unknown) (?:unknown|([a-z-]+)) (.+)")
_MACHINE = ("os", "arch", "gcc", "cmake", "python", "torch", "torch_cuda", "driver", "gpu")


@dataclass(frozen=True)
class Install:
    version: str | None
    kind: str | None
    root: str
    files: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Collected:
    """Empty when the report lacks the script's output."""

    machine: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    resolved: dict[str, str] = field(default_factory=dict)  # CUDA_HOME and its like, through links
    looked_for: set[str] = field(default_factory=set)
    installs: list[Install] = field(default_factory=list)

    def with_toolkit_first(self, version: str | None) -> "Collected":
        """The first install is the one that the build used, unless its log names another version."""
        installs = sorted(self.installs, key=lambda install: version not in (None, install.version))
        return replace(self, installs=installs)

    def corrected_facts(self, facts: Facts) -> Facts:
        """The script outranks the reporter's words, but a build may have had a CMake or a gcc of its own."""
        known: dict[str, Any] = {**self.machine, "env": {**self.env, **facts.env}}
        for name, logged in (("cmake", facts.cmake), ("gcc", facts.gcc)):
            if logged and not self.machine.get(name, "").startswith(f"{logged}."):
                known[name] = logged
        if self.installs:
            install = self.installs[0]
            known |= {"toolkit": install.version or facts.toolkit, "install": install.kind or facts.install}
        return replace(facts, **known)

    def with_install_files(self, missing: str | None, build_env: BuildEnvironment) -> BuildEnvironment:
        """Unchanged unless the script looked for the missing thing."""
        if not self.installs or missing not in (None, "nvcc", *self.looked_for):
            return build_env
        # A variable that leads to any toolkit is right, though the files of only one are weighed.
        roots = {install.root for install in self.installs}
        env = {name: directory for name, directory in self.resolved.items() if directory not in roots}
        return replace(build_env, env=env, root=self.installs[0].root, files=tuple(self.installs[0].files))


def script() -> str:
    return Path(__file__).with_name("reporter_script.py").read_text("utf-8")


def read_collected(report: str) -> tuple[str, Collected]:
    """The report without the script's output, and that output. Of several, the last counts."""
    collected = Collected()
    end = report.rfind(_END)
    start = report.rfind(_BEGIN, max(0, end - _LONGEST), max(0, end))
    if start < 0:
        return report, collected
    for key, value in _ENTRY.findall(clean(report[start:end])):
        if key in _MACHINE and re.fullmatch(r"[\w. -]+", value):
            collected.machine[key] = value
        elif key in ("env", "resolves") and (variable := variable_pattern("({known})=(.*)").fullmatch(value)):
            variables = collected.env if key == "env" else collected.resolved
            variables[variable[1]] = variable[2]
        elif key == "looked for":
            collected.looked_for.update(value.split())
        elif key == "toolkit" and (heading := _TOOLKIT.fullmatch(value)):
            collected.installs.append(Install(heading[1], heading[2], heading[3]))
        elif key == "files" and collected.installs:
            directory, _, names = value.rpartition(" | ")
            collected.installs[-1].files.extend(f"{directory}/{name}" for name in names.split())
    return report[:start] + report[end + len(_END) :], collected
