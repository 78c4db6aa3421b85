"""KIND-latest, and releases that are newer than the catalogue, against indexes on loopback and on disk."""

import gzip
import hashlib
import json
from dataclasses import replace

import pytest

from cudamatrix.catalogue import tables
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.kinds import components
from cudamatrix.model.errors import InfrastructureError, InputError
from cudamatrix.model.progress import Progress
from cudamatrix.plan.jobs import job_from_id
from cudamatrix.plan.load import load
from cudamatrix.runner import outcome
from cudamatrix.runner.toolkits import Toolkits
from cudamatrix.trials import variants
from fetch.loopback import serving, wheel
from kinds.installs import header_wheel, install

MATRIX = """
[matrix]
toolkit = ["none"]
[toolkit.both]
base = "package-latest"
beside = ["runfile-13.2"]
[build.a]
run = ["make"]
[build.gcc16]
run = ["make"]
compiler = "gcc-16"
"""
METADATA = """\
Provides-Extra: crt
Provides-Extra: nvcc
Requires-Dist: nvidia-cuda-crt==14.1.7.*; extra == 'crt'
Requires-Dist: nvidia-cuda-nvcc==14.1.7.*; extra == 'nvcc'
"""
PAGE = "/simple/cuda-toolkit/"


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        monkeypatch.setenv("CUDAMATRIX_NVIDIA_MIRROR", server.url)
        server.publish("cuda-toolkit", "cuda_toolkit-13.2.0-py3-none-any.whl")
        yield server


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """Lists packages, each given as its name, its version and what it depends on."""
    monkeypatch.setattr("cudamatrix.fetch.condaforge.channel_url", (tmp_path / "channel").as_uri)

    def publish(*packages):
        records = {}
        for name, version, *depends in packages:
            record = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": depends}
            records[f"{name}-{version}-0.conda"] = record | {"subdir": "noarch"}
        (tmp_path / "channel/noarch").mkdir(parents=True, exist_ok=True)
        (tmp_path / "channel/noarch/repodata.json").write_text(json.dumps({"packages.conda": records}))

    publish(("cuda-toolkit", "13.2.0"))
    return publish


@pytest.fixture
def planned(tmp_path):
    (tmp_path / "matrix.toml").write_text(MATRIX)

    def planned(toolkit, build="a", platform="debian-12", fidelity="assembled"):
        return job_from_id(
            load(tmp_path / "matrix.toml"), f"{build}/{platform}/{toolkit}/-/none", None, fidelity
        )

    return planned


@pytest.fixture
def downloads(tmp_path):
    return DownloadCache(tmp_path / "cache", Progress())


@pytest.fixture
def resolve(planned, downloads, server, channel):
    def resolve(toolkit, refresh=False, **more):
        return Toolkits(DownloadCache(downloads.directory, Progress(), refresh)).resolved(
            planned(toolkit, **more)
        )

    return resolve


def release_14_1(server):
    server.publish("cuda-toolkit", "cuda_toolkit-14.1.0-py3-none-any.whl", wheel(METADATA))
    server.publish("cuda-toolkit", "cuda_toolkit-14.2.0rc1-py3-none-any.whl")
    server.publish("nvidia-cuda-crt", "nvidia_cuda_crt-14.1.7-py3-none-any.whl", header_wheel(18))
    server.publish("nvidia-cuda-nvcc", "nvidia_cuda_nvcc-14.1.7-py3-none-any.whl", yanked=True)
    server.publish("nvidia-cuda-nvcc", "nvidia_cuda_nvcc-14.1.7.post1-py3-none-any.whl")


@pytest.mark.parametrize("name", ["wheel-latest", "wheel-14.1", "wheel-14.1.0"])
def test_a_newer_release_is_read_from_its_wheels(resolve, server, downloads, name):
    release_14_1(server)
    job = resolve(name)
    assert (job.cell.toolkit, job.toolkit.release, tables.newest_gcc(job.toolkit)) == (name, "14.1.0", 18)
    made = install(downloads, job.toolkit)
    assert made.root.endswith("/nvidia/cu14")
    pins = ["nvidia-cuda-crt==14.1.7", "nvidia-cuda-nvcc==14.1.7.post1"]
    assert made.python_layers[0].step.files.args[1] == pins


