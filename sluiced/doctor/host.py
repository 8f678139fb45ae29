"""What this host has: disk, Docker, the images, the variables and the hooks. Nothing is pulled or started."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from shlex import quote

from docker.errors import DockerException, ImageNotFound

from sluice_core import variables
from sluice_core.limits import MIB, MIN_FREE_BYTES
from sluice_core.policy import Check
from sluiced import locations
from sluiced.config import local_pass_env
from sluiced.desk.clone import Clone
from sluiced.doctor.finding import Finding
from sluiced.errors import BadInput
from sluiced.hooks.install import fault
from sluiced.hooks.setup import read_setup
from sluiced.places.engine import Engine, words


def examine_hooks(clone: Clone) -> Iterator[Finding]:
    try:
        setup = read_setup(clone.common_dir)
    except BadInput as error:
        yield Finding("hooks", "fail", error.message, error.hint)
        return
    if setup and (why := fault(clone, setup)):
        yield Finding("hooks", "fail", why, setup.command)
    elif setup:
        yield Finding("hooks", "ok", f"a push to {' or '.join(setup.match)} is a submission to {setup.to}")


def examine_variables(checks: Sequence[Check]) -> Iterator[Finding]:
    """Going by this user's variables, and the config that a daemon of this user would find."""
    if not (on_host := [check for check in dict.fromkeys(checks) if not check.image]):
        return
    try:
        pass_env = local_pass_env()
    except BadInput as error:
        yield Finding("variables", "warn", f"this host's pass_env cannot be read: {error.message}", error.hint)
        return
    named = ", ".join(pass_env) or "none in this host's config"
    yield Finding("variables", "ok", f"host checks get the usual few, and those that pass_env names: {named}")
    for check in on_host:
        if advice := variables.advice_for(check, "", os.environ, pass_env):
            yield Finding("variables", "warn", f"{check.name} mentions a variable that is withheld from it", advice)


def examine_disk() -> Finding:
    known = locations.known_state_dirs()
    state = next((path for path in known if os.access(path, os.F_OK)), known[0])
    free = shutil.disk_usage(next(path for path in (state, *state.parents) if os.access(path, os.F_OK))).free
    message = f"{free // MIB:,} MiB free for {state}"
    if free >= MIN_FREE_BYTES:
        return Finding("disk", "ok", message)
    return Finding("disk", "fail", message, f"free some: a peer claims nothing below {MIN_FREE_BYTES // MIB} MiB")


def examine_docker(images: Sequence[str]) -> Iterator[Finding]:
    try:
        with closing(Engine({}, lambda _: None)) as engine:
            yield Finding("docker", "ok", f"the engine answers, version {engine.api.version()['Version']}")
            yield from (_examine_image(engine, name) for name in images)
    except (DockerException, OSError) as error:
        if images:
            hint = (
                "start Docker and let this user reach it (the docker group, or DOCKER_HOST), if peers are to run here"
            )
            yield Finding("docker", "fail", f"checks need a Docker engine, and none answers: {words(error)}", hint)
        else:
            hint = "start Docker before a check is given an image"
            yield Finding("docker", "warn", "no Docker engine answers, and no check needs one", hint)


def _examine_image(engine: Engine, name: str) -> Finding:
    try:
        try:
            engine.api.inspect_image(name)
        except ImageNotFound:
            engine.api.inspect_distribution(name)
            return Finding("image", "ok", f"{name} is in its registry; the first run pulls it")
    except (DockerException, OSError) as error:
        hint = f"mend the name in the policy, or get docker pull {quote(name)} to work"
        return Finding("image", "fail", f"{name} is not here, and cannot be pulled: {words(error)}", hint)
    return Finding("image", "ok", f"{name} is here")
