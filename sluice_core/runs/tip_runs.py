"""Runs of the tip itself: the holds that they cause, and running it again to lift one."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from sluice_core.base.text import short
from sluice_core.checks import keys, results, trust, verdict
from sluice_core.checks.keys import Tip
from sluice_core.merge import candidates
from sluice_core.model.cards import Card
from sluice_core.model.context import StepContext, backoff_s
from sluice_core.model.holds import Hold
from sluice_core.model.records import Records
from sluice_core.policy.model import Check
from sluice_core.queue import hosts, lookup
from sluice_core.runs import sharding, wanted_runs
from sluice_core.runs.wanted_runs import WantedRun


class Gate(NamedTuple):
    """A key of the tip that holds the branch if it fails."""

    check: Check
    key: str
    is_audit: bool = False


def gates(records: Records, tip: Tip) -> Iterator[Gate]:
    """Each required check, and the plain form of one whose audit has failed, though an earlier commit passes."""
    for check in tip.required:
        yield Gate(check, tip.keys[check.name])
        if check.name in records.checks.failed_audits and keys.is_audited(check):
            yield Gate(check, tip.audit_key(check), is_audit=True)


def closed_gates(records: Records, tip: Tip) -> Iterator[Gate]:
    """Those that fail, or keep giving no result."""
    for gate in gates(records, tip):
        if verdict.tip_is_red(records, gate.key, gate.check.retries) or verdict.tip_is_stuck(records, gate.key):
            yield gate


def closed_gate(records: Records, tip: Tip) -> Gate | None:
    return next(closed_gates(records, tip), None)


def note_recovery(records: Records, tip: Tip, held_on: str | None) -> Records:
    """When the tip passes again, forget the failures and trials from the time that it did not."""
    hold = records.hold
    if not hold or not hold.check:
        return records
    now = hold_of_the_tip(records, tip)
    if now and (now.kind, now.check) == (hold.kind, hold.check):
        return records
    # With `paths` an earlier tip may share the key, and fail. Its trials would then bring the hold back for ever.
    failures = verdict.attempts(records, tip.keys.get(hold.check, ""), "failed")
    was_this_tip = held_on == tip.commit and all(one.tree in ("", tip.tree) for one in failures)
    records = results.forget_failures(records, hold.check) if not now or now.check != hold.check else records
    if was_this_tip:
        return records
    return replace(records, trials={id: trial for id, trial in records.trials.items() if trial.base == tip.commit})


def retries(records: Records, context: StepContext, tip: Tip) -> tuple[Records, list[WantedRun]]:
    """The runs of the tip that `recheck` asks for, and those that would lift a hold or show that one is called for."""
    closed, wanted, is_rechecking = closed_gate(records, tip), [], False
    for gate in gates(records, tip):
        run = wanted_runs.of_tip(records, gate.check.name, gate.key, tip.commit)
        if gate == closed:
            is_asked = _is_recheck_due(records, gate.key)
            is_rechecking |= is_asked
            if is_asked or _is_due_again(records, context, tip, gate):
                # The branch is held already, so a sick host can do no harm, and any free host may try.
                since = max((one.recorded_in for one in verdict.covering(records, gate.key)), default=0)
                wanted += sharding.to_pass(records, context, replace(run, leave_to="a host that is soon free"), since)
        elif (
            records.checks.recheck_in
            and not closed
            and not verdict.has_passed(records, gate.key, records.checks.recheck_in)
        ):
            is_rechecking = True
            wanted += sharding.to_pass(records, context, run, records.checks.recheck_in)
        elif gate.is_audit and not verdict.tip_is_red(records, gate.key, gate.check.retries):
            wanted += [] if verdict.tip_is_stuck(records, gate.key) else [run]
    return (records if is_rechecking else records.with_checks(recheck_in=0)), wanted


def _is_recheck_due(records: Records, key: str) -> bool:
    return bool(records.checks.recheck_in) and all(
        attempt.claimed_in < records.checks.recheck_in for attempt in verdict.covering(records, key)
    )


def _is_due_again(records: Records, context: StepContext, tip: Tip, gate: Gate) -> bool:
    """Whether to run a failing tip again.

    It is run at once if it is not the tree that failed, and on a peer that has restarted. Otherwise it is run with
    back-off, while work waits.
    """
    last = verdict.attempts(records, gate.key)[-1]
    is_under_way = bool(last.share) or any(run.key == gate.key for run in records.firm_runs)
    if is_under_way or last.tree not in ("", tip.tree):
        return True
    if not lookup.waiting(records):
        return False
    me = context.me
    host_state = records.hosts.get(me.card.host)
    if not host_state or host_state.incarnation != me.card.incarnation:
        return True
    tries = len(verdict.latest_failures(records, gate.key) + verdict.latest_unjudged(records, gate.key))
    return context.waited(("tip", last.run), backoff_s(me.lease_s, max(tries - 3, 0)))


def hold_of_the_tip(records: Records, tip: Tip) -> Hold | None:
    """The hold that the tip's own runs call for. `breakage` adds what is known of a red one."""
    if not (gate := closed_gate(records, tip)):
        return None
    name, where = gate.check.name, f"{tip.branch}@{short(tip.commit)}"
    if verdict.tip_is_red(records, gate.key, gate.check.retries):
        return Hold("red", f"{name} fails on {where} itself", name)
    cause = verdict.latest_unjudged(records, gate.key)[-1].reason
    return Hold("no_host", f"{name} gives no result on {where}: {cause}", name)


def nobody_runs(records: Records, cards: Mapping[str, Card], checks: Iterable[Check]) -> dict[str, Hold]:
    """Those of the checks that no running peer can run."""
    running = hosts.present(records, cards)
    return {
        check.name: Hold("no_host", f"no running peer can run {check.name} ({running[0].host}: {why})")
        for check in checks
        if running and all(hosts.lacks(card, check, records.branch) for card in running)
        for why in [hosts.lacks(running[0], check, records.branch)]
    }


def unrunnable(records: Records, context: StepContext, tip: Tip) -> tuple[set[str], Hold | None]:
    """The submissions that need a check which no running peer can run, and the hold that says so.

    One that is not judged yet is only assumed to need every check. So it waits, but is no cause for a hold.
    """
    of_tip = nobody_runs(records, context.cards, tip.required)
    found: dict[str, Hold] = {}
    for submission in context.waiting(records):
        if not submission.analysis or trust.awaits_approval(submission):
            continue
        lacking = {name: of_tip[name] for name in submission.analysis.reads if name in of_tip} if of_tip else {}
        if submission.analysis.changes_policy and (
            needs := candidates.requirements(records, context.ask, tip, [submission.id])
        ):
            lacking = nobody_runs(records, context.cards, needs[1].values())  # It may mend one of the tip's.
        if lacking:
            found[submission.id] = next(iter(lacking.values()))
    judged = (hold for id, hold in found.items() if (one := records.submissions[id].analysis) and one.judged_on)
    return set(found), next(judged, None)
