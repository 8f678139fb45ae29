"""Searching for the changes that made the tip red.

Each check that fails is searched since it last passed. There may be more than one change at fault, which shows when an
undo of the first still fails. The later changes are then searched, each with the undos on top of what it holds.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from sluice_core.checks import keys, verdict
from sluice_core.checks.keys import Tip
from sluice_core.model import changes
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Contains, Form, Formed, Part, TreeOf
from sluice_core.model.history import BranchChange
from sluice_core.model.records import Records
from sluice_core.model.runs import Failure
from sluice_core.model.submissions import Submission
from sluice_core.model.trailers import Trailers
from sluice_core.policy.model import Check
from sluice_core.runs import definitions, search, tip_runs, wanted_runs
from sluice_core.runs.search import Cause, Found, Search
from sluice_core.runs.tip_runs import Gate
from sluice_core.runs.wanted_runs import WantedRun


def failure_of(records: Records, tip: Tip, gate: Gate) -> Failure:
    """With `paths`, the tip may have moved on from the commit that failed, and kept its key."""
    last = verdict.latest_failures(records, gate.key)[-1]
    known = records.hold.breakage.failure if records.hold and records.hold.breakage else None
    has_moved_on = known and last.tree not in ("", tip.tree) and known.key in tip.keys.values()
    return last.as_failure(gate.check.name, gate.key, known.base if known and has_moved_on else tip.commit)


def of_gate(records: Records, context: StepContext, tip: Tip, gate: Gate) -> Found:
    """What an audit has named, or else what the runs so far show."""
    name, failure = gate.check.name, failure_of(records, tip, gate)
    audit = records.checks.audits.get(name)
    if audit and audit.culprit and audit.failure and search.are_alike(audit.failure.tests, failure.tests):
        return _unless_reverted(context, tip, Cause(audit.culprit, ()))
    if gate.is_audit or gate.check.statuses or failure.base != tip.commit:
        return "cannot be told"
    if not (row := suspects(records, context, tip, gate.check)):
        return "cannot be told"
    # What was broken and then mended is not why it fails now.
    passed = [place for place, change in enumerate(row[:-1], 1) if _has_passed(records, context, name, change.commit)]
    row = row[max(passed, default=0) :]

    def run_on(commit: str) -> WantedRun | None:
        if commit == row[-1].commit:
            return wanted_runs.of_tip(records, name, gate.key, tip.commit, purpose="explain")
        key = _key_of_whole_tree(records, context, name, commit)
        return wanted_runs.of_tip(records, name, key, commit, purpose="explain") if key else None

    found = Search(records, context, row, run_on, retries=gate.check.retries).present_cause(failure.tests)
    return _unless_reverted(context, tip, found)


def past_undos(records: Records, context: StepContext, tip: Tip) -> Iterator[Found]:
    """For each trial of undos, one of them of the culprit, that has failed a check which the tip fails too."""
    culprit = records.hold.culprit if records.hold else ""
    closed = {gate.key: gate for gate in tip_runs.closed_gates(records, tip)}
    for trial in (trial for trial in records.trials.values() if trial.base == tip.commit):
        undos = [records.submissions[id] for id in trial.members]
        if not all(undo.undoes for undo in undos) or all(
            work.commit != culprit for undo in undos for work in undo.undoes
        ):
            continue
        later = max((changes.between(context.ask, undo.head, tip.commit, tip.branch) for undo in undos), key=len)
        for need in trial.requirements:
            if later and (gate := closed.get(need.tip_key or "")) and (failures := verdict.unlifted(records, need.key)):
                check = keys.plain(gate.check) if gate.is_audit else gate.check
                run_on = partial(_with_undos, records, context, undos, check)
                # The trial's failure may be that of one shard, or of another tree with the same key.
                end = run_on(later[-1].commit)
                last = ((end and verdict.latest_failures(records, end.key)) or failures)[-1]
                found = Search(records, context, later, run_on, retries=check.retries).present_cause(last.tests)
                yield _unless_reverted(context, tip, found)


def _with_undos(
    records: Records, context: StepContext, undos: Sequence[Submission], check: Check, commit: str
) -> WantedRun | None:
    members = tuple(undo.id for undo in undos if context.ask(Contains(commit, undo.head)))
    return definitions.run_on_another_base(records, context, members, check, commit)


def _unless_reverted(context: StepContext, tip: Tip, found: Found) -> Found:
    """A change that the tip no longer holds is not named: another keeps the failure going, and hides behind it."""
    if not isinstance(found, Cause):
        return found
    formed = context.ask(Form(tip.commit, (Part(None, (found.change.work,)),)))
    return "cannot be told" if isinstance(formed, Formed) and formed.trees[-1] == tip.tree else found


def suspects(records: Records, context: StepContext, tip: Tip, check: Check) -> list[BranchChange]:
    """The changes since a landing last passed the check, or since its audit has been due. Oldest first."""
    ask, audit, found = context.ask, records.checks.audits.get(check.name), []
    is_unaudited = audit is not None and bool(check.paths)
    for change, mark in islice(changes.back_from(ask, tip.commit, tip.branch), changes.MAX_CHANGES_SEARCHED):
        is_unaudited = is_unaudited and audit is not None and change.commit != audit.since
        if mark and not is_unaudited and _landed_with_a_pass(context, tip, check, change, mark):
            break
        if ask(TreeOf(change.before)) != ask(TreeOf(change.commit)):
            found.append(change)
        before = keys.read_tip(ask, tip.branch, change.before)
        if not isinstance(before, Tip) or not before.check(check.name):
            break
    return found[::-1]


def _landed_with_a_pass(context: StepContext, tip: Tip, check: Check, change: BranchChange, mark: Trailers) -> bool:
    """Another branch's landing counts only if it passed the check as this branch defines it."""
    passed = {one.key for one in mark.passes}
    after = keys.read_tip(context.ask, tip.branch, change.commit) if passed else None
    if not isinstance(after, Tip) or not (own := after.check(check.name)):
        return False
    return not passed.isdisjoint((after.keys[own.name], after.audit_key(own))) or (bool(change.id) and own.history)


def _has_passed(records: Records, context: StepContext, name: str, commit: str) -> bool:
    """Whether a run of that very tree has passed, as after a direct push."""
    if not (check := definitions.of_commit(records, context, commit, name)):
        return False
    tree = context.ask(TreeOf(commit))
    passes = verdict.standing_passes(records, keys.key(context.ask, check, tree, commit))
    return bool(verdict.first_pass([one for one in passes if one.tree in ("", tree)]))


def _key_of_whole_tree(records: Records, context: StepContext, name: str, commit: str) -> str | None:
    """An earlier commit goes by its whole tree, since the check may read more than its `paths`."""
    check = definitions.of_commit(records, context, commit, name)
    return keys.key(context.ask, keys.unskipped(check), context.ask(TreeOf(commit)), commit) if check else None
