"""Which undos are tried together on a red tip, and which of them turn out to be needless.

A change that the hold names did break the check, but it may have been mended since. So an undo of one lands only on a
tip that is known to fail, and several land together only if the tip still fails with each of them left out.
Nor does it overtake a fix that was queued before it, which it would leave empty or in conflict.

All this goes by runs of the very tree in question, since the check that fails may read more than its `paths`.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from sluice_core.base import shares
from sluice_core.checks import verdict
from sluice_core.checks.keys import Tip
from sluice_core.merge import candidates
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Contains, Diverge, Formed
from sluice_core.model.outcomes import Refused
from sluice_core.model.records import Records
from sluice_core.model.runs import Trial
from sluice_core.model.submissions import Submission
from sluice_core.plan.board import ReadySubmission
from sluice_core.queue import lookup
from sluice_core.queue.outcomes import conclude
from sluice_core.runs import sharding, tip_runs, wanted_runs
from sluice_core.runs.wanted_runs import WantedRun
from sluice_core.undo import effects


def to_try(
    records: Records, context: StepContext, tip: Tip, testable: Mapping[str, ReadySubmission]
) -> list[frozenset[str]]:
    """The fixes that undos wait for, and then groups of undos.

    Those of the named changes with one left out; once each of these has failed, the named ones, and all of them.
    """
    members = (records.submissions[id] for id, entry in testable.items() if not entry.after)
    undos = [one for one in members if one.undoes and not one.progress.conflicts_with]
    named = [one for one in undos if one.progress.is_for_red_tip or (records.hold and records.hold.names(one.undoes))]
    fewer = [[one for one in named if one is not left_out] for left_out in named]
    undecided = [group for group in fewer if group and _may_yet_pass(records, context, tip, group)]
    groups = undecided or [group for group in (named, undos) if len(group) > 1 and _may_land(records, group)]
    fixes = dict.fromkeys(id for ids in fixes_ahead(records, context, tip, testable).values() for id in ids)
    return [*(frozenset([id]) for id in fixes), *(frozenset(undo.id for undo in group) for group in groups)]


def reruns(records: Records, context: StepContext, tip: Tip, groups: Iterable[Collection[str]]) -> list[WantedRun]:
    """The runs that may yet clear these groups, where their trials count as failed."""
    found = (trial for group in groups for trial in _failed_trials(records, tip, group))
    return [run for trial in found for run in _left_to_run(records, context, trial)]


def fixes_ahead(
    records: Records, context: StepContext, tip: Tip, testable: Mapping[str, ReadySubmission]
) -> dict[str, list[str]]:
    """For each undo that is meant to mend the tip, the earlier submissions that may yet mend what it takes back."""
    free = [] if records.pause else [records.submissions[id] for id, entry in testable.items() if not entry.after]
    found = {
        undo.id: [
            one.id
            for one in free
            if not one.undoes and one.number < undo.number and _reworks(context, tip, one, undo)
            if _may_yet_pass(records, context, tip, [one])
        ]
        for undo in lookup.waiting(records)
        if undo.progress.is_for_red_tip
    }
    return {id: fixes for id, fixes in found.items() if fixes}


def _reworks(context: StepContext, tip: Tip, submission: Submission, undo: Submission) -> bool:
    """Whether it is built on a change that the undo takes back, and alters one of its files."""
    ask = context.ask
    works = (work for work in undo.undoes if ask(Contains(submission.head, work.commit)))
    return any(
        ask(Diverge(work.commit, work.before)).paths & ask(Diverge(submission.head, tip.commit)).paths for work in works
    )


def in_doubt(records: Records, tip: Tip) -> set[str]:
    """The undos that are meant to mend the tip, while it is not known to fail or to give no result."""
    undos = {one.id for one in lookup.waiting(records) if one.progress.is_for_red_tip}
    return undos if undos and not tip_runs.closed_gate(records, tip) else set()


def refuse_needless(records: Records, context: StepContext, tip: Tip) -> tuple[Records, list[WantedRun]]:
    """Refuse those once the tip has passed. Until then, give its runs that would tell."""
    if not (ids := in_doubt(records, tip)):
        return records, []
    wanted = []
    for gate in tip_runs.gates(records, tip):
        evidence = verdict.only_on(records, gate.key, tip.tree, "passed")
        if not verdict.has_passed(evidence, gate.key):
            run = wanted_runs.of_tip(records, gate.check.name, gate.key, tip.commit)
            wanted += sharding.to_pass(evidence, context, run, 0)
    if wanted:
        return records, wanted
    why = f"{records.branch} passes without it, so what it undoes was mended since"
    for id in sorted(ids):
        records = conclude(records, records.submissions[id], Refused(reason=why), context.now)
    return records, []


def _may_land(records: Records, undos: Sequence[Submission]) -> bool:
    return not effects.objection(records, [work for undo in undos for work in undo.undoes])


def _may_yet_pass(records: Records, context: StepContext, tip: Tip, undos: Sequence[Submission]) -> bool:
    ids = [undo.id for undo in undos]
    if any(not _left_to_run(records, context, trial) for trial in _failed_trials(records, tip, ids)):
        return False
    return _may_land(records, undos) and isinstance(
        context.ask(candidates.form_query(records, tip.commit, ids)), Formed
    )


def _failed_trials(records: Records, tip: Tip, members: Collection[str]) -> list[Trial]:
    found = (one for one in records.trials.values() if one.base == tip.commit and set(one.members) == set(members))
    return [trial for trial in found if verdict.trial_state(records, trial) in ("red", "stuck")]


def _left_to_run(records: Records, context: StepContext, trial: Trial) -> list[WantedRun]:
    """None once it has lost tests, or a check has had its retries on its own tree, or keeps giving no result there."""
    formed = context.ask(candidates.form_query(records, trial.base, trial.members))
    if not isinstance(formed, Formed) or verdict.state_of_keys(records, trial) not in ("red", "stuck"):
        return []
    wanted = []
    for need in (need for need in trial.requirements if verdict.key_state(records, need.key) != "green"):
        evidence = verdict.only_on(records, need.key, formed.trees[-1], "failed", "unjudged")
        failures = verdict.unlifted(evidence, need.key)
        if len(failures) > need.retries or verdict.stuck_shares(evidence, need.key):
            return []
        wanted.append(wanted_runs.of_trial(records, trial, need, failures[0].share if failures else shares.WHOLE))
    return wanted
