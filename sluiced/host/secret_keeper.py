"""Keeping track of the branches that may have one repository's secrets, which follow the remote's HEAD.

A fetch does not show HEAD, so a host that has secrets asks for it: now and then for its card, and again before it hands
any secret over.
"""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from sluice_core.model.cards import SecretScope
from sluice_core.model.step_io import Job
from sluice_core.queue.secret_scope import why_withheld
from sluiced.config.load import RepoConfig
from sluiced.system.errors import SluiceError


class SecretKeeper:
    """For any thread."""

    def __init__(self, repo: Callable[[], RepoConfig], ask_default_branch: Callable[[], str | None]) -> None:
        self._repo, self._ask_default_branch = repo, ask_default_branch
        self._default_branch: str | None = None
        self._asked_at = -math.inf
        self._asking = threading.Lock()

    @property
    def scope(self) -> SecretScope:
        """As the remote last answered."""
        repo = self._repo()
        return SecretScope(self._default_branch, repo.secret_branches) if repo.secrets else SecretScope()

    def refresh(self, older_than_s: float) -> None:
        with suppress(SluiceError):  # The round's fetch meets the same trouble, and reports it.
            self._ask_unless_answered_since(time.monotonic() - older_than_s)

    def why_withheld(self, job: Job) -> str:
        """Why this host keeps its secrets from the job's branch, or ""."""
        if job.check.secrets:
            try:
                self._ask_unless_answered_since(time.monotonic())
            except SluiceError as error:
                is_named = not why_withheld(SecretScope(globs=self.scope.globs), job.branch)
                return "" if is_named else f"it could not ask for the default branch: {error.message}"
        return why_withheld(self.scope, job.branch) if self._repo().secrets else ""

    def _ask_unless_answered_since(self, moment: float) -> None:
        """Runs that start together share an answer."""
        with self._asking:
            if self._repo().secrets and self._asked_at < moment:
                began = time.monotonic()
                self._default_branch, self._asked_at = self._ask_default_branch(), began
