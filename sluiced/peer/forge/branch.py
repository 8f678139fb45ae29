"""One branch's pull requests: which to read in this round, and what to do with a reading once `step` has seen it.

A reading is made at the end of a round, and the next round's step takes it in. So it is always older than the fetch
beside it. A pull request is read again after any task, and whenever its listing or its interest changes.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from sluice_core.model.context import backoff_s
from sluice_core.model.forge import Comment, ForgeView, ForgeWork, Interest, PullRequest, Seen
from sluice_core.model.records import Records
from sluiced.forges.protocol import ForgeError, Outage
from sluiced.peer.forge.connection import Connection
from sluiced.peer.forge.doing import Doer, Efforts
from sluiced.peer.forge.listing import Listing
from sluiced.peer.forge.reading import read
from sluiced.peer.ports import Ports

MAX_FORGE_TURN_S = 5
MAX_LAST_READING_AGE_S = 10

_FAILURES_SHOWN, _LONGEST_RETRY_S = 3, 60
_NO_INTEREST = Interest(standing="")
_ORDER = ("landing", "changed", "undone", "other", "routine", "progress")  # The reasons to read one, most urgent first.


class _Reading(NamedTuple):
    seen: Seen
    listed: PullRequest | None  # What the listing had of it then.
    at: float


class _Settled(NamedTuple):
    """When a pull request last needed nothing."""

    listed: PullRequest | None
    standing: str
    progress: str
    at: float


class _Failure(NamedTuple):
    times: int
    words: str
    not_before: float


class BranchPulls:
    def __init__(self, branch: str, ports: Ports, connection: Connection, listing: Listing) -> None:
        self._branch, self._ports, self._connection, self._listing = branch, ports, connection, listing
        self._doer = Doer(ports, connection, listing)
        self.work: ForgeWork | None = None  # The last that was acted on.
        self._talker = ("", 0)
        self._readings: dict[int, _Reading] = {}
        self._settled: dict[int, _Settled] = {}
        self._efforts: dict[int, Efforts] = {}
        self._failures: dict[int, _Failure] = {}
        # Changed from here, and not yet seen to be right. A peer that was frozen may have undone its successor's work.
        self._touched: set[int] = set()
        self._edition, self._reads_left, self._routine_left = 0, 0.0, 0
        self._minor_at = self._read_for_landing_at = -math.inf

    def view(self, records: Records) -> ForgeView:
        now, listing = self._ports.clock.monotonic(), self._listing
        if (talker := (records.forge.host, records.forge.incarnation)) != self._talker:
            self._talker, self._readings = talker, {}  # Another host may have acted since they were made.
        is_late = now - self._read_for_landing_at > MAX_LAST_READING_AGE_S
        self._readings = {
            number: reading
            for number, reading in self._readings.items()
            if not (is_late if reading.seen.is_for_landing else now - reading.at > max(self._ports.pace().lease_s, 10))
        }
        prefix = self._ports.remote.prefix
        if listing.routes is None:
            return ForgeView(prefix=prefix)
        routes = {number: route for number, route in listing.routes.items() if route.branch == self._branch}
        return ForgeView(
            prefix=prefix,
            listed={number: listing.pulls[number] for number in routes if number in listing.pulls},
            listed_in=listing.versions.get(self._branch, 0),
            under={number: route.under for number, route in routes.items()},
            seen={number: reading.seen for number, reading in self._readings.items() if self._is_routed(reading.seen)},
            unread={number: one.words for number, one in self._failures.items() if one.times >= _FAILURES_SHOWN},
        )

    def act(self, work: ForgeWork | None, view: ForgeView) -> tuple[float | None, bool]:
        """The decision's write has won. Gives when the next round is needed, and whether it is idle till then."""
        self.work = work
        if work is None:
            self._readings = {}
        if work is None or view.listed is None or self._connection.wait_s:
            return None, True
        clock = self._ports.clock
        deadline = clock.monotonic() + min(MAX_FORGE_TURN_S, self._ports.pace().lease_s / 6)
        has_acted = False
        with self._connection.asking():
            for number in view.seen:
                if clock.monotonic() < deadline:
                    has_acted |= self._use(number, work)
                else:
                    has_acted = True  # The rest is for the next round.
            self._tidy(work, view)
            for at, number, kind in sorted(self._due(work, view), key=lambda due: _ORDER.index(due[2])):
                if at <= clock.monotonic() and self._spend(kind):
                    self._read(number, work)
                    has_acted = True
                    if clock.monotonic() >= deadline:
                        break
        if has_acted:
            return 0.0, False
        due = [
            (at, number) for at, number, kind in self._due(work, view) if kind != "routine" and self._can_spend(kind)
        ]
        wait_s = max(min(at for at, _ in due) - clock.monotonic(), 0.0) if due else None
        return wait_s, all(self._is_stuck(number) for _, number in due)

    def _is_routed(self, seen: Seen) -> bool:
        """Whether the routes were worked out from what this reading shows. A later listing may have overtaken it."""
        pull, known = seen.pull, self._listing.pulls.get(seen.pull.number)
        return known is None if pull.state != "open" else known is not None and known.base == pull.base

    def _use(self, number: int, work: ForgeWork) -> bool:
        """Do what the step made of a reading. True if that took a request."""
        now, reading, tasks = self._ports.clock.monotonic(), self._readings[number], work.tasks.get(number)
        interest = work.interests.get(number, _NO_INTEREST)
        is_minor = bool(tasks) and all(isinstance(task, Comment) and task.is_minor for task in tasks or ())
        is_put_off = is_minor and (
            number in work.about_to_land or now < self._minor_at + self._connection.pace.minor_gap_s
        )
        if tasks is None or is_put_off:
            self._settled[number] = _Settled(
                reading.listed, interest.standing, "" if is_put_off else interest.progress, reading.at
            )
            if not (reading.seen.is_for_landing and number in work.about_to_land):
                del self._readings[number]
            self._touched.discard(number)
            if not reading.seen.given_up:
                self._efforts.pop(number, None)
            return False
        if not work.is_talker:
            return False  # It stays, to show that the talker has left something undone.
        del self._readings[number]
        self._settled.pop(number, None)
        self._touched.add(number)
        self._minor_at = now if is_minor else self._minor_at
        if number not in self._efforts or self._efforts[number].standing != interest.standing:
            self._efforts[number] = Efforts(interest.standing, now)
        self._doer.do(number, tasks, self._efforts[number])
        return True

    def _tidy(self, work: ForgeWork, view: ForgeView) -> None:
        known = {*work.interests, *(view.listed or ()), *self._touched}
        self._readings = {number: one for number, one in self._readings.items() if number in view.seen}
        self._settled = {number: one for number, one in self._settled.items() if number in known}
        self._efforts = {number: one for number, one in self._efforts.items() if number in known}
        self._failures = {number: one for number, one in self._failures.items() if number in known}
        if self._edition != self._listing.edition:
            pace = self._connection.pace
            self._edition, self._reads_left, self._routine_left = (
                self._listing.edition,
                pace.standby_reads,
                pace.routine_reads,
            )
        if work.is_talker or (self._listing.is_leading and not work.has_talker):
            self._reads_left = math.inf
        else:
            self._reads_left = min(self._reads_left, self._connection.pace.standby_reads)

    def _due(self, work: ForgeWork, view: ForgeView) -> Iterator[tuple[float, int, str]]:
        """When each pull request is to be read, and why. Those that were read longest ago come first."""
        listed = view.listed or {}
        labelled = sorted(number for number, pull in listed.items() if pull.has(work.label))
        numbers = list(dict.fromkeys((*self._touched, *work.interests, *labelled, *sorted(listed, reverse=True))))
        numbers.sort(key=lambda number: self._settled[number].at if number in self._settled else -math.inf)
        for number in numbers:
            if found := self._when(number, work, is_labelled=number in listed and listed[number].has(work.label)):
                waits = (one.not_before for one in (self._efforts.get(number), self._failures.get(number)) if one)
                yield max([found[0], *waits]), number, found[1]

    def _when(self, number: int, work: ForgeWork, *, is_labelled: bool) -> tuple[float, str] | None:
        pace, interest = self._ports.pace(), work.interests.get(number, _NO_INTEREST)
        reading, settled = self._readings.get(number), self._settled.get(number)
        if work.is_talker and number in work.about_to_land and not (reading and reading.seen.is_for_landing):
            return -math.inf, "landing"
        if reading:
            return None if work.is_talker else (reading.at + pace.lease_s / 4, "undone")
        if number in self._touched and not work.is_talker:
            return -math.inf, "undone"
        if not settled or (settled.listed, settled.standing) != (self._listing.listed.get(number), interest.standing):
            return -math.inf, "changed" if is_labelled or number in work.interests else "other"
        if work.is_talker and interest.watch == "closely":
            return settled.at + min(pace.poll_s / 4, pace.lease_s / 6), "changed"
        if work.is_talker and settled.progress != interest.progress:
            return self._minor_at + self._connection.pace.minor_gap_s, "progress"
        return (-math.inf, "routine") if interest.watch or (is_labelled and not interest.progress) else None

    def _can_spend(self, kind: str) -> bool:
        return kind == "undone" or (self._reads_left > 0 and (kind != "routine" or self._routine_left > 0))

    def _spend(self, kind: str) -> bool:
        is_held = kind == "progress" and any(not one.seen.is_for_landing for one in self._readings.values())
        if not self._can_spend(kind) or (is_held and self._connection.pace.minor_gap_s):
            return False
        self._reads_left -= kind != "undone"
        self._routine_left -= kind == "routine"
        return True

    def _read(self, number: int, work: ForgeWork) -> None:
        clock, listing, interest = self._ports.clock, self._listing, work.interests.get(number, _NO_INTEREST)
        began, listed = clock.monotonic(), listing.listed.get(number)
        self._readings.pop(number, None)
        try:
            seen = read(self._connection.forge.pulls, listing, number, self._branch, work.label, interest.gates)
        except ForgeError as error:
            if isinstance(error, Outage):
                raise
            return self._note_failure(number, error.words)
        self._failures.pop(number, None)
        efforts, is_for_landing = self._efforts.get(number), work.is_talker and number in work.about_to_land
        given_up = efforts.given_up(began) if efforts and efforts.standing == interest.standing else frozenset()
        self._readings[number] = _Reading(
            replace(seen, given_up=given_up, is_for_landing=is_for_landing), listed, began
        )
        self._read_for_landing_at = clock.monotonic() if is_for_landing else self._read_for_landing_at
        return None

    def _note_failure(self, number: int, words: str) -> None:
        earlier = self._failures.get(number, _Failure(0, words, 0.0))
        if not earlier.times:
            self._ports.log.warning("a pull request cannot be read", pull_request=number, why=words)
        wait_s = backoff_s(self._ports.pace().poll_s / 4, earlier.times, _LONGEST_RETRY_S)
        self._failures[number] = _Failure(earlier.times + 1, earlier.words, self._ports.clock.monotonic() + wait_s)

    def _is_stuck(self, number: int) -> bool:
        failure, efforts = self._failures.get(number), self._efforts.get(number)
        return bool((failure and failure.times >= _FAILURES_SHOWN) or (efforts and efforts.is_stuck))
