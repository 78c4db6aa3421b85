"""What has been learnt about a project, which the template turns into its matrix."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet

from cudamatrix.init.tree import Tree, read_code


@dataclass
class Draft:
    name: str
    system: str

    # Keys of the matrix.
    source: str = "."
    workdir: str = "."
    toolkits: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    cmakes: list[str] = field(default_factory=list)
    pythons: list[str] = field(default_factory=list)
    torches: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    components: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    setup: list[str] = field(default_factory=list)
    run: list[str] = field(default_factory=list)
    check: str | None = None
    check_enabled: bool = False
    network: bool = False
    device: bool = False
    timeout: int | None = None

    # Evidence, from which the keys that do not depend on the build system are chosen.
    code: str = ""  # the build files that take part, without comments and messages
    runs_nvcc: bool = False
    builds_auxiliary: bool = True  # tests and examples, which pip does not build
    has_architecture_switch: bool = False
    torch: SpecifierSet | None = None  # the releases that it accepts; None when it does not build against one
    cuda_limits: list[str] = field(default_factory=list)  # version specifiers
    home_variables: list[str] = field(default_factory=list)  # such as CUDA_HOME, if the build reads them

    comments: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by key
    decisions: list[str] = field(default_factory=list)  # what the files do not tell, and the user must

    @property
    def first_cell_command(self) -> str:
        """Runs the one cell that is likeliest to pass."""
        command = f"cudamatrix run --toolkit {self.toolkits[0]} --hints {self.hints[0]}"
        return f"{command} --cmake {self.cmakes[-1]}" if len(self.cmakes) > 1 else command

    def add_code(self, tree: Tree, *globs: str) -> None:
        """Takes the project's own build files with these names as evidence."""
        self.code += "\n".join(read_code(path) for path in tree.named(*globs) if not tree.is_vendored(path))
        self.runs_nvcc |= bool(tree.kernels and re.search(r"nvcc|\.cu\b", self.code, re.I))

    def explain(self, key: str, reason: str) -> None:
        if reason not in self.comments[key]:
            self.comments[key].append(reason)

    def set_variable(self, name: str, value: str, reason: str) -> None:
        self.env[name] = value
        self.explain(f"env.{name}", reason)

    def simulate_gpu(self, reason: str) -> None:
        self.device = True
        self.explain("device", reason)
