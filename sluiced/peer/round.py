"""One peer's round on one repository: a fetch, its card, and then each branch that has a queue."""

from collections.abc import Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base.names import records_name
from sluice_core.intake import source_branches
from sluice_core.model import codec
from sluice_core.model.cards import Card, StuckWrite
from sluice_core.model.records import Records
from sluice_core.pulls import routing
from sluice_core.runs import claims
from sluiced.git.fact_cache import FactCache
from sluiced.git.protocol import Fetched
from sluiced.peer.branch import BranchDriver, Next
from sluiced.peer.card import CardWriter, NameTaken
from sluiced.peer.forge.session import ForgeSession
from sluiced.peer.keeper import Keeper
from sluiced.peer.latency import Latency
from sluiced.peer.logs import LogSender
from sluiced.peer.ports import Ports
from sluiced.peer.stopwatch import Stopwatch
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
        self.known = FactCache(ports.remote.answer)
        self._watch, self._lag = Stopwatch(), Latency()
        self.card_writer = CardWriter(ports, self._lag)
        self._logs = LogSender(ports)
        self._keeper = Keeper(ports, self.known)
        self._targets: list[str] = []
        self._forge: ForgeSession | None = None
        self._forge_targets: set[str] | None = None
        self._errors = 0
        self._damaged: dict[str, tuple[object, int]] = {}
        self._last_seen: object = None
        self._changed_at = ports.clock.monotonic()

    def run(self, *, stopping: bool = False) -> RoundResult:
        """Raises only `NameTaken`, or on a broken invariant. A last round, `stopping`, gives the claims back."""
        try:
            try:
                rest = self._run(stopping)
            except Damaged as damage:
                self.ports.log.warning("mending the private repository", why=damage.message)
                self.ports.remote.repair()
                self.known.forget()
                self.queues, self.fetched = {}, None
                raise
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
        return rest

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
            self.ports.workers.shift(branch).finished or claims.holds_any(records, host)
            for branch, queue in self.queues.items()
            if isinstance(records := queue.records, Records)
        )

    def _run(self, stopping: bool) -> RoundResult:
        ports = self.ports
        if stopping and not self.card_writer.card:
            return RoundResult(wait_s=0.0, idle=True)
        self.known.age()
        self._logs.send_ended()  # Before the fetch, so that it does not make a write late.
        fetched = self._fetch()
        with_pulls = [] if stopping else self._look_at_the_forge(fetched)
        trouble = next((queue.trouble for queue in self.queues.values() if queue.trouble), "")
        show_card = partial(self._show_card, trouble, stopping)
        if (card := show_card()) is None:
            return RoundResult(wait_s=self._lag.turn_s)
        nexts: list[Next] = []
        refusal = None
        for branch in dict.fromkeys((*self._branches(fetched), *with_pulls)):
            if branch not in self.queues:
                self.queues[branch] = BranchDriver(
                    branch, ports, self.known, self._watch, self._lag, self._logs, self._keeper
                )
            try:
                nexts.append(self._advance(self.queues[branch], fetched, card))
            except SluiceError as error:
                if error.code != "push_refused":
                    raise
                refusal = error  # One branch's trouble must not stop those after it.
        if self._forge and not stopping:
            within_s, is_idle = self._forge.next_round()
            nexts.append(Next(within_s=within_s, idle=is_idle))
        renew = any(next.renew for next in nexts)
        is_outdated = self._forge is not None and self._forge.connection.access != card.forge
        has_news = self.card_writer.publish({branch: queue.published for branch, queue in self.queues.items()})
        if renew or is_outdated or len(self._stuck_writes()) != len(card.stuck_writes):
            show_card(renew=renew)
            nexts.append(Next(within_s=0.0))
        elif has_news and show_card() is None:
            nexts.append(Next(within_s=self._lag.turn_s))
        self._logs.send_watched(card.host, (run for records in self._read().values() for run in records.runs.values()))
        if refusal:
            raise refusal
        idle = all(next.idle for next in nexts)
        if not stopping:
            self._keeper.count_days(is_idle=idle)
        asked = (next.within_s for next in nexts if next.within_s is not None)
        return RoundResult(wait_s=min((self._poll_s(fetched, idle), *asked)), idle=idle)

    def _show_card(self, trouble: str, stopped: bool, *, renew: bool = False) -> Card | None:
        access = self._forge.connection.access if self._forge else None
        return self.card_writer.show(
            trouble=trouble, stuck=self._stuck_writes(), stopped=stopped, renew=renew, forge=access
        )

    def _look_at_the_forge(self, fetched: Fetched) -> list[str]:
        """The branches that have open pull requests, and may take them."""
        port = self.ports.forge()
        if port is not (self._forge and self._forge.port):
            self._forge = ForgeSession(self.ports, port) if port else None
        if not self._forge:
            return []
        if self._forge_targets is None:
            self._forge_targets = routing.possible_targets(fetched.branches, self.known)
        return self._forge.begin_round(self._read(), self._forge_targets)

    def _read(self) -> dict[str, Records]:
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
            return Next(idle=True)
        try:
            asked = queue.advance(
                fetched, card, None if card.stopped else self._forge, may_publish=self.card_writer.may_publish
            )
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
        self._lag.fetched(ended - began)
        if self.fetched is None or self.fetched.branches != fetched.branches:
            self._targets = source_branches.targets(fetched.branches, self.known)
            self._forge_targets = None
        self.fetched = fetched
        return fetched

    def _branches(self, fetched: Fetched) -> Iterator[str]:
        store = self.ports.store
        yield from (*self.queues, *fetched.arrivals, *self._targets, *self.ports.memory.branches())
        unknown = set(store.names()) - {queue.name for queue in self.queues.values()}
        by_name = {records_name(branch): branch for branch in fetched.branches} if unknown else {}
        for name in sorted(unknown):
            if name in by_name:
                yield by_name[name]
            elif (stored := store.read(name)) and isinstance(records := codec.read(name, stored.files), Records):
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
