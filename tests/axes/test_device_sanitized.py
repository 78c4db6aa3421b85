"""The simulated driver's tests once more, with the driver built under AddressSanitizer and UBSan."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.integration

SANITIZE = "-fsanitize=address,undefined -fno-sanitize-recover=all"


def test_the_driver_passes_under_sanitizers(tmp_path):
    wrapper = tmp_path / "cc"
    wrapper.write_text(f'#!/bin/sh\necho >>"$0.calls"\nexec {shutil.which("cc")} {SANITIZE} "$@"\n')
    wrapper.chmod(0o755)
    # Python loads the driver, and AddressSanitizer has to be there from the start and see each allocation.
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    env = os.environ | {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "LD_PRELOAD": runtime,
        "PYTHONMALLOC": "malloc",
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    tests = Path(__file__).with_name("test_device.py")
    command = [sys.executable, "-m", "pytest", "--capture=sys", f"--basetemp={tmp_path}/tests", tests]
    assert subprocess.run(command, env=env, timeout=600).returncode == 0
    assert (tmp_path / "cc.calls").exists()
