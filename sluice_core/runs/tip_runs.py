"""Runs of the tip itself: the holds that they cause, and running it again to lift one."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from sluice_core.base.text import short
from sluice_core.checks import results, variables, verdict
from sluice_core.checks.keys import Tip
from sluice_core.model.cards import Card
from sluice_core.model.context import StepContext, backoff_s
from sluice_core.model.records import Hold, Records
from sluice_core.policy.model import Check
from sluice_core.queue import hosts, lookup
from sluice_core.runs import wanted_runs
from sluice_core.runs.wanted_runs import WantedRun


def note_recovery(records: Records, tip: Tip, held_on: str | None) -> Records:
    """When the tip passes again, forget the failures and trials from the time that it did not."""
    hold = records.hold
    if not hold or not hold.check:
        return records
    now = hold_of_the_tip(records, tip)
    if now and (now.kind, now.check) == (hold.kind, hold.check):
        return records
    records = results.forget_failures(records, hold.check) if not now or now.check != hold.check else records
    if held_on == tip.commit:
        return records
    return replace(records, trials={id: trial for id, trial in records.trials.items() if trial.base == tip.commit})


def retries(records: Records, context: StepContext, tip: Tip) -> tuple[Records, list[WantedRun]]:
    hold = hold_of_the_tip(records, tip)
    wanted = []
    for check in tip.required:
        key = tip.keys[check.name]
        if hold and hold.check == check.name:
            due = _is_recheck_due(records, key) or _is_due_again(records, context, key)
        else:
            due = bool(records.recheck_in) and not hold and not _has_passed_since(records, key)
        if due:
            wanted.append(wanted_runs.of_tip(records, check.name, key, tip.commit))
    if hold:
        # The branch is held already, so a sick host can do no harm, and any free host may try.
        wanted = [replace(wanted_run, insist=False) for wanted_run in wanted]
    rechecking = records.recheck_in and any(
        hold is None or _is_recheck_due(records, wanted_run.key) for wanted_run in wanted
    )
    return (records if rechecking else replace(records, recheck_in=0)), wanted


def _is_recheck_due(records: Records, key: str) -> bool:
    return bool(records.recheck_in) and all(
        attempt.claimed_in < records.recheck_in for attempt in verdict.covering(records, key)
    )


def _has_passed_since(records: Records, key: str) -> bool:
    return bool(verdict.claimed_since(verdict.covering(records, key, verdict="passed"), records.recheck_in))


def _is_due_again(records: Records, context: StepContext, key: str) -> bool:
    """Whether to run a failing tip again: with back-off while work waits, and at once on a peer that has restarted."""
    if any(run.key == key for run in records.runs.values()):
        return True
    if not lookup.waiting(records):
        return False
    me = context.me
    host_state = records.hosts.get(me.card.host)
    if not host_state or host_state.incarnation != me.card.incarnation:
        return True
    last = verdict.attempts(records, key)[-1]
    tries = len(verdict.latest_failures(records, key) + verdict.latest_unjudged(records, key))
    return context.waited(("tip", last.run), backoff_s(me.lease_s, max(tries - 3, 0)))


def hold_of_the_tip(records: Records, tip: Tip) -> Hold | None:
    """The hold that the tip's own runs call for."""
    where = f"{tip.branch}@{short(tip.commit)}"
    for check in tip.required:
        key = tip.keys[check.name]
        if verdict.tip_is_red(records, key, check.retries):
            cause = verdict.latest_failures(records, key)[-1].reason if check.statuses else variables.ADVICE
            advice = "" if check.image else f" ({cause})"
            return Hold("red", f"{check.name} fails on {where} itself{advice}", check.name)
        if verdict.tip_is_stuck(records, key):
            cause = verdict.latest_unjudged(records, key)[-1].reason
            return Hold("no_host", f"{check.name} gives no result on {where}: {cause}", check.name)
    return None


def nobody_runs(records: Records, cards: Mapping[str, Card], checks: Iterable[Check]) -> dict[str, Hold]:
    """Those of the checks that no running peer can run."""
    running = hosts.present(records, cards)
    return {
        check.name: Hold("no_host", f"no running peer can run {check.name} ({running[0].host}: {why})")
        for check in checks
        if running and all(hosts.lacks(card, check, records.branch) for card in running)
        for why in [hosts.lacks(running[0], check, records.branch)]
    }
