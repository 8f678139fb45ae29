"""When each of a branch's pull requests is to be read, and why.

One is read again after any task, and whenever its listing or its interest changes. The talker reads all that are due.
Any other peer reads only a few at each listing, so as to notice what the talker has left undone.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

from sluice_core.model.forge import ForgeView, ForgeWork, Interest, PullRequest, Seen
from sluiced.forges.protocol import ForgePace
from sluiced.peer.forge.doing import Efforts
from sluiced.peer.forge.listing import Listing
from sluiced.peer.ports import Ports

NO_INTEREST = Interest(standing="")

_AT_ONCE = -math.inf
_FAILURES_SHOWN = 3


class Reason(IntEnum):
    """Why a pull request is to be read, most urgent first."""

    LANDING = auto()  # Its submission is about to land.
    QUEUED = auto()  # It is in the queue or labelled, and has changed or is watched closely.
    UNDONE = auto()  # This peer is not the talker, and has found it wrong or has changed it.
    UNQUEUED = auto()  # It has changed, and may have a new command.
    ROUTINE = auto()  # Its gates may have opened, which the listing does not show.
    PROGRESS = auto()  # Only its place in the queue has changed.


class Due(NamedTuple):
    at: float
    reason: Reason


class Reading(NamedTuple):
    seen: Seen
    listed: PullRequest | None  # What the listing had of it then.
    at: float


class Settled(NamedTuple):
    """What was true of a pull request when it last needed nothing."""

    listed: PullRequest | None
    standing: str
    progress: str
    at: float


class Failure(NamedTuple):
    times: int
    words: str
    not_before: float


@dataclass
class Followed:
    """What this peer keeps of one pull request between rounds."""

    reading: Reading | None = None
    settled: Settled | None = None
    efforts: Efforts | None = None
    failure: Failure | None = None  # To read it.
    sought_at: float = -math.inf  # When the remote was last asked for its approved commits.
    # Changed from here, and not yet seen to be right. A peer that was frozen may have undone its successor's work.
    is_touched: bool = False

    @property
    def settled_at(self) -> float:
        return self.settled.at if self.settled else -math.inf

    @property
    def why_unread(self) -> str:
        return self.failure.words if self.failure and self.failure.times >= _FAILURES_SHOWN else ""

    @property
    def is_stuck(self) -> bool:
        return bool(self.why_unread or (self.efforts and self.efforts.is_stuck))


class Schedule:
    def __init__(self, ports: Ports, pace: ForgePace, listing: Listing) -> None:
        self._ports, self._pace, self._listing = ports, pace, listing
        self.followed: defaultdict[int, Followed] = defaultdict(Followed)
        self.others: Collection[int] = ()  # Closed lately, or for no queue. They are read when they change.
        self.next_minor_at = _AT_ONCE  # When a comment may next be edited only to show progress.
        self._edition, self._reads_left, self._routine_left = 0, 0.0, 0

    def due(self, work: ForgeWork, view: ForgeView) -> dict[int, Due]:
        """By number, the most urgent first, and then those that were settled longest ago."""
        listed = view.listed or {}
        touched = (number for number, one in self.followed.items() if one.is_touched)
        labelled = dict.fromkeys(sorted(number for number, pull in listed.items() if pull.has(work.label)))
        found = {}
        for number in dict.fromkeys(
            (*touched, *work.interests, *labelled, *sorted(listed, reverse=True), *self.others)
        ):
            one = self.followed[number]
            if due := self._due(number, work, is_labelled=number in labelled):
                at = max([due.at, *(wait.not_before for wait in (one.efforts, one.failure) if wait)])
                found[number] = Due(at, due.reason)
        order = sorted(found, key=lambda number: (found[number].reason, self.followed[number].settled_at))
        return {number: found[number] for number in order}

    def renew_allowance(self, work: ForgeWork) -> None:
        """Each listing allows some reads. The talker, or the peer that is next to be it, has no limit."""
        if self._edition != self._listing.edition:
            self._edition = self._listing.edition
            self._reads_left, self._routine_left = self._pace.standby_reads, self._pace.routine_reads
        is_unlimited = work.is_talker or (self._listing.is_leading and not work.has_talker)
        self._reads_left = math.inf if is_unlimited else min(self._reads_left, self._pace.standby_reads)

    def allows(self, reason: Reason) -> bool:
        if reason is Reason.UNDONE:
            return True
        return self._reads_left > 0 and (reason is not Reason.ROUTINE or self._routine_left > 0)

    def take_read(self, reason: Reason) -> bool:
        """Count a read against the allowance, unless it must wait. Rationed progress waits for other readings' use."""
        unused = (one.reading and not one.reading.seen.is_for_landing for one in self.followed.values())
        if not self.allows(reason) or (reason is Reason.PROGRESS and self._pace.minor_gap_s and any(unused)):
            return False
        if reason is not Reason.UNDONE:
            self._reads_left -= 1
        if reason is Reason.ROUTINE:
            self._routine_left -= 1
        return True

    def _due(self, number: int, work: ForgeWork, *, is_labelled: bool) -> Due | None:
        pace, interest = self._ports.pace(), work.interests.get(number, NO_INTEREST)
        reading, settled = self.followed[number].reading, self.followed[number].settled
        if work.is_talker and number in work.about_to_land and not (reading and reading.seen.is_for_landing):
            return Due(_AT_ONCE, Reason.LANDING)
        if reading:
            return None if work.is_talker else Due(reading.at + pace.lease_s / 4, Reason.UNDONE)
        if self.followed[number].is_touched and not work.is_talker:
            return Due(_AT_ONCE, Reason.UNDONE)
        if not settled or (settled.listed, settled.standing) != (self._listing.last_seen(number), interest.standing):
            return Due(_AT_ONCE, Reason.QUEUED if is_labelled or number in work.interests else Reason.UNQUEUED)
        if work.is_talker and interest.watch == "closely":
            return Due(settled.at + min(pace.poll_s / 4, pace.lease_s / 6), Reason.QUEUED)
        if work.is_talker and settled.progress != interest.progress:
            return Due(self.next_minor_at, Reason.PROGRESS)
        return Due(_AT_ONCE, Reason.ROUTINE) if interest.watch or (is_labelled and not interest.progress) else None
