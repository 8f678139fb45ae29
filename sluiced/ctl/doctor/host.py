"""What this host has: the hooks, the variables and the disk."""

import os
import shutil
from collections.abc import Iterator, Sequence

from sluice_core.base.limits import MIB
from sluice_core.checks import variables
from sluice_core.policy.model import Check
from sluiced.config.load import local_pass_env
from sluiced.ctl.doctor.finding import Finding
from sluiced.git.clone import Clone
from sluiced.hooks.install import fault, mending_command
from sluiced.hooks.settings import read_setup
from sluiced.system import environment
from sluiced.system.errors import BadInput
from sluiced.system.limits import MIN_FREE_BYTES


def examine_hooks(clone: Clone) -> Iterator[Finding]:
    try:
        setup = read_setup(clone.common_dir)
    except BadInput as error:
        yield Finding("hooks", "fail", error.message, error.hint)
        return
    if setup and (why := fault(clone, setup)):
        yield Finding("hooks", "fail", why, mending_command(clone, setup))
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
    known = environment.known_state_dirs()
    state = next((path for path in known if os.access(path, os.F_OK)), known[0])
    free = shutil.disk_usage(next(path for path in (state, *state.parents) if os.access(path, os.F_OK))).free
    message = f"{free // MIB:,} MiB free for {state}"
    if free >= MIN_FREE_BYTES:
        return Finding("disk", "ok", message)
    return Finding("disk", "fail", message, f"free some: a peer claims nothing below {MIN_FREE_BYTES // MIB} MiB")
