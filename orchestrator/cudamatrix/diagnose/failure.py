"""Explains a failed cell from its log."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cudamatrix.diagnose.blocks import Block, split
from cudamatrix.diagnose.facts import Facts, read_facts
from cudamatrix.diagnose.log import clean
from cudamatrix.diagnose.ranking import Failure, candidates, symptoms_in
from cudamatrix.diagnose.symptoms import Symptom
from cudamatrix.diagnose.variables import stated_variables
from cudamatrix.model.build_environment import BuildEnvironment
from cudamatrix.model.cell import Stage

_LINES = 10
_WIDTH = 300


@dataclass(frozen=True)
class Explanation:
    cause: str
    excerpt: str
    missing: str | None = None
    stage: Stage | None = None


def explain(log: str, build_env: BuildEnvironment, command: str = "", has_gpu: bool = False) -> Explanation:
    """`command` is the one that failed, and `has_gpu` says that the cell had a real GPU and its driver."""
    text = clean(log)
    lines = text.split("\n")
    last_command = _line_of(command, lines)
    facts = _facts(text, build_env, lines[last_command])
    known = replace(
        build_env, install=facts.install, toolkit=facts.toolkit, os=facts.os, arch=facts.arch, env=facts.env
    )
    failure = Failure(
        text,
        [_marked_if_outlived(block, last_command) for block in split(text)],
        facts,
        environment=lambda _: known,
        conditions={
            "nothing-installed": build_env.files == (),
            "no-real-gpu": build_env.files is not None and not has_gpu,
        },
    )
    best = next(candidates(failure, symptoms_in(failure)))
    symptom = best.symptom
    if symptom.matched:
        return Explanation(best.cause, _excerpt(lines, symptom), symptom.missing, symptom.stage)
    tail = [line[-_WIDTH:] for line in lines[last_command:] if line.strip()]
    if log and not tail:  # it holds nothing printable
        tail = [ascii(log[:_WIDTH])]
    return Explanation(best.cause, "\n".join(tail[-_LINES:]))


def _line_of(command: str, lines: Sequence[str]) -> int:
    """A cell prints each command after a `$`, and stops at the first that fails."""
    prompt = clean(f"$ {command}").partition("\n")[0]
    return max((number for number, line in enumerate(lines) if line.startswith(prompt)), default=0)


def _facts(text: str, build_env: BuildEnvironment, command_line: str) -> Facts:
    """What the cell knows outranks what its log says."""
    logged = read_facts(text)
    # The value of `$CONDA_PREFIX` and its like is the shell's to work out.
    assigned = {name: value for name, value in stated_variables(command_line).items() if "$" not in value}
    return replace(
        logged,
        install=build_env.install or logged.install,
        toolkit=build_env.toolkit or logged.toolkit,
        os=build_env.os or logged.os,
        arch=build_env.arch or logged.arch,
        env=logged.env if build_env.files is None else {**build_env.env, **assigned},
    )


def _marked_if_outlived(block: Block, last_command: int) -> Block:
    """Nothing that a command printed is fatal if the command passed."""
    return replace(block, severity="outlived") if block.first < last_command else block


def _excerpt(log_lines: Sequence[str], symptom: Symptom) -> str:
    """The message, and after a single line the two that usually show the source or the outcome."""
    block = symptom.block
    lines = [line.rstrip() for line in log_lines[block.first : max(block.last, block.first + 3)]]
    lines = list(filter(None, lines))
    if len(lines) > _LINES:
        keyword = symptom.missing or symptom.matched.split()[0]
        culprit = max((number for number, line in enumerate(lines) if keyword in line), default=0)
        start = max(1, culprit - _LINES + 3)
        lines = [lines[0], *lines[start : start + _LINES - 1]]
    margin = min(len(line) - len(line.lstrip()) for line in lines)
    shown = [line[margin : margin + _WIDTH] for line in lines]
    if len(lines[0]) > _WIDTH:
        shown[0] = symptom.quote(_WIDTH)
    return "\n".join(shown)
