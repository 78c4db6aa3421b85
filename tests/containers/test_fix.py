"""`fix`, with real builds."""

import subprocess

from commands.repositories import commit, git

MAKEFILE = "CUDA ?= /usr/local/cuda\nall:\n\tcc main.c -I$(CUDA)/include -lcudart_static\n"
CELL = "a/debian-12/runfile-12.8/-"


def test_the_patch_repairs_a_cell_and_the_project_is_not_written(new_project):
    files = {"Makefile": MAKEFILE, ".gitignore": ".cudamatrix\n"}
    project = new_project({"a": "make"}, files, axes={"hints": ["none", "library-path"]})
    commit(project.directory, "First", {})

    answer = project.call("fix", "--json").json
    assert (answer["fixed"], answer["broken"], answer["still_failing"]) == ([f"{CELL}/none"], [], [])
    assert not git(project.directory, "status", "--porcelain")
    ran = project.call("fix")
    assert (ran.code, ran.stdout) == (0, answer["patch"])

    subprocess.run(["git", "apply"], input=ran.stdout, text=True, cwd=project.directory, check=True)
    assert project.run().code == 0
    ran = project.call("fix")
    assert (ran.code, ran.stdout) == (1, "")
