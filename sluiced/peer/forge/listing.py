"""The repository's open pull requests, as this peer last saw them, and the queue that each belongs to.

The talker lists them at each poll. With no talker, the first host that has a token does. The others list them seldom,
each half as often as the one before, and only so as to notice if that host has died.
"""

import math
from collections.abc import Collection, Mapping

from sluice_core.model.cards import Card
from sluice_core.model.forge import PullRequest
from sluice_core.model.records import Records
from sluice_core.pulls.routing import Route, Router
from sluiced.forges.protocol import unless
from sluiced.peer.forge.connection import EARLY, Connection
from sluiced.peer.ports import Ports

_STANDBY_POLLS, _MOST_DOUBLINGS = 10, 3
_REST_FACTOR = 3  # Listing takes at most a quarter of the time, however slow the forge is.
_LONG_LIVED_KEPT_S = 300
_ONE_PAGE = 30


class Listing:
    def __init__(self, ports: Ports, connection: Connection) -> None:
        self._ports, self._connection = ports, connection
        self.listed: dict[int, PullRequest] = {}  # As the last listing had them.
        self.pulls: dict[int, PullRequest] = {}  # The same, with what has been read since.
        self.closed: dict[int, PullRequest] = {}  # Those that changed last. One may have been told to undo.
        self.teller = ""  # The branch whose queue tells those that no queue takes.
        self.targets: Collection[str] = ()  # The branches that may take pull requests.
        self.routes: dict[int, Route] | None = None
        self.router: Router | None = None
        self.versions: dict[str, int] = {}  # Of each branch's records, before the last listing.
        self.edition = 0  # How many listings there have been.
        self.is_leading = False  # This peer is the talker, or the first in line while there is none.
        self.is_woken = False  # A listing is wanted before the next poll.
        self._listed_at = self._rested_at = float("-inf")
        self._long_lived: dict[str, tuple[float, bool]] = {}  # By branch: until when the answer holds, and it.
        self._routed: tuple[object, ...] = ()

    def refresh(self, queues: Mapping[str, Records], *, is_talker: bool, has_talker: bool, at_once: bool) -> None:
        """List the pull requests if that is due, and work out their routes."""
        connection, rank = self._connection, self._rank(self._ports.store.cards())
        self.is_leading = is_talker or (not has_talker and rank == 0)
        self.is_woken |= at_once and self.is_leading
        if connection.wait_s:
            return
        with connection.asking(is_vital=True):
            if self._is_due(rank):
                self._list(queues)
            self._route(queues)
            connection.recovered()

    @property
    def wake_in_s(self) -> float:
        gap_s = self._listed_at + self._connection.pace.wake_gap_s - self._ports.clock.monotonic()
        return max(gap_s, self._connection.wait_s, 0.0) if self.is_woken else math.inf

    def note(self, pull: PullRequest) -> None:
        """Take in one that was read by itself. With a new base it may be stacked on one not yet seen, so list again."""
        known = {*self.versions, *(name for other in self.pulls.values() for name in (other.base, other.branch))}
        if pull.state == "open" and pull.base not in known:
            self.is_woken = True
        elif pull.state == "open" and self.pulls.get(pull.number) != pull:
            self.pulls = self.pulls | {pull.number: pull}
        elif pull.state != "open" and pull.number in self.pulls:
            self.pulls = {number: other for number, other in self.pulls.items() if number != pull.number}
            self.closed = self.closed | {pull.number: pull}

    def last_seen(self, number: int) -> PullRequest | None:
        """As the last listing had it, open or not."""
        return self.listed.get(number) or self.closed.get(number)

    def unserved(self) -> dict[int, str]:
        """The labelled ones whose branch takes no pull requests, each with that branch."""
        routes = ((number, route.branch) for number, route in (self.routes or {}).items() if number in self.pulls)
        return {number: branch for number, branch in routes if branch not in self.targets and self.pulls[number].labels}

    def _is_due(self, rank: int) -> bool:
        now, poll_s = self._ports.clock.monotonic(), self._ports.pace().poll_s
        if self._connection.has_problem or self.wake_in_s == 0:
            return True
        doublings = min(max(rank - 1, 0), _MOST_DOUBLINGS)
        every_s = poll_s if self.is_leading else _STANDBY_POLLS * poll_s * 2**doublings
        return now >= max(self._listed_at + EARLY * every_s, self._rested_at)

    def _list(self, queues: Mapping[str, Records]) -> None:
        pulls, clock = self._connection.forge.pulls, self._ports.clock
        began, self.is_woken = clock.monotonic(), False
        listed = {pull.number: pull for pull in pulls.open_pull_requests()}
        # If one is closed between two pages, another slips through the gap.
        maybe_missed = self.listed.keys() - listed.keys() if len(listed) >= _ONE_PAGE else ()
        for number in maybe_missed:
            with unless(404):
                if (pull := pulls.pull_request(number)).state == "open":
                    listed[number] = pull
        if listed != self.pulls:  # Otherwise the same object stays, and `_route` has nothing to do.
            self.pulls = listed
        self.listed = self.pulls
        self.closed = {pull.number: pull for pull in pulls.closed_lately() if pull.number not in listed}
        self.versions = {branch: records.seq for branch, records in queues.items()}
        self.edition += 1
        self._listed_at, self._rested_at = began, clock.monotonic() + _REST_FACTOR * (clock.monotonic() - began)

    def _route(self, queues: Mapping[str, Records]) -> None:
        """Work out each one's queue, unless the pull requests and the records are the same objects as last time."""
        inputs = (self.pulls, *queues.values())
        if self.edition and list(map(id, inputs)) != list(map(id, self._routed)):
            self.routes = None  # Routing may ask the forge, and fail.
            self.router = Router(self.pulls, queues, self._is_long_lived)
            self.routes = {number: self.router.route(pull) for number, pull in self.pulls.items()}
            self._routed = inputs

    def _is_long_lived(self, branch: str) -> bool:
        now = self._ports.clock.monotonic()
        self._long_lived = {name: (until, found) for name, (until, found) in self._long_lived.items() if now < until}
        if branch not in self._long_lived:
            self._long_lived[branch] = (now, False)
            with unless(404):
                found = self._connection.forge.pulls.is_long_lived(branch)
                self._long_lived[branch] = (now + _LONG_LIVED_KEPT_S, found)
        return self._long_lived[branch][1]

    def _rank(self, cards: Mapping[str, Card]) -> int:
        """How many hosts that can ask the forge come before this one."""
        me = self._ports.describe().host
        return sum(host < me for host, card in cards.items() if card.forge and not (card.stopped or card.forge.problem))
