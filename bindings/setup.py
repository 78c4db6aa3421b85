"""Builds the extension with the strategy that STRATEGY names: a file in strategies/ with a `find()`."""

import os
import runpy

from setuptools import Extension, setup

strategy = runpy.run_path(f"strategies/{os.environ.get('STRATEGY', 'robust')}.py")
options = {"libraries": ["cudart_static"], **strategy["find"]()}
if os.name != "nt":
    options["libraries"] += ["rt", "dl", "pthread"]

setup(
    name="cudaversions",
    version="1.0",
    packages=[],
    ext_modules=[Extension("cudaversions", ["src/module.c"], **options)],
)
