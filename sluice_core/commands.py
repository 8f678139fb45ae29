"""What people and agents can do to the records. `apply` needs no fact from git, so any host can run it."""

import math
from collections.abc import Mapping
from typing import assert_never

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base.limits import MAX_AFTER, MAX_NAME_CHARS, MAX_PRIORITY, MAX_REASON_CHARS, WATCH_S
from sluice_core.base.names import ID_PATTERN
from sluice_core.base.refusal import Refusal, unknown_id
from sluice_core.base.text import one_line
from sluice_core.base.units import MAX_DURATION_S
from sluice_core.checks import trust
from sluice_core.landing import freezes, intents
from sluice_core.model.cards import Card
from sluice_core.model.holds import ASKERS_CLOCK, Pause
from sluice_core.model.outcomes import ClashSearch, Failed, Rejected, Withdrawn
from sluice_core.model.records import FORMAT, Records
from sluice_core.model.snapshots import BranchSnapshot
from sluice_core.model.submissions import Submission
from sluice_core.pulls import stops
from sluice_core.queue import history, holds, inbox, kept_heads, lookup, migration, order
from sluice_core.queue.admit import refuse_orphans
from sluice_core.queue.outcomes import conclude, put
from sluice_core.queue.restore import restored
from sluice_core.report import timeline
from sluice_core.undo import undoing
from sluice_core.undo.undoing import Undo


class Withdraw(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="withdraw"):
    """Take a submission out of the queue or, after a rejection, have its head dropped from the remote."""

    id: str
    at: float
    only_if_waiting: bool = False  # Whoever asks may not know of a rejection.
    along_with: str = ""  # The submission that was withdrawn, and whose head this one's contains.
    by: str = ""  # Who asks, for its pull request to show.


class Reorder(Struct, frozen=True, kw_only=True, tag="reorder"):
    id: str
    priority: int | None = None
    after: tuple[str, ...] | None = None


class PauseBranch(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="pause"):
    """Pausing again adds to those allowed, and keeps the reason unless it gives one.

    One that allows some keeps the end too, unless it gives a later one.
    """

    reason: str = ""
    allow: tuple[str, ...] = ()
    until: float = 0.0
    for_s: float = 0.0  # In place of `until`. A peer's clock measures it, if any peer runs.
    by: str = ""
    at: float = 0.0


class Approve(Struct, frozen=True, kw_only=True, tag="approve"):
    """Peers check the signature against the tip's policy, and drop it if it does not hold.

    With no signature, it counts only where that policy names no approvers.
    """

    id: str
    signature: str = ""


class Resume(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="resume"):
    by: str = ""
    at: float = 0.0


class Watch(Struct, frozen=True, kw_only=True, tag="watch"):
    """Have the hosts of these runs publish their logs as they grow, for a while. Watchers share one write."""

    runs: tuple[str, ...]
    at: float


class Acknowledge(Struct, frozen=True, kw_only=True, tag="acknowledge"):
    """Clear a submitter's inbox of the outcomes that it showed, each an id and a state."""

    submitter: str
    shown: tuple[tuple[str, str], ...]


class Recheck(Struct, frozen=True, tag="recheck"):
    pass


class Accept(Struct, frozen=True, kw_only=True, tag="accept"):
    """Take the branch as it is after a rewind, or go on without records that were lost."""

    at: float


class Restore(Struct, frozen=True, kw_only=True, tag="restore"):
    copy: Records
    at: float


Command = Withdraw | Reorder | PauseBranch | Resume | Acknowledge | Recheck | Accept | Restore | Undo | Approve | Watch

FOR_OPERATORS = (PauseBranch, Resume, Recheck, Accept, Restore)  # These act on a whole branch.


def owners(records: Records, command: Command) -> list[str]:
    """The submitters whose work a command touches. One who is no operator may give it only if all of that is theirs."""
    match command:
        case Withdraw() if command.by:
            return [command.by, *owners(records, replace(command, by=""))]
        case Withdraw() | Reorder():
            return [found.submitter] if (found := lookup.find(records, command.id)) else []  # `apply` refuses the rest.
        case Undo():
            taken = undoing.choose(records, command)
            return [command.submitter, *(() if isinstance(taken, Refusal) else (landed.submitter for landed in taken))]
        case Acknowledge():
            return [command.submitter]
        case Approve() | PauseBranch() | Resume() | Recheck() | Accept() | Restore() | Watch():
            return []  # An approval's authority is its signature.
        case _:
            assert_never(command)


