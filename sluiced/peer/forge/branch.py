"""One branch's pull requests: reading those that are due, and doing what `step` makes of each reading.

A reading is made at the end of a round, and the next round's step takes it in. So it is always older than the fetch
beside it.
"""

import math
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from sluice_core.model.context import backoff_s
from sluice_core.model.duties import Duty
from sluice_core.model.forge import Comment, ForgeView, ForgeWork, Seen, Undecided
from sluice_core.model.records import Records
from sluice_core.pulls import gates, links, stops
from sluiced.forges.protocol import ForgeError, Outage
from sluiced.peer.forge.connection import EARLY, Connection
from sluiced.peer.forge.doing import Doer, Efforts
from sluiced.peer.forge.listing import Listing
from sluiced.peer.forge.reading import earlier_heads, read
from sluiced.peer.forge.schedule import NO_INTEREST, Failure, Reading, Reason, Schedule, Settled
from sluiced.peer.next import AT_ONCE, IDLE, Next
from sluiced.peer.ports import Ports

MAX_FORGE_TURN_S = 5
MAX_LAST_READING_AGE_S = 10

_LONGEST_RETRY_S = 60


class BranchPulls:
    def __init__(self, branch: str, ports: Ports, connection: Connection, listing: Listing) -> None:
        self._branch, self._ports, self._connection, self._listing = branch, ports, connection, listing
        self._doer, self._schedule = Doer(ports, connection, listing), Schedule(ports, connection.pace, listing)
        self._followed = self._schedule.followed
        self.work: ForgeWork | None = None  # The last that was acted on.
        self._talker: Duty | None = None
        self._version = 0  # Of the records that the last step began with.
        self._read_for_landing_at = -math.inf
        self._reviews_needed: int | None = None
        self._protection_edition = 0  # Of the listing at which that was read.

    def view(self, records: Records) -> ForgeView:
        """What the step is shown: the listing, and the readings that still hold, oldest first."""
        listing, prefix, self._version = self._listing, self._ports.remote.prefix, records.seq
        if (talker := records.forge.talker) != self._talker:
            self._talker = talker
            self._drop_readings()  # Another host may have acted since they were made.
        stale = [one for one in self._followed.values() if one.reading and self._is_stale(one.reading)]
        for one in stale:
            one.reading = None
        if listing.routes is None:
            return ForgeView(prefix=prefix)
        routes = {number: route for number, route in listing.routes.items() if route.branch == self._branch}
        readings = sorted((one.reading for one in self._followed.values() if one.reading), key=lambda one: one.at)
        unserved = listing.unserved() if self.work and listing.teller == self._branch else {}
        unserved = {n: branch for n, branch in unserved.items() if self.work and listing.pulls[n].has(self.work.label)}
        self._schedule.others = [*unserved, *(n for n, pull in listing.closed.items() if pull.base == self._branch)]
        return ForgeView(
            prefix=prefix,
            sigil=self._connection.forge.pulls.sigil,
            unserved=unserved,
            at_hand=frozenset(filter(self._ports.remote.has, self._compared(records, (one.seen for one in readings)))),
            reviews_needed=self._reviews_needed,
            listed={number: listing.pulls[number] for number in routes if number in listing.pulls},
            listed_in=listing.versions.get(self._branch, 0),
            under={number: route.under for number, route in routes.items()},
            seen={one.seen.pull.number: one.seen for one in readings if self._is_routed(one.seen)},
            unread={number: one.why_unread for number, one in self._followed.items() if one.why_unread},
        )

    def act(self, work: ForgeWork | None, view: ForgeView) -> Next:
        """Act on a decision that was written: use the readings that its step was shown, and make those now due."""
        self.work, clock, schedule = work, self._ports.clock, self._schedule
        if work is None:
            self._drop_readings()
        if work is None or view.listed is None or self._connection.wait_s:
            return IDLE
        deadline = clock.monotonic() + min(MAX_FORGE_TURN_S, self._ports.pace().lease_s / 6)
        is_needed_at_once = False
        with self._connection.asking():
            for number in view.seen:
                if clock.monotonic() >= deadline or self._use_reading(number, work):
                    is_needed_at_once = True
            is_needed_at_once |= self._read_protection(work)
            self._forget_the_rest(work, view)
            schedule.renew_allowance(work)
            for number, due in schedule.due(work, view).items():
                if due.at <= clock.monotonic() and schedule.take_read(due.reason):
                    self._read(number, work)
                    is_needed_at_once = True
                    if clock.monotonic() >= deadline:
                        break
        return AT_ONCE if is_needed_at_once else self._next_round(work, view)

    def _next_round(self, work: ForgeWork, view: ForgeView) -> Next:
        """A routine read waits for the next listing, and calls for no round of its own."""
        times = {
            number: due.at
            for number, due in self._schedule.due(work, view).items()
            if due.reason is not Reason.ROUTINE and self._schedule.allows(due.reason)
        }
        wait_s = min(times.values(), default=math.inf) - self._ports.clock.monotonic()
        return Next(within_s=max(wait_s, 0.0), idle=all(self._followed[number].is_stuck for number in times))

    def _is_stale(self, reading: Reading) -> bool:
        """Those for a landing age together, from the last of them, so that a long batch can be read whole.

        While the forge is undecided about one of them, they are all read again at each poll.
        """
        now, pace = self._ports.clock.monotonic(), self._ports.pace()
        if not reading.seen.is_for_landing:
            return now - reading.at > max(pace.lease_s, MAX_LAST_READING_AGE_S)
        age_s = now - self._read_for_landing_at
        return age_s > MAX_LAST_READING_AGE_S or (age_s > EARLY * pace.poll_s and self._is_any_undecided())

    def _is_any_undecided(self) -> bool:
        readings = (one.reading.seen for one in self._followed.values() if one.reading)
        return any(one.is_for_landing and one.readiness and one.readiness.verdict == Undecided() for one in readings)

    def _compared(self, records: Records, readings: Iterable[Seen]) -> Iterator[str]:
        """The commits that show whether its approvals are for what would land, and whether a push ends a stop."""
        for seen in readings:
            latest = links.latest(records, seen.pull.number)
            reviewed_above = links.link_of(latest).reviewed_above if latest else ""
            own = records.forge.pull_requests.get(seen.pull.number) or stops.as_kept(records, seen.pull)
            stopped_at = own.stopped_at if own.stopped_at != seen.pull.head else ""
            if (earlier := earlier_heads(seen)) or reviewed_above or stopped_at:
                route = (self._listing.routes or {}).get(seen.pull.number)
                lower = self._listing.pulls.get(route.under[0]) if route and route.under else None
                tracked = records.forge.pull_requests.get(lower.number) if lower else None
                heads = (one.head for one in (seen.pull, lower, tracked) if one)
                yield from filter(None, (*earlier, reviewed_above, stopped_at, *heads))

    def _read_protection(self, work: ForgeWork) -> bool:
        """While an undo waits, read at each listing how many reviews it needs. True if that has changed."""
        before = self._reviews_needed
        if not (work.asks_reviews_needed and work.is_talker):
            self._reviews_needed, self._protection_edition = None, 0
        elif self._protection_edition != self._listing.edition:
            self._reviews_needed, self._protection_edition = None, self._listing.edition
            try:
                self._reviews_needed = gates.reviews_needed(self._connection.forge.pulls.protection(self._branch))
            except Outage:
                raise
            except ForgeError as error:
                self._ports.log.warning("the branch's protection cannot be read", why=error.words)
        return self._reviews_needed not in (before, None)

    def _is_routed(self, seen: Seen) -> bool:
        """Whether the routes were worked out from what this reading shows. A later listing may have overtaken it."""
        pull, known = seen.pull, self._listing.pulls.get(seen.pull.number)
        if pull.state != "open":
            return known is None
        return known is not None and known.base == pull.base

    def _use_reading(self, number: int, work: ForgeWork) -> bool:
        """Do the tasks that the step made of a reading, or settle it if there are none. True if any was tried."""
        one, now = self._followed[number], self._ports.clock.monotonic()
        tasks, interest = work.tasks.get(number, ()), work.interests.get(number, NO_INTEREST)
        reading = one.reading
        assert reading
        is_minor = bool(tasks) and all(isinstance(task, Comment) and task.is_minor for task in tasks)
        is_put_off = is_minor and (number in work.about_to_land or now < self._schedule.next_minor_at)
        if number not in work.tasks or is_put_off:
            shown_progress = "" if is_put_off else interest.progress
            one.settled = Settled(reading.listed, interest.standing, shown_progress, reading.at)
            one.reading = reading if reading.seen.is_for_landing and number in work.about_to_land else None
            one.efforts = one.efforts if reading.seen.given_up else None
            one.is_touched = False
            return False
        if not work.is_talker:
            return False  # The reading stays, to show that the talker has left something undone.
        one.reading, one.settled, one.is_touched = None, None, True
        if is_minor:
            self._schedule.next_minor_at = now + self._connection.pace.minor_gap_s
        if not one.efforts or one.efforts.standing != interest.standing:
            one.efforts = Efforts(interest.standing, now)
        self._doer.do(number, tasks, one.efforts)
        return True

    def _drop_readings(self) -> None:
        for one in self._followed.values():
            one.reading = None

    def _forget_the_rest(self, work: ForgeWork, view: ForgeView) -> None:
        """Drop the readings that the step was not shown, and the pull requests that no longer matter."""
        for number, one in list(self._followed.items()):
            one.reading = one.reading if number in view.seen else None
            is_listed = number in (view.listed or ()) or number in self._schedule.others
            if not (one.reading or one.is_touched or number in work.interests or is_listed):
                del self._followed[number]

    def _read(self, number: int, work: ForgeWork) -> None:
        one, interest = self._followed[number], work.interests.get(number, NO_INTEREST)
        began, listed = self._ports.clock.monotonic(), self._listing.last_seen(number)
        one.reading = None
        try:
            seen = read(self._connection.forge.pulls, self._listing, number, self._branch, work.label, interest.gates)
        except Outage:
            raise
        except ForgeError as error:
            one.failure = self._failed_again(number, one.failure or Failure(0, error.words, 0.0))
            return
        lacking = [commit for commit in earlier_heads(seen) if not self._ports.remote.has(commit)]
        if lacking and began - one.sought_at > _LONGEST_RETRY_S:  # A force-push may have left them on no branch.
            one.sought_at = began
            for commit in lacking:
                self._ports.remote.fetch_commit(commit)
        if one.efforts and one.efforts.standing == interest.standing:
            seen = replace(seen, given_up=one.efforts.given_up(began))
        if work.is_talker and number in work.about_to_land:
            seen = replace(seen, is_for_landing=True)
            self._read_for_landing_at = self._ports.clock.monotonic()
        one.reading, one.failure = Reading(replace(seen, read_in=self._version), listed, began), None

    def _failed_again(self, number: int, earlier: Failure) -> Failure:
        if not earlier.times:
            self._ports.log.warning("a pull request cannot be read", pull_request=number, why=earlier.words)
        wait_s = backoff_s(self._ports.pace().poll_s / 4, earlier.times, _LONGEST_RETRY_S)
        return Failure(earlier.times + 1, earlier.words, self._ports.clock.monotonic() + wait_s)
