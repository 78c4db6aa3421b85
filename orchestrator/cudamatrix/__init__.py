"""Build a project against every kind of CUDA install. The only public module is `cudamatrix.nox`."""


def __getattr__(name: str) -> str:
    """`__version__` is what the installer recorded. In a file of the package, it would be in every key."""
    if name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import metadata

    try:
        return metadata.version(__name__)
    except metadata.PackageNotFoundError:  # run from a checkout
        return "0+unknown"
