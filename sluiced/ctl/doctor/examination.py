"""The order of the examination. It goes on past a fault wherever the rest can still be judged.

It reads the remote afresh into a scratch repository, so no cache and no daemon can hide a fault.
"""

import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sluice_core.base.names import likely_default
from sluice_core.policy.model import Check, Policy
from sluiced.client import this_host
from sluiced.client.scratch import fetch_into
from sluiced.client.snapshot import take_snapshot
from sluiced.ctl.doctor import first_policy, fleet, forge, host, places
from sluiced.ctl.doctor.finding import Finding
from sluiced.ctl.doctor.pushes import examine_pushes
from sluiced.git import layout
from sluiced.git.cli import Git, require_git
from sluiced.git.clone import Clone, as_git_dir
from sluiced.git.transport import locate
from sluiced.records.opening import open_store
from sluiced.system import environment
from sluiced.system.errors import BadInput, Denied, SluiceError, Unreachable

_NO_TOKEN = (
    "give git a valid token, in the config's forge table or through a credential helper: sluice never asks for one"
)
_REMEDIES = {
    "Host key verification failed": "check the server's key, and add it to this user's ~/.ssh/known_hosts",
    "Permission denied (": "give ssh a key that the server takes, with no passphrase or in an agent",
    "terminal prompts disabled": _NO_TOKEN,
    "unable to get password": _NO_TOKEN,
    "Authentication failed": _NO_TOKEN,
}


def examine(directory: Path, remote: str | None, config: Path | None = None) -> Iterator[Finding]:
    try:
        require_git()
    except BadInput as error:
        yield _failure("git", error)
        return
    with tempfile.TemporaryDirectory(prefix="sluice-") as scratch:
        clone = _clone(directory, remote, Path(scratch))
        checks: list[Check] = []
        yield Finding("git", "ok", Git().run("version").text)
        try:
            yield from _examine_remote(clone, Path(scratch, "cache.git"), checks, config)
        except Unreachable as error:
            remedy = next((remedy for words, remedy in _REMEDIES.items() if words in error.message), error.hint)
            yield Finding("remote", "fail", error.message, remedy)
        except (Denied, BadInput) as error:
            if error.code == "no_remote":
                raise
            yield _failure(error.code, error)
        yield from host.examine_hooks(clone)
    yield from places.examine_places(checks, config)
    yield host.examine_disk()


def _clone(directory: Path, remote: str | None, scratch: Path) -> Clone:
    """The user's clone or, where there is none and the remote is a URL or a path, an empty one.

    A bare repository with no origin is itself the remote.
    """
    try:
        clone = Clone(directory, remote, as_git_dir(directory))
    except BadInput:
        if not remote or not directory.is_dir():
            raise
    else:
        is_the_remote = not remote and clone.setting("core.bare") == "true" and not clone.setting("remote.origin.url")
        if is_the_remote and clone.git_dir == clone.common_dir:
            return Clone(directory, str(clone.git_dir), clone.git_dir)
        return clone
    layout.lay_out(empty := scratch / "clone.git", sha256=False)
    return Clone(directory, locate(str(directory / remote) if (directory / remote).exists() else remote), empty)


def _examine_remote(clone: Clone, cache: Path, checks: list[Check], config: Path | None) -> Iterator[Finding]:
    """Adds the checks of the policies to `checks`."""
    remote, fetched = fetch_into(cache, clone, forge.lent_token(clone.url, config))
    yield Finding("remote", "ok", f"{remote.url} answers")
    if (profile := environment.records_profile()) == "server":
        from sluiced.client.http import HttpClient

        server = HttpClient(clone)
        try:
            profile = server.profile
        except SluiceError as error:
            yield _failure("server", error)
            return
        role = server.listing["role"]
        yield Finding("server", "ok", f"{server.client.url} serves it as {server.repo['name']}; your role: {role}")
    store = open_store(remote, socket.gethostname(), profile)
    store.refresh()
    yield from examine_pushes(remote)
    default = likely_default(remote.default_branch(), fetched.branches)
    snapshot = take_snapshot(remote, store, fetched, default_branch=default)
    policies = fleet.read_policies(remote, snapshot)
    valid = {branch: policy for branch, policy in policies.items() if isinstance(policy, Policy)}
    checks += [check for policy in valid.values() for check in policy.checks if not check.statuses]
    yield from fleet.examine_branches(snapshot, policies)
    served = this_host.find(clone.url, remote.prefix)
    yield from fleet.examine_peers(snapshot, valid, served.cut_off if served else None)
    yield from fleet.examine_reports(snapshot, valid)
    yield from forge.examine_forge(remote, config, snapshot, valid, first_policy.proposed(clone, remote, snapshot))
    yield from host.examine_variables(checks)
    if policies:
        rights = f"the peers' right to push {', '.join(policies)}, which only a landing shows"
        yield Finding("untried", "ok", f"could not try {rights}, nor any other host or user")


def _failure(check: str, error: SluiceError) -> Finding:
    return Finding(check, "fail", error.message, error.hint)
