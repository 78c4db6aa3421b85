"""Checks the engine, the disk, tracing and each download source."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Literal

from cudamatrix.catalogue import tables
from cudamatrix.engine import images
from cudamatrix.model.errors import Infrastructure
from cudamatrix.model.progress import Progress
from cudamatrix.provision import apt, condaforge, downloads, platforms, probes, pypi, steps, vendor
from cudamatrix.provision.depot import Depot
from cudamatrix.provision.downloads import redacted
from cudamatrix.runner.workshop import Workshop, cache_folder, workshop

_ENOUGH = 6 * 10**9  # bytes, for the default matrix


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "failed"]  # a warning: only some matrices need it
    detail: str
    advice: str = ""


def checks() -> Iterator[Check]:
    with ExitStack() as stack:
        try:
            shop = stack.enter_context(workshop(Progress()))
        except (Infrastructure, OSError) as error:
            yield _failure("engine" if isinstance(error, Infrastructure) else "cache", "failed", error)
        else:
            yield from _engine(shop)
    yield _check("cache disk", _cache_disk)
    for index in pypi.index_urls():
        url = f"{index.rstrip('/')}/cmake/"
        advice = "Set pip's index-url, proxy or cert, so that `pip download cmake` works."
        yield _check("package index", partial(_answers, url, advice, **pypi.access_options(url)))
    advice = "Set channel_alias in ~/.condarc to a mirror, or HTTPS_PROXY."
    yield _check(
        "conda-forge", partial(_answers, f"{condaforge.channel_url()}/noarch/repodata.json.zst", advice)
    )
    yield _check("apt mirror", _apt_mirror)
    advice = "Only `--fidelity vendor` needs it. CUDAMATRIX_NVIDIA_MIRROR names a mirror."
    url = f"{vendor.download_root()}/repos/debian12/x86_64/InRelease"
    yield _check("NVIDIA", partial(_answers, url, advice), "warning")


def _engine(shop: Workshop) -> Iterator[Check]:
    engine, capacity = shop.engine, shop.engine.capacity
    size = f"{capacity.cpus} CPUs, {capacity.memory / 2**30:.0f} GiB"
    yield Check("engine", "ok", f"{capacity.description} at {redacted(engine.endpoint)}, {size}")
    if not (capacity.limits_memory and capacity.limits_processes):
        advice = "A rootless engine needs cgroup v2, with the memory and pids controllers delegated."
        yield Check("limits", "warning", "the engine cannot limit a cell's memory and processes", advice)
    yield _check("tracing", partial(_tracing, shop))
    yield _check("engine disk", partial(_engine_disk, shop))
    yield _check("registry", partial(_registry, shop), "warning")
    for platform in {row.arch: row for row in reversed(tables.platforms().values())}.values():
        if platform.arch != capacity.arch:
            yield _check("emulator", partial(_emulator, shop, platform), "warning")


def _check(name: str, probe: Callable[[], str], status: Literal["warning", "failed"] = "failed") -> Check:
    try:
        return Check(name, "ok", probe())
    except (Infrastructure, OSError) as error:
        return _failure(name, status, error)


def _failure(name: str, status: Literal["warning", "failed"], error: Exception) -> Check:
    if isinstance(error, Infrastructure):
        return Check(name, status, error.message, error.advice)
    return Check(name, status, str(error), "CUDAMATRIX_CACHE moves the cache.")


def _tracing(shop: Workshop) -> str:
    probes.require_tracing(shop.engine, shop.builder.empty_image())
    return "allowed"


def _emulator(shop: Workshop, platform: tables.Platform) -> str:
    probes.require_cpu(shop.engine, shop.builder.empty_image, platform)
    return f"runs {platform.arch}"


def _answers(url: str, advice: str, **options: object) -> str:
    try:
        downloads.probe(url, **options)
    except Infrastructure as error:
        raise Infrastructure(error.message, advice) from error
    return "answers"


def _room(free: int, where: str, advice: str) -> str:
    if free < _ENOUGH:
        raise Infrastructure(f"only {free / 1e9:.1f} GB free {where}; the default matrix needs 6", advice)
    return f"{free / 1e9:.0f} GB free {where}"


def _cache_disk() -> str:
    advice = "Run `cudamatrix clean`, or move the cache with CUDAMATRIX_CACHE."
    return _room(shutil.disk_usage(cache_folder()).free, f"in {cache_folder()}", advice)


def _engine_disk(shop: Workshop) -> str:
    image = images.find(shop.engine, platforms.tag(platforms.native(shop.engine.capacity.arch).name))
    if not image:
        return "not measured, until a first run has built an image to measure it from"
    return _room(steps.free_space(shop.engine, image.id), "for volumes", "Run `cudamatrix clean`.")


def _registry(shop: Workshop) -> str:
    image = platforms.native(shop.engine.capacity.arch).image
    try:
        images.ask_registry(shop.engine, image)
    except Infrastructure as error:
        advice = "Debian's images are then bootstrapped from the host's apt mirror, which needs root."
        raise Infrastructure(error.message, advice) from error
    return f"has {image}"


def _apt_mirror() -> str:
    platform = tables.platforms()[tables.DEFAULT_PLATFORM]
    if not (mirrors := apt.mirrors(platform, Depot(cache_folder(), Progress()))):
        return "the host has none for Debian, so images use their own"
    url = f"{mirrors.main.rstrip('/')}/dists/{platform.suite}/InRelease"
    return _answers(url, "Check that `apt-get update` works on the host.", proxies=apt.proxies())
