"""Finds, pulls, imports and builds images."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from docker import auth
from docker.errors import DockerException
from docker.utils.utils import parse_repository_tag

from cudamatrix import tarball
from cudamatrix.engine.connection import EVICTION_GROUP, LABEL, Engine, refusal
from cudamatrix.model.errors import EngineUnavailableError, InfrastructureError, NotFoundError, StepError

REPOSITORY = "cudamatrix/"
_PULL_ADVICE = {
    r"too ?many ?requests|rate limit|\b429\b": "The registry limits pulls. Wait, or use `docker login`.",
    r"unauthorized|denied|authentication|credentials": "Check the name, and log in with `docker login`.",
    r"manifest unknown|not found": "The registry has no such image. Check its name and its tag.",
}


@dataclass(frozen=True)
class Image:
    id: str
    env: Mapping[str, str]
    arch: str


def find(engine: Engine, reference: str) -> Image | None:
    try:
        with engine.calling(f"inspect the image {reference}") as api:
            data = api.inspect_image(reference)
    except NotFoundError:
        return None
    variables = (data.get("Config") or {}).get("Env") or ()
    env = dict(entry.partition("=")[::2] for entry in variables)
    return Image(data["Id"], env, data["Architecture"])


def get(engine: Engine, reference: str) -> Image:
    if image := find(engine, reference):
        return image
    raise NotFoundError(f"the image {reference} is gone")


def pull(engine: Engine, reference: str, platform: str | None = None) -> Image:
    repository, tag = parse_repository_tag(reference)
    login, login_problems = _login(repository)
    try:
        with engine.calling(f"pull {reference}") as api:
            events = api.pull(repository, tag or "latest", True, login, decode=True, platform=platform)
            # The SDK's own pull drops the errors that arrive inside the stream.
            # https://github.com/docker/docker-py/issues/2286
            for event in events:
                if message := _error(event):
                    raise refusal(f"pull {reference}", message)
    except EngineUnavailableError:
        raise
    except InfrastructureError as error:
        advice = [text for pattern, text in _PULL_ADVICE.items() if re.search(pattern, error.message, re.I)]
        advice = advice[:1] + login_problems
        raise InfrastructureError(error.message, " ".join(advice) or error.advice) from None
    return get(engine, reference)


def ask_registry(engine: Engine, reference: str) -> None:
    login, _ = _login(parse_repository_tag(reference)[0])
    with engine.calling(f"find {reference} in a registry") as api:
        api.inspect_distribution(reference, auth_config=login)


def _login(repository: str) -> tuple[dict[str, str], list[str]]:
    """A public image needs no login, so a broken credential helper is only something to mention."""
    registry, _ = auth.resolve_repository_name(repository)
    try:
        return auth.load_config().resolve_authconfig(registry) or {}, []
    except (DockerException, ValueError) as error:
        return {}, [f"No login was sent, since Docker's credential helper failed: {error}"]


def remove(engine: Engine, name: str) -> bool:
    """False when a container uses the image, or it is gone."""
    with suppress(InfrastructureError), engine.calling("remove an image") as api:
        api.remove_image(name)
        return True
    return False


def evict(engine: Engine, group: str, keep: Collection[str]) -> None:
    with engine.calling("list images") as api:
        listed = api.images(filters={"label": f"{EVICTION_GROUP}={group}"})
    for image in listed:
        for tag in our_tags(image):
            if tag not in keep:
                remove(engine, tag)


def our_tags(image: Mapping[str, Any]) -> list[str]:
    """An image that a user built from one of ours inherits the labels, but not the name."""
    tags = [tag.removeprefix("localhost/").removeprefix("docker.io/") for tag in image.get("RepoTags") or ()]
    return [tag for tag in tags if tag.startswith(REPOSITORY)]


def import_tar(engine: Engine, tag: str, archive: Iterable[bytes]) -> Image:
    with engine.calling("import an image", slow=True) as api:
        # The tag goes with the name, because Podman ignores one that is given apart.
        # https://github.com/podman-container-tools/podman/issues/18597
        answer = api.import_image(iter(archive), tag, changes=[f"LABEL {LABEL}=base"])
    if '"errorDetail"' in answer:
        raise refusal("import an image", answer)
    return get(engine, tag)


def build(
    engine: Engine,
    tag: str,
    context: Iterable[tarball.Entry],
    arguments: Mapping[str, str],
    arch: str,
    show: Callable[[bytes], None],
) -> Image:
    output = []
    with engine.calling("build an image") as api:
        events = api.build(
            fileobj=tarball.stream(context),  # type: ignore[arg-type]  # any iterable is sent in chunks
            custom_context=True,
            tag=tag,
            buildargs=dict(arguments),
            platform=f"linux/{arch}",  # or the containerd image store looks for the base on its own CPU
            network_mode="host",
            nocache=True,
            rm=True,
            forcerm=True,
            decode=True,
            use_config_proxy=False,
        )
        for event in events:
            output.append(event.get("stream", ""))
            show(output[-1].encode())
            if message := _error(event):
                raise StepError(message, output="".join(output))
    return get(engine, tag)


def _error(event: Mapping[str, Any]) -> str | None:
    message: str | None = (event.get("errorDetail") or {}).get("message") or event.get("error")
    return message
