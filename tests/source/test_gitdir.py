"""git gives the same answers in a cell's copy as in the user's directory."""

import os
import shutil
import subprocess

import pytest

from cudamatrix.model.errors import InfrastructureError
from cudamatrix.source import dates, packs
from source.sources import commit, git, stored, take, unpacked, write

QUESTIONS = (
    "diff-index --quiet HEAD",  # first, since others refresh the index
    "diff-files --name-status",
    "describe --tags --dirty",
    "describe",
    "describe --always --long",
    "rev-parse HEAD",
    "rev-parse --short HEAD",
    "rev-parse --is-shallow-repository",
    "branch --show-current",
    "rev-list --count HEAD",
    "log -1 --format=fuller",
    "log -1 --format=%H -- sub",
    "show --no-patch --format=%ci",
    "tag",
    "ls-files --stage -v",
    "status --porcelain",
    "diff",
    "diff --cached --no-renames",
    "archive HEAD",
    "submodule status --recursive",
)


def answers(directory, questions=QUESTIONS):
    found = {}
    for question in questions:
        done = subprocess.run(["git", *question.split()], cwd=directory, capture_output=True)
        found[question] = done.returncode, done.stdout
    return found


def assert_same(tmp_path, source="project", questions=QUESTIONS, **keys):
    cell = unpacked(take(tmp_path, source, **keys), tmp_path)
    subprocess.run(["git", "update-index", "-q", "--refresh"], cwd=tmp_path / source, capture_output=True)
    assert answers(cell, questions) == answers(tmp_path / source, questions)
    return cell


