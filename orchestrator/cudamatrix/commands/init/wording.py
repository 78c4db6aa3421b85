"""What `init --try` changed, how its cells ended, and what to run next."""

import shlex

from cudamatrix.catalogue import tables
from cudamatrix.commands.init.rounds import MOST_AMENDMENTS, Tried
from cudamatrix.model.results import CUDA_NOT_USED, Result
from cudamatrix.report.status import describe
from cudamatrix.text import plain

# Failures that a user's machine need not share.
_OF_THE_CELL = ("unknown", "timeout", "out-of-memory", "network-needed", "no-gpu-at-build")


def account(tried: Tried) -> str:
    lines = [f"Amended: {words}." for words in tried.kept]
    lines += [f"Did not help, and is undone: {words}." for words in tried.rejected]
    for result, log in tried.cells:
        lines += ["", f"{result.id} {describe(result)}"]
        if result.outcome == "fail":
            lines += [f"  | {line}" for line in plain(result.excerpt or "").splitlines()]
            lines.append(f"  log: {log}")
    if tried.cells:
        users_build, _ = tried.cells[0]
        lines += ["", _next_step(tried, users_build)]
    return "".join(f"{line}\n" for line in lines)


def _next_step(tried: Tried, result: Result) -> str:
    if result.outcome == "pass":
        return "The build that your users run passes there. `cudamatrix run` tries the other installs."
    if tried.is_spent:
        return f"It stopped after {MOST_AMENDMENTS} amendments. Read the log, and go on in matrix.toml."
    if result.cause == CUDA_NOT_USED:
        return "No switch was found that makes it build CUDA. If there is one, add it to `run` or `env`."
    if result.cause in _OF_THE_CELL or result.stage == "setup":
        return "It cannot tell whether users fail there too. Compare `run` with what you tell them to run."
    meaning = tables.rows("causes")[str(result.cause)]["meaning"]
    return (
        f"Users who build it so fail too, and the matrix does not hide that. {meaning}\n"
        f"Next: cudamatrix why {shlex.quote(result.id)}"
    )
