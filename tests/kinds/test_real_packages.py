"""Installs made of the real packages, held against listings of NVIDIA's own. No engine is needed."""

import re

import pytest

from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.kinds import availability
from cudamatrix.kinds.assembly.toolkit import COMPONENT
from cudamatrix.model.progress import Progress
from cudamatrix.runner.context import cache_directory
from kinds.installs import REAL, install, toolkit


@pytest.fixture
def downloads():
    return DownloadCache(cache_directory(), Progress())


def without_patch_level(path):
    """The listing is of 12.1.0, and the series means 12.1.1."""
    return re.sub(r"(\.so\.\d+)[\d.]*$", r"\1", path)


@pytest.mark.integration
@pytest.mark.parametrize("name", ["package-13.0", "runfile-12.1"])
def test_each_real_file_has_its_name_there_or_is_known_to_be_absent(downloads, name):
    made = install(downloads, name)
    ours = set()
    for volume in made.volumes:
        for entry in volume.step.files():
            ours.add(without_patch_level(entry.name.replace(COMPONENT, made.directories[0])))
    missing = [path for path in dict(REAL)[name] if without_patch_level(path) not in ours]
    missing = [
        path for path in missing if not path.endswith(".alt.a")
    ]  # unknown where a mirror lacks the package
    assert [path for path in missing if not availability.cannot_be_assembled(toolkit(name), path)] == []


@pytest.mark.integration
def test_conda_shares_its_toolkit_between_pythons_and_brings_its_own_gcc(downloads):
    old, new = (
        install(downloads, "conda-12.8", python=python, compiler="gcc-13") for python in ("3.10", "3.13")
    )
    assert old.layers[0].step.key == new.layers[0].step.key
    big, small = (
        {each["name"]: each["version"] for each in layer.step.files.args[1]} for layer in new.layers
    )
    assert big["gcc_impl_linux-64"].startswith("13.") and not big.keys() & small.keys()
    assert small["python"].startswith("3.13.") and new.python == "3.13"


@pytest.mark.integration
def test_a_conda_component_does_not_rule_out_one_that_it_needs(downloads):
    """Alone, cuSPARSE takes the newest nvJitLink of CUDA 12, and not that of its own release."""
    made = install(downloads, "conda-12.8", ["cusolver"])
    packages = [package for layer in made.layers for package in layer.step.files.args[1]]
    assert [each["version"][:4] for each in packages if each["name"] == "libnvjitlink"] == ["12.8"]
