"""PyTorch's own index, as a stand-in on loopback with its layout and with wheels of a few bytes."""

import threading

import pytest

from fetch.loopback import Server, installable

pytestmark = pytest.mark.slow
NIGHTLY = "2.99.0.dev20261230+cu128"


@pytest.fixture
def mirror():
    """Unlike `server`, it leaves pip's own index alone."""
    with Server() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for channel, version in (("cu126", "2.99.0+cu126"), ("nightly/cu128", NIGHTLY)):
            needs = ("triton==3.9.0+git1", "nvidia-cublas-cu12==12.0")
            tag = "cp311-cp311-manylinux_2_28_x86_64"
            server.publish_own(channel, *installable("torch", version, *needs, tag=tag))
            server.publish_own(channel, *installable("triton", "3.9.0+git1"))
            server.publish_own(channel, *installable("nvidia_cublas_cu12", "12.0"))
        yield server
        server.shutdown()


def test_a_build_and_a_nightly_come_with_what_only_that_index_has(new_project, mirror):
    show = "python -c 'import torch, triton, nvidia_cublas_cu12; print(\"has\", torch.__version__)'"
    values = ["2.99.0+cu126", "nightly", "2.14.0.dev20260724"]
    project = new_project({"a": {"run": [show]}}, axes={"torch": values})
    project.env["CUDAMATRIX_PYTORCH_MIRROR"] = f"{mirror.url}/whl"
    ran = project.run()
    cells = {cell["axes"]["torch"]: cell for cell in ran.cells}
    for written, version in (("2.99.0+cu126", "2.99.0+cu126"), ("nightly", NIGHTLY)):
        assert (cells[written]["outcome"], cells[written]["resolved"]["torch"]) == ("pass", version), (
            ran.stdout
        )
        assert f"has {version}" in ran.log(id=cells[written]["id"])
    gone = cells["2.14.0.dev20260724"]
    assert gone["outcome"] == "error" and "does not have the nightly" in gone["reason"]