def test_the_answer_is_pinned_until_a_refresh(resolve, server):
    assert resolve("wheel-latest").toolkit.release == "13.2.0"
    release_14_1(server)
    server.seen.clear()
    assert resolve("wheel-latest").toolkit.release == "13.2.0"
    assert not server.seen
    assert resolve("wheel-latest", refresh=True).toolkit.release == "14.1.0"


def test_an_installer_has_the_newest_of_either_index_and_conda_its_own(resolve, server):
    release_14_1(server)
    found = {
        kind: resolve(f"{kind}-latest").toolkit.release for kind in ("package", "runfile", "conda", "distro")
    }
    assert found == {"package": "14.1.0", "runfile": "14.1.0", "conda": "13.2.0", "distro": "11.8.0"}


def test_conda_s_metapackages_give_the_versions_of_a_release_that_has_no_wheels(resolve, channel):
    channel(
        ("cuda-toolkit", "14.0.1", "cuda-compiler 14.0.1.*", "__linux"),
        ("cuda-compiler", "14.0.1", "cuda-nvcc 14.0.55.*"),
        ("cuda-compiler", "14.0.0", "cuda-nvcc 14.0.20.*"),
        ("cuda-crt-dev_linux-64", "13.2.51"),
    )
    for name in ("conda-latest", "package-latest"):
        release = tables.release_of(resolve(name).toolkit)
        assert (release.name, components.version(tables.components()["nvcc"], release)) == (
            "14.0.1",
            "14.0.55",
        )


def test_only_a_release_s_own_limit_skips_a_compiler(resolve, planned):
    for name in ("conda-13.5", "conda-14.0", "conda-latest"):
        assert not planned(name, build="gcc16").cell.skip
    assert (
        "13.2 cannot be installed with a GCC newer than 15"
        in resolve("conda-latest", build="gcc16").cell.skip
    )


def test_two_toolkits_that_turn_out_to_be_one_are_a_skip(resolve):
    assert "would share the directory '/usr/local/cuda-13.2'" in resolve("both").cell.skip


@pytest.mark.parametrize(("fault", "said"), [(503, "answered 503"), (404, "cuda-toolkit")])
def test_an_index_that_fails_is_an_error_and_never_the_other_s_older_release(resolve, server, fault, said):
    server.faults[PAGE] = [fault] * 20
    with pytest.raises(InfrastructureError, match=said) as raised:
        resolve("package-latest")
    assert server.url in str(raised.value)
    server.faults.clear()
    assert resolve("package-latest").toolkit.release == "13.2.0"


def test_an_empty_channel_is_an_error(resolve, channel):
    channel()
    with pytest.raises(InfrastructureError, match=r"conda-forge \(file:.*\) lists no release"):
        resolve("package-latest")


def test_a_release_that_no_source_has_is_an_error_without_a_version(resolve, planned):
    with pytest.raises(InfrastructureError, match=r"(?s)no CUDA 14\.3 in the package index.*are 13\.2\.0"):
        resolve("wheel-14.3")
    assert outcome.bare(planned("wheel-latest"), None, "x86_64", "error").resolved.toolkit is None


@pytest.mark.parametrize("name", ["package-12.7", "wheel-11.8.1", "conda-99.0", "package-14", "hpc-sdk-14.0"])
def test_what_cannot_be_a_newer_release_is_a_mistake(planned, name):
    with pytest.raises(InputError, match="unknown toolkit"):
        planned(name)


def test_a_sweep_leads_up_to_the_cell_s_own_release(resolve, server):
    release_14_1(server)
    swept = [job.toolkit for job in variants.releases(resolve("package-latest"))]
    assert [each.series for each in swept[-5:]][::4] == [list(tables.series())[-4], "14.1"]
    assert not any(each.read or each.wanted for each in swept[:-1])


