import pytest

from cudamatrix.commands.repro.reported import own_root, variables


def test_the_reporters_toolkit_becomes_the_cells():
    env = {
        "PATH": "/home/a/bin:/usr/local/cuda-11.3/bin",
        "CUDA_HOME": "/usr/local/cuda-11.3:",
        "CUDA_VER": "11.6",
    }
    assert variables(env, None) == (
        {"PATH": "{root}/bin{sep}{PATH}", "CUDA_HOME": "{root}{sep}", "CUDA_VER": "11.6"},
        [],
    )
    assert variables({"LIBRARY_PATH": "/opt/my cuda/lib64"}, "/opt/my cuda")[0] == {
        "LIBRARY_PATH": "{root}/lib64"
    }


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(
            (name, "/usr/local/cuda/lib64/x.so")
            for name in ("LD_PRELOAD", "LD_AUDIT", "BASH_ENV", "CC", "PYTHONPATH")
        ),
        *(
            ("CUDA_HOME", value)
            for value in ("$(id)", "/cuda`id`", "/bin/sh /cuda", "/cuda\nid", "/cuda/../bin", "/cuda|id")
        ),
        ("CUDACXX", "/usr/local/cuda/bin/ptxas"),
        ("NVCC_APPEND_FLAGS", "--run"),
        ("CUDAARCHS", "75;id"),
        ("PATH", "/src:/tmp"),
    ],
)
def test_nothing_else_gets_through(name, value):
    assert variables({name: value}, None) == ({}, [name])


def test_a_root_must_be_a_directory_of_its_own():
    roots = [
        "/opt/cuda",
        "/opt/my cuda",
        "/usr",
        "/usr/local/cuda-12.1",
        "/etc/cuda",
        "/opt/../bin",
        "/opt/a;b",
        "C:/cuda",
    ]
    assert [root for root in roots if own_root(root)] == ["/opt/cuda", "/opt/my cuda"]
