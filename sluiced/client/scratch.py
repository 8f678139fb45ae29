"""A clone's remote, fetched into a directory that the caller will throw away."""

from pathlib import Path

from sluiced.git.access import Access
from sluiced.git.clone import Clone
from sluiced.git.protocol import Fetched
from sluiced.git.remote import GitRemote
from sluiced.records.prefixes import other_prefix


def fetch_into(directory: Path, clone: Clone, access: Access | None = None) -> tuple[GitRemote, Fetched]:
    """A clone that was told no prefix follows the peers to theirs."""
    access = access or clone.access
    remote = GitRemote(clone.url, directory, prefix=clone.prefix, access=access, borrow=clone.common_dir)
    fetched = remote.fetch()
    if not clone.chosen_prefix and (prefix := other_prefix(remote)):
        remote = GitRemote(clone.url, directory, prefix=prefix, access=access, borrow=clone.common_dir)
        fetched = remote.fetch()
    return remote, fetched
