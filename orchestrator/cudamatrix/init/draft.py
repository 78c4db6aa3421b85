"""What has been learnt about a project, which the template turns into its matrix."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

from packaging.specifiers import SpecifierSet

from cudamatrix.init.tree import Tree, read_code

NO_ISOLATION = "--no-build-isolation"


@dataclass
class Variant:
    """How a second build differs from the users' own. With no difference, there is no second build."""

    options: list[str] = field(default_factory=list)  # added to the first command of `run`
    env: dict[str, str] = field(default_factory=dict)  # added to any value that the users' build has

    def __bool__(self) -> bool:
        return bool(self.options or self.env)

    @property
    def has_one_architecture(self) -> bool:
        return bool(self.env) or self.options != [NO_ISOLATION]

    @property
    def suffix(self) -> str:
        isolation = "-no-isolation" if NO_ISOLATION in self.options else ""
        return isolation + ("-one-arch" if self.has_one_architecture else "")

    @property
    def purpose(self) -> str:
        differences = ["with the cell's own Python packages"] if NO_ISOLATION in self.options else []
        differences += ["for one GPU architecture"] if self.has_one_architecture else []
        return f"The same {' and '.join(differences)}, in more installs. Users may fail where it passes."


@dataclass
class Draft:
    """The build that the project's users run, with the project's own defaults."""

    name: str
    system: str

    # Keys of the matrix.
    source: str = "."
    workdir: str = "."
    toolkits: list[str] = field(default_factory=list)  # the likeliest to pass first
    major_toolkits: list[str] = field(default_factory=list)  # one of those for each major version of CUDA
    hints: list[str] = field(default_factory=list)
    cmakes: list[str] = field(default_factory=list)
    pythons: list[str] = field(default_factory=list)
    torches: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    components: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    build_requires: list[str] = field(default_factory=list)  # which an isolated build installs by itself
    env: dict[str, str] = field(default_factory=dict)
    setup: list[str] = field(default_factory=list)
    run: list[str] = field(default_factory=list)
    check: str | None = None
    check_enabled: bool = False
    network: bool = False
    device: bool = False
    timeout: int | None = None
    upcoming: dict[str, list[str]] = field(default_factory=dict)  # the axes of that profile
    variant: Variant = field(default_factory=Variant)  # takes all cells but those of `major_toolkits`

    # Evidence, from which the keys that do not depend on the build system are chosen.
    code: str = ""  # the build files that take part, without comments and messages
    runs_nvcc: bool = False
    builds_auxiliary: bool = True  # tests and examples, which pip does not build
    is_told_architecture: bool = False  # by `run` or `env`, so that the project's own list does not count
    has_own_torch_architectures: bool = False  # for when TORCH_CUDA_ARCH_LIST is not set
    lacks_switch: bool = False  # CUDA is off, and `run` has no way to turn it on
    needs_nvcc_on_path: bool = False  # `run` takes nvcc's place from there
    needs_home: bool = False  # users are always told to pass the toolkit's directory
    torch: SpecifierSet | None = None  # the releases that it accepts; None when it does not build against one
    python: SpecifierSet | None = None  # likewise; None when pip does not build it
    cuda_limits: list[str] = field(default_factory=list)  # version specifiers
    home_variables: list[str] = field(default_factory=list)  # such as CUDA_HOME, if the build reads them

    comments: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by key
    decisions: list[str] = field(default_factory=list)  # what the files do not tell, and the user must

    @property
    def build_name(self) -> str:
        return "-".join(re.findall(r"[A-Za-z0-9_]+", self.name)).lstrip("_-")[:40] or "project"

    @property
    def first_cell(self) -> dict[str, str]:
        """The selectors of the users' build where it is likeliest to pass."""
        selectors = {"toolkit": self.major_toolkits[0], "hints": self.hints[0]}
        if self.variant:
            return {"build": self.build_name} | selectors
        return selectors | ({"cmake": self.cmakes[-1]} if len(self.cmakes) > 1 else {})

    @property
    def first_cell_command(self) -> str:
        return "cudamatrix run " + " ".join(f"--{axis} {value}" for axis, value in self.first_cell.items())

    @property
    def all_requires(self) -> list[str]:
        return self.build_requires + self.requires if NO_ISOLATION in self.run[0] else self.requires

    def with_variant(self, variant: Variant) -> "Draft":
        first, *others = self.run
        env = dict(self.env)
        for name, value in variant.env.items():
            env[name] = f"{env[name]} {value}" if name in env else value
        return replace(self, run=[" ".join([first, *variant.options]), *others], env=env, variant=Variant())

    def add_code(self, tree: Tree, *globs: str) -> None:
        """Takes the project's own build files with these names as evidence."""
        self.code += "\n".join(read_code(path) for path in tree.named(*globs) if not tree.is_vendored(path))
        self.runs_nvcc |= bool(tree.own_kernels and re.search(r"nvcc|\.cu\b", self.code, re.I))

    def explain(self, key: str, reason: str) -> None:
        if reason not in self.comments[key]:
            self.comments[key].append(reason)

    def set_variable(self, name: str, value: str, reason: str) -> None:
        self.env[name] = value
        self.explain(f"env.{name}", reason)

    def simulate_gpu(self, reason: str) -> None:
        self.device = True
        self.explain("device", reason)
