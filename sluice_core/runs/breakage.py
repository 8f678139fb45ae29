"""Who broke the branch: testing a direct push before anyone trips on it, and bisecting those that made it red."""

from itertools import islice

from msgspec.structs import replace

from sluice_core.base.text import short
from sluice_core.checks import keys, variables, verdict
from sluice_core.checks.keys import Tip
from sluice_core.model import changes
from sluice_core.model.context import StepContext
from sluice_core.model.history import BranchChange
from sluice_core.model.records import Failure, Hold, Records
from sluice_core.policy.model import Check
from sluice_core.queue import hosts
from sluice_core.runs import wanted_runs
from sluice_core.runs.wanted_runs import WantedRun

MAX_OUTSIDE_SHOWN = 20


def are_offered(records: Records, context: StepContext, tip: Tip) -> bool:
    """Whether runs that only explain are made at all. A peer of an earlier release would keep cancelling them."""
    present = hosts.present(records, context.cards)
    return tip.policy.hedge and any(card.explains for card in present) and all(card.folds_results for card in present)


def of_direct_push(records: Records, context: StepContext, tip: Tip) -> list[WantedRun]:
    """Each required check that the push changed, until it has passed or the branch is held."""
    since = records.untested_since
    if not since or not context.is_on_branch(since):
        return []
    before = keys.read_tip(context.ask, records.branch, since)
    known = before.keys if isinstance(before, Tip) else {}
    return [
        wanted_runs.of_tip(records, check.name, key, tip.commit)
        for check in tip.required
        if not check.statuses and (key := tip.keys[check.name]) != known.get(check.name)
        if verdict.key_state(records, key) in ("open", "red") and not (records.hold and records.hold.check)
        if not verdict.tip_is_red(records, key, check.retries) and not verdict.tip_is_stuck(records, key)
    ]


def explained(records: Records, context: StepContext, tip: Tip, hold: Hold | None) -> Hold | None:
    """A red hold, with the output and with whatever is known so far of its cause."""
    if not hold or hold.kind != "red":
        return hold
    key = tip.keys[hold.check]
    last = verdict.latest_failures(records, key)[-1]
    failure = Failure(
        check=hold.check, key=key, base=tip.commit, host=last.host, run=last.run, log_tail=last.log_tail, url=last.url
    )
    hold = replace(hold, failure=replace(failure, tests=last.tests))
    suspects = _suspects(records, context, tip, hold.check)
    left, due = _bisect(records, context, _check(tip, hold), suspects)
    hold = replace(hold, outside=tuple(suspects[-MAX_OUTSIDE_SHOWN:]))
    if len(left) != 1 or (due and are_offered(records, context, tip)):
        return hold
    since = f", since {short(left[0].commit)} ({left[0].subject}), which {left[0].by} pushed past the queue"
    reason = hold.reason.replace(f" ({variables.ADVICE})", "").replace(" itself", f" itself{since}", 1)
    return replace(hold, reason=reason, culprit=left[0].commit, outside=tuple(dict.fromkeys((*left, *hold.outside))))


def of_red_tip(records: Records, context: StepContext, tip: Tip) -> list[WantedRun]:
    hold = records.hold
    if not hold or hold.kind != "red" or hold.check not in tip.keys:
        return []
    return _bisect(records, context, _check(tip, hold), _suspects(records, context, tip, hold.check))[1]


def _check(tip: Tip, hold: Hold) -> Check:
    return next(check for check in tip.policy.checks if check.name == hold.check)


def _suspects(records: Records, context: StepContext, tip: Tip, check: str) -> list[BranchChange]:
    """The commits from outside that changed the check's key since a landing last passed it, oldest first."""
    found = []
    for change, mark in islice(changes.back_from(context.ask, tip.commit), changes.MAX_CHANGES_SEARCHED):
        if mark and any(passed.check == check for passed in mark.passes):
            break
        before = _key(records, context, check, change.before)
        if not change.id and _key(records, context, check, change.commit) != before:
            found.append(change)
        if not change.id and before is None:
            break
    return found[::-1]


def _bisect(
    records: Records, context: StepContext, check: Check, suspects: list[BranchChange]
) -> tuple[list[BranchChange], list[WantedRun]]:
    """Those still suspected, and the run that would tell more. If it fails before them all, it is none of them.

    As for blame, a failure counts once it has used up its retries, and the last pass must be fresher than it.
    """
    commits = [change.before for change in suspects[:1]] + [change.commit for change in suspects]
    found = [_key(records, context, check.name, commit) or "" for commit in commits]
    passes = [verdict.latest_passes(records, key) for key in found]
    low = max((place for place in range(len(suspects)) if passes[place]), default=0)
    red = (place for place in range(low, len(suspects)) if verdict.tip_is_red(records, found[place], check.retries))
    high = next(red, len(suspects))
    failures = verdict.latest_failures(records, found[high]) if high else []
    is_fresh = bool(failures and verdict.claimed_since(passes[low], failures[0].recorded_in))
    place = (low + high) // 2
    key = found[place] if high and (high - low > 1 or not is_fresh) else ""
    is_due = key and not verdict.tip_is_stuck(records, key)
    return suspects[low:high], [wanted_runs.of_tip(records, check.name, key, commits[place])] if is_due else []


def _key(records: Records, context: StepContext, check: str, commit: str) -> str | None:
    found = keys.read_tip(context.ask, records.branch, commit)
    return found.keys.get(check) if isinstance(found, Tip) else None
