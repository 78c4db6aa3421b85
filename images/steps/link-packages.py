#!/usr/bin/env python
"""usage: link-packages.py DIRECTORY...

Makes the packages in read-only directories part of this Python's site-packages, with a link for each file.
They are then where a build expects them, and pip can still replace or remove one.
"""

import os
import subprocess
import sys
import sysconfig
from importlib import metadata

SITE_PACKAGES = sysconfig.get_path("purelib")


def normalised(distribution: metadata.Distribution) -> str:
    return distribution.metadata["Name"].lower().replace("_", "-")


def link(distribution: metadata.Distribution, directory: str) -> None:
    for file in distribution.files or ():
        target, place = os.path.join(directory, file), os.path.join(SITE_PACKAGES, file)
        if file.parts[0] != ".." and not os.path.lexists(place):  # ".." leads to scripts
            os.makedirs(os.path.dirname(place), exist_ok=True)
            os.symlink(target, place)
    for script in distribution.entry_points:
        if script.group == "console_scripts":
            write_script(script)


def write_script(script: metadata.EntryPoint) -> None:
    """The one that pip wrote names the Python that filled the volume, which may be another image's."""
    module, _, function = script.value.partition(" [")[0].partition(":")
    path = os.path.join(sysconfig.get_path("scripts"), script.name)
    with open(path, "w") as file:
        file.write(
            f"#!{sys.executable}\nimport sys\nimport {module} as module\nsys.exit(module.{function}())\n"
        )
    os.chmod(path, 0o755)


installed = {normalised(each): each.version for each in metadata.distributions(path=[SITE_PACKAGES])}
for directory in sys.argv[1:]:
    for distribution in metadata.distributions(path=[directory]):
        name = normalised(distribution)
        # The wheels of the toolkit under test stay, as if the user had installed them after PyTorch.
        if name in installed and (name.startswith("nvidia-") or installed[name] == distribution.version):
            continue
        if name in installed:
            subprocess.run([sys.executable, "-m", "pip", "uninstall", "--yes", name], check=True)
        link(distribution, directory)
