"""Finding out what this host can run, for its card."""

import secrets
import time

from sluice_core.model.cards import Card, SecretScope
from sluiced import __version__
from sluiced.config.load import Config, RepoConfig
from sluiced.places.runner import CheckRunner

_LOOK_EVERY_S = 2.0


class Abilities:
    def __init__(self, runner: CheckRunner, signer: str) -> None:
        self._runner, self._signer = runner, signer
        self._nonce, self._started_at = secrets.token_hex(8), time.time()
        self._looked_at = float("-inf")
        self._has_engine, self._trouble = False, ""

    def card(self, config: Config, repo: RepoConfig, secret_scope: SecretScope) -> Card:
        if time.monotonic() - self._looked_at > _LOOK_EVERY_S:
            self._has_engine, trouble = self._runner.has_engine(), self._runner.trouble()
            # Keep the first message while trouble lasts, or each change in free space would rewrite the card.
            self._trouble, self._looked_at = trouble and (self._trouble or trouble), time.monotonic()
        slots = config.slots if repo.max_slots is None else min(config.slots, repo.max_slots)
        return Card(
            host=config.host,
            incarnation=0,
            nonce=self._nonce,
            version=__version__,
            slots=slots,
            started_at=self._started_at,
            containers=self._has_engine,
            always_networked=bool(config.kubernetes and config.kubernetes.network_policy == "none"),
            host_checks=config.allow_host_checks,
            labels=config.labels,
            secrets=tuple(sorted(repo.secrets)),
            secret_scope=secret_scope,
            admits=repo.admit is not None,
            notifies=repo.notify is not None,
            notifies_of=repo.notify_on,
            explains=not config.until_idle,
            signer=self._signer,
            pace=repo.pace,
            long_ids=True,
            folds_results=True,
            trouble=self._trouble,
        )
