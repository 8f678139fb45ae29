"""Checks with `required = false`. They hold nothing up, and run on what has landed."""

from msgspec.structs import replace

from sluice_core.base.limits import MAX_TRIAL_MEMBERS
from sluice_core.checks import verdict
from sluice_core.checks.keys import Tip, read_tip
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Contains, Facts
from sluice_core.model.records import Intent, OptionalRun, Records
from sluice_core.queue.outcomes import put


def note_landing(records: Records, ask: Facts, intent: Intent) -> Records:
    """After a landing, schedule each optional check whose key it changed."""
    if not ask(Contains(intent.commit, intent.base)):
        return records
    before, after = (read_tip(ask, records.branch, commit) for commit in (intent.base, intent.commit))
    if not isinstance(before, Tip) or not isinstance(after, Tip):
        return records
    advisories = dict(records.advisories)
    for check in after.policy.checks:
        key = after.keys[check.name]
        if not check.required and key != before.keys.get(check.name):
            old, new = advisories.get(check.name), OptionalRun(key, after.commit, intent.members)
            if old and (old.key in (run.key for run in records.runs.values()) or old.key in records.results):
                advisories[check.name] = replace(old, then=_supersede(old.then, new))
            else:
                advisories[check.name] = _supersede(old, new)
    return replace(records, advisories=advisories)


def settle(records: Records, context: StepContext, tip: Tip) -> Records:
    advisories = {}
    for name, due in records.advisories.items():
        state = verdict.key_state(records, due.key)
        if state == "open" and name in tip.keys and context.is_on_branch(due.commit):
            advisories[name] = due
            continue
        if due.then:
            advisories[name], context.followup.again = due.then, True
        if state == "red":
            failure = verdict.attempts(records, due.key, "failed")[-1].as_failure(name, due.key, due.commit)
            for landed in (records.submissions[id] for id in due.members if id in records.submissions):
                records = put(records, replace(landed, failures=(*landed.failures, failure)))
    return replace(records, advisories=advisories)


def _supersede(old: OptionalRun | None, new: OptionalRun) -> OptionalRun:
    """One run of the later commit answers for both."""
    return replace(new, members=(*old.members, *new.members)[-MAX_TRIAL_MEMBERS:]) if old else new
