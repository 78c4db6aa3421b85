"""What a Python project declares, in pyproject.toml, setup.cfg or setup.py."""

import configparser
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from cudamatrix.init.setup_script import SetupScript
from cudamatrix.init.tree import Tree, lookup, read, read_toml
from cudamatrix.model.errors import InputError

_CUDA_MAJOR = re.compile(r"-cu(?:da)?(1\d)[\dx]?\b|cuda-toolkit(?:\[.*\])? ?[=~]= ?(1\d)|CUDA :: (1\d)")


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
        others = [
            *self.build_requirements,
            *(self.dependencies or []),
            *self.setting("project.classifiers", []),
        ]
        for extra in self.setting("project.optional-dependencies", {}).values():
            others += extra
        for text in (canonicalize_name(self.name), "\n".join(map(str, others))):
            majors = [int("".join(groups)) for groups in _CUDA_MAJOR.findall(text)]
            if majors:
                return [f">={min(majors)}", f"<{max(majors) + 1}"]
        return []

    def _declared(self, project_key: str, section: str, keyword: str) -> object:
        for value in (self.setting(f"project.{project_key}"), self.script.argument(keyword)):
            if value is not None:
                return value
        return self._options.get(section, keyword, fallback=None)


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
