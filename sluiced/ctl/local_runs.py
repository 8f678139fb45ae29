"""What `check` and `repair` share, to run the policy on a copy of the working tree."""

import codecs
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from sluiced.git.access import Access
from sluiced.git.clone import Clone
from sluiced.system.errors import BadInput
from sluiced.terminal import output

if TYPE_CHECKING:
    from sluice_core.model.facts import Facts
    from sluice_core.policy.model import Check, Policy
    from sluiced.places.protocol import Source
    from sluiced.places.runner import CheckRunner


def runner(
    clone: Clone,
    room: Path,
    url: str,
    checks: Iterable["Check"],
    pass_env: Sequence[str],
    echo: Callable[[bytes], None] | None,
) -> tuple["CheckRunner", "Source"]:
    """The secrets of these checks come from the environment."""
    from sluiced.places.protocol import Source
    from sluiced.places.runner import CheckRunner

    secrets = {name: os.environ[name] for check in checks for name in check.secrets if name in os.environ}
    source = Source("runs", room / "worktree.git", url, secrets, (*pass_env, *_configured_pass_env()), _access(clone))
    found = CheckRunner(room, socket.gethostname(), warn=output.warn, echo=echo)
    found.reap()
    return found, source


def cancelled_by_signals() -> threading.Event:
    """So that nothing is left running."""
    cancel = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: cancel.set())
    return cancel


def target(clone: Clone, to: str | None) -> tuple[str, str, str, str]:
    """The remote's URL, the branch, where HEAD left it and its ref, from what the clone knows without asking."""
    from sluice_core.report.queries import spellings

    url, remote = str(clone.worktree), "origin"
    with suppress(BadInput):
        url, remote = clone.url, clone.remote_name
    current = clone.git.run("branch", "--show-current").text
    meant = spellings(to, remote) if to else [clone.default_branch() or current or "main"]
    for branch in meant:
        for ref in (f"refs/remotes/{remote}/{branch}", f"refs/heads/{branch}"):
            if (fork := clone.git.run("merge-base", "HEAD", ref)).ok:
                return url, branch, fork.text, ref
    head = clone.git.run("rev-parse", "--verify", "-q", "HEAD").text
    return url, min(meant, key=len) if to else meant[0], head, ""


def policy(ask: "Facts", commit: str, branch: str) -> "Policy":
    from sluice_core.checks.keys import policy_at
    from sluice_core.model.facts import PolicyText, TreeOf
    from sluice_core.policy.model import POLICY_PATH, BadPolicy

    if ask(PolicyText(tree := ask(TreeOf(commit)))) is None:
        message = f"this worktree has no {POLICY_PATH}, or git ignores it"
        raise BadInput("no_policy", message, "sluicectl init writes one")
    policy = policy_at(ask, branch, tree)
    if isinstance(policy, BadPolicy):
        raise BadInput("bad_policy", policy.reason, "mend it, and try again")
    return policy


def echo_to(stream: TextIO) -> Callable[[bytes], None]:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    return lambda chunk: output.stream(decoder.decode(chunk), stream)


def _access(clone: Clone) -> Access:
    with suppress(BadInput):  # It may have no remote.
        return clone.access
    return Access()


def _configured_pass_env() -> tuple[str, ...]:
    from sluiced.config.load import local_pass_env

    try:
        return local_pass_env()
    except BadInput as error:
        output.warn(f"this host's pass_env is left out: {error.message}")
        return ()