def carry_out(
    command: Command, queue: BranchSnapshot, cards: Mapping[str, Card], now: float
) -> Records | Refusal | None:
    """The version to write, or why not. None if there is nothing to write."""
    # `pause` and `resume` act on the pause that their user is shown. No other stores what a reader's clock says.
    records = queue.records if isinstance(command, PauseBranch | Resume) else queue.untimed or queue.records
    if isinstance(command, PauseBranch) and command.for_s and not queue.has_peers:
        command = replace(command, until=command.at + command.for_s, for_s=0.0)  # There is no other clock to time it.
    if (changed := apply(records, command)) is records:
        return None
    if isinstance(changed, Refusal):
        return changed
    if queue.older_peers:
        return migration.would_stop(records.branch, queue.older_peers)
    return timeline.note_waits(changed, cards, queue.policy, now)


def apply(records: Records, command: Command) -> Records | Refusal:
    """The next version; or the same records, if there is nothing to write; or why not."""
    if records.moved_to:
        return migration.under_way(records)
    changed = _changed(records, command)
    if isinstance(changed, Refusal):
        return changed
    if isinstance(command, PauseBranch | Resume | Accept | Restore):
        by = one_line(command.by, MAX_NAME_CHARS) if isinstance(command, Resume) else ""
        changed = history.add(changed, history.of_holds(records, changed, command.at, by))
    return records if changed == records else replace(changed, seq=changed.seq + 1, format=FORMAT)


def _changed(records: Records, command: Command) -> Records | Refusal:
    match command:
        case Withdraw():
            return _withdraw(records, command)
        case Reorder():
            return _reorder(records, command)
        case PauseBranch():
            return _pause(records, command)
        case Resume():
            return freezes.resumed(records, command.at)
        case Watch():
            asked = (run for run in records.runs.values() if run.id in command.runs)
            due = (run for run in asked if abs(command.at - run.watched_at) >= WATCH_S / 3)
            return replace(records, runs=records.runs | {run.id: replace(run, watched_at=command.at) for run in due})
        case Acknowledge():
            return inbox.acknowledge(records, command.submitter, command.shown)
        case Recheck():
            host_states = {host: replace(state, contradicted=0) for host, state in records.hosts.items()}
            return replace(records, hosts=host_states).with_checks(recheck_in=records.seq + 1)
        case Accept():
            return _accept(records, command)
        case Restore():
            return _restore(records, command)
        case Approve():
            return _approve(records, command)
        case Undo():
            return undoing.admit(records, command)
        case _:
            assert_never(command)


def _waiting(records: Records, id: str) -> Submission | Refusal:
    found = lookup.find(records, id)
    if found is None:
        return unknown_id(id)
    if not found.waiting:
        hint = f"sluicectl undo {id}" if found.state == "landed" else f"sluicectl status {id}"
        return Refusal("not_waiting", f"{id} is no longer waiting: its outcome is {found.state}", hint)
    return found


def _changeable(records: Records, id: str) -> Submission | Refusal:
    found = _waiting(records, id)
    return _busy(id) if isinstance(found, Submission) and id in records.landing else found


def _busy(id: str) -> Refusal:
    return Refusal("busy", f"{id} is landing now", f"sluicectl wait {id}")


def _withdraw(records: Records, command: Withdraw) -> Records | Refusal:
    if command.along_with and not ID_PATTERN.fullmatch(command.along_with):
        return unknown_id(command.along_with)
    known = lookup.find(records, command.id)
    if known and command.only_if_waiting and kept_heads.is_rejected(known):
        message = f"{known.id} is no longer waiting: its outcome is {known.state}"
        return Refusal("not_waiting", message, f"to drop its head from the remote: sluicectl withdraw {known.id}")
    if known and (known.state == "withdrawn" or kept_heads.is_rejected(known)):
        return _drop_heads(records, known, command)
    if isinstance(found := _waiting(records, command.id), Refusal):
        return found
    records, outcome = stops.make(records, found), Withdrawn(reason=_why_withdrawn(found, command))
    if (intent := records.intent) and found.id in intent.members:
        marked = intents.withdraw(intent, found.id, outcome)
        return _drop_heads(replace(records, intent=marked), found, command) if marked else _busy(found.id)
    records = conclude(records, found, outcome, command.at)
    return _drop_heads(refuse_orphans(records, command.at), found, command)


def _why_withdrawn(submission: Submission, command: Withdraw) -> str:
    """Those who follow its pull request have not seen the command."""
    if not submission.pull_request:
        return "withdrawn"
    by = one_line(command.by, MAX_NAME_CHARS)
    return f"withdrawn by {by}, with sluicectl withdraw" if by else "withdrawn from the queue's page, its API or a hook"


