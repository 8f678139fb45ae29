"""One peer's round on one repository: a fetch, its card, and then each branch that has a queue."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base.names import records_name
from sluice_core.intake import source_branches
from sluice_core.model.cards import Card, StuckWrite
from sluice_core.model.facts import Answer, CompareLists, Query
from sluice_core.model.records import Records
from sluice_core.pulls import routing
from sluice_core.runs import claims
from sluiced.git.fact_cache import FactCache
from sluiced.git.protocol import Fetched
from sluiced.peer.branch import BranchDriver
from sluiced.peer.card import CardWriter, NameTaken
from sluiced.peer.forge.session import ForgeSession
from sluiced.peer.keeper import Keeper
from sluiced.peer.latency import Latency
from sluiced.peer.logs import LogSender
from sluiced.peer.next import AT_ONCE, IDLE, Next, together
from sluiced.peer.ports import Ports
from sluiced.peer.stopwatch import Stopwatch
from sluiced.records.lists import ListReader
from sluiced.records.protocol import read_records
from sluiced.system.errors import BadInput, Damaged, SluiceError

# While nothing changes, the wait between polls is this share of how long that has been so.
_IDLE_SHARE = 0.2
_LONGEST_RETRY_S = 30.0
_REPAIRS_PER_VERSION = 3


class RoundResult(Struct, frozen=True, kw_only=True):
    """How a round ended, and how long to wait before the next unless woken."""

    wait_s: float
    idle: bool = False
    error: SluiceError | None = None
    errors: int = 0  # How many rounds in a row have ended in one.


class Round:
    def __init__(self, ports: Ports) -> None:
        self.ports = ports
        self.queues: dict[str, BranchDriver] = {}
        self.fetched: Fetched | None = None
        self._lists = ListReader(ports.store.read_log)
        self.facts = FactCache(self._answer)
        self._watch, self._latency = Stopwatch(), Latency()
        self.card_writer = CardWriter(ports, self._latency)
        self._logs = LogSender(ports, self._lists)
        self._keeper = Keeper(ports, self.facts)
        self._targets: list[str] = []  # The branches that others feed.
        self._forge: ForgeSession | None = None
        self._forge_targets: set[str] | None = None  # The branches that may take pull requests, once worked out.
        self._errors = 0
        self._damaged: dict[str, tuple[object, int]] = {}  # By branch: its version and tip, and the repairs since.
        self._last_seen: object = None
        self._changed_at = ports.clock.monotonic()

    def run(self, *, stopping: bool = False) -> RoundResult:
        """Raises only `NameTaken`, or on a broken invariant. A last round, `stopping`, gives the claims back."""
        try:
            result = self._run_or_repair(stopping)
        except NameTaken:
            raise
        except SluiceError as error:
            return self._after(error)
        except OSError as error:
            hint = "check that the state directory can be written and the disk has room"
            return self._after(BadInput("io", f"this host's disk or system failed: {error}", hint))
        if self._errors and not stopping:
            self.ports.log.info("working again")
        self._errors = 0
        return result

    def wake_forge(self) -> None:
        """From any thread: something has happened on the forge."""
        if self._forge:
            self._forge.listing.is_woken = True

    def latest(self) -> Fetched | None:
        """The last fetch, with the branches where this peer has moved them since."""
        moved = {branch: queue.moved_to for branch, queue in self.queues.items() if queue.moved_to}
        if not self.fetched or not moved:
            return self.fetched
        return replace(self.fetched, branches={**self.fetched.branches, **moved})

    def holds_anything(self) -> bool:
        """Whether the records still show a claim or an intent of this host, or lack one of its results."""
        host = self.ports.describe().host
        return any(
            self.ports.workers.state(branch).finished or claims.holds_any(records, host)
            for branch, queue in self.queues.items()
            if isinstance(records := queue.records, Records)
        )

    def _answer(self, query: Query[Any]) -> Answer:
        return self._lists.compare(query) if isinstance(query, CompareLists) else self.ports.remote.answer(query)

    def _run_or_repair(self, stopping: bool) -> RoundResult:
        try:
            return self._run(stopping)
        except Damaged as damage:
            self.ports.log.warning("mending the private repository", why=damage.message)
            self.ports.remote.repair()
            self.facts.forget()
            self.queues, self.fetched = {}, None
            raise

    def _run(self, stopping: bool) -> RoundResult:
        if stopping and not self.card_writer.card:
            return RoundResult(wait_s=0.0, idle=True)
        self.facts.age()
        self._logs.send_ended()  # Before the fetch, so that it does not make a write late.
        fetched = self._fetch()
        with_pulls = [] if stopping else self._look_at_the_forge(fetched)
        trouble = next((queue.trouble for queue in self.queues.values() if queue.trouble), "")
        if (card := self._show_card(trouble, stopping)) is None:
            return RoundResult(wait_s=self._latency.turn_s)
        asked, refusal = IDLE, None
        for branch in dict.fromkeys((*self._branches(fetched), *with_pulls)):
            try:
                asked = together(asked, self._advance(self._queue(branch), fetched, card))
            except SluiceError as error:
                if error.code != "push_refused":
                    raise
                refusal = error  # One branch's trouble must not stop those after it.
        if self._forge and not stopping:
            asked = together(asked, self._forge.next_round())
        asked = together(asked, self._update_card(card, trouble, renew=asked.renew))
        runs = (run for records in self._readable().values() for run in records.runs.values())
        self._logs.send_watched(card.host, runs)
        if refusal:
            raise refusal
        if not stopping:
            self._keeper.count_days(is_idle=asked.idle)
        return RoundResult(wait_s=min(self._poll_s(fetched, asked.idle), asked.within_s), idle=asked.idle)

    def _queue(self, branch: str) -> BranchDriver:
        if branch not in self.queues:
            shared = (self.facts, self._watch, self._latency, self._logs, self._keeper)
            self.queues[branch] = BranchDriver(branch, self.ports, *shared)
        return self.queues[branch]

    def _show_card(self, trouble: str, stopped: bool, *, renew: bool = False) -> Card | None:
        access = self._forge.connection.access if self._forge else None
        return self.card_writer.show(trouble, self._stuck_writes(), access, stopped=stopped, renew=renew)

    def _update_card(self, shown: Card, trouble: str, *, renew: bool) -> Next:
        """Show the card again, if the round has changed what it should say."""
        has_news = self.card_writer.publish({branch: queue.published for branch, queue in self.queues.items()})
        has_access_changed = self._forge is not None and self._forge.connection.access != shown.forge
        if renew or has_access_changed or len(self._stuck_writes()) != len(shown.stuck_writes):
            self._show_card(trouble, shown.stopped, renew=renew)
            return AT_ONCE
        if has_news and self._show_card(trouble, shown.stopped) is None:
            return Next(within_s=self._latency.turn_s)
        return IDLE

    def _look_at_the_forge(self, fetched: Fetched) -> list[str]:
        """The branches that have open pull requests, and may take them."""
        port = self.ports.forge()
        if not port:
            self._forge = None
            return []
        if not self._forge or self._forge.port is not port:
            self._forge = ForgeSession(self.ports, port)
        if self._forge_targets is None:
            self._forge_targets = routing.possible_targets(fetched.branches, self.facts)
        return self._forge.begin_round(self._readable(), self._forge_targets)

    def _readable(self) -> dict[str, Records]:
        return {name: queue.records for name, queue in self.queues.items() if isinstance(queue.records, Records)}

    def _stuck_writes(self) -> tuple[StuckWrite, ...]:
        return tuple(queue.stuck for queue in self.queues.values() if queue.stuck)

    def _advance(self, queue: BranchDriver, fetched: Fetched, card: Card) -> Next:
        """Advance one branch. If repairs keep leaving objects missing, skip it until its records or tip change."""
        stored = self.ports.store.read(queue.name)
        state = (stored.version if stored else None, fetched.branches.get(queue.branch))
        last_state, times = self._damaged.get(queue.branch, (state, 0))
        times = times if state == last_state else 0
        if times >= _REPAIRS_PER_VERSION:
            return IDLE
        forge = None if card.stopped else self._forge
        try:
            asked = queue.advance(fetched, card, forge, may_publish=self.card_writer.may_publish)
        except Damaged as damage:
            self._damaged[queue.branch] = (state, times + 1)
            if times + 1 == _REPAIRS_PER_VERSION:
                self.ports.log.error("the records are left alone", branch=queue.branch, why=damage.message)
            raise
        self._damaged.pop(queue.branch, None)
        return asked

    def _fetch(self) -> Fetched:
        ports = self.ports
        began = ports.clock.monotonic()
        fetched = ports.remote.fetch()
        ports.store.refresh()
        ended = ports.clock.monotonic()
        self._watch.fetched(began, ended)
        self._latency.fetched(ended - began)
        if self.fetched is None or self.fetched.branches != fetched.branches:
            self._targets = source_branches.targets(fetched.branches, self.facts)
            self._forge_targets = None
        self.fetched = fetched
        return fetched

    def _branches(self, fetched: Fetched) -> Iterator[str]:
        """Those that have a queue or need one. A branch may come more than once."""
        store = self.ports.store
        yield from (*self.queues, *fetched.arrivals, *self._targets, *self.ports.backup.branches())
        unknown = set(store.names()) - {queue.name for queue in self.queues.values()}
        by_name = {records_name(branch): branch for branch in fetched.branches} if unknown else {}
        for name in sorted(unknown):
            if name in by_name:
                yield by_name[name]
            elif isinstance(records := read_records(store, name), Records):
                yield records.branch

    def _poll_s(self, fetched: Fetched, idle: bool) -> float:
        ports = self.ports
        pace, now = ports.pace(), ports.clock.monotonic()
        versions = [queue.version for queue in self.queues.values()]
        seen = (fetched.branches, fetched.arrivals, versions, self._forge and self._forge.listing.listed)
        if seen != self._last_seen or not idle:
            self._last_seen, self._changed_at = seen, now
        poll_s = min(max(pace.poll_s, (now - self._changed_at) * _IDLE_SHARE), pace.idle_poll_s)
        return poll_s * (1 - ports.jitter() / 4)  # Peers that were started together drift apart.

    def _after(self, error: SluiceError) -> RoundResult:
        """Back off, unless a first repair may have helped. The error is logged at tries 1, 2, 4, 8 and so on."""
        ports = self.ports
        self._errors += 1
        self._watch.failed()
        for branch in self.queues:
            ports.workers.set_hungry(branch, False)
        if isinstance(error, Damaged) and self._errors == 1:
            return RoundResult(wait_s=0.0, error=error, errors=1)
        if self._errors.bit_count() == 1:
            ports.log.error(error.message, hint=error.hint, tries=self._errors)
        pace = ports.pace()
        # A host with claims must be heard from again well within its lease.
        longest_s = max(min(_LONGEST_RETRY_S, pace.lease_s / 3), pace.poll_s)
        wait_s = min(pace.poll_s / 4 * 2.0 ** min(self._errors, 16), longest_s)
        return RoundResult(wait_s=wait_s * (1 - ports.jitter() / 2), error=error, errors=self._errors)
