"""Every error that a user can meet, each with its exit code."""

import errno

LONGEST_QUOTE = 100


def quoted(text: str) -> str:
    """A user's text for a message: short, and with its control characters escaped."""
    return repr(text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}...")


class CudamatrixError(Exception):
    """Says what happened and where; `advice` says what to do next."""

    exit_code = 3

    def __init__(self, message: str, advice: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.advice = advice

    def __str__(self) -> str:
        return f"{self.message}\n{self.advice}" if self.advice else self.message


class InputError(CudamatrixError):
    """A wrong flag, matrix, report or results file."""

    exit_code = 2


class InfrastructureError(CudamatrixError):
    """The engine, a download or the disk failed. Never the project's fault."""


DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
DISK_ADVICE = "The engine's disk is full. `cudamatrix clean` frees what cudamatrix made."


class EngineUnavailableError(InfrastructureError):
    """The engine does not answer."""


class StepError(InfrastructureError):
    """A script that prepares an image or a volume exited with an error."""

    def __init__(self, message: str, advice: str = "", *, output: str) -> None:
        super().__init__(message, advice)
        self.output = output


class NotPublishedError(InfrastructureError):
    """The index answers, and has no such release for that platform."""


class NotFoundError(InfrastructureError):
    """An image or a volume that was there is gone. Making it again fixes this."""


class ImpossibleCellError(CudamatrixError):
    """What a cell asks for turned out not to exist, so the cell is a skip."""

    exit_code = 2


class SetupError(CudamatrixError):
    """A build's own `packages` or `setup` failed, which fails each of its cells."""

    exit_code = 1

    def __init__(self, message: str, *, output: str, cause: str | None = None) -> None:
        super().__init__(message)
        self.output = output
        self.cause = cause
