"""Acting on what `lost_tests` finds. A trial is green only once each of its guarded checks is clear.

What a trial says of that only steers the planner. Just before a landing it is all worked out again, from signed lists.
"""

from collections.abc import Iterator, Sequence
from functools import reduce

from msgspec.structs import replace

from sluice_core.base.limits import MAX_LOG_TAIL_CHARS
from sluice_core.base.text import short
from sluice_core.checks import guard_rules, keys, verdict
from sluice_core.checks.keys import Tip
from sluice_core.merge import candidates
from sluice_core.model.context import StepContext
from sluice_core.model.lists import GoneTest, Owed
from sluice_core.model.outcomes import Failed
from sluice_core.model.records import Records
from sluice_core.model.runs import GuardState, Trial
from sluice_core.model.submissions import Submission
from sluice_core.model.suites import Suite
from sluice_core.queue.outcomes import put
from sluice_core.runs import baselines, dormant_tests, leases, lost_tests, repairing, suspects, trials
from sluice_core.runs.lost_tests import Awaited, Clear, Doubted, Finding, Proven, Silenced, Unsteady
from sluice_core.runs.sides import ListsUnread, Sides
from sluice_core.runs.wanted_runs import WantedRun


def advance(records: Records, context: StepContext, tip: Tip) -> tuple[Records, list[WantedRun]]:
    """Note what is found of each trial, and list the runs that are needed."""
    wanted: list[WantedRun] = []
    for id, name in [(id, name) for id, trial in records.trials.items() for name in trial.guard]:
        if id in records.trials and verdict.state_of_keys(records, records.trials[id]) not in ("red", "stuck"):
            records, runs = _advance(records, context, tip, id, name)
            wanted += (run for run in runs if run not in wanted)
    for host in sorted({run.only_on for run in wanted if run.only_on}):
        records = leases.wait_for_host(records, context, host)
    return records, wanted


def cleared(records: Records, context: StepContext, tip: Tip, members: Sequence[str]) -> Records | None:
    """The records with what each member loses. None unless they may land together."""
    if not (found := candidates.requirements(records, context.ask, tip, members)):
        return None
    trial = Trial(base=tip.commit, height=0, members=tuple(members), requirements=tuple(found[1]))
    gone: dict[str, list[GoneTest]] = {id: [] for id in members}
    for sides in _sides(records, context, trial):
        if not isinstance(finding := _judged(sides), Clear):
            return None
        for place, tests in finding.gone.items():
            gone[members[place]] += tests
        records = dormant_tests.note(records, sides)
    for id, tests in gone.items():
        records = put(records, replace(records.submissions[id], lost=guard_rules.as_lost(tests)))
    return records


def reopened(records: Records, context: StepContext, tip: Tip, trial: Trial) -> Records | None:
    """The records with each check due again that a green trial turns out not to be clear for. None if there is none.

    Were the trial only dropped, it could be formed again from the same results, as green as before, and so for ever.
    """
    found = candidates.requirements(records, context.ask, tip, trial.members)
    if not found or {need.key for need in found[1]} != {need.key for need in trial.requirements}:
        return None
    unclear = [one.check.name for one in _sides(records, context, trial) if not isinstance(_judged(one), Clear)]
    before = records
    for id, name in [(id, name) for id, other in records.trials.items() if other == trial for name in unclear]:
        records = _marked(records, id, name, "due")
    context.followup.again |= records != before
    return records if records != before else None


