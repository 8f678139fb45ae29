"""What the daemon needs of a place. It says nothing of checkouts, so a place may be on another machine."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from sluice_core.model.step_io import Ended, Job
from sluiced.git.access import Access


class Source(Struct, frozen=True):
    """The repository that a candidate comes from, and what this host gives its checks."""

    name: str  # Safe as a file name.
    git_dir: Path  # The private repository, which holds the candidate and the tags.
    url: str
    secrets: Mapping[str, str] = {}
    pass_env: tuple[str, ...] = ()  # The host's variables that its host checks get, besides the usual ones.
    access: Access = Access()  # For fetching submodules and LFS content.
    credentials: frozenset[str] = frozenset()  # All others that the host holds. No check is given them.
    why_no_secrets: str = ""  # Set if the host has secrets, and keeps them from this run's branch.


class Place(Protocol):
    def run(self, job: Job, source: Source, slot: int, cancel: threading.Event) -> Ended:
        """Run one check on one candidate, and leave nothing running. If the place breaks, return `unjudged`."""

    def log_so_far(self, run: str) -> bytes:
        """From any thread: what a run that is going has printed, with its secrets masked."""
