"""What a reader has found on the remote."""

from collections.abc import Mapping

from msgspec import Struct

from sluice_core.model.cards import Card
from sluice_core.model.history import Event
from sluice_core.model.records import Records
from sluice_core.policy.model import Policy


class FirstPolicy(Struct, frozen=True):
    """The branch may get its first policy through the queue."""

    brought_by: str | None = None  # The waiting submission that has one, if any.
    flaw: str = ""  # Why that one may not land, even if it is approved.
    approvers: tuple[str, ...] = ()  # Those of the other branches. If there are any, one of them must sign.
    is_approved: bool = False


class BranchSnapshot(Struct, frozen=True, kw_only=True):
    """One branch as a reader finds it, with its arrivals admitted."""

    records: Records
    tip: str | None
    problem: str = ""  # Why its records cannot be read. `records` is then empty.
    policy: Policy | None = None
    bad_policy: str = ""  # What is wrong with the tip's policy, which no peer may have seen yet.
    first_policy: FirstPolicy | None = None  # If it has none, and may get one through the queue.
    unrecorded: tuple[Event, ...] = ()  # What has happened while the peers had no cause to write.
    untimed: Records | None = None  # The records before the reader's clock began or ended a pause, if it did.
    has_peers: bool = True
    older_peers: tuple[str, ...] = ()  # They still run on these records, which are in an older format or not yet made.


class Snapshot(Struct, frozen=True, kw_only=True):
    queues: Mapping[str, BranchSnapshot]
    tips: Mapping[str, str]  # Of every branch, with a queue or not.
    cards: Mapping[str, Card]
    now: float
    default_branch: str | None = None