def rejection(records: Records, context: StepContext, trial: Trial) -> tuple[Submission, Failed] | None:
    """A trial's one member, with what it has lost, and its outcome. None until the evidence is complete."""
    doubted = (one for one in _sides(records, context, trial) if trial.guard.get(one.check.name) == "doubted")
    for sides in doubted:
        if not isinstance(found := _judged(sides), Proven):
            continue
        submission, name = replace(sides.members[0], lost=guard_rules.as_lost(found.gone)), sides.check.name
        failure = found.last.as_failure(name, sides.need.key, trial.base)
        if is_by_guard := found.last.verdict == "passed":
            listing = "\n".join(f"{test.how}: {test.name}" for test in submission.lost.tests)
            failure = replace(failure, log_tail=listing[:MAX_LOG_TAIL_CHARS])
        if is_by_guard and found.last.ran == "tests":  # Otherwise no one test is the cause.
            owed = Owed(guard_rules.as_lost(found.breach.tests).tests, found.breach.but_for, found.breach.is_by_count)
            failure = replace(failure, owed=owed)
        no_report = "; it left no report" if found.last.ran == "no report" else ""
        why = f"{found.breach.words} ({name} on {records.branch}@{short(trial.base)} + {submission.id})"
        outcome = Failed(reason=why + no_report, failures=(failure,), is_by_guard=is_by_guard)
        return submission, outcome
    return None


def _advance(
    records: Records, context: StepContext, tip: Tip, id: str, name: str
) -> tuple[Records, Sequence[WantedRun]]:
    trial = records.trials[id]
    if not (sides := next((one for one in _sides(records, context, trial) if one.check.name == name), None)):
        return _marked(records, id, name, None), ()
    if any(guard_rules.awaits_approval(tip.policy, member) for member in sides.members):
        return trials.remove(records, [id]), ()  # Its pull request has given a reason since the trial began.
    if (voided := reduce(baselines.without_unlisted_passes, sides.listed_keys, records)) is not records:
        return _advance(voided, context, tip, id, name)
    finding, is_stale = _judged(sides), trial.base != tip.commit
    if is_stale and verdict.key_state(records, sides.need.key) != "green":
        return _marked(records, id, name, "due"), ()  # Its pass may have been lost with its list.
    if is_stale and not isinstance(finding, Clear) and not _is_still_evidence(sides):
        return trials.remove(records, [id]), ()
    return _act(records, context, tip, id, name, finding)


def _act(
    records: Records, context: StepContext, tip: Tip, id: str, name: str, finding: Finding | ListsUnread
) -> tuple[Records, Sequence[WantedRun]]:
    match finding:
        case ListsUnread():
            return _advance(baselines.without_lists(records, finding.runs), context, tip, id, name)
        case Unsteady(stems):
            suite = records.checks.suites.get(name, Suite())
            suite = replace(suite, unsteady_names=(*suite.unsteady_names, *sorted(stems)))
            return _advance(records.with_checks(suites={**records.checks.suites, name: suite}), context, tip, id, name)
        case Silenced(member, why):
            return repairing.void(records, context, member, why), ()
        case Clear():
            return _marked(records, id, name, None), ()
        case Awaited(runs):
            return _marked(records, id, name, "due"), runs
        case Proven():
            return _marked(records, id, name, "doubted"), ()
        case Doubted(runs, ids):
            # One that has been acquitted is found by bisection, or it would be set aside for ever.
            located = [(one, ()) for one in ids if not records.submissions[one].progress.acquittals]
            return suspects.set_aside(_marked(records, id, name, "doubted"), name, located, ()), runs


def _is_still_evidence(sides: Sides) -> bool:
    """A submission is blamed on the tip that it was tried on, so that other landings do not begin that anew."""
    records, trial = sides.records, sides.trial
    is_alone = len(trial.members) == 1 and trials.can_be_formed(records, trial)
    return is_alone and verdict.has_passed(records, sides.without.key)


def _marked(records: Records, id: str, name: str, state: GuardState | None) -> Records:
    trial = records.trials[id]
    guard = {**trial.guard, name: state} if state else {one: known for one, known in trial.guard.items() if one != name}
    return replace(records, trials={**records.trials, id: replace(trial, guard=guard)})


def _judged(sides: Sides) -> Finding | ListsUnread:
    try:
        return lost_tests.judge(sides)
    except ListsUnread as unread:
        return unread


def _sides(records: Records, context: StepContext, trial: Trial) -> Iterator[Sides]:
    """For each check with a report that the trial must pass as its base has it."""
    base = keys.read_tip(context.ask, records.branch, trial.base) if context.is_on_branch(trial.base) else None
    for need in trial.requirements:
        if isinstance(base, Tip) and (check := base.listed_check(need)):
            yield Sides(records, context, trial, need, base, check)
