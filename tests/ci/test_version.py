"""The version that pip gives cudamatrix, from each form that its source takes."""

import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from build import ProjectBuilder
from build.env import DefaultIsolatedEnv

from commands.repositories import commit, git

pytestmark = pytest.mark.integration
REPOSITORY = Path(__file__).parents[2]
FILES = ["pyproject.toml", "README.md", "LICENSE", ".git_archival.txt", ".gitattributes"]


@pytest.fixture(scope="module")
def sdist():
    """Builds one, which needs no file but those that give the metadata."""
    with DefaultIsolatedEnv() as environment:
        environment.install(ProjectBuilder(REPOSITORY).build_system_requires)

        def sdist(source):
            builder = ProjectBuilder.from_isolated_env(environment, source)
            return Path(builder.build("sdist", source.with_name(f"{source.name}-dist")))

        yield sdist


@pytest.mark.slow  # every session installs the checkout, and `nox -s dist` checks a release
def test_each_form_of_the_source_has_its_version(sdist, tmp_path):
    def version(source):
        return sdist(source).name.removeprefix("cudamatrix-").removesuffix(".tar.gz")

    def unpacked(archive, name):
        with tarfile.open(archive) as tar:
            tar.extractall(tmp_path / name, filter="data")
        return next((tmp_path / name).iterdir())

    def cloned(name, *options):
        git(tmp_path, "clone", *options, top.as_uri(), name)
        return tmp_path / name

    top = tmp_path / "origin"
    commit(top, "First", {name: (REPOSITORY / name).read_text() for name in FILES})
    git(top, "tag", "v1.2.0")
    git(top, "tag", "--annotate", "--message", "For the action", "v1")
    git(top, "archive", "--prefix=cudamatrix/", "--output", tmp_path / "archive.tar", "v1")
    assert version(cloned("at-the-tag", "--depth=1")) == "1.2.0"
    assert version(unpacked(tmp_path / "archive.tar", "archive")) == "1.2.0"
    assert version(unpacked(sdist(top), "sdist")) == "1.2.0"

    head = commit(top, "Second", {})[:7]
    assert version(cloned("as-pip-does", "--filter=blob:none")).startswith(f"1.2.1.dev1+g{head}")
    assert re.match(rf"0\.1\.1\.dev\d+\+(unknown\.)?g{head}", version(cloned("shallow", "--depth=1")))
    assert re.match(rf"0\.1\.1\.dev\d+\+(unknown\.)?g{head}", version(cloned("no-tags", "--no-tags")))
    shutil.rmtree(top / ".git")
    assert version(top) == "0.1.0+unknown"


def test_the_version_is_the_installers_and_changes_no_key(tmp_path):
    script = (
        "import cudamatrix, cudamatrix.code, cudamatrix.runner.resolve as resolve\n"
        "print(cudamatrix.__version__, cudamatrix.code.code_digest(*resolve.running_code()))"
    )
    printed = []
    for version in ("1.0.0", "2.0.0"):
        (record := tmp_path / version / f"cudamatrix-{version}.dist-info").mkdir(parents=True)
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: cudamatrix\nVersion: {version}\n")
        printed.append(
            subprocess.check_output([sys.executable, "-c", script], cwd=record.parent, text=True).split()
        )
    versions, keys = zip(*printed, strict=True)
    assert versions == ("1.0.0", "2.0.0") and keys[0] == keys[1]
