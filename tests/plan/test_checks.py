import pytest

from cudamatrix.catalogue import tables
from cudamatrix.plan.checks import PLACEHOLDERS


def rule(when, more=""):
    return f'[[expect]]\nwhen = {{ {when} }}\nreason = "r"\n{more}'


@pytest.mark.parametrize(
    ("rest", "key", "advice"),
    [
        ('platform = ["debian12"]', "build.lib.platform", "'debian-12'"),
        ('platform = ["-"]', "build.lib.platform", "debian-12"),
        ('toolkit = ["runfle-12.8"]', "build.lib.toolkit", "'runfile-12.8'"),
        ('toolkit = ["conda-11.8"]', "build.lib.toolkit", "'conda-12."),
        ('cmake = ["3.19"]', "build.lib.cmake", "'3.20.2'"),
        ('hints = ["CUDA_HOME"]', "build.lib.hints", "'cuda-home'"),
        ('hints = ["path", "path"]', "build.lib.hints", "once"),
        ('components = ["cuBLAS"]', "build.lib.components", "'cublas'"),
        ('files = ["!"]', "build.lib.files", "gitignore"),
        ("files = ['src\\']", "build.lib.files", "gitignore"),
        ("[hints.path]\nenv = {}", "hints.path", "built in"),
        ('[hints.x]\nenv = { A = "{rot}/lib" }', "hints.x.env.A", "'{root}'"),
        ('[hints.x]\nenv = { A = "${root}" }', "hints.x.env.A", "'{root}'"),
        ('[hints.x]\nenv = { PATH = "{bin}:$PATH" }', "hints.x.env.PATH", "'{PATH}'"),
        ('[profile.unused]\nhints = ["pth"]', "profile.unused.hints", "'path'"),
        ('[profile.unused]\nbuild = ["lob*"]', "profile.unused.build", "matches no build"),
        ('[[exclude]]\nwhen = { build = "lob" }\nreason = "r"', "exclude[1].when.build", "'lib'"),
        (rule("") + rule('hints = ["none", "pth"]'), "expect[2].when.hints", "'path'"),
        (rule("hints = []"), "expect[1].when.hints", "empty list"),
        (rule('cmake = "=<3.24"'), "expect[1].when.cmake", "'<3.24'"),
        (rule('platform = ">=12"'), "expect[1].when.platform", "no version"),
        (rule('toolkit = "wheel"'), "expect[1].when.toolkit", "'wheel-*'"),
        (rule('toolkit = "wheel-*,conda-*"'), "expect[1].when.toolkit", "use a list"),
        (rule("", 'cause = "cupti-in-extra"'), "expect[1].cause", "'cupti-in-extras'"),
        (rule("", 'outcome = "pass"\nstage = "link"'), "expect[1]", "Remove stage"),
    ],
)
def test_refused(refusal, rest, key, advice):
    said = refusal(rest)
    assert f"matrix.toml: {key}: " in said
    assert advice in said


@pytest.mark.parametrize(
    "when",
    [
        'toolkit = "distro-11.8"',
        'toolkit = ["12", "12.8", ">=13", "*-14.*"]',
        'platform = "-"',
        'cmake = ["-", "3", "3.31", ">=3.24,<3.31.7"]',
    ],
)
def test_a_rule_may_name_values_outside_the_matrix(matrix_of, when):
    assert len(matrix_of(rule(when, 'cause = "timeout"')).tables.expect) == 1


def test_other_braces_stay_text(matrix_of):
    value = '{root}:{"a": 1}{}${ORIGIN}{flags}'
    assert matrix_of(f"[hints.x]\nenv = {{ A = '{value}' }}").tables.hints["x"].env == {"A": value}


def test_built_in_hints_use_only_known_placeholders():
    values = [value for env in tables.hints().values() for value in env.values()]
    assert all("{" not in value.format_map(dict.fromkeys(PLACEHOLDERS, "")) for value in values)


def test_a_toolkit_is_required(refusal):
    assert "matrix.toolkit: is missing" in refusal(axes="")


def test_too_many_cells_are_refused_in_any_profile(refusal):
    hints = [f"h{n}" for n in range(2000)]
    cmakes = [f"9.0.{n}" for n in range(501)]
    defined = "".join(f"[hints.{name}]\nenv = {{}}\n" for name in hints)
    said = refusal(f"{defined}[profile.huge]\nhints = {hints}\ncmake = {cmakes}")
    assert "profile.huge: makes more cells than the limit of 1,000,000" in said
