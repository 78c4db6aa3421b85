"""`--fidelity vendor` and `verify`, against stand-ins on loopback that are made of the real files.

The stand-ins are packed from assembled trees, so these tests prove the installing and the comparing, not that
the assembled layouts are NVIDIA's. The nightly `verify` does that.
"""

import hashlib
import shutil
import uuid
from pathlib import Path

import pytest

from containers.project import LINK, engine, owned

pytestmark = pytest.mark.slow
RUNFILE = "/12.8.1/local_installers/cuda_12.8.1_570.124.06_linux.run"
REPOSITORY = "/repos/debian12/x86_64"
LEAN = {"without": ["nvrtc"]}  # a third of the bytes


@pytest.fixture(scope="module")
def made(new_project):
    build = {
        "source": "standin",
        "packages": ["gpg", "gpg-agent", "makeself"],
        "run": ["./make.sh"],
        "artifacts": ["out/*"],
    }
    toolkits = {kind: {"base": f"{kind}-12.8", **LEAN} for kind in ("package", "runfile")}
    project = new_project({"make": build}, toolkits=toolkits, toolkit=toolkits)
    shutil.copytree(Path(__file__).with_name("standin"), project.directory / "standin")
    ran = project.run()
    assert ran.code == 0, ran.stdout
    return {
        Path(name).name: (ran.out / name).read_bytes() for cell in ran.cells for name in cell["artifacts"]
    }


@pytest.fixture
def mirror(made, server, new_project, monkeypatch):
    """A project whose mirror has everything. Its key and its runfile differ, so nothing is installed already."""
    monkeypatch.undo()  # apt, pip and conda-forge stay real
    salt = f"\n# {uuid.uuid4().hex}\n".encode()
    for name, content in made.items():
        server.add(f"{REPOSITORY}/{name}", content)
        server.add(f"{REPOSITORY}/./{name}", content)
    server.add(f"{REPOSITORY}/3bf863cc.pub", made["signer.pub"])
    # Inside the header's first comment, where neither its length in lines nor its checks change.
    runfile = made["cuda.run"].replace(
        b"# This script was generated using Make", b"#" + salt[3:35] + b"     ", 1
    )
    server.add(RUNFILE, runfile)
    toolkit = {
        "debs": {"base": "package-12.8", "key": "key.pub", **LEAN},
        "run": {"base": "runfile-12.8", "sha256": hashlib.sha256(runfile).hexdigest()},
    }
    files = {"key.pub": (made["signer.pub"] + salt).decode()}
    project = new_project(
        {"a": {"run": [LINK, "ldconfig -p | grep cudart"]}}, files, toolkits=toolkit, toolkit=toolkit
    )
    project.env["CUDAMATRIX_NVIDIA_MIRROR"] = server.url
    return project


def vendor(project, toolkit):
    return project.run("--fidelity", "vendor", "--toolkit", toolkit)


def assert_error(project, toolkit, *said):
    before = {volume.name for volume in engine().volumes.list(filters={"label": "cudamatrix=seal"})}
    ran = vendor(project, toolkit)
    cell = ran.cell()
    assert (ran.code, cell["outcome"], cell["fidelity"], cell["found"]) == (3, "error", "vendor", {})
    assert all(text in cell["reason"] for text in said), cell["reason"]
    assert owned(project.env["CUDAMATRIX_CACHE"]) == []
    sealed = [
        each
        for each in engine().volumes.list(filters={"label": "cudamatrix=seal"})
        if each.name not in before
    ]
    assert not [each for each in sealed if "CUDA" in each.attrs["Labels"]["cudamatrix.title"]]


