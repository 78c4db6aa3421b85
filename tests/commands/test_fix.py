"""The search of `fix`, with real snapshots, edits and git, and cells that are a function of the Makefile."""

import subprocess
import tarfile

import pytest

from commands.machine import PASS, PASS_WITHOUT_CUDA, Machine, fail
from commands.repositories import commit
from cudamatrix.commands import run
from cudamatrix.commands.fix.answer import as_json, as_text, fix
from cudamatrix.fetch.cache import DownloadCache
from cudamatrix.model.errors import InfrastructureError
from cudamatrix.model.progress import Progress
from cudamatrix.plan.load import load
from cudamatrix.plan.selection import Selection
from cudamatrix.source.snapshot import snapshot

MAKEFILE = "all:\n\tnvcc -arch=sm_52 k.cu -L$(CUDA)/lib64\n"
TOOLKITS = '["package-12.8", "conda-12.8", "wheel-13.0"]'
GREEN, CONDA, WHEEL = (f"a/debian-12/{name}/-/none" for name in ("package-12.8", "conda-12.8", "wheel-13.0"))


class Project(Machine):
    """`behave` takes a cell's kind of install and the Makefile that the cell has."""

    def __init__(self, directory, behave, build="", makefile="Makefile", matrix=""):
        super().__init__(lambda job, env: behave(job.toolkit.kind, self.makefile(job)))
        self.directory = directory / "project"
        self.downloads = DownloadCache(directory / "cache", Progress())
        (self.directory / makefile).parent.mkdir(parents=True, exist_ok=True)
        (self.directory / makefile).write_text(MAKEFILE)
        text = f'[matrix]\ntoolkit = {TOOLKITS}\n{matrix}\n[build.a]\nrun = ["make"]\n{build}\n'
        (self.directory / "matrix.toml").write_text(text)

    def snapshot(self, job):
        source = snapshot(job.build, self.matrix, self.downloads, [])
        return source.with_files(dict(job.edits)) if job.edits else source

    def makefile(self, job):
        source = self.snapshot(job)
        text = source.read(f"{job.build.workdir}/Makefile").decode()
        assert "find_cuda.mk" not in text or source.read(f"{job.build.workdir}/find_cuda.mk")
        return text

    def fix(self):
        self.matrix = load(self.directory / "matrix.toml")
        return fix(self, run.plan(self.matrix, None, Selection(), None, "assembled").jobs)

    def apply(self, answer, directory=None):
        subprocess.run(
            ["git", "apply"], input=answer.patch.encode(), cwd=directory or self.directory, check=True
        )


def layers(kind, makefile):
    if kind == "package":
        return PASS
    if "find_cuda.mk" not in makefile:
        return fail(
            "lib-dir-name-wrong" if kind == "conda" and "/lib\n" not in makefile else "toolkit-not-located"
        )
    return fail("gpu-arch-unsupported") if kind == "wheel" and "-arch=sm_52" in makefile else PASS


def test_it_goes_through_layers_and_leaves_out_what_became_needless(tmp_path):
    project = Project(tmp_path, layers)
    answer = project.fix()
    said = as_json(answer)
    assert (said["fixed"], said["broken"], said["still_failing"]) == ([CONDA, WHEEL], [], [])
    assert len(answer.edits) == 2 and "/lib\n" not in answer.patch.split("find_cuda.mk b/")[0]
    assert sorted(path.name for path in project.directory.iterdir()) == ["Makefile", "matrix.toml"]
    assert len(project.jobs) == len(set(project.jobs))
    assert [job.toolkit.kind for job in project.jobs].count("package") == 2  # as it was, and to verify

    project.apply(answer)
    again = project.fix()
    assert (again.patch, again.passing) == (None, 3)


def test_candidates_are_tried_on_one_cell_of_each_failure(tmp_path):
    project = Project(tmp_path, layers, matrix='hints = ["none", "path", "cuda-home"]')
    assert len(project.fix().fixed) == 6
    assert sum(job.cell.hints == "cuda-home" for job in project.jobs) == 6