def _drop_heads(records: Records, withdrawn: Submission, command: Withdraw) -> Records:
    """Their outcomes stand. No run may look for a clash any more, since that would need the head."""
    for rejected in kept_heads.going_with(records, withdrawn):
        outcome = rejected.outcome
        if isinstance(outcome, Failed) and isinstance(outcome.clash, ClashSearch):
            outcome = replace(outcome, clash=None)
        if isinstance(outcome, Rejected) and not outcome.dropped_with:
            outcome = replace(outcome, dropped_with=command.along_with or command.id)
            records = put(records, replace(rejected, stage=outcome))
    return records


def _reorder(records: Records, command: Reorder) -> Records | Refusal:
    if isinstance(found := _changeable(records, command.id), Refusal):
        return found
    priority = found.priority if command.priority is None else command.priority
    after = found.after if command.after is None else command.after
    if abs(priority) > MAX_PRIORITY or len(after) > MAX_AFTER:
        limits = f"a priority within ±{MAX_PRIORITY}, and at most {MAX_AFTER} submissions to land after"
        return Refusal("over_limit", f"a submission may have {limits}", "sluicectl reorder --help")
    for id in command.after or ():
        state = lookup.state_of(records, order.successor(records, id))
        if state is None:
            return unknown_id(id)
        if state not in ("queued", "landed", "empty"):
            return Refusal("not_landed", f"{id} will never land: its outcome is {state}", "sluicectl status --all")
    records = put(records, replace(found, priority=priority, after=after))
    if order.in_a_cycle(records):
        return Refusal("cycle", f"{found.id} would then land after itself", "sluicectl status")
    return records


def _approve(records: Records, command: Approve) -> Records | Refusal:
    if isinstance(found := _changeable(records, command.id), Refusal):
        return found
    if not command.signature:
        return put(records, found.with_progress(approval=found.progress.approval or trust.KEYLESS))
    if not trust.approver(command.signature, records.branch, found.head, [work.id for work in found.undoes], found.id):
        return Refusal("bad_signature", f"that is no signature on the head of {found.id}", "sluicectl approve --help")
    return put(records, found.with_progress(approval=command.signature))


def _pause(records: Records, command: PauseBranch) -> Records | Refusal:
    for id in command.allow:
        if isinstance(found := _waiting(records, id), Refusal):
            return found
    before = records.pause or Pause("paused")
    allow = [id for id in (*before.allow, *command.allow) if lookup.state_of(records, id) == "queued"]
    until, clock_of = (command.at + command.for_s, ASKERS_CLOCK) if command.for_s else (command.until, None)
    if (until or command.for_s) and not command.at < until <= command.at + MAX_DURATION_S:
        return Refusal("usage", "a pause must end in the future, and within a year", "sluicectl pause --help")
    reason, by = one_line(command.reason, MAX_REASON_CHARS), one_line(command.by, MAX_NAME_CHARS)
    pause = Pause(reason or before.reason, tuple(dict.fromkeys(allow)), by=by, until=until, clock_of=clock_of)
    if records.pause and command.allow and not until:
        pause = replace(before, reason=pause.reason, allow=pause.allow, by=by if reason else before.by)
    elif records.pause and not before.is_freeze and 0 < until < (before.until or math.inf):
        pause = replace(before, allow=pause.allow)  # Only `resume` cuts one short, since people share names.
    return holds.paused(records.with_pauses(expired=None), pause)


def _accept(records: Records, command: Accept) -> Records | Refusal:
    if holds.is_lost(records) or records.tip is None:
        return replace(records, hold=None, epoch=_next_epoch(command.at, records), runs={}).with_position(accepted=True)
    if records.hold and records.hold.kind == "rewound":
        return replace(records, hold=None).with_position(accepted=True).cut_off()
    message = f"no peer has found {records.branch} rewound or its records lost, so there is nothing to accept"
    return Refusal("not_held", message, "if that has only just happened, accept once sluicectl status shows the hold")


def _restore(records: Records, command: Restore) -> Records | Refusal:
    copy = command.copy
    if not holds.is_lost(records) and not holds.went_back(records, holds.remember(copy)):
        return Refusal("not_held", f"the records of {records.branch} are not lost", "sluicectl status")
    return restored(copy, records, _next_epoch(command.at, records, copy))


def _next_epoch(now: float, *known: Records) -> int:
    """An epoch later than any that we know. Using the clock makes it likely to be later than unknown ones too."""
    return max(int(now), *(records.epoch + 1 for records in known))
