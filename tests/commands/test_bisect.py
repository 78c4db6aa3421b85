"""The search, over real repositories. A commit's file `state` says what its cell gives."""

from types import SimpleNamespace

import pytest

from commands.repositories import commit, git
from cudamatrix.commands.bisect import search as bisect
from cudamatrix.commands.bisect.history import History, Repository, repository_of
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.errors import InfrastructureError, InputError
from cudamatrix.model.progress import Progress
from cudamatrix.plan.jobs import job_from_id
from cudamatrix.plan.load import load
from cudamatrix.runner.resolve import Resolver
from cudamatrix.source.snapshot import snapshot
from report.runs import cell, command, found_in
from runner.jobs import CAPACITY

CELL = "mylib/debian-12/runfile-12.8/-/none"
MATRIX = '[matrix]\ntoolkit = ["runfile-12.8"]\n[build.mylib]\nrun = ["true"]\n'
RESULTS = {
    "p": cell(found=found_in("runfile-12.8")),
    "m": cell(found=found_in("conda-12.8")),
    "u": cell(warnings=["cuda-not-used"]),
    "f": cell(outcome="fail"),
    "o": cell(outcome="fail", stage="compile", cause="unknown"),
    "e": cell(outcome="error", reason="the engine went away"),
}


@pytest.fixture
def project(tmp_path):
    return tmp_path / "project"


def commits(project, states):
    return [commit(project, f"Commit {number}", {"state": state}) for number, state in enumerate(states)]


def search(project, good, bad="HEAD", repository=None):
    history = History(repository or repository_of(".", project), project.parent / "clone")

    def build(commit):
        return RESULTS[git(history.directory, "show", f"{commit}:state")]

    return bisect.search(history, good, bad, build, Progress())


@pytest.mark.parametrize(
    ("states", "suspects", "kind"),
    [
        ("pf", [1], "broken"),
        ("pppfff", [3], "broken"),
        ("ppmm", [2], "moved"),
        ("ppuu", [2], "cuda-not-used"),
        ("pmmf", [3], "broken"),  # a moved file is not what broke it
        ("poepf", [4], "broken"),
        ("ppoeff", [4, 3, 2], "broken"),
        ("pfm", [2, 1], "moved"),
    ],
)
def test_finds_the_first_bad_commit(project, states, suspects, kind):
    made = commits(project, states)
    answer = search(project, made[0])
    assert [step.commit for step in answer.suspects] == [made[number] for number in suspects]
    assert answer.change.kind == kind

    text, record = bisect.as_text(answer, project), bisect.as_json(answer, project)
    assert f"{made[suspects[0]][:12]} Commit {suspects[0]}" in text and record["change"]["kind"] == kind
    assert ("is one of these" in text) == (record["commit"] is None) == (len(suspects) > 1)


def test_the_users_repository_and_own_bisect_are_untouched(project):
    made = commits(project, "ppff")
    git(project, "bisect", "start", made[3], made[0])
    (project / "state").write_text("uncommitted")
    before = {path: path.read_bytes() for path in project.rglob("*") if path.is_file()}
    assert search(project, "main~3", "main").suspects[0].commit == made[2]
    assert {path: path.read_bytes() for path in project.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("fork", ["p", "f"])
def test_good_may_be_on_another_branch(project, fork):
    made = commits(project, f"{fork}pf")
    git(project, "checkout", "-b", "release", made[0])
    commit(project, "Release", {"state": "p"})
    if fork == "p":
        assert search(project, "release", "main").suspects[0].commit == made[2]
    else:
        with pytest.raises(InputError, match="already bad"):
            search(project, "release", "main")


def test_a_remotes_branches_are_found_by_name(project):
    made = commits(project, "ppf")
    git(project, "branch", "old", made[0])
    assert search(project, "old", repository=Repository(project.as_uri(), None)).suspects[0].commit == made[2]


@pytest.mark.parametrize(
    ("states", "good", "bad", "error", "message"),
    [
        ("ff", "HEAD~", "HEAD", InputError, "is not good.*failed at link"),
        ("pp", "HEAD~", "HEAD", InputError, "is not bad"),
        ("pe", "HEAD~", "HEAD", InfrastructureError, "at HEAD: the engine went away"),
        ("fp", "HEAD", "HEAD~", InputError, "newer than"),
        ("p", "main", "HEAD", InputError, "the same commit"),
        ("p", "v9", "HEAD", InputError, "--good: .* has no branch, tag or commit 'v9'"),
    ],
)
def test_refuses_ends_that_are_not_good_and_bad(project, states, good, bad, error, message):
    commits(project, states)
    with pytest.raises(error, match=message):
        search(project, good, bad)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('source = { sdist = "a==1" }', "is an sdist"),
        ('from = { wheel = "a==1" }', "published wheel"),
        ("", "in no git repository"),
        ('source = "shallow"', "shallow clone"),
    ],
)
def test_refuses_a_source_without_history_before_it_needs_an_engine(tmp_path, project, keys, message):
    if "shallow" in keys:
        commits(project, "pf")
        git(tmp_path, "clone", "--depth=1", project.as_uri(), "shallow")
    (tmp_path / "matrix.toml").write_text(MATRIX + keys)
    with pytest.raises(InputError, match=message):
        command("bisect", CELL, "--good", "HEAD~", "-f", tmp_path / "matrix.toml")


@pytest.mark.integration
def test_each_commit_is_the_source_that_run_would_take(tmp_path, project):
    """Below the top of a repository, narrowed by `files`, and broken by a submodule."""
    library = tmp_path / "library"
    states = commits(library, "pf")
    start = commit(project, "Start", {"sub/kept.c": "", "sub/left-out.txt": "", "outside.c": ""})
    git(project, "submodule", "add", "../library", "sub/library")
    git(project / "sub/library", "checkout", states[0])
    commit(project, "Add the library", {"sub/matrix.toml": MATRIX + 'files = ["*.c", "state", "*.toml"]'})
    git(project / "sub/library", "checkout", states[1])
    broken = commit(project, "Update the library", {})
    commit(project, "Later", {"sub/later.c": ""})
    library.rename(tmp_path / "gone")  # the user's own copy must do

    matrix, downloads = load(project / "sub/matrix.toml"), DownloadCache(tmp_path / "cache", Progress())
    job, taken = job_from_id(matrix, CELL, None, "assembled"), []
    engine = SimpleNamespace(capacity=CAPACITY)
    context = SimpleNamespace(downloads=downloads, progress=Progress(), engine=engine, platforms=None)
    resolver = Resolver(context, matrix, tmp_path / "out", tmp_path)

    def run(jobs):
        taken.append(resolver.snapshot(jobs[0]))
        return [SimpleNamespace(result=RESULTS[(taken[-1].read("library/state") or b"p").decode()])]

    trials = SimpleNamespace(context=context, matrix=matrix, run=run)
    answer = bisect.bisect(trials, job, bisect.repository_behind(matrix, job), start, None)
    assert [step.commit for step in answer.suspects] == [broken]
    assert [name for name in taken[0].manifest() if not name.startswith(".git")] == ["kept.c"]
    assert taken[1].digest == snapshot(job.build, matrix, downloads, []).digest
