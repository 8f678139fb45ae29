"""Checks with `required = false`. They hold nothing up, and run on what has landed."""

from msgspec.structs import replace

from sluice_core.base.limits import MAX_TRIAL_MEMBERS
from sluice_core.checks import verdict
from sluice_core.checks.keys import Tip, read_tip
from sluice_core.model.checks import OptionalRun
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Facts
from sluice_core.model.intents import Intent
from sluice_core.model.records import Records
from sluice_core.queue.outcomes import put


def note_landing(records: Records, ask: Facts, intent: Intent, after: Tip) -> Records:
    """After a landing, schedule each optional check whose key it changed."""
    if not isinstance(before := read_tip(ask, records.branch, intent.base), Tip):
        return records
    due_runs = dict(records.checks.optional_runs)
    for check in after.policy.checks:
        key = after.keys[check.name]
        if not check.required and key != before.keys.get(check.name):
            old, new = due_runs.get(check.name), OptionalRun(key, after.commit, intent.members)
            if old and (old.key in (run.key for run in records.runs.values()) or old.key in records.results):
                due_runs[check.name] = replace(old, then=_supersede(old.then, new))
            else:
                due_runs[check.name] = _supersede(old, new)
    return records.with_checks(optional_runs=due_runs)


def settle(records: Records, context: StepContext, tip: Tip) -> Records:
    due_runs = {}
    for name, due in records.checks.optional_runs.items():
        state = verdict.key_state(records, due.key)
        if state == "open" and name in tip.keys and context.is_on_branch(due.commit):
            due_runs[name] = due
            continue
        if due.then:
            due_runs[name], context.followup.again = due.then, True
        if state == "red":
            failure = verdict.attempts(records, due.key, "failed")[-1].as_failure(name, due.key, due.commit)
            for landed in filter(None, map(records.submissions.get, due.members)):
                if landed.arrived:
                    records = put(records, landed.with_arrived(failures=(*landed.failures, failure)))
    return records.with_checks(optional_runs=due_runs)


def _supersede(old: OptionalRun | None, new: OptionalRun) -> OptionalRun:
    """One run of the later commit answers for both."""
    return replace(new, members=(*old.members, *new.members)[-MAX_TRIAL_MEMBERS:]) if old else new
