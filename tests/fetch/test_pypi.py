import shutil

import pytest

from cudamatrix.fetch import hostconfig, index, pypi
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.errors import InfrastructureError, InputError
from cudamatrix.model.progress import Progress

ANY = "tool-1.0-py3-none-any.whl"


@pytest.fixture
def fetch(tmp_path):
    return lambda version="1.0", platform="x86_64": pypi.fetch_wheel(
        DownloadCache(tmp_path / "downloads", Progress()), "Tool", version, platform
    )


def test_settings_come_from_files_and_then_variables(server, tmp_path, monkeypatch):
    (tmp_path / "pip").mkdir()
    (tmp_path / "pip/pip.conf").write_text(
        "\ufeff[install]\nproxy = install\n[global]\nproxy = global\nindex_url = file\n"
        "extra-index-url =\n  first%20\n  second\n"
    )
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert "proxy" not in hostconfig.pip_settings()
    monkeypatch.delenv("PIP_CONFIG_FILE")
    assert hostconfig.pip_settings()["proxy"] == "install"
    assert index.index_urls() == [f"{server.url}/simple", "first%20", "second"]
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert index.index_urls() == []


def test_broken_settings_name_their_file(tmp_path, monkeypatch):
    (tmp_path / "broken.conf").write_text("index-url = https://me:secret@host")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "broken.conf"))
    with pytest.raises(InputError, match=r"broken\.conf") as raised:
        hostconfig.pip_settings()
    assert "secret" not in str(raised.value)


def test_versions_are_those_that_suit_the_platform(server):
    for name in (
        "1.10-py3-none-manylinux_2_34_x86_64",
        "1.9-py2.py3-none-manylinux1_x86_64",
        "2.0-py3-none-manylinux_2_35_x86_64",
        "2.1-py3-none-musllinux_1_2_x86_64",
        "2.2-py3-none-manylinux2014_aarch64",
        "2.3-py3-none-win_amd64",
        "3.0rc1-py3-none-any",
    ):
        server.publish("tool", f"tool-{name}.whl")
    server.publish("tool", "tool-4.0.tar.gz")
    server.publish("tool", ANY, yanked=True)
    found = {
        platform: pypi.wheel_versions("tool", platform) for platform in ("x86_64", "aarch64", "win_amd64")
    }
    assert found == {"x86_64": ["1.9", "1.10"], "aarch64": ["2.2"], "win_amd64": ["2.3"]}


def test_the_py3_wheel_is_fetched_and_needs_no_network_again(server, fetch):
    server.publish("tool", "tool-1.0.0-cp39-cp39-manylinux1_x86_64.whl")
    server.publish("tool", "tool-1.0.0-py3-none-manylinux1_x86_64.whl")
    server.faults["/simple/tool/"] = [503, "cut"]
    path = fetch()
    server.seen.clear()
    assert (fetch(), path.name, server.seen) == (path, "tool-1.0.0-py3-none-manylinux1_x86_64.whl", [])
    shutil.rmtree(path.parent)
    assert fetch().read_bytes() == b"content"


def test_a_missing_wheel_names_the_nearest(server, fetch):
    with pytest.raises(InfrastructureError, match="Check the name"):
        fetch()
    for minor in range(1, 9):
        server.publish("tool", f"tool-1.{minor}-py3-none-any.whl")
    with pytest.raises(InfrastructureError, match=r"nearest versions are 1.3, 1.4, 1.5, 1.6\.$"):
        fetch("1.4.1")


def test_the_index_gives_the_checksum(server, fetch):
    server.publish("tool", ANY)
    server.files[f"/files/{ANY}"] = b"other"
    with pytest.raises(InfrastructureError, match="wrong checksum"):
        fetch()


def test_the_login_of_an_index_reaches_its_files(server, fetch, monkeypatch):
    server.publish("tool", ANY)
    server.login = "Basic bWU6c0BjcmV0"
    with pytest.raises(InfrastructureError, match="401"):
        fetch()
    monkeypatch.setenv("PIP_INDEX_URL", server.url.replace("://", "://me:s%40cret@") + "/simple/")
    assert fetch().name == ANY


def test_an_extra_index_stands_in_for_one_that_fails(server, fetch, monkeypatch):
    server.publish("tool", ANY, index="extra")
    server.faults["/simple/tool/"] = [403]
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{server.url}/extra")
    assert fetch().name == ANY


def test_find_links_come_before_the_network(server, fetch, tmp_path, monkeypatch):
    (tmp_path / ANY).touch()
    (tmp_path / "other-1.0-py3-none-any.whl").touch()
    monkeypatch.setenv("PIP_FIND_LINKS", f"{tmp_path / 'missing'} {tmp_path.as_uri()}")
    assert (fetch(), server.seen) == (tmp_path / ANY, [])


def test_a_malformed_index_url(server, fetch, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "http://[/simple")
    with pytest.raises(InfrastructureError, match="is not a package index"):
        fetch()


def test_the_wheel_that_pip_would_choose_on_another_python(server, tmp_path):
    for name in (
        "1.0-py3-none-any",
        "1.0-cp39-abi3-manylinux2014_x86_64",
        "1.0-cp313-cp313-manylinux_2_28_x86_64",
        "1.1-cp313-cp313t-manylinux_2_28_x86_64",
        "1.2rc1-py3-none-any",
    ):
        server.publish("tool", f"tool-{name}.whl")
    server.publish("tool", "tool-1.3-py3-none-any.whl", yanked=True)
    server.publish("tool", "tool-1.4-py3-none-any.whl", attributes='data-requires-python="&gt;=3.14"')

    def chosen(requirement, python, arch="x86_64"):
        path = pypi.fetch_matching_wheel(DownloadCache(tmp_path, Progress()), requirement, python, arch)
        return path and path.stem.removeprefix("tool-")

    assert chosen("tool", "3.13") == "1.0-cp313-cp313-manylinux_2_28_x86_64"
    assert chosen("tool", "3.10") == "1.0-cp39-abi3-manylinux2014_x86_64"
    assert chosen("tool", "3.13", "aarch64") == "1.0-py3-none-any"
    assert chosen("tool", "3.14") == "1.4-py3-none-any"
    assert chosen("tool==1.3", "3.13") == "1.3-py3-none-any"
    assert chosen("tool==1.1", "3.13") is None
    server.seen.clear()
    assert (chosen("tool", "3.14"), chosen("tool==1.1", "3.13"), server.seen) == (
        "1.4-py3-none-any",
        None,
        [],
    )


def test_an_extra_index_may_lack_a_project_but_must_answer(server, monkeypatch):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{server.url}/extra")
    with pytest.raises(InfrastructureError, match="simple/cmake/: the server answered 404"):
        pypi.check_indexes()
    server.publish("cmake", "cmake-1.0-py3-none-any.whl")
    assert pypi.check_indexes() == "answers"
    server.faults["/extra/cmake/"] = [401]
    with pytest.raises(InfrastructureError, match="/cmake/: the server answered 401"):
        pypi.check_indexes()
