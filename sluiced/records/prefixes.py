"""Noticing that a repository's queue is under another ref prefix, so that nobody starts a second one beside it.

Only what a fetch brings anyway is looked at: a prefix among the branches is seen, and others are not.
"""

import re

from sluiced.git.remote import GitRemote
from sluiced.system.errors import Denied

# A queue has one of these refs before any other: its profile, or a host's card.
MARK = re.compile(r"(refs(?:/[\w.-]+)+)/(?:(profile)|hosts/[^/]+)", re.ASCII)


def other_prefix(remote: GitRemote) -> str | None:
    """The prefix that the last fetch showed a queue under, unless there is one under the remote's own."""
    if f"{remote.prefix}/profile" in remote.refs:
        return None
    objects, found = remote.objects, set()
    for ref, oid in remote.refs.items():
        mark = MARK.fullmatch(ref)
        if mark and objects.is_commit(oid):
            commit = objects.commit(oid)
            if not commit.parents and objects.find(commit.tree, "profile.json" if mark[2] else "card.json"):
                found.add(mark[1])
    return None if remote.prefix in found else min(found, default=None)


def require_prefix(remote: GitRemote) -> None:
    if prefix := other_prefix(remote):
        message = f"this repository's queue is under {prefix}, and not {remote.prefix}"
        raise Denied("prefix", message, how_to_set(prefix))


def how_to_set(prefix: str) -> str:
    return f'git config sluice.refPrefix {prefix}, or SLUICE_REF_PREFIX (sluiced: ref_prefix = "{prefix}")'