@pytest.mark.parametrize("platform", ["debian-12", "rocky-9"])
def test_a_vendor_package_is_the_newest_in_the_platform_s_repository(resolve, server, downloads, platform):
    debs = rpms = ""
    for name, version, needed, its_version in (
        ("cuda-toolkit-14-1", "14.1.2", "cuda-compiler-14-1", "14.1.2"),
        ("cuda-toolkit-13-2", "13.2.0", "cuda-compiler-13-2", "13.2.0"),
        ("cuda-compiler-14-1", "14.1.2", "cuda-nvcc-14-1", "14.1.7"),
    ):
        debs += f"Package: {name}\nVersion: {version}-1\nDepends: make,\n {needed} (>= {its_version})\n\n"
        requires = f'<rpm:requires><rpm:entry name="{needed}" flags="GE" ver="{its_version}"/></rpm:requires>'
        rpms += f'<package><name>{name}</name><version ver="{version}"/><format>{requires}</format></package>'
    primary = f'<metadata xmlns="common" xmlns:rpm="rpm">{rpms}</metadata>'
    listing = '<repomd xmlns="repo"><data type="primary"><location href="repodata/p.gz"/></data></repomd>'
    server.add("/repos/debian12/x86_64/Packages.gz", gzip.compress(debs.encode()))
    server.add("/repos/rhel9/x86_64/repodata/repomd.xml", listing.encode())
    server.add("/repos/rhel9/x86_64/repodata/p.gz", gzip.compress(primary.encode()))

    toolkit = resolve("package-latest", platform=platform, fidelity="vendor").toolkit
    step = install(downloads, toolkit, platform=platform, fidelity="vendor").volumes[0].step
    assert toolkit.release == "14.1.2" and "cuda-nvcc-14-1=14.1.7" in step.arguments


def test_a_damaged_repository_is_named(resolve, server):
    server.add("/repos/debian12/x86_64/Packages.gz", b"<html>Sign in</html>")
    with pytest.raises(InfrastructureError, match=r"repos/debian12/x86_64\) is damaged"):
        resolve("package-latest", fidelity="vendor")


def test_a_newer_runfile_is_found_in_nvidia_s_list_and_checked_against_it(resolve, server, downloads):
    release_14_1(server)
    md5 = hashlib.md5(b"installer").hexdigest()
    listing = f"{'0' * 32} cuda_14.1.0_700.1_linux_sbsa.run\r\n{md5} cuda_14.1.0_700.1_linux.run\r\n"
    server.add("/14.1.0/docs/sidebar/md5sum.txt", listing.encode())
    server.add("/14.1.0/local_installers/cuda_14.1.0_700.1_linux.run", b"installer")
    made = install(downloads, resolve("runfile-latest", fidelity="vendor").toolkit, fidelity="vendor")
    (entry,) = made.volumes[0].step.files()
    assert entry.content.read_bytes() == b"installer" and "MD5" in made.notes[0]

    server.add("/14.1.0/local_installers/cuda_14.1.0_700.1_linux.run", b"another")
    entry.content.unlink()
    with pytest.raises(InfrastructureError, match="does not have the MD5"):
        made.volumes[0].step.files()


@pytest.mark.parametrize("kind", ["wheel", "runfile"])
def test_cudnn_is_not_silently_left_out_of_a_new_major_version(resolve, server, downloads, kind):
    release_14_1(server)
    with pytest.raises(InfrastructureError, match=r"has no cudnn for CUDA 14\.1\.0"):
        install(downloads, resolve(f"{kind}-latest").toolkit, ["cudnn"])


def test_the_catalogue_has_cudnn_and_nccl_for_each_of_its_own_releases():
    majors = {name.partition(".")[0] for name in tables.releases()}
    assert all(majors <= row.pins.keys() for row in tables.components().values() if row.separate)


def test_a_sweep_has_the_series_that_only_the_source_knows(resolve, server):
    release_14_1(server)
    for version in ("13.9.0", "14.0.0", "14.0.2"):
        server.publish("cuda-toolkit", f"cuda_toolkit-{version}-py3-none-any.whl")
    swept = [job.toolkit for job in variants.releases(resolve("wheel-latest"))]
    assert [(each.name, each.release, each.wanted) for each in swept[-3:]] == [
        ("wheel-13.9.0", "13.9.0", "13.9.0"),
        ("wheel-14.0.2", "14.0.2", "14.0.2"),
        ("wheel-latest", "14.1.0", None),
    ]


def test_a_sweep_ends_with_an_update_that_is_newer_than_the_catalogue(resolve, channel):
    update = f"{list(tables.series())[-1]}.99"
    channel(("cuda-toolkit", update), ("cuda-crt-dev_linux-64", "13.2.51"))
    job = resolve("package-latest")
    vendor = replace(job, fidelity="vendor")  # which tries every series of the catalogue
    assert variants.releases(vendor)[-1].toolkit.release == update
