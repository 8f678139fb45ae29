"""Landing takes two pushes: the records first store an *intent*, and then any peer pushes the branch.

While the branch is still at the intent's base, the intent cannot simply be dropped, since some peer's push may be on
its way. To cancel it, peers push an empty commit with the same lease, and whichever push wins decides. The one
exception is an intent that is still `preparing`, which nobody has pushed.

A host with a key signs the commits, and the intent holds the signatures. So every other host builds the same commits.
"""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line
from sluice_core.checks import forge_gate, guard_rules, trust, verdict
from sluice_core.checks.keys import Tip
from sluice_core.landing import refusals
from sluice_core.merge import candidates, distrust, evidence, stacks
from sluice_core.model.context import StepContext, backoff_s
from sluice_core.model.facts import Build, Built, Contains, Facts, Formed, TreeOf
from sluice_core.model.history import LandedChange
from sluice_core.model.holds import Hold, Pause
from sluice_core.model.intents import Cancelled, Intent
from sluice_core.model.outcomes import Withdrawn
from sluice_core.model.records import Records
from sluice_core.model.runs import Pass, Requirement
from sluice_core.model.step_io import Move, PushRefusal
from sluice_core.model.submissions import Submission
from sluice_core.queue import holds
from sluice_core.queue.admit import refuse_orphans
from sluice_core.queue.outcomes import conclude, put
from sluice_core.undo.effects import record_landed

MAX_CANCELLED_IN_A_ROW = 3
_LONGEST_PUSH_BACKOFF_S = 300
_WANTS_SIGNATURES = re.compile(r"\bsigned|signature|unverified", re.IGNORECASE)


def decide(records: Records, context: StepContext, tip: Tip, members: Sequence[str]) -> Records | None:
    """Record the intent to land `members`. None unless, merged with the tip again, they have every pass."""
    found = evidence.required(records, context.ask, tip, members)
    if found is None or (passes := _passes(records, found[1])) is None:
        return None
    time = int(context.now)
    built = context.ask(replace(_build(records, tip, members, passes, time), sign=bool(context.card.signer)))
    if not isinstance(built, Built):
        return None
    intent = Intent(
        base=tip.commit,
        commit=built.commit,
        works=_works(tip, members, built),
        time=time,
        passes=passes,
        host=context.card.host,
        committer=tip.policy.committer,
        signatures=built.signatures,
    )
    return replace(_note_relations(records, context.ask, tip, members), intent=intent)


def carry_out(records: Records, context: StepContext, tip: Tip | None) -> tuple[Records, Move | None]:
    """The push that an open intent calls for. An intent that this peer cannot verify is cancelled."""
    assert records.intent
    intent, refused = _after_inquiry(context, records.intent), context.me.push_refusal
    if tip:
        records = distrust.drop_unapproved_runs(records, context, tip)
    if not intent.cancelled and (why := _why_cancel(records, context, tip, intent)):
        intent = intent.called_off(one_line(why, MAX_REASON_CHARS))
    if intent.preparing or (intent.inquiry and intent.inquiry.host != context.card.host):
        return records, None
    inquiry = None
    if refused and refused.commit == intent.commit and not intent.cancelled:
        intent = _with_refusal(intent, refused)
        inquiry = refusals.inquiry_for(records, context, tip.policy, intent, refused.words) if tip else None
        if inquiry and refused.times > 1:  # One refusal may be a passing trouble.
            intent = replace(
                intent,
                refusal=refusals.in_short(refused.words),
                stage=Cancelled(inquiry=inquiry, began_as_inquiry=True),
            )
    if intent.cancelled and context.card.signer and not intent.cancelled.signatures:
        signatures = _void(context.ask, intent, sign=True).signatures
        intent = replace(intent, stage=replace(intent.cancelled, signatures=signatures))
    move = Move(intent.base, void_commit(context.ask, intent) if intent.cancelled else intent.commit)
    if refused and refused.commit == move.new:
        intent = _with_refusal(intent, refused)
        wait_s = backoff_s(context.me.poll_s, refused.times, _LONGEST_PUSH_BACKOFF_S)
        is_due = context.waited(("push", move.new, refused.times), wait_s)
        if not inquiry:
            why = f"the remote refuses the push to {records.branch}: {intent.refusal}"
            records = holds.impose(records, Hold("push_refused", why))
    else:
        # A source branch may have gone since the refusal, and that is believed only on a second fetch.
        is_due = not intent.refusal or context.settled()
    context.followup.pending |= bool(inquiry or intent.inquiry)
    return replace(records, intent=intent), move if is_due else None


