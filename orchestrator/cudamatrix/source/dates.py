"""The dates of a source's files in a cell, by which make and ninja decide what is up to date.

None comes from the host's clock, so `touch` and a fresh copy change no key. An untracked file may be left
over from a build on the host, so it is older than whatever it could have been made from.
"""

from cudamatrix.tarball import USUAL_DATE

TRACKED = USUAL_DATE
EDITED = TRACKED + 1
GIT_INDEX = TRACKED + 2  # git trusts what an index says of a file only if the index is the newer one
UNTRACKED_CUDA = TRACKED - 1
UNTRACKED = TRACKED - 2
HISTORY = TRACKED - 3  # of what tells the commit: `.git/HEAD`, refs, and the committed matrix file
WATCHED = range(TRACKED - 100, TRACKED)  # the tracer reports each read of a file with such a date


def of_untracked(name: str) -> int:
    return UNTRACKED_CUDA if name.endswith(".cu") else UNTRACKED


def of_archived(date: int) -> int:
    """An sdist's own dates say that what it ships ready-made is up to date."""
    return TRACKED if date in WATCHED or date < 0 else date
