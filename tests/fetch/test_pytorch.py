import pytest

from cudamatrix.fetch import http, pytorch, split_wheel
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.fetch.pytorch import TorchRelease
from cudamatrix.model.errors import InfrastructureError, InputError
from cudamatrix.model.progress import Progress
from fetch.loopback import installable, wheel


def publish(server, version, *requirements, arch="x86_64", padding=0, **options):
    metadata = "".join(f"Requires-Dist: {each}\n" for each in requirements)
    filename = f"torch-{version}-cp313-cp313-manylinux_2_28_{arch}.whl"
    server.publish("torch", filename, wheel(metadata, padding), **options)
    return f"/files/{filename}"


@pytest.fixture
def resolve(tmp_path):
    def resolve(written="matching", series="12.8", python="3.13", arch="x86_64", refresh=False):
        return pytorch.resolve(DownloadCache(tmp_path, Progress(), refresh), written, series, python, arch)

    return resolve


def test_the_series_then_the_major_version_then_nothing(server, resolve):
    publish(server, "2.7.0", "nvidia-cuda-runtime-cu12==12.6.77")
    publish(server, "2.7.1", "nvidia-cuda-runtime-cu12==12.6.77")
    publish(server, "2.8.0", "nvidia-cuda-runtime-cu12==12.8.90")
    publish(server, "2.11.0", "cuda-toolkit[cudart]==13.0.2")
    matching = [resolve(series=series) for series in ("12.6", "12.4", "13.1", None)]
    assert [release.version for release in matching] == ["2.7.1", "2.8.0", "2.11.0", "2.11.0"]
    assert [resolve(written, "13.0").version for written in ("2.7", "2.7.0")] == ["2.7.1", "2.7.0"]
    assert resolve(series="11.8") is resolve("2.1") is resolve(python="3.9") is None


def test_the_builds_of_one_version_where_pip_is_set_to_pytorchs_index(server, resolve):
    for label in ("cpu", "cu126", "cu128"):
        publish(server, f"2.8.0+{label}")
    assert resolve("2.8.0", "12.6").version == resolve("matching", "12.6").version == "2.8.0+cu126"


def test_markers_are_those_of_the_cell(server, resolve):
    requirements = (
        'nvidia-cuda-runtime-cu12==12.8.90; platform_machine == "x86_64"',
        'setuptools; python_version >= "3.12"',
        'exceptiongroup; python_version < "3.11"',
        'optree; extra == "optree"',
    )
    for arch in ("x86_64", "aarch64"):
        publish(server, "2.8.0", *requirements, arch=arch)
    assert resolve() == TorchRelease(
        "2.8.0", "12.8", ("nvidia-cuda-runtime-cu12==12.8.90",), ("setuptools",), None
    )
    assert resolve("2.8", arch="aarch64") == TorchRelease("2.8.0", None, (), ("setuptools",), None)
    assert resolve(arch="aarch64") is None


def test_metadata_is_read_by_ranges_and_only_once(server, resolve, tmp_path):
    publish(server, "2.8.0", "cuda-toolkit==12.8.1", padding=500_000)
    first = resolve()
    assert all(headers["Range"] for _, headers in server.seen[1:])
    assert not (tmp_path / "downloads").exists()
    server.seen.clear()
    assert (resolve(), server.seen) == (first, [])
    assert (resolve(refresh=True), [path for path, _ in server.seen]) == (first, ["/simple/torch/"])


def test_metadata_that_the_index_serves_apart(server, resolve):
    path = publish(server, "2.8.0", attributes='data-core-metadata="true"')
    server.add(f"{path}.metadata", b"Requires-Dist: cuda-toolkit==12.8.1\n")
    assert resolve().cuda == "12.8"
    assert path not in dict(server.seen)


def test_a_server_without_ranges(server, resolve):
    server.faults[publish(server, "2.8.0", "cuda-toolkit==12.8.1")] = ["no-range"] * 9
    assert resolve().cuda == "12.8"


def test_a_dead_index_and_a_bad_version_are_errors_and_no_skip(server, resolve):
    server.faults["/simple/torch/"] = [503] * 9
    with pytest.raises(InfrastructureError, match="503"):
        resolve()
    with pytest.raises(InputError, match="not a version"):
        resolve("newest")


def publish_own(server, version, *requirements, python="313"):
    label = version.partition("+")[2]
    tag = f"cp{python.rstrip('t')}-cp{python}-manylinux_2_28_x86_64"
    channel = f"nightly/{label}" if ".dev" in version else label
    server.publish_own(channel, *installable("torch", version, *requirements, tag=tag))


def test_latest_is_what_pip_installs_and_says_when_that_is_not_the_newest(server, resolve):
    publish(server, "2.8.0", "cuda-toolkit==12.8.1")
    publish(server, "2.90.0", "cuda-toolkit==14.0.0")
    publish(server, "2.91.0rc1")
    assert (resolve("latest").version, resolve("latest").newer) == ("2.90.0", None)
    server.publish("torch", *installable("torch", "2.91.0", tag="cp314-cp314-linux_x86_64"))
    assert resolve("latest").newer is None
    assert resolve("latest", refresh=True).newer == "2.91.0"