def _with_refusal(intent: Intent, refused: PushRefusal) -> Intent:
    """Keep the first refusal. Its text may differ on each try, and peers would then write for ever."""
    return replace(intent, refusal=intent.refusal or refusals.in_short(refused.words))


def _after_inquiry(context: StepContext, intent: Intent) -> Intent:
    """End an inquiry whose empty commit was refused, or whose host has not pushed it within a lease."""
    if not intent.inquiry:
        return intent
    if intent.inquiry.host == context.card.host:
        is_refused = (refused := context.me.push_refusal) and refused.commit == void_commit(context.ask, intent)
        return refusals.without_inquiry(intent, refuses_any=True) if is_refused else intent
    context.followup.pending = True
    is_late = context.waited(("push", intent.commit), context.me.lease_s)
    return refusals.without_inquiry(intent, refuses_any=False) if is_late else intent


def _why_cancel(records: Records, context: StepContext, tip: Tip | None, intent: Intent) -> str:
    """Why this peer will not push the intent's commit, with what would mend that. "" if it will."""
    host = context.card.host
    if not tip:
        return "the tip has no valid policy"
    if not context.out_of_reach.isdisjoint(intent.members):
        return f"{host} could not fetch its heads"
    if not intent.signatures and _needs_a_signers_word(records, tip, intent):
        return f"this lands only when a signer signs the commits, and {intent.host} did not"
    if not verifies(records, context.ask, tip, intent):
        return f"{host} could not confirm it as {intent.host} decided it; see that all peers run the same release"
    if context.card.signer and not intent.signatures and _WANTS_SIGNATURES.search(intent.refusal):
        return "the remote takes only signed commits"
    return ""


def verifies(records: Records, ask: Facts, tip: Tip, intent: Intent) -> bool:
    """Whether this peer would build the same commit itself, with every pass that the tip's policy asks for."""
    if (found := evidence.required(records, ask, tip, intent.members)) is None:
        return False
    tree, needs = found
    if _passes(records, needs) is None or not _are_just_enough(tip, intent.passes, needs):
        return False
    built = ask(replace(_build(records, tip, intent.members, intent.passes, intent.time), signatures=intent.signatures))
    return (
        isinstance(built, Built)
        and (built.commit, _works(tip, intent.members, built)) == (intent.commit, intent.works)
        and ask(Contains(built.commit, tip.commit))
        and ask(TreeOf(built.commit)) == tree
        and (built.signer in tip.policy.signers or not _needs_a_signers_word(records, tip, intent))
    )


def _needs_a_signers_word(records: Records, tip: Tip, intent: Intent) -> bool:
    """Forged records could say that a pull request is ready, or that no test is lost. A signer has looked."""
    members = [records.submissions[id] for id in intent.members]
    on_the_forge = (forge_gate.rests_on_the_forge(records, tip.policy, one) for one in members)
    return bool(tip.policy.signers) and (guard_rules.decides(tip, members) or any(on_the_forge))


def void_commit(ask: Facts, intent: Intent) -> str:
    return _void(ask, intent).commit


def _void(ask: Facts, intent: Intent, *, sign: bool = False) -> Built:
    signatures = intent.cancelled.signatures if intent.cancelled else ()
    empty = Build(intent.base, "merge", (), intent.time, committer=intent.committer, sign=sign, signatures=signatures)
    built = ask(replace(empty, is_an_inquiry=bool(intent.cancelled and intent.cancelled.began_as_inquiry)))
    assert isinstance(built, Built)
    return built


def finish(records: Records, now: float) -> Records:
    """The branch contains the intent's commit."""
    assert records.intent
    intent = records.intent
    height = records.position.height + 1
    records = replace(records, intent=None).with_position(tip=intent.commit, height=height, cancelled_in_a_row=0)
    if records.hold and records.hold.kind == "push_refused":
        records = replace(records, hold=None)
    members = [records.submissions[id] for id in intent.members]  # As they were formed, whatever follows from each.
    for submission, work in zip(members, intent.works, strict=True):
        is_unchecked = not intent.passes or (not records.checks.failed_audits and _is_read_by_no_check(submission))
        records = record_landed(put(records, submission), work, now, is_unchecked=is_unchecked)
    records = records.with_position(last_landing=intent.commit)
    return refuse_orphans(records, now) if any(submission.undoes for submission in members) else records


def _is_read_by_no_check(submission: Submission) -> bool:
    analysis = submission.analysis
    return analysis is not None and not analysis.reads and not analysis.changes_policy


