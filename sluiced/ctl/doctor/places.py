"""Whether checks can run in each place that this host offers."""

import socket
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from shlex import quote

from docker.errors import DockerException, ImageNotFound
from msgspec.structs import replace

from sluice_core.base.limits import MAX_IDENTIFIER_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.step_io import Job
from sluice_core.policy.model import Check
from sluiced.config.cluster import ClusterConfig
from sluiced.config.load import local_cluster
from sluiced.ctl.doctor.finding import Finding
from sluiced.git.mirror import Mirror
from sluiced.git.trees import edit
from sluiced.places.docker.engine import Engine, words
from sluiced.places.protocol import Source
from sluiced.places.runner import CheckRunner
from sluiced.system import environment
from sluiced.system.errors import BadInput

_TINY = Check(name="doctor", run='read -r word < folder/file; echo "$word" >> folder/file; echo > new', timeout_s=60)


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


def try_tiny_check(
    image: str | None, user: str | None, *, is_needed: bool, cluster: ClusterConfig | None = None
) -> Finding:
    """Really run one, which writes to its checkout."""
    where = "on this host"
    if image:
        where = f"in {image}" + (f" as {user}" if user else "") + (" as a Job" if cluster else "")
    environment.cache_dir().mkdir(parents=True, exist_ok=True)  # The engine may not see this user's /tmp.
    with tempfile.TemporaryDirectory(dir=environment.cache_dir(), ignore_cleanup_errors=True) as scratch:
        private = Mirror(Path(scratch, "git"))
        commit = private.objects.write_commit(edit(private.objects, None, {"folder/file": b"tiny\n"}), [], "Tiny\n", 0)
        check = replace(_TINY, image=image, user=user, network=bool(cluster and cluster.network_policy == "none"))
        job = Job(run="doctor", key="", check=check, commit=commit, branch="main", base=commit)
        runner = CheckRunner(Path(scratch, "work"), socket.gethostname()[:MAX_IDENTIFIER_CHARS], cluster=cluster)
        ended = runner.run(job, Source("doctor", private.directory, scratch), 0, threading.Event())
    if ended.verdict == "passed":
        return Finding("run", "ok", f"a tiny check ran {where}, and wrote to its checkout")
    said = one_line(f"{ended.reason} {ended.log.decode(errors='replace')}", 400)
    hint = "mend that" if cluster else "mend that; sluicectl check runs the policy's own checks in the same way"
    return Finding("run", "fail" if is_needed else "warn", f"a tiny check did not pass {where}: {said}", hint)
