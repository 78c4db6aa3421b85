"""pip's and conda's settings on the host, from their files and variables."""

import configparser
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from cudamatrix.model.errors import InputError

CHANNEL = "conda-forge"
_CONDA_FILES = ("/etc/conda/.condarc", "~/.config/conda/.condarc", "~/.condarc", "~/.mambarc")


def pip_settings() -> dict[str, str]:
    """What `pip install` would use here. The values may hold credentials."""
    parser = configparser.RawConfigParser()
    for path in _pip_files():
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):  # their messages quote the line, with any login in it
            raise InputError(f"cannot read pip's settings in {path}", "Try `pip config debug`.") from None
    pairs = []
    for section in filter(parser.has_section, ("global", "install")):
        pairs += parser.items(section)
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {key.lower().replace("_", "-").removeprefix("--"): value.strip() for key, value in pairs if value}


def _pip_files() -> list[Path]:
    """In pip's order: a later file overrides an earlier one."""
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    directories = [*platformdirs.site_config_dir("pip", multipath=True).split(os.pathsep), "/etc"]
    if not os.path.exists(named):
        directories += [os.path.expanduser("~/.pip"), platformdirs.user_config_dir("pip")]
    files = [Path(directory, "pip.conf") for directory in (*directories, sys.prefix)]
    return [*files, Path(named)] if named else files


def pytorch_mirror() -> str:
    """In place of https://download.pytorch.org/whl. It may hold credentials."""
    return os.environ.get("CUDAMATRIX_PYTORCH_MIRROR", "").strip()


def channel_alias() -> str | None:
    """The address under which a mirror has the channel. It may hold credentials."""
    config: dict[str, Any] = {}
    for path in (*_CONDA_FILES, os.environ.get("CONDARC", "")):
        if os.path.isfile(os.path.expanduser(path)):
            import yaml  # slow to import, and most hosts have no such file

            with suppress(OSError, yaml.YAMLError, TypeError, ValueError):
                config.update(yaml.safe_load(Path(path).expanduser().read_bytes()))
    alias = (config.get("custom_channels") or {}).get(CHANNEL)
    return alias or os.environ.get("CONDA_CHANNEL_ALIAS") or config.get("channel_alias")
