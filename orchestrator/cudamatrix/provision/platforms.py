"""The image of a platform."""

from __future__ import annotations

from functools import cache

from cudamatrix.catalogue import tables
from cudamatrix.catalogue.tables import Platform
from cudamatrix.engine import images
from cudamatrix.engine.connection import Engine
from cudamatrix.model.digest import digest
from cudamatrix.model.errors import EngineGone, Infrastructure, StepFailed
from cudamatrix.model.shipped import IMAGES
from cudamatrix.model.tarball import entry_of
from cudamatrix.provision import host, steps
from cudamatrix.provision.bootstrap import bootstrap
from cudamatrix.provision.depot import Depot

_CONTEXT = (IMAGES / "linux" / "Dockerfile", IMAGES / "linux" / "platform.sh")


def native(arch: str) -> Platform:
    """The platform on which this engine does our own work, such as compiling the tracer."""
    for platform in tables.platforms().values():
        if platform.arch == arch:
            return platform
    raise Infrastructure(
        f"the engine runs on {arch}, for which there is no CUDA", "Use an x86-64 or Arm engine."
    )


@cache
def key(name: str) -> str:
    platform = tables.platforms()[name]
    return digest(platform.image, platform.python, [path.read_text("utf-8") for path in _CONTEXT])


def tag(name: str) -> str:
    return f"{images.REPOSITORY}platform:{key(name)}"


def build(engine: Engine, depot: Depot, platform: Platform) -> images.Image:
    base = _base(engine, depot, platform)
    settings = host.settings(platform, depot)
    context = [*(entry_of(path, path.name) for path in _CONTEXT), *settings.public_files(".")]
    arguments = {"BASE": base.id, "PYTHON": platform.python, "FTP_PROXY": settings.script}
    try:
        with depot.progress.task(f"build the image of {platform.name}"):
            return images.build(engine, tag(platform.name), context, arguments)
    except StepFailed as error:
        raise steps.failure(f"build the image of {platform.name}", settings.scrub(error.output), {}) from None


def _base(engine: Engine, depot: Depot, platform: Platform) -> images.Image:
    official = images.find(engine, platform.image)
    if official and official.arch == platform.debian_arch:
        return official
    bootstrapped = f"{images.REPOSITORY}base:{platform.suite}-{platform.debian_arch}"
    if image := images.find(engine, bootstrapped):
        return image
    try:
        with depot.progress.task(f"pull {platform.image}"):
            return images.pull(engine, platform.image, f"linux/{platform.debian_arch}")
    except EngineGone:
        raise
    except Infrastructure as error:
        return bootstrap(engine, depot, platform, bootstrapped, error.message)