def withdraw(intent: Intent, id: str, outcome: Withdrawn) -> Intent | None:
    """The intent, cancelled so that `id` can be withdrawn. None if it is too late: the push is under way."""
    if not (intent.refusal or intent.cancelled):
        return None
    intent = intent.called_off()
    assert intent.cancelled
    if id in intent.withdrawn:
        return intent
    outcomes = (*intent.cancelled.outcomes, (id, outcome))
    return replace(intent, stage=replace(intent.cancelled, withdrawn=(*intent.withdrawn, id), outcomes=outcomes))


def drop(records: Records, now: float) -> Records:
    """The branch has gone somewhere else. Nobody is to blame, and the members wait again."""
    assert records.intent
    withdrawn, cancelled = records.intent.withdrawn, records.intent.cancelled
    outcomes = dict(cancelled.outcomes if cancelled else ())
    records = _count_cancelled(replace(records, intent=None), records.intent)
    for id in withdrawn:
        if records.submissions[id].waiting:
            records = conclude(records, records.submissions[id], outcomes.get(id, Withdrawn(reason="withdrawn")), now)
    return records


def _count_cancelled(records: Records, intent: Intent) -> Records:
    """Each leaves an empty commit, and whatever cancelled it may cancel the next. So a few in a row pause the branch.

    A withdrawal does not count, since it takes its own cause away. `refusals` has a bound of its own.
    """
    if not intent.cancelled or intent.withdrawn or intent.inquiry:
        return records
    if (count := records.position.cancelled_in_a_row + 1) < MAX_CANCELLED_IN_A_ROW:
        return records.with_position(cancelled_in_a_row=count)
    cause = intent.cancelled.why or intent.refusal
    reason = f"{count} landings in a row were cancelled" + (f"; the last: {cause}" if cause else "")
    pause = Pause(one_line(reason, MAX_REASON_CHARS), by="sluice")
    return holds.paused(records.with_position(cancelled_in_a_row=0), pause)


def _works(tip: Tip, members: Sequence[str], built: Built) -> tuple[LandedChange, ...]:
    return tuple(map(LandedChange, members, (tip.commit, *built.ends), built.ends))


def _passes(records: Records, needs: Sequence[Requirement]) -> tuple[Pass, ...] | None:
    passes = []
    for need in needs:
        if verdict.key_state(records, need.key) != "green":
            return None
        passed, seen = verdict.attempts(records, need.key, "passed"), 0
        for run in sorted(passed, key=lambda run: (bool(run.share), -shares.bits(run.share).bit_count())):
            if shares.bits(run.share) & ~seen:
                passes.append(Pass(need.check, need.key, run.host, run.run, run.signature, run.share))
                seen |= shares.bits(run.share)
    return tuple(passes)


def _are_just_enough(tip: Tip, passes: Sequence[Pass], needs: Sequence[Requirement]) -> bool:
    """The passes become trailers, so an extra or misnamed one would make `verify` fail on a good landing."""
    found: dict[tuple[str, str], list[str]] = {}
    for passed in passes:
        earlier = found.setdefault((passed.check, passed.key), [])
        if not trust.vouches(tip.policy, passed) or not shares.bits(passed.share) & ~shares.union(earlier):
            return False
        earlier.append(passed.share)
    return list(found) == [(need.check, need.key) for need in needs] and all(map(shares.are_complete, found.values()))


def _note_relations(records: Records, ask: Facts, tip: Tip, members: Sequence[str]) -> Records:
    """Only now is it known which member brings a commit that several have. An undo needs that later."""
    formed = ask(candidates.form_query(records, tip.commit, members))
    assert isinstance(formed, Formed)
    for id, own in zip(members, formed.owned, strict=True):
        if own:
            records = put(records, stacks.related(records.submissions[id], own))
    return records


def _build(records: Records, tip: Tip, members: Sequence[str], passes: tuple[Pass, ...], time: int) -> Build:
    entries = []
    for submission in (records.submissions[id] for id in members):
        entry = candidates.entry(records.branch, submission)
        mark = entry.mark
        if trust.is_approved(tip.policy, records.branch, submission):
            mark = replace(mark, approval=submission.progress.approval)
        if submission.id == members[-1]:
            mark = replace(mark, base=tip.commit, passes=passes)
        entries.append(replace(entry, mark=mark))
    return Build(tip.commit, tip.policy.merge, tuple(entries), time, committer=tip.policy.committer)
