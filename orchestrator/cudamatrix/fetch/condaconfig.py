"""conda's settings on the host, from its files and variables."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

CHANNEL = "conda-forge"
_FILES = ("/etc/conda/.condarc", "~/.config/conda/.condarc", "~/.condarc", "~/.mambarc")


def channel_alias() -> str | None:
    """The address under which a mirror has the channel. It may hold credentials."""
    config: dict[str, Any] = {}
    for path in (*_FILES, os.environ.get("CONDARC", "")):
        if os.path.isfile(os.path.expanduser(path)):
            import yaml  # slow to import, and most hosts have no such file

            with suppress(OSError, yaml.YAMLError, TypeError, ValueError):
                config.update(yaml.safe_load(Path(path).expanduser().read_bytes()))
    alias = (config.get("custom_channels") or {}).get(CHANNEL)
    return alias or os.environ.get("CONDA_CHANNEL_ALIAS") or config.get("channel_alias")
