"""Build a project against every kind of CUDA install. The only public module is `cudamatrix.nox`."""

__version__ = "0.1.0"
