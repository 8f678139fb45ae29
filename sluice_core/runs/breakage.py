"""Testing a direct push before anyone trips on it, and the hold on a tip that is red."""

from sluice_core.base import patterns
from sluice_core.base.text import short, some
from sluice_core.checks import keys, verdict
from sluice_core.checks.keys import Tip
from sluice_core.merge import examine
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Diverge, TreeOf
from sluice_core.model.history import BranchChange
from sluice_core.model.holds import Breakage, Hold
from sluice_core.model.records import Records
from sluice_core.model.runs import Failure
from sluice_core.policy.model import Check
from sluice_core.runs import culprits, search, sharding, tip_runs, wanted_runs
from sluice_core.runs.search import Cause, Needs
from sluice_core.runs.tip_runs import Gate
from sluice_core.runs.wanted_runs import WantedRun

MAX_OUTSIDE_SHOWN = 20


def of_direct_push(records: Records, context: StepContext, tip: Tip) -> list[WantedRun]:
    """Each required check that the push changed, until it has passed or is known to fail."""
    since = records.checks.untested_since
    if not since or not context.is_on_branch(since):
        return []
    before = keys.read_tip(context.ask, records.branch, since)
    known = before.keys if isinstance(before, Tip) else {}
    return [
        run
        for check in tip.required
        if not check.statuses and (key := tip.keys[check.name]) != known.get(check.name)
        if not verdict.has_passed(records, key)
        if not verdict.tip_is_red(records, key, check.retries) and not verdict.tip_is_stuck(records, key)
        for run in sharding.to_pass(
            records, context, wanted_runs.of_tip(records, check.name, key, tip.commit, purpose="explain"), 0
        )
    ]


def of_red_tip(records: Records, context: StepContext, tip: Tip) -> list[Needs]:
    if not records.hold or not records.hold.breakage:
        return []
    found = [
        *(culprits.of_gate(records, context, tip, gate) for gate in _red_gates(records, tip)),
        *culprits.past_undos(records, context, tip),
    ]
    return [one if isinstance(one, Needs) else Needs(keys=one.keys) for one in found if not isinstance(one, str)]


def hold_of_the_tip(records: Records, context: StepContext, tip: Tip) -> Hold | None:
    """The hold that the tip's runs call for. A red one has the output, and whatever is known so far of its cause."""
    hold = tip_runs.hold_of_the_tip(records, tip)
    if not hold or hold.kind != "red":
        return hold
    gate, *other_gates = _red_gates(records, tip)
    check, failure = gate.check, culprits.failure_of(records, tip, gate)
    known = _known_for(records, failure)
    first, *further = (culprits.of_gate(records, context, tip, one) for one in (gate, *other_gates))
    culprit = first.change if isinstance(first, Cause) else known.culprit
    named = [one.change for one in (*further, *culprits.past_undos(records, context, tip)) if isinstance(one, Cause)]
    suspects = [] if gate.is_audit and culprit else culprits.suspects(records, context, tip, check)
    # Most often it is a direct push to what the check reads. What only an audit finds may come from any change.
    pushes = [one for one in suspects if not gate.is_audit and not one.id and _changes_the_key(context, check, one)]
    likely = pushes or suspects
    found = Breakage(
        failure=failure,
        suspects=tuple(dict.fromkeys([*filter(None, [culprit]), *likely[-MAX_OUTSIDE_SHOWN:]])),
        culprit=culprit,
        unread=_unread(context, check, culprit) if culprit else (),
        further=tuple(change for change in dict.fromkeys((*known.further, *named)) if culprit and change != culprit),
    )
    others = [name for name in dict.fromkeys(one.check.name for one in other_gates) if name != check.name]
    reason = _reason(records, gate, found) + (f"; it fails {some(others)} too" if others else "")
    return Hold("red", reason, check.name, found)


def _red_gates(records: Records, tip: Tip) -> list[Gate]:
    return [
        gate
        for gate in tip_runs.closed_gates(records, tip)
        if verdict.tip_is_red(records, gate.key, gate.check.retries)
    ]


def _known_for(records: Records, failure: Failure) -> Breakage:
    """What was named for this very failure stays so, even once the runs that showed it are forgotten."""
    known = records.hold.breakage if records.hold else None
    is_the_same = known and (known.failure.key, known.failure.base) == (failure.key, failure.base)
    return (
        known
        if known and is_the_same and search.are_alike(known.failure.tests, failure.tests)
        else Breakage(failure=failure)
    )


def _changes_the_key(context: StepContext, check: Check, change: BranchChange) -> bool:
    ask, commits = context.ask, (change.before, change.commit)
    return len({keys.key(ask, check, ask(TreeOf(commit)), commit) for commit in commits}) > 1


def _unread(context: StepContext, check: Check, change: BranchChange) -> tuple[str, ...]:
    """Only a change with nothing inside the check's `paths` shows that the check reads more."""
    changed = context.ask(Diverge(change.commit, change.before)).paths if check.paths else ()
    return () if any(patterns.matches(check.reads, path) for path in changed) else examine.shown_paths(sorted(changed))


def _reason(records: Records, gate: Gate, found: Breakage) -> str:
    words = f"{gate.check.name} fails on {records.branch}@{short(found.failure.base)} itself"
    if gate.is_audit and gate.check.is_sharded:
        words += " when it is run plainly"
    if not found.culprit:
        cause = verdict.latest_failures(records, gate.key)[-1].reason
        return f"{words} ({cause})" if cause else words
    parts = [f"{words}, since {_named(found.culprit)}"]
    if found.unread:
        parts.append(f"that changed {some(found.unread)}, outside the check's paths")
    return "; ".join([*parts, *(f"it also fails since {_named(change)}" for change in found.further)])


def _named(change: BranchChange) -> str:
    if change.id:
        return f"{change.id} ({change.subject}, {change.by}) landed as {short(change.commit)}"
    return f"{short(change.commit)} ({change.subject}), which {change.by} pushed past the queue"