def test_a_label_names_a_directory_of_pytorchs_own_index(server, resolve):
    for version in ("2.13.0+cu126", "2.14.0+cu126", "2.14.0+cpu"):
        publish_own(server, version)
    publish_own(server, "2.13.0+cu126", python="314t")
    server.publish_own("cu126", *installable("torch", "2.15.0"))  # from the directory above
    release = resolve("2.13.0+cu126")
    assert (release.version, release.cuda, release.channel) == ("2.13.0+cu126", "12.6", "cu126")
    assert resolve("2.13+cu126") == release == resolve("2.13.0+cu126", python="3.14t")
    assert resolve("latest+cu126").version == "2.14.0+cu126"
    assert resolve("latest+cpu").cuda is resolve("2.13.0+cu126", python="3.14") is None
    assert not [path for path, _ in server.seen if not path.startswith("/whl/")]
    with pytest.raises(InfrastructureError, match="whl/cu127 lists no PyTorch"):
        resolve("2.13.0+cu127")


@pytest.mark.parametrize(
    ("series", "wanted"),
    [
        ("13.0", "2.17.0.dev20261230+cu130"),
        ("13.1", "2.17.0.dev20261230+cu130"),
        ("13.2", "2.17.0.dev20261230+cu130"),  # its own is no longer made
        ("13.5", "2.17.0.dev20261229+cu134"),
        (None, "2.17.0.dev20261229+cu134"),
        ("12.8", None),
        ("14.0", None),
    ],
)
def test_the_nightly_for_a_toolkit(server, resolve, series, wanted):
    for version in ("1229+cu130", "1230+cu130", "1229+cu134", "0901+cu132", "0901+cu128"):
        publish_own(server, f"2.17.0.dev2026{version}")
    release = resolve("nightly", series)
    assert (release and release.version) == wanted


def test_a_dated_nightly_and_one_that_has_left(server, resolve, tmp_path):
    for day in ("29", "30"):
        publish_own(server, f"2.17.0.dev202612{day}+cu130")
    assert resolve("2.17.0.dev20261229", "13.2") == resolve("2.17.0.dev20261229+cu130")
    for written in ("2.14.0.dev20260724", "2.14.0.dev20260724+cu130"):
        with pytest.raises(
            InfrastructureError, match=r"(?s)whl/nightly/.* does not have .*to 2.17.0.dev20261230"
        ):
            resolve(written, "13.0")
    pinned = resolve("nightly", "13.0")
    server.files.clear()
    assert resolve("nightly", "13.0") == pinned
    downloads = DownloadCache(tmp_path, Progress())
    with pytest.raises(InfrastructureError, match="whl/nightly/cu130 no longer has"):
        split_wheel.common_files(downloads, "torch", pinned.version, "x86_64", [], "/to", pinned.channel)


@pytest.mark.parametrize("fault", ["down", "slow", "paged", "empty"])
@pytest.mark.parametrize(("written", "page"), [("latest", "/simple"), ("nightly", "/whl/nightly/cu130")])
def test_a_faulty_index_is_an_error_that_names_it(server, resolve, monkeypatch, written, page, fault):
    publish(server, "2.8.0")
    publish_own(server, "2.17.0.dev20261230+cu130")
    page += "/torch/"
    if fault == "empty":
        server.files[page] = b"<html></html>"
    elif fault == "paged":
        server.files[page] += b'<a rel="next" href="?page=2">more</a>'
    else:
        monkeypatch.setattr(http, "TIMEOUT", 0.5)
        server.faults[page] = [503 if fault == "down" else "trickle"] * 9
    with pytest.raises(InfrastructureError, match=server.url):
        resolve(written, "13.0")


@pytest.mark.parametrize("status", [503, 403])
def test_another_index_gives_no_older_release_in_place_of_one_that_fails(
    server, resolve, monkeypatch, status
):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{server.url}/extra")
    publish(server, "2.8.0", index="extra")
    server.faults["/simple/torch/"] = [status] * 9
    with pytest.raises(InfrastructureError, match=f"simple/torch/: .* answered {status}"):
        resolve("latest")


def test_pytorch_2_0_gets_triton_alone_and_an_older_setuptools(server, resolve):
    publish(server, "2.0.1", "filelock", "triton==2.0.0")
    publish(server, "2.2.0", "triton==2.2.0")
    server.publish("triton", *installable("triton", "2.0.0", "cmake", "filelock", "torch"))
    server.publish("triton", *installable("triton", "2.2.0", "filelock"))
    old, new = resolve("2.0"), resolve("2.2")
    assert (old.others, old.circular) == (("filelock",), ("triton==2.0.0",))
    assert old.unlisted == ("cmake", "setuptools<70", "wheel<0.46")
    assert (new.others, new.circular, new.unlisted) == (("triton==2.2.0",), (), ())
