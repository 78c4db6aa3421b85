"""What a Python project declares, in pyproject.toml, setup.cfg or setup.py."""

import configparser
import re
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from cudamatrix.init.setup_script import SetupScript
from cudamatrix.init.tree import Tree, lookup, read, read_toml
from cudamatrix.model.errors import InputError

_CUDA_MAJOR = re.compile(r"-cu(?:da)?(1\d)[\dx]?\b|CUDA :: (1\d)")
# These are parts of the toolkit, and carry its major version in their name or as their own.
_TOOLKIT_MAJOR = re.compile(
    r"^(?:cuda-(?:toolkit|bindings|python)|nvidia-(?:cuda-[a-z]+|nvjitlink|nvvm))"
    r"(?:-cu(1\d)|(?:\[.*\])? ?[=~]= ?(1\d))",
    re.M,
)


class Metadata:
    def __init__(self, tree: Tree) -> None:
        self._root = tree.root
        self._pyproject = read_toml(tree.root / "pyproject.toml")
        self._options = _read_options(tree.root / "setup.cfg")
        # A backend that wraps another names it, and what it requires, in its own table.
        tools = self.setting("tool", {}).values()
        wrapped = next((tool for tool in tools if isinstance(tool, dict) and "build-backend" in tool), {})
        backend = wrapped.get("build-backend") or self.setting("build-system.build-backend", "setuptools")
        self.backend: str = re.split(r"[.:]", backend)[0]
        scripts = [tree.root / "setup.py", tree.root / "hatch_build.py", tree.root / "pdm_build.py"]
        for directory in self.setting("build-system.backend-path", []):
            scripts.append(tree.root / directory / f"{self.backend}.py")
        self.script = SetupScript(tree.root, scripts)
        self.name = str(self._declared("name", "metadata", "name") or tree.root.name)
        self.build_requirements = [
            *_requirements(self.setting("build-system.requires")),
            *_requirements(wrapped.get("requires")),
            *_requirements(self.setting("tool.scikit-build.build.requires")),
            *_requirements(self.script.argument("setup_requires")),
            *_requirements(self._options.get("options", "setup_requires", fallback="")),
        ]

    def setting(self, dotted_key: str, default: Any = None) -> Any:
        return lookup(self._pyproject, dotted_key, default)

    @property
    def requires_python(self) -> SpecifierSet:
        with suppress(InvalidSpecifier):
            return SpecifierSet(str(self._declared("requires-python", "options", "python_requires") or ""))
        return SpecifierSet()

    @property
    def dependencies(self) -> list[Requirement] | None:
        """What it needs at run time. None when it takes running setup.py to know."""
        declared = self._declared("dependencies", "options", "install_requires")
        is_dynamic = "dependencies" in self.setting("project.dynamic", [])
        if declared is None and (is_dynamic or self.script.expression("install_requires")):
            declared = read(self._root / "requirements.txt")
            if not declared:
                return None
        with suppress(InputError):  # a requirements file may hold options and paths
            return _requirements(declared)
        return None

    def accepted(self, name: str) -> SpecifierSet:
        """The versions of a package that suit the project."""
        accepted = SpecifierSet()
        for requirement in self.build_requirements + (self.dependencies or []):
            if requirement.name == name and not requirement.marker:
                accepted &= re.sub(r"\+\w+", "", str(requirement.specifier))  # as in 2.4.1+cu121
        return accepted

    def cuda_limits(self) -> list[str]:
        """From the major versions in its name, or else in its requirements and classifiers."""
        required = "\n".join(map(str, [*self.build_requirements, *(self.dependencies or [])]))
        extras = self.setting("project.optional-dependencies", {}).values()
        optional = "\n".join(map(str, chain(self.setting("project.classifiers", []), *extras)))
        named = _majors(_CUDA_MAJOR, canonicalize_name(self.name))
        toolkits = _majors(_TOOLKIT_MAJOR, f"{required}\n{optional}")
        offered = _majors(_CUDA_MAJOR, optional)
        if needed := named or toolkits + _majors(_CUDA_MAJOR, required):
            majors = named or needed + offered
            return [f">={min(majors)}", f"<{max(majors) + 1}"]
        # A classifier, or an extra for CuPy, may only be older than the latest CUDA.
        return [f">={min(offered)}"] if offered else []

    def backend_requirements(self) -> list[str]:
        """What the backend asks for while it builds, which pip installs only for an isolated build."""
        settings = str(self.setting("tool.scikit-build", {})) + str(self.setting("tool.dynamic-metadata", []))
        requirements = ["patchelf"] if self.backend == "mesonpy" else []
        has_table = self.setting("tool.setuptools_scm") is not None
        if has_table or "setuptools_scm" in settings or self.script.expression("use_scm_version"):
            requirements.append("setuptools-scm")
        if "fancy_pypi_readme" in settings:
            requirements.append("hatch-fancy-pypi-readme")
        for table in ("build", "build.targets.wheel"):
            requirements += map(str, _requirements(self.setting(f"tool.hatch.{table}.dependencies")))
            for hook in self.setting(f"tool.hatch.{table}.hooks", {}).values():
                requirements += map(str, _requirements(hook.get("dependencies")))
        return requirements

    def _declared(self, project_key: str, section: str, keyword: str) -> object:
        for value in (self.setting(f"project.{project_key}"), self.script.argument(keyword)):
            if value is not None:
                return value
        return self._options.get(section, keyword, fallback=None)


def _majors(pattern: re.Pattern[str], text: str) -> list[int]:
    return [int("".join(groups)) for groups in pattern.findall(text)]


def _read_options(path: Path) -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(read(path), path.name)
    except configparser.Error as error:
        raise InputError(f"{path} is not valid: {error}", "Fix it first.") from None
    return parser


def _requirements(value: object) -> list[Requirement]:
    """setuptools takes a list, or text with a requirement on each line."""
    text = "\n".join(map(str, value)) if isinstance(value, list) else str(value or "")
    requirements = []
    for line in re.sub(r"(^|\s)#.*", "", text).splitlines():
        if not line.strip():
            continue
        try:
            requirement = Requirement(line.strip())
        except InvalidRequirement:
            raise InputError(f"the build requirement {line!r} is not valid", "Fix it first.") from None
        requirement.name = canonicalize_name(requirement.name)
        requirements.append(requirement)
    return requirements