def objects_in(directory):
    return git(directory, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()


@pytest.fixture
def project(tmp_path):
    """One commit after v1.0."""
    project = write(
        tmp_path / "project", "main.cu", "sub/a", "sub/deep/b", os.fsdecode(b"odd \xff\n"), old="old"
    )
    (project / "link").symlink_to("main.cu")
    (project / "sub/a").chmod(0o755)
    commit(project)
    git(project, "tag", "-a", "-m", "First", "v1.0")
    (project / "old").unlink()
    commit(project)
    return project


@pytest.fixture
def library(tmp_path, project):
    """A submodule, one commit after v7.0."""
    commit(write(tmp_path / "library", "lib.h"))
    git(tmp_path / "library", "tag", "-a", "-m", "Seventh", "v7.0")
    commit(write(tmp_path / "library", **{"lib.h": "later"}))
    git(project, "submodule", "add", "-q", "../library", "third/my lib")
    commit(project)
    return project / "third/my lib"


@pytest.mark.parametrize(
    "script",
    [
        "true",
        "touch main.cu",
        "echo edit > main.cu",
        "printf TEXT > main.cu",
        "echo edit > main.cu; git commit -qam Edit",
        "echo staged > main.cu; git add main.cu",
        "echo staged > main.cu; git add main.cu; echo more >> main.cu",
        "echo new > kernel.h",
        "echo new > kernel.h; git add kernel.h",
        "echo new > kernel.h; git add -N kernel.h",
        "rm main.cu; chmod -x sub/a",
        "git rm -q --cached main.cu; git mv sub moved",
        "git update-index --assume-unchanged main.cu; git update-index --skip-worktree sub/a; echo x > main.cu",
        "git mv main.cu renamed.cu; echo edit >> renamed.cu; git commit -qam Rename",
        "git checkout -q --detach",
        "git checkout -qb feature/x; git tag light; git tag -a -m Nested nested v1.0; git gc -q",
        "git checkout -qb other; git commit -q --allow-empty -m Other; git tag v2; git checkout -q main",
        "git checkout -q --orphan unborn",
        "rm -rf .git; git init -q",
        "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm One",
        "git config core.abbrev 12; git config core.fileMode false; chmod +x main.cu",
        "git config core.autocrlf true; printf 'a\\r\\n' > crlf; git add crlf; git commit -qm CRLF",
        "git update-index --split-index",
        "git sparse-checkout set --sparse-index other",
        "git checkout -qb other; echo 1 > main.cu; git commit -qam 1; git checkout -q main;"
        " echo 2 > main.cu; git commit -qam 2; ! git merge -q other",
    ],
)
def test_each_state_of_a_repository(tmp_path, project, script):
    take(tmp_path)  # so that a stale cache would show
    git(project, "config", "user.name", "Test")
    git(project, "config", "user.email", "test@localhost")
    identity = {f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    subprocess.run(["sh", "-ec", script], cwd=project, env=os.environ | identity, check=True)
    assert_same(tmp_path)


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none", "--filter=tree:0", "--shared"])
def test_each_kind_of_clone(tmp_path, project, option):
    git(project, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", option, "project" if option == "--shared" else project.as_uri(), "clone")
    # A treeless clone would have to fetch for these.
    unanswered = ("log", "show") if "tree" in option else ()
    assert_same(tmp_path, "clone", [each for each in QUESTIONS if not each.startswith(unanswered)])


def test_a_sparse_partial_clone_that_is_widened(tmp_path, project):
    commit(write(project, **{"sub/a": "not fetched"}))
    git(project, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--filter=blob:none", "--sparse", project.as_uri(), "clone")
    assert_same(tmp_path, "clone", ["describe --dirty", "status --porcelain", "ls-files -v"])
    git(tmp_path / "clone", "sparse-checkout", "add", "sub")
    assert_same(tmp_path, "clone")


def test_a_linked_worktree(tmp_path, project):
    git(project, "worktree", "add", "-q", "../linked", "v1.0")
    assert_same(tmp_path, "linked")


@pytest.mark.integration
def test_a_submodule(tmp_path, project, library):
    cell = assert_same(tmp_path)
    git(cell, "submodule", "update", "--init", "--recursive")  # as many a setup.py does
    assert git(cell / "third/my lib", "describe", "--dirty") == git(library, "describe")
    assert_same(tmp_path, "project/third/my lib")
    write(library, **{"lib.h": "edited"})
    assert git(assert_same(tmp_path), "describe", "--dirty").endswith("-dirty")


@pytest.mark.integration
def test_a_submodule_at_another_commit_can_be_updated(tmp_path, project, library):
    git(library, "checkout", "-q", "v7.0")
    cell = assert_same(tmp_path)
    git(cell, "submodule", "update")
    assert (cell / "third/my lib/lib.h").read_text() == "later"


@pytest.mark.integration
def test_a_submodule_without_a_repository(tmp_path, project, library):
    git(project, "submodule", "deinit", "-q", "--all")
    assert_same(tmp_path)
    write(library, "copied.h")
    assert os.listdir(assert_same(tmp_path) / "third/my lib") == ["copied.h"]


@pytest.mark.integration
def test_a_subdirectory_with_a_submodule(tmp_path, project, library):
    cell = unpacked(take(tmp_path, "project/third"), tmp_path)
    git(cell, "submodule", "update", "--init")
    assert git(cell, "status", "--porcelain") == ""
    assert git(cell / "my lib", "describe") == git(library, "describe")


def test_an_untracked_clone_is_no_submodule(tmp_path, project):
    git(project, "clone", "-q", ".", "cloned")
    assert git(assert_same(tmp_path) / "cloned", "describe") == git(project, "describe")


def test_a_subdirectory(tmp_path, project):
    questions = ["diff-index --quiet HEAD", "describe --dirty", "rev-parse HEAD", "ls-files", "status -s"]
    questions += ["log --format=%H -- .", "show --no-patch"]
    cell = assert_same(tmp_path, "project/sub", questions)
    git(cell, "archive", "-o", "all.tar", "HEAD")
    assert subprocess.check_output(["tar", "tf", cell / "all.tar"]).split() == [b"a", b"deep/", b"deep/b"]
    write(project, "sub/new", **{"sub/a": "edited"})
    assert_same(tmp_path, "project/sub", questions)


def test_a_project_that_moved_into_a_subdirectory(tmp_path):
    project = write(tmp_path / "project", "a")
    commit(project)
    (project / "sub").mkdir()
    git(project, "mv", "a", "sub")
    commit(project)
    assert_same(tmp_path, "project/sub", ["describe --always --dirty", "ls-tree HEAD", "show --no-patch"])


def test_which_directories_get_a_repository(tmp_path, project):
    write(project, "new/a", "fetched/a", **{".gitignore": "fetched"})
    write(tmp_path / "plain", "a")
    sources = ("project", "project/new", "project/fetched", "plain")
    assert [".git" in take(tmp_path, source).manifest() for source in sources] == [True, True, False, False]
    assert_same(tmp_path, "project/new", ["describe --dirty", "status -s --untracked-files ."])


def test_what_is_outside_files_is_neither_sent_nor_missed(tmp_path, project):
    commit(write(project, secret="secret"))
    write(project, **{"main.cu": "staged"})
    git(project, "add", "main.cu")
    cell = unpacked(take(tmp_path, files=["sub/deep"]), tmp_path)
    git(cell, "diff-index", "--quiet", "HEAD")
    assert git(cell, "describe", "--dirty") == git(project, "describe")
    assert git(cell, "show", "--no-patch") == git(project, "show", "--no-patch")
    assert git(cell, "ls-files") == git(cell, "ls-tree", "-r", "--name-only", "HEAD") == "sub/deep/b"
    assert set(git(project, "rev-parse", "HEAD:secret", ":main.cu").split()).isdisjoint(objects_in(cell))


def test_our_own_files_change_no_key_and_leave_it_clean(tmp_path, project):
    def taken():
        return take(tmp_path, ".", matrix="project/matrix.toml", leave_out=[project / "out"])

    commit(write(project, "matrix.toml", "out/results.json"))
    first = taken()
    write(project, **{"matrix.toml": "edited", "out/results.json": "next"})
    git(project, "add", "matrix.toml")
    assert taken().cache_key == first.cache_key
    cell = unpacked(first, tmp_path)
    git(cell, "diff-index", "--quiet", "HEAD")
    assert git(cell, "status", "--porcelain") == git(cell, "ls-files", "--deleted") == ""
    assert (cell / "matrix.toml").stat().st_mtime == dates.HISTORY
    assert not (cell / "out").exists()
    commit(project)
    assert (taken().files_key, taken().digest) == (first.files_key, first.digest)


def test_nothing_private_is_sent(tmp_path, project):
    git(project, "remote", "add", "origin", "https://me:secret@localhost/project")
    git(project, "checkout", "-qb", "private")
    private = commit(write(project, draft="draft"))
    git(project, "tag", "blob", "HEAD:draft")
    git(project, "checkout", "-q", "main")
    write(project, ".git/hooks/secret", **{"main.cu": "stashed"})
    git(project, "stash", "-q")
    cell = unpacked(take(tmp_path), tmp_path)
    hidden = git(project, "rev-parse", private, "blob", "stash", "stash:main.cu", "v1.0:old").split()
    assert set(hidden).isdisjoint(objects_in(cell))
    assert "secret" not in git(cell, "config", "--local", "--list")
    assert not (cell / ".git/hooks").exists()


def test_what_the_user_ignores_elsewhere_is_ignored_in_the_cell(tmp_path, project):
    write(project, **{".git/info/exclude": "*.log"})
    assert git(write(unpacked(take(tmp_path), tmp_path), "build.log"), "status", "--porcelain") == ""


def test_the_users_repository_is_only_read(tmp_path, project):
    def state():
        return {path: path.read_bytes() for path in (project / ".git").rglob("*") if path.is_file()}

    os.utime(project / "main.cu", (0, 0))
    before = state()
    take(tmp_path)
    take(tmp_path, "project/sub")
    assert state() == before


def test_history_changes_the_cache_key_alone(tmp_path, project):
    taken = [take(tmp_path)]
    for change in (["commit", "--allow-empty", "-qm", "Empty"], ["tag", "v2"], ["checkout", "-qb", "other"]):
        git(project, *change)
        taken.append(take(tmp_path))
    assert len({each.cache_key for each in taken}) == 4
    assert len({(each.files_key, each.digest) for each in taken}) == 1
    assert list(taken[0].entries([".git/HEAD"]))[-1].mtime == dates.HISTORY


def test_a_fresh_copy_with_a_fresh_cache_has_the_same_keys(tmp_path, project):
    write(project, "untracked", **{"main.cu": "edited"})
    first = take(tmp_path)
    shutil.copytree(project, tmp_path / "other/project", symlinks=True, copy_function=shutil.copy)
    git(tmp_path / "other/project", "gc", "-q")
    second = take(tmp_path / "other")
    assert (second.cache_key, second.manifest()) == (first.cache_key, first.manifest())


def test_an_edit_and_a_commit_change_few_members(tmp_path, project, monkeypatch):
    def changed():
        manifests.append(take(tmp_path).manifest())
        return {name for name, _ in manifests[-1].items() - manifests[-2].items()}

    monkeypatch.setattr(packs, "_OBJECTS_IN_A_PACK", 16)
    commit(write(project, **{f"many/{number}": str(number) for number in range(400)}))
    manifests = [take(tmp_path).manifest()]
    assert sum(name.endswith(".pack") for name in manifests[0]) > 20
    write(project, **{"many/7": "edited"})
    assert changed() == {"many/7", ".git/index"}
    commit(project)
    assert sum(name.endswith(".pack") for name in changed()) <= 9
    assert_same(tmp_path)


def test_a_damaged_pack_is_never_sent_and_is_made_again(tmp_path, project):
    taken = take(tmp_path)
    stored(taken, next(name for name in taken.manifest() if name.endswith(".pack"))).write_text("torn")
    with pytest.raises(InfrastructureError, match="damaged"):
        list(take(tmp_path).entries())
    assert_same(tmp_path)
