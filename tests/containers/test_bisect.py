"""`bisect`, with real builds."""

from commands.repositories import commit, git
from containers.project import LINK

ON = "debian-12/runfile-12.8/-/none"


def test_finds_the_commit_that_broke_a_cell_and_steps_over_another_failure(new_project):
    project = new_project({"a": "sh build.sh"}, {".gitignore": ".cudamatrix\n"})
    scripts = [LINK, LINK + " -DA", "cc -c absent.c", LINK + " -DB", "cc main.c", "cc main.c -DC"]
    made = [commit(project.directory, f"Step {n}", {"build.sh": text}) for n, text in enumerate(scripts)]
    assert project.run().code == 1

    answer = project.call("bisect", f"a/{ON}", "--good", made[0], "--json").json
    assert (answer["commit"], answer["subject"], answer["change"]["kind"]) == (made[4], "Step 4", "broken")
    verdicts = {step["commit"]: step["verdict"] for step in answer["steps"]}
    assert verdicts.get(made[2], "skip") == "skip"
    assert "cuda_runtime.h" in (project.directory / answer["log"]).read_text()
    assert not git(project.directory, "status", "--porcelain")

    ran = project.call("bisect", f"a/{ON}", "--good", made[1], "--bad", made[3])
    assert ran.code == 2 and "is not bad" in ran.stderr


def test_follows_from_to_the_source_of_the_artifacts(new_project):
    builds = {
        "make": {"run": [LINK], "artifacts": ["a.out", "state"]},
        "use": {"from": {"build": "make"}, "run": ["grep -q good state"]},
    }
    project = new_project(builds)
    states = ["good", "good again", "bad", "bad again"]
    made = [commit(project.directory, state, {"state": state}) for state in states]
    ran = project.call("bisect", f"use/{ON}", "--good", made[0])
    assert ran.code == 0 and f"The first bad commit is {made[2][:12]} bad\n" in ran.stdout, ran.stderr
