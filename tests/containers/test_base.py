"""`run --base`, with real builds."""

from commands.repositories import commit
from containers.project import LINK
from cudamatrix.results import store


def test_only_what_a_branch_broke_fails_and_the_two_share_compiles(new_project):
    builds = {"mine": "sh build.sh", "never-worked": "cc -c absent.c"}
    project = new_project(builds, {".gitignore": ".cudamatrix\n"})
    base = commit(project.directory, "Base", {"build.sh": LINK})
    commit(project.directory, "Harmless", {"README": "Words"})
    ran = project.run("--cover", "--base", base)
    assert ran.code == 0 and "1 cell broken on the base too" in ran.stdout, ran.stdout + ran.stderr
    mine = store.read(project.directory / ".cudamatrix").cells[0]
    assert mine.compiles.hits and not mine.compiles.misses

    commit(project.directory, "Harmful", {"build.sh": "cc main.c"})
    ran = project.run("--cover", "--base", base)
    assert ran.code == 1 and "1 regression" in ran.stdout, ran.stdout + ran.stderr
