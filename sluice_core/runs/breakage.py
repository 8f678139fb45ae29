"""Who broke the branch: testing a direct push before anyone trips on it, and searching for what made it red."""

from collections.abc import Sequence
from itertools import islice

from sluice_core.base import patterns
from sluice_core.base.text import short, some
from sluice_core.checks import keys, verdict
from sluice_core.checks.keys import Tip
from sluice_core.merge import examine
from sluice_core.model import changes
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Diverge, TreeOf
from sluice_core.model.history import BranchChange
from sluice_core.model.holds import Breakage, Hold
from sluice_core.model.records import Records
from sluice_core.model.runs import Attempt, Failure
from sluice_core.plan.bisection import NoCause
from sluice_core.policy.model import Check
from sluice_core.runs import definitions, search, sharding, tip_runs, wanted_runs
from sluice_core.runs.search import Cause, Needs, Search
from sluice_core.runs.tip_runs import Gate
from sluice_core.runs.wanted_runs import WantedRun

MAX_OUTSIDE_SHOWN = 20


def of_direct_push(records: Records, context: StepContext, tip: Tip) -> list[WantedRun]:
    """Each required check that the push changed, until it has passed or the branch is held."""
    since = records.checks.untested_since
    if not since or not context.is_on_branch(since) or (records.hold and records.hold.check):
        return []
    before = keys.read_tip(context.ask, records.branch, since)
    known = before.keys if isinstance(before, Tip) else {}
    return [
        run
        for check in tip.required
        if not check.statuses and (key := tip.keys[check.name]) != known.get(check.name)
        if not verdict.has_passed(records, key)
        if not verdict.tip_is_red(records, key, check.retries) and not verdict.tip_is_stuck(records, key)
        for run in sharding.to_pass(records, context, _run_on(records, check.name, key, tip.commit), 0)
    ]


def of_red_tip(records: Records, context: StepContext, tip: Tip) -> Needs:
    hold, gate = records.hold, tip_runs.closed_gate(records, tip)
    if not hold or not hold.breakage or hold.culprit or not gate or gate.is_audit:
        return Needs()
    found = _search(records, context, tip, gate, _suspects(records, context, tip, gate.check), hold.breakage.failure)
    return found if isinstance(found, Needs) else Needs()


def hold_of_the_tip(records: Records, context: StepContext, tip: Tip) -> Hold | None:
    """The hold that the tip's runs call for. A red one has the output, and whatever is known so far of its cause."""
    hold, gate = tip_runs.hold_of_the_tip(records, tip), tip_runs.closed_gate(records, tip)
    if not hold or not gate or hold.kind != "red":
        return hold
    check, last = gate.check, verdict.latest_failures(records, gate.key)[-1]
    failure = last.as_failure(check.name, gate.key, _failed_on(records, tip, last))
    suspects = [] if gate.is_audit else _suspects(records, context, tip, check)
    culprit = _culprit(records, context, tip, gate, suspects, failure)
    unread = _unread(context, check, culprit) if culprit else ()
    # Most often it is a direct push to what the check reads.
    likely = [one for one in suspects if not one.id and _changes_the_key(context, check, one)] or suspects
    reason = f"{check.name} fails on {tip.branch}@{short(failure.base)} itself"
    reason += " when it is run plainly" if gate.is_audit and check.is_sharded else ""
    if culprit:
        reason += _since(culprit, unread)
    elif last.reason:
        reason += f" ({last.reason})"
    shown = tuple(dict.fromkeys([*filter(None, [culprit]), *likely[-MAX_OUTSIDE_SHOWN:]]))
    return Hold("red", reason, check.name, Breakage(failure=failure, suspects=shown, culprit=culprit, unread=unread))


def _run_on(records: Records, check: str, key: str, commit: str) -> WantedRun:
    return wanted_runs.of_tip(records, check, key, commit, purpose="explain")


def _failed_on(records: Records, tip: Tip, last: Attempt) -> str:
    """With `paths`, the tip may have moved on from the commit that failed, and kept its key."""
    known = records.hold.breakage.failure if records.hold and records.hold.breakage else None
    return known.base if known and last.tree not in ("", tip.tree) and known.key in tip.keys.values() else tip.commit


