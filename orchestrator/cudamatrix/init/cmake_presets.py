"""Reads a configure preset from CMakePresets.json."""

import json
import re
from pathlib import Path
from typing import Any

from cudamatrix.init.tree import read
from cudamatrix.model.errors import InputError

_OTHER_SYSTEM = re.compile(r"(?i)windows|msvc|visual studio|darwin|macos|xcode")


def preset_variables(root: Path, name: str) -> dict[str, str] | None:
    """None if there is no such preset, or if it needs another system or a toolchain file such as vcpkg's."""
    path = root / "CMakePresets.json"
    try:
        presets = {each["name"]: each for each in json.loads(read(path) or "{}").get("configurePresets", [])}
        if name not in presets:
            return None
        preset = _with_inherited(presets, name)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not valid: {error}", "Fix it first.") from None

    variables = {}
    for variable, entry in preset["cacheVariables"].items():
        value = entry.get("value") if isinstance(entry, dict) else entry
        if value is not None:
            variables[variable] = str(value)
    has_toolchain = "toolchainFile" in preset or "CMAKE_TOOLCHAIN_FILE" in variables
    is_for_another_system = _OTHER_SYSTEM.search(
        f"{name} {preset.get('generator')} {preset.get('condition')}"
    )
    return None if has_toolchain or is_for_another_system else variables


def _with_inherited(presets: dict[str, Any], name: str) -> dict[str, Any]:
    """Its own fields win, and then those of an earlier parent. A parent in an included file is not read."""
    preset: dict[str, Any] = dict(presets.get(name, {}))
    preset["cacheVariables"] = dict(preset.get("cacheVariables", {}))
    parents = preset.get("inherits", [])
    for parent in [parents] if isinstance(parents, str) else parents:
        inherited = _with_inherited(presets, parent)
        variables = inherited["cacheVariables"] | preset["cacheVariables"]
        preset = inherited | preset | {"cacheVariables": variables}
    return preset