def test_the_repository_installs_every_component_that_it_has_and_verifies(mirror, server):
    ran = vendor(mirror, "debs")
    assert (ran.code, ran.cell()["fidelity"]) == (0, "vendor"), ran.stdout
    assert ran.cell()["found"]["libcudart_static.a"]["realpath"].startswith("/usr/local/cuda-12.8/targets/")
    fetched = {Path(path).name for path, _ in server.seen}
    assert {"cuda-nvcc-12-8.deb", "libcublas-dev-12-8.deb"} <= fetched and "later.deb" not in fetched
    verified = mirror.call("verify", "debs", "--json")
    assert (verified.code, verified.json["differences"]) == (0, [])
    assert verified.json["compared"] > 1000


def test_the_runfile_resumes_installs_and_differs_where_it_differs(mirror, server):
    server.faults[RUNFILE] = [None, "cut"]
    ran = vendor(mirror, "run")
    assert (ran.code, ran.cell()["fidelity"]) == (0, "vendor"), ran.stdout
    assert server.seen[-1][1]["Range"]
    assert ran.cell()["image"] == ran.results["run"]["images"]["debian-12"]  # so none holds the installer
    verified = mirror.call("verify", "run", "--json")
    differing = [each["path"] for each in verified.json["differences"]]
    assert verified.code == 1
    assert differing and all("nvrtc" in path for path in differing)  # which this stand-in lacks


def test_a_release_that_the_catalogue_lacks(mirror, server):
    (mirror.directory / "new.run").write_bytes(server.files[RUNFILE])
    mirror.tables["toolkit"]["run"] |= {"base": "runfile-14.1", "runfile": "new.run"}
    mirror.tables["build"]["a"]["files"] = ["main.c"]
    mirror.save()
    cell = mirror.run("--toolkit", "run").cell()
    assert (cell["outcome"], cell["fidelity"], cell["resolved"]["toolkit"]) == ("pass", "vendor", "14.1")
    assert cell["found"]["cuda_runtime.h"]["realpath"].startswith("/usr/local/cuda-14.1/")


def test_the_mirror_does_not_relax_nvidias_checksum_or_key(mirror):
    mirror.write({"a": LINK}, toolkits=["runfile-12.8", "package-12.8"])
    assert_error(mirror, "runfile-12.8", "wrong checksum", "228f6bca")
    assert_error(mirror, "package-12.8", "not the key EB693B30")


def test_a_runfile_that_is_missing_or_always_cut(mirror, server):
    server.faults[RUNFILE] = [404] * 2
    assert_error(mirror, "run", "404")
    server.files[RUNFILE] = server.files[RUNFILE][:1000]
    server.faults[RUNFILE] = ["cut"] * 50
    assert_error(mirror, "run", "cuda_12.8.1")


def test_an_installer_that_fails_is_explained(mirror, server):
    script = b"echo 'cuda-installer: error while loading shared libraries: libxml2.so.2'; exit 127"
    server.add(RUNFILE, script)
    mirror.tables["toolkit"]["run"]["sha256"] = hashlib.sha256(script).hexdigest()
    mirror.save()
    assert_error(mirror, "run", "status 127", "no longer provides")


def test_a_bad_signature(mirror, made):
    (mirror.directory / "key.pub").write_bytes(made["stranger.pub"])
    assert_error(mirror, "debs", "not signed by the expected key")


def test_a_package_that_was_tampered_with(mirror, server, made):
    for directory in (REPOSITORY, f"{REPOSITORY}/."):
        server.add(
            f"{directory}/cuda-cccl-12-8.deb", made["cuda-cccl-12-8.deb"].replace(b"stand-in", b"stand-by")
        )
    assert_error(mirror, "debs", "differs from the signed index")


def test_a_pair_that_nvidia_does_not_publish_is_a_skip(new_project):
    ran = new_project({"a": LINK}, toolkits=["package-11.8"], axes={"platform": ["ubuntu-24.04"]}).run(
        "--fidelity", "vendor"
    )
    assert (ran.code, ran.cell()["outcome"]) == (2, "skip")  # no selected cell could run
    assert "publishes no CUDA 11.8" in ran.cell()["reason"]