def _culprit(
    records: Records, context: StepContext, tip: Tip, gate: Gate, suspects: Sequence[BranchChange], failure: Failure
) -> BranchChange | None:
    """What an audit has named; or what was named for this very tip before; or what the runs so far prove."""
    audit, hold = records.checks.audits.get(gate.check.name), records.hold
    if audit and audit.culprit and audit.failure and search.are_alike(audit.failure.tests, failure.tests):
        return audit.culprit
    if hold and (known := hold.breakage) and known.culprit and _is_the_same(known.failure, failure):
        return next((change for change in suspects if change.commit == known.culprit.commit), None)
    found = _search(records, context, tip, gate, suspects, failure)
    return found.change if isinstance(found, Cause) else None


def _is_the_same(failure: Failure, other: Failure) -> bool:
    return (failure.key, failure.base) == (other.key, other.base) and search.are_alike(failure.tests, other.tests)


def _search(
    records: Records, context: StepContext, tip: Tip, gate: Gate, suspects: Sequence[BranchChange], failure: Failure
) -> Needs | Cause | NoCause:
    """Earlier commits go by their whole trees, since the check may read more than its `paths`."""
    name = gate.check.name

    def run_on(commit: str) -> WantedRun | None:
        if commit == suspects[-1].commit:
            return _run_on(records, name, gate.key, tip.commit)
        if not (check := definitions.of_commit(records, context, commit, name)):
            return None
        key = keys.key(context.ask, keys.unskipped(check), context.ask(TreeOf(commit)), commit)
        return _run_on(records, name, key, commit)

    if not suspects or failure.base != tip.commit or gate.check.statuses:
        return "cannot be told"
    return Search(records, context, suspects, run_on, retries=gate.check.retries).find(failure.tests)


def _suspects(records: Records, context: StepContext, tip: Tip, check: Check) -> list[BranchChange]:
    """The changes of the tree since a landing last passed the check, or since an audit has been due. Oldest first."""
    ask, audit, found = context.ask, records.checks.audits.get(check.name), []
    is_unaudited = audit is not None and bool(check.paths)
    for change, mark in islice(changes.back_from(ask, tip.commit, tip.branch), changes.MAX_CHANGES_SEARCHED):
        is_unaudited = is_unaudited and audit is not None and change.commit != audit.since
        if mark and not is_unaudited and _has_passed(context, tip, check, change, {one.key for one in mark.passes}):
            break
        if ask(TreeOf(change.before)) != ask(TreeOf(change.commit)):
            found.append(change)
        before = keys.read_tip(ask, tip.branch, change.before)
        if not isinstance(before, Tip) or not before.check(check.name):
            break
    return found[::-1]


def _has_passed(context: StepContext, tip: Tip, check: Check, change: BranchChange, passed: set[str]) -> bool:
    """Another branch's landing counts only if it passed the check as this branch defines it."""
    after = keys.read_tip(context.ask, tip.branch, change.commit) if passed else None
    if not isinstance(after, Tip) or not (own := after.check(check.name)):
        return False
    return after.keys[own.name] in passed or (bool(change.id) and own.history)


def _changes_the_key(context: StepContext, check: Check, change: BranchChange) -> bool:
    ask, commits = context.ask, (change.before, change.commit)
    return len({keys.key(ask, check, ask(TreeOf(commit)), commit) for commit in commits}) > 1


def _unread(context: StepContext, check: Check, change: BranchChange) -> tuple[str, ...]:
    changed = context.ask(Diverge(change.commit, change.before)).paths if check.paths else ()
    return examine.shown_paths(sorted(path for path in changed if not patterns.matches(check.reads, path)))


def _since(culprit: BranchChange, unread: Sequence[str]) -> str:
    if culprit.id:
        words = f", since {culprit.id} ({culprit.subject}, {culprit.by}) landed as {short(culprit.commit)}"
    else:
        words = f", since {short(culprit.commit)} ({culprit.subject}), which {culprit.by} pushed past the queue"
    return f"{words}; that changed {some(unread)}, outside the check's paths" if unread else words
