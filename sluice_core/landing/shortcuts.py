"""Noting the shortcuts that a landing took: the checks that it skipped by `paths`, or passed in shards."""

from msgspec.structs import replace

from sluice_core.checks import keys, verdict
from sluice_core.checks.keys import Tip
from sluice_core.model.changes import MAX_CHANGES_SEARCHED
from sluice_core.model.checks import Audit
from sluice_core.model.facts import Contains, Facts
from sluice_core.model.history import BranchChange
from sluice_core.model.intents import Intent
from sluice_core.model.records import Records
from sluice_core.policy.model import Check


def note_landing(records: Records, ask: Facts, intent: Intent, landed: Tip) -> Records:
    """Each such check is due an audit. One that ran plainly on the very tree that landed has had it."""
    audits = dict(records.checks.audits)
    for check in filter(keys.is_audited, landed.required):
        if _ran_plainly(records, ask, intent, landed, check):
            audits.pop(check.name, None)
        else:
            audit = audits.get(check.name, Audit(since=intent.base))
            if causes := _meant_to_mend(records, intent, landed, check):
                since = causes[0].before if ask(Contains(audit.since, causes[0].commit)) else audit.since
                mended = (*audit.mended, *(change.commit for change in causes))
                audit = replace(audit, since=since, mended=mended[-MAX_CHANGES_SEARCHED:])
            audits[check.name] = replace(audit, landings=audit.landings + len(intent.members))
    return records.with_checks(audits=audits)


def _meant_to_mend(records: Records, intent: Intent, landed: Tip, check: Check) -> tuple[BranchChange, ...]:
    """What made the check red. The audit of a mend reaches back before that, since there may be another cause."""
    hold = records.hold
    if not hold or hold.check != check.name or not (found := hold.breakage) or not found.suspects:
        return ()
    is_undo = any(hold.names(records.submissions[id].undoes) for id in intent.members)
    causes = (found.culprit, *found.further) if found.culprit else found.suspects
    return causes if is_undo or landed.keys[check.name] != found.failure.key else ()


def _ran_plainly(records: Records, ask: Facts, intent: Intent, landed: Tip, check: Check) -> bool:
    """A pass may have been carried over from another tree, which differs outside the check's `paths`."""
    passed = {one.key for one in intent.passes if one.check == check.name}
    if landed.audit_key(check) in passed or (check.history and check.name in records.checks.failed_audits):
        return True
    if check.is_sharded and keys.suite(ask, check, landed.commit):
        return False
    runs = (run for key in passed for run in verdict.covering(records, key, verdict="passed"))
    return any(not check.paths or run.tree == landed.tree for run in runs)
