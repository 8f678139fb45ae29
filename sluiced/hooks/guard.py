"""The `pre-receive` hook of a protected branch. It gathers facts, and `sluice_core.landing.guard` decides.

The pushed objects are in quarantine, where only a git with the hook's own environment sees them. The records are read
through a scratch repository that borrows this one's objects, so the hook takes no lock that a pusher could be holding.
"""

import os
import socket
import tempfile
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from sluice_core.base.limits import MAX_POLICY_BYTES
from sluice_core.base.names import records_name
from sluice_core.landing import guard
from sluice_core.model import codec
from sluice_core.model.records import Records, empty
from sluice_core.policy.model import POLICY_PATH
from sluiced.git.cli import Git
from sluiced.git.fact_cache import FactCache
from sluiced.git.remote import GitRemote
from sluiced.git.verify import first_parents, judge_chain
from sluiced.hooks import access
from sluiced.hooks.settings import Setup, Update
from sluiced.records.opening import named_profile, open_store
from sluiced.records.prefixes import other_prefix
from sluiced.records.protocol import Store
from sluiced.system.errors import Damaged, Denied

_QUARANTINE = ("GIT_DIR", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH")


def objection(repository: Path, setup: Setup, update: Update) -> tuple[str | None, str]:
    """Why this update of a protected branch is refused, if it is, and the prefix that the queue is under."""
    with tempfile.TemporaryDirectory(prefix="sluice-guard-") as scratch:
        remote = GitRemote(str(repository), Path(scratch), prefix=setup.prefix, borrow=repository)
        remote.fetch()
        if prefix := other_prefix(remote):
            remote = GitRemote(str(repository), Path(scratch), prefix=prefix, borrow=repository)
            remote.fetch()
        return _judge(remote, _open_records(remote, repository), update), remote.prefix


def _open_records(remote: GitRemote, repository: Path) -> Store:
    try:
        store = open_store(remote, socket.gethostname(), named_profile(remote))
        store.refresh()
    except Denied as refusal:
        if refusal.code not in access.ELSEWHERE:
            raise
        access.use_server(repository, refusal)
        store = open_store(remote, socket.gethostname(), "server")
        store.refresh()
    return store


def _judge(remote: GitRemote, store: Store, update: Update) -> str | None:
    name = records_name(update.branch)
    records = codec.read(name, stored.files) if (stored := store.read(name)) else empty(update.branch)
    if not isinstance(records, Records):
        return f"its records cannot be read: {records.reason}"
    if quarantine := os.environ.get("GIT_QUARANTINE_PATH"):
        remote.objects.borrow(Path(quarantine))
    push, known = _observe(update), FactCache(remote.answer)
    try:
        if push.forward and push.new in (records.position.last_landing, records.tip):
            push = replace(push, audited=_passes_audit(remote, known, update))
        if push.forward and records.position.last_landing and records.position.last_landing != update.old:
            push = replace(push, merges=_is_plain_merge(update, records.position.last_landing))
        return guard.objection(records, known, push)
    except Damaged:
        return "its records name commits that this repository does not have"


def _is_plain_merge(update: Update, other: str) -> bool:
    """Whether the push is the one commit that git makes, with no conflict, of the tip and `other`."""
    assert update.old
    tree, *parents = (_git("rev-parse", f"{update.new}^{{tree}}", f"{update.new}^@") or b"?").decode().split()
    if sorted(parents) != sorted([update.old, other]):
        return False
    return _git("merge-tree", "--write-tree", update.old, other) == f"{tree}\n".encode()


def _passes_audit(remote: GitRemote, known: FactCache, update: Update) -> bool:
    assert update.new
    chain = first_parents(remote.objects, update.new)
    added = set(takewhile(lambda commit: commit != update.old, (link.commit for link in reversed(chain))))
    judged = judge_chain(known, chain, update.branch, added)
    return len(judged) == len(added) < len(chain) and all(judgement.ok for judgement in judged)


def _observe(update: Update) -> guard.Push:
    old, new = update.old, update.new
    if not (old and new):
        return guard.Push(old=old, new=new)
    paths = _git("diff-tree", "-z", "--name-only", "--no-renames", "--ignore-submodules=none", old, new) or b""
    size = _git("cat-file", "-s", f"{new}:{POLICY_PATH}")
    return guard.Push(
        old=old,
        new=new,
        forward=_git("merge-base", "--is-ancestor", old, new) is not None,
        paths=frozenset(os.fsdecode(path) for path in paths.split(b"\0") if path),
        policy=_git("cat-file", "blob", f"{new}:{POLICY_PATH}") if size and int(size) <= MAX_POLICY_BYTES else None,
    )


def _git(*args: str) -> bytes | None:
    ran = Git().run(*args, env={name: os.environ[name] for name in _QUARANTINE if name in os.environ})
    return ran.out if ran.ok else None
