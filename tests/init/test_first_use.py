"""The drafted commands are run against a stand-in for PyTorch's loader, which can be made to fail."""

import os
import subprocess
import sys

import pytest

from init.test_project import initialised
from source.sources import write

LOADER = """
import os
def load(name, sources, **options):
    assert all(map(os.path.exists, sources))
    if any(each.endswith(".cu") for each in sources):
        if os.environ["NVCC"] == "fails":
            raise RuntimeError("nvcc failed")
        print("compiled", name)
    return object()
"""
IMPORT = "import os\nfrom torch.utils.cpp_extension import load\n"
SOURCES = "[os.path.join(os.path.dirname(__file__), 'k.cu')]"
WRAPPER = """
import torch.utils.cpp_extension as ext
def get(name, sources):
    return ext.load(name=name, sources=sources)
"""
PROJECTS = {
    "on import": {"ops/k.py": f"{IMPORT}k = load('k', {SOURCES})"},
    "through a wrapper, with a fallback": {
        "ops/__init__.py": "",
        "ops/plugins.py": WRAPPER,
        "ops/k.py": "import os\nfrom . import plugins\ndef _init():\n"
        f" try: plugins.get('k', {SOURCES})\n except Exception: pass",
    },
    "with a fallback to C++ of the same name": {
        "ops/k.py": f"{IMPORT}try: load('k', {SOURCES})\nexcept Exception: load('k', [__file__])"
    },
    "in a method": {"ops/k.py": f"{IMPORT}class K:\n def build(self): load('k', {SOURCES})"},
    "with arguments that a forward pass gives": {
        "ops/k.py": f"{IMPORT}def get(name): return load(name, {SOURCES})\ndef forward(x): get('k').run(x)"
    },
    "in a script with relative paths": {"ops/k.py": f"{IMPORT}load('k', ['k.cu'])\nx.cuda()"},
}


@pytest.mark.parametrize("files", PROJECTS.values(), ids=PROJECTS)
def test_the_command_compiles_and_fails_when_that_does(tmp_path, files):
    (command,) = initialised(tmp_path / "project", files | {"ops/k.cu": ""}).run
    programs = write(
        tmp_path / "bin", python=f'#!/bin/sh\nPYTHONPATH=$PYTHONPATH:$TORCH "{sys.executable}" "$@"'
    )
    (programs / "python").chmod(0o755)
    torch = write(tmp_path / "site", **{"torch/__init__.py": "", "torch/utils/cpp_extension.py": LOADER})

    def run(nvcc):
        env = {"PATH": f"{programs}:{os.defpath}", "TORCH": str(torch), "NVCC": nvcc}
        return subprocess.run(command, shell=True, cwd=tmp_path / "project", env=env, capture_output=True)

    passed = run("works")
    assert (passed.returncode, passed.stdout) == (0, b"compiled k\n"), passed.stderr
    assert run("fails").returncode == 1


def test_it_follows_the_install_and_gets_what_it_imports(tmp_path):
    files = {
        "setup.py": "setup(name='ops', package_data={'ops': ['*.cu']}, install_requires=['rare', 'unused'])",
        "ops/__init__.py": "import rare, yaml, undeclared\ntry: import optional\nexcept ImportError: pass",
        "ops/k.py": f"{IMPORT}if torch.cuda.is_available(): load('k', {SOURCES})",
        "ops/k.cu": "",
    }
    draft = initialised(tmp_path, files)
    assert draft.run == ["pip install -v --no-deps .", "cd / && python -c 'import ops.k'"]
    assert (draft.requires, draft.device, draft.torches) == (["rare", "pyyaml", "numpy"], True, ["matching"])
    assert ["import undeclared" in decision for decision in draft.decisions] == [True]


def test_a_call_that_only_a_gpu_reaches_is_named(tmp_path):
    draft = initialised(tmp_path, {"k.py": f"{IMPORT}def forward(x):\n load(x.name, ['k.cu'])"})
    assert "at k.py:4" in draft.decisions[0]


def test_a_port_to_another_framework_comes_after_it(tmp_path):
    port = "project(k CUDA)\nadd_library(k k.cu)\ntarget_link_libraries(k tensorflow_framework)\n"
    files = {
        "tf/CMakeLists.txt": port,
        "tf/k.cu": "",
        "ops/k.cu": "",
        "ops/k.py": f"{IMPORT}load('k', {SOURCES})",
    }
    assert initialised(tmp_path, files).torch is not None