@pytest.mark.parametrize("broken", [fail("unknown"), PASS_WITHOUT_CUDA])
def test_no_patch_that_breaks_a_cell(tmp_path, broken):
    def behave(kind, makefile):
        return broken if kind == "package" and "find_cuda.mk" in makefile else layers(kind, makefile)

    said = as_json(Project(tmp_path, behave).fix())
    assert (said["patch"], said["fixed"], said["broken"]) == (None, [], [GREEN])
    assert said["still_failing"] == [CONDA, WHEEL]


def test_the_edit_that_breaks_a_cell_is_left_out(tmp_path):
    def behave(kind, makefile):
        return fail("unknown") if kind == "package" and "sm_52" not in makefile else layers(kind, makefile)

    answer = Project(tmp_path, behave).fix()
    assert (list(answer.fixed), list(answer.still_failing), answer.broken) == ([CONDA], [WHEEL], {})
    assert GREEN in answer.notes[0]


def test_a_pass_without_cuda_is_no_repair(tmp_path):
    def behave(kind, makefile):
        return PASS_WITHOUT_CUDA if "find_cuda.mk" in makefile else fail("toolkit-not-located")

    answer = Project(tmp_path, behave).fix()
    assert answer.patch is None and "After 1 edit it passed without using CUDA" in as_text(answer)


def test_a_temporary_directory_in_the_log_makes_no_new_failure(tmp_path):
    def behave(kind, makefile):
        log = f"make: Entering directory '/tmp/{len(makefile)}'\nk.cu(3): error: identifier \"cuda\" is undefined"
        return fail("unknown", log=log)

    assert "It ends in the same way" in Project(tmp_path, behave).fix().still_failing[CONDA]


def test_errors_expected_failures_and_unknown_edits_are_said(tmp_path):
    def behave(kind, makefile):
        others = {"package": {"outcome": "error", "reason": "no disk"}, "wheel": fail("toolkit-too-new")}
        return others.get(kind) or layers(kind, makefile)

    rule = '[[expect]]\nwhen = { toolkit = "conda-*" }\noutcome = "fail"\nreason = "known"'
    answer = Project(tmp_path, behave, rule).fix()
    assert "Remove the [[expect]] rule" in answer.fixed[CONDA]
    assert "No edit is known" in answer.still_failing[WHEEL]
    assert "no disk" in answer.not_tried[GREEN]


def test_an_error_with_another_cells_edits_is_said(tmp_path):
    def behave(kind, makefile):
        if "find_cuda.mk" not in makefile:
            return fail("toolkit-not-located")
        return {"outcome": "error", "reason": "no stub"} if kind == "wheel" else PASS

    assert "no stub" in Project(tmp_path, behave).fix().still_failing[WHEEL]


def test_an_error_is_no_proof_that_a_green_cell_stays_green(tmp_path):
    def behave(kind, makefile):
        is_verifying = kind == "package" and makefile != MAKEFILE
        return {"outcome": "error", "reason": "no disk"} if is_verifying else layers(kind, makefile)

    with pytest.raises(InfrastructureError, match="cannot tell whether the patch breaks"):
        Project(tmp_path, behave).fix()


@pytest.mark.parametrize(
    "build", ['source = "gpu"', 'workdir = "gpu"', 'source = "gpu"\nfiles = ["Makefile"]']
)
@pytest.mark.parametrize("is_in_repository", [False, True])
def test_git_apply_works_beside_the_matrix(tmp_path, build, is_in_repository):
    project = Project(tmp_path, layers, build, "gpu/Makefile")
    if is_in_repository:
        commit(tmp_path, "First", {".gitignore": "cache\n"})
    project.apply(project.fix())
    assert project.fix().passing == 3


def test_a_git_source_and_an_sdist_get_a_patch_for_their_own_top(tmp_path):
    upstream = tmp_path / "a-1.0"
    upstream.mkdir()
    (upstream / "Makefile").write_text(MAKEFILE)
    with tarfile.open(tmp_path / "a-1.0.tar.gz", "w:gz") as archive:
        archive.add(upstream, "a-1.0")
    commit(upstream, "First", {"Makefile": MAKEFILE})
    from_git = Project(tmp_path, layers, f'source = {{ git = "{upstream}" }}').fix()
    project = Project(tmp_path, layers, f'source = {{ sdist = "{tmp_path}/a-1.0.tar.gz" }}')
    assert project.fix().patch == from_git.patch
    project.apply(from_git, upstream)
    assert (upstream / "find_cuda.mk").exists()
