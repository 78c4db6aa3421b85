"""Runs cell.sh on this machine, as a container would, with a compile cache in a temporary directory."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cudamatrix.catalogue import tables
from cudamatrix.observe.trace import Trace


@dataclass
class Build:
    status: int
    log: str
    trace: Trace

    @property
    def compiles(self):
        return self.trace.compiles.hits, self.trace.compiles.misses

    @property
    def found(self):
        return self.trace.usage.found(tables.platform_of(None))


@dataclass
class Cells:
    programs: Path
    root: Path

    @property
    def cache(self):
        return self.root / "cache"

    def entries(self):
        """Without the small ones that remember a tool's digest, or that a file was met."""
        return [path for path in self.cache.iterdir() if path.stat().st_size > 64]

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def start(self, command, *, mode="shared", limit=1 << 30, workdir=".", prefix=()):
        arguments = [f"workdir:{self.root / workdir}", f"run:{command}"]
        if mode:
            arguments.append(f"compile-cache:{mode}:{limit}:{self.cache}")
        return subprocess.Popen(
            [*prefix, "sh", self.programs / "cell.sh", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # Sources in a temporary directory are taken for pip's copies, wherever pytest puts its own.
            env={**os.environ, "TMPDIR": str(self.root)},
        )

    def finish(self, process, installs=()):
        log, records = process.communicate(timeout=300)
        print(log.decode())
        trace = Trace(installs)
        trace.feed(records)
        return Build(process.returncode, log.decode(), trace)

    def run(self, command, *, installs=(), **options):
        return self.finish(self.start(command, **options), installs)

    def trim(self, *arguments):
        command = [self.programs / "compile-cache", "trim", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True)
