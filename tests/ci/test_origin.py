import subprocess

import pytest
from packaging.requirements import Requirement

from cudamatrix.ci import origin as origins
from cudamatrix.ci.origin import as_given
from cudamatrix.model.errors import InputError

VCS = {"vcs_info": {"vcs": "git", "commit_id": "abc123", "requested_revision": "main"}}


def of_record(record, top, version="1.2.1.dev3+gabc123"):
    return origins.of_record(record, top, version)


def git(directory, *arguments):
    command = ["git", "-C", directory, "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "checkout/tool").mkdir(parents=True)
    (tmp_path / "checkout/tool/pyproject.toml").touch()
    for arguments in (["init"], ["add", "."], ["commit", "-m", "First"]):
        git(tmp_path / "checkout", *arguments)
    return tmp_path / "checkout"


@pytest.mark.parametrize(
    ("record", "address", "warning"),
    [
        ({"url": "https://example.org/a.git", **VCS}, "git+https://example.org/a.git@abc123", ""),
        ({"url": "https://me:secret@example.org/a", **VCS}, "git+https://example.org/a@abc123", "login"),
        ({"url": "ssh://git@example.org/a", **VCS}, "git+ssh://git@example.org/a@abc123", "SSH key"),
        ({"url": "https://example.org/a", "subdirectory": "b", **VCS}, "git+https://example.org/a@abc123#subdirectory=b", ""),
        ({"url": "https://example.org/a.whl?token=secret", "archive_info": {}}, "https://example.org/a.whl", "login"),
    ],
)  # fmt: skip
def test_an_address_is_pinned_and_loses_its_login(record, address, warning, tmp_path):
    origin = of_record(record, tmp_path)
    assert Requirement(origin.requirement).url == address
    assert warning in "".join(origin.warnings) and bool(warning) == bool(origin.warnings)


def test_an_index_gives_the_version(tmp_path):
    assert of_record(None, tmp_path, "1.2.0").requirement == "cudamatrix==1.2.0"


def test_a_release_is_pinned_by_its_version_wherever_it_came_from(checkout, tmp_path):
    cloned = of_record({"url": "https://example.org/a", **VCS}, tmp_path, "1.2.0")
    assert cloned.requirement == "cudamatrix @ git+https://example.org/a@v1.2.0"
    wheel = of_record({"url": (tmp_path / "a.whl").as_uri(), "archive_info": {}}, tmp_path, "1.2.0")
    assert wheel.requirement == "cudamatrix==1.2.0" and "index" in wheel.warnings[0]

    git(checkout, "remote", "add", "origin", "https://example.org/a")
    git(checkout, "tag", "v1")
    git(checkout, "tag", "v1.2.0")
    tagged = of_record({"url": checkout.as_uri(), "dir_info": {}}, tmp_path)
    assert tagged.requirement == "cudamatrix @ git+https://example.org/a@v1.2.0"


def test_a_checkout_gives_its_remote_and_commit(checkout, tmp_path):
    record = {"url": (checkout / "tool").as_uri(), "dir_info": {}}
    git(checkout, "remote", "add", "origin", str(tmp_path))
    assert "--requirement" in of_record(record, tmp_path).warnings[0]

    git(checkout, "remote", "add", "upstream", "https://secret@example.org/a.git")
    origin, commit = of_record(record, tmp_path), git(checkout, "rev-parse", "HEAD")
    assert origin.requirement == f"cudamatrix @ git+https://example.org/a.git@{commit}#subdirectory=tool"
    assert "Push it" in origin.warnings[-1]

    git(checkout, "remote", "set-url", "origin", "git@example.org:me/a.git")
    git(checkout, "update-ref", "refs/remotes/origin/main", "HEAD")
    origin = of_record(record, tmp_path)
    assert origin.requirement.startswith(f"cudamatrix @ git+ssh://git@example.org/me/a.git@{commit}")
    assert "Push it" not in "".join(origin.warnings)


def test_a_path_in_the_users_repository_is_relative(checkout):
    origin = of_record({"url": (checkout / "tool").as_uri(), "dir_info": {}}, checkout)
    assert (origin.requirement, origin.warnings) == ("./tool", ())
    (checkout / "a.whl").touch()
    origin = of_record({"url": (checkout / "a.whl").as_uri(), "archive_info": {}}, checkout)
    assert origin.requirement == "./a.whl" and "Commit a.whl" in origin.warnings[0]


@pytest.mark.parametrize("version", ["0.0", "0.1.0+unknown", "1.2.1.dev3"])
def test_a_path_that_is_gone_is_named(version, tmp_path):
    (warning,) = of_record({"url": (tmp_path / "gone").as_uri(), "dir_info": {}}, tmp_path, version).warnings
    assert "gone, which CI will not have" in warning


@pytest.mark.parametrize("requirement", [" ", "-e .", "git+https://me:secret@example.org/a"])
def test_refuses_what_should_not_be_written(requirement):
    with pytest.raises(InputError) as refusal:
        as_given(requirement)
    assert "secret@" not in str(refusal.value)
