"""Finding out what this host can run, for its card."""

import secrets
import time

from msgspec.structs import replace

from sluice_core.model.callbacks import USUAL_NOTICES
from sluice_core.model.cards import Abilities, Card, SecretScope, new_card
from sluiced import __version__
from sluiced.config.load import Config, RepoConfig
from sluiced.places.runner import CheckRunner

_LOOK_EVERY_S = 2.0


class CardMaker:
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
        abilities = Abilities(
            containers=self._has_engine,
            always_networked=bool(config.kubernetes and config.kubernetes.network_policy == "none"),
            host_checks=config.allow_host_checks,
            labels=config.labels,
            secrets=tuple(sorted(repo.secrets)),
            secret_scope=secret_scope,
            idle_runs=not config.until_idle,
        )
        return replace(
            new_card(config.host, self._nonce, __version__, slots, abilities),
            started_at=self._started_at,
            admits=repo.admit is not None,
            notified_of=(*USUAL_NOTICES, *repo.notify_on) if repo.notify is not None else (),
            signer=self._signer,
            pace=repo.pace,
            trouble=self._trouble,
        )
