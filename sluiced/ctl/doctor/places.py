"""Whether checks can run in each place that this host offers."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from shlex import quote

from docker.errors import DockerException, ImageNotFound

from sluice_core.policy.model import Check
from sluiced.config.load import local_cluster
from sluiced.ctl.doctor.finding import Finding
from sluiced.ctl.doctor.tiny_check import try_tiny_check
from sluiced.places.docker.engine import Engine, words
from sluiced.system.errors import BadInput


def examine_places(checks: Sequence[Check], config: Path | None) -> Iterator[Finding]:
    try:
        cluster = local_cluster(config)
    except BadInput as error:
        yield Finding("config", "fail", error.message, error.hint)
        cluster = None
    if cluster:
        from sluiced.ctl.doctor.cluster import examine_cluster

        yield from examine_cluster(cluster, checks)
    else:
        yield from _examine_docker(checks)
    yield try_tiny_check(None, None, is_needed=any(not check.image for check in checks))


def _examine_docker(checks: Sequence[Check]) -> Iterator[Finding]:
    """Nothing is pulled, so an image that is only in its registry is not tried."""
    services = {service.image for check in checks for service in check.services}
    images = sorted(services | {check.image for check in checks if check.image})
    here: set[str] = set()
    try:
        with closing(Engine({}, lambda _: None)) as engine:
            yield Finding("docker", "ok", f"the engine answers, version {engine.api.version()['Version']}")
            yield from (_examine_image(engine, name, here) for name in images)
    except (DockerException, OSError) as error:
        yield _no_engine(error, is_needed=bool(images))
    containers = dict.fromkeys((check.image, check.user) for check in checks if check.image in here)
    yield from (try_tiny_check(image, user, is_needed=True) for image, user in containers)


def _no_engine(error: Exception, *, is_needed: bool) -> Finding:
    if not is_needed:
        hint = "start Docker before a check is given an image"
        return Finding("docker", "warn", "no Docker engine answers, and no check needs one", hint)
    hint = "start Docker and let this user reach it (the docker group, or DOCKER_HOST), if peers are to run here"
    return Finding("docker", "fail", f"checks need a Docker engine, and none answers: {words(error)}", hint)


def _examine_image(engine: Engine, name: str, here: set[str]) -> Finding:
    try:
        try:
            engine.api.inspect_image(name)
        except ImageNotFound:
            engine.api.inspect_distribution(name)
            return Finding("image", "ok", f"{name} is in its registry; the first run pulls it, so it was not tried")
    except (DockerException, OSError) as error:
        hint = f"mend the name in the policy, or get docker pull {quote(name)} to work"
        return Finding("image", "fail", f"{name} is not here, and cannot be pulled: {words(error)}", hint)
    here.add(name)
    return Finding("image", "ok", f"{name} is here")
