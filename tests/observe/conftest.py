import subprocess

import pytest

from cudamatrix.observe.trace import Trace
from observe.programs import programs as programs


@pytest.fixture
def run_cell(programs, tmp_path):
    def run(installs, *arguments):
        command = ["sh", f"{programs}/cell.sh", f"workdir:{tmp_path}", *arguments]
        done = subprocess.run(command, capture_output=True, timeout=120)
        print(done.stdout.decode(errors="replace"))
        trace = Trace(installs)
        trace.feed(done.stderr)
        return trace

    return run
