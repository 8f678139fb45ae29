"""This peer's connection to the forge: whether it may be asked now, and what the host's card says of that."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.cards import Card, ForgeAccess
from sluice_core.model.context import backoff_s
from sluiced.forges.protocol import ForgeError, Outage, TokenRefused, unless
from sluiced.peer.ports import ForgePort, Ports

EARLY = 0.7  # A round comes up to a quarter of a poll early, so this share of a wait counts as all of it.

_TRIES_BEFORE_IDLE = 3
_LONGEST_POLLS = 10


class Connection:
    def __init__(self, ports: Ports, port: ForgePort) -> None:
        self.forge, self.pace = port.forge, port.pace
        self._ports, self._hears_webhooks, self._source = ports, port.hears_webhooks, port.source
        self._is_token_refused = False
        self._account: str | None = None
        self._problem, self._retry_after_s, self._failures = "", 0.0, 0
        self._not_before = self._wrote_at = float("-inf")
        self._heeded: dict[str, ForgeAccess] = {}  # By host: the pause that it was last seen to be told.

    @property
    def access(self) -> ForgeAccess:
        return ForgeAccess(
            account=self._account or "",
            problem=self._problem,
            retry_after_s=self._retry_after_s,
            hears_webhooks=self._hears_webhooks,
        )

    @property
    def has_problem(self) -> bool:
        return bool(self._problem)

    @property
    def wait_s(self) -> float:
        """Until the forge may be asked again."""
        return max(self._not_before - self._ports.clock.monotonic(), 0.0)

    @property
    def may_recover_soon(self) -> bool:
        return self.has_problem and self._failures < _TRIES_BEFORE_IDLE and self.wait_s <= self._ports.pace().lease_s

    def begin_round(self, cards: Mapping[str, Card]) -> None:
        self.forge.begin_round()
        if self._account is None and not self.wait_s:
            with self.asking(is_vital=True):
                self._account = self.forge.account()
        self._share_pauses(cards)

    def _share_pauses(self, cards: Mapping[str, Card]) -> None:
        """Pause when another host of this account was told to, since a limit on the rate is the account's."""
        others = {host: card.forge for host, card in cards.items() if card.forge and not card.stopped}
        paused = {host: one for host, one in others.items() if one.retry_after_s and one.account == self._account}
        for host, access in paused.items():
            if self._heeded.get(host) != access and access != self.access and access.retry_after_s > self.wait_s:
                self._problem = self._problem or access.problem
                self._not_before = self._ports.clock.monotonic() + access.retry_after_s
        self._heeded = paused

    @contextmanager
    def asking(self, *, is_vital: bool = False) -> Iterator[None]:
        """Turn an outage in the block into a pause, and any other error too if the answer is vital."""
        try:
            yield
        except ForgeError as error:
            if not is_vital and not isinstance(error, Outage):
                raise
            self._fail(error)

    def try_again(self) -> None:
        """See whether the forge is back, where no pull requests are wanted. A refusal to list them is an answer."""
        if self._problem and not self.wait_s:
            with self.asking(is_vital=True):
                self._account = self.forge.account()
                with unless(403, 404):
                    self.forge.pulls.open_pull_requests()
                self.recovered()

    def recovered(self) -> None:
        if self._problem:
            self._ports.log.info("the forge answers again")
        self._problem, self._retry_after_s, self._failures = "", 0.0, 0
        self._is_token_refused = False

    def pause_between_writes(self) -> None:
        clock = self._ports.clock
        if (left_s := self._wrote_at + self.pace.write_gap_s - clock.monotonic()) > 0:
            clock.sleep(left_s)
        self._wrote_at = clock.monotonic()

    def _fail(self, error: ForgeError) -> None:
        """Start a pause. The first words are kept while the trouble lasts, or each try might rewrite the card.

        Those of a refused token replace any others, since that will not pass. Only the log says where it is kept.
        """
        words, retry_after_s = error.words, error.retry_after_s if isinstance(error, Outage) else 0.0
        if isinstance(error, TokenRefused) and not self._is_token_refused:
            self._is_token_refused, self._problem = True, ""
            self._ports.log.error(f"the forge refuses {self._source.name}", why=words, hint=self._source.hint)
        elif not self._problem:
            self._ports.log.warning("the forge cannot be asked", why=words)
        poll_s = self._ports.pace().poll_s
        wait_s = retry_after_s or backoff_s(poll_s, self._failures, _LONGEST_POLLS * poll_s)
        self._problem = self._problem or one_line(words, MAX_REASON_CHARS)
        self._retry_after_s, self._failures = retry_after_s, self._failures + 1
        self._not_before = self._ports.clock.monotonic() + wait_s
