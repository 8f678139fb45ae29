"""Which pull requests the queue cares about, and how closely. A peer reads one again whenever that changes."""

from typing import Literal

from sluice_core.base.names import digest
from sluice_core.checks import forge_gate, trust
from sluice_core.checks.keys import Tip
from sluice_core.model.context import StepContext
from sluice_core.model.forge import ForgeView, Interest
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.pulls import comment, links, stacks, stops, tasks, undos
from sluice_core.pulls.reading import rules_of
from sluice_core.queue import order
from sluice_core.report.status import Reporter


def interests(records: Records, context: StepContext, tip: Tip, forge: ForgeView) -> dict[int, Interest]:
    submissions, unlinked = links.by_number(records), links.without_pull_request(records)
    matches = {number: unlinked[pull.head].id for number, pull in (forge.listed or {}).items() if pull.head in unlinked}
    awaited, reporter = stacks.awaited(records), Reporter.of_records(records, context.cards, context.now, tip.policy)
    unshown = (number for number, own in submissions.items() if any(one.is_unshown for one in own))

    undone = {number: undo for undo in undos.waiting(records) for number in forge_gate.taken_back(records, undo)[0]}
    listed = (forge.listed or {}).values() if rules_of(tip).auto else ()
    unasked = {pull.number for pull in listed if stops.may_be_queued_unasked(records, pull)}

    def interest(number: int) -> Interest:
        tracked, latest = records.forge.pull_requests.get(number), links.latest(records, number)
        states = [(one.id, one.state) for one in submissions.get(number, ())]
        is_wanted = number in awaited or number in matches or number in unasked
        writer = comment.Writer(records, reporter, tip, forge.sigil, latest) if latest else None
        # All that its tasks follow from, but for what a reading of the pull request itself shows.
        standing: list[object] = [rules_of(tip), tracked, matches.get(number), is_wanted, states]
        standing.append(records.forge.answers.get(number))
        if latest and writer:
            standing += [writer.standing(), *_standing(records, context, latest)]
        if number in undone:
            standing.append((undone[number].id, undone[number].admitted_in > records.seq))
        if tracked and tasks.may_still_be_moved(records, context, number):
            standing.append(set(tracked.moves).isdisjoint(context.view.branches.values()))
        return Interest(
            standing=digest(repr(standing)),
            progress=writer.progress() if writer and latest and latest.waiting else "",
            gates=_needs_gates(records, latest, is_wanted=is_wanted),
            watch=_watch(records, context, latest)
            or ("slowly" if number in awaited or number in unasked or number in undone else ""),
        )

    recorded = (*records.forge.answers, *records.forge.pull_requests)
    numbers = dict.fromkeys((*unshown, *matches, *awaited, *undone, *recorded, *sorted(unasked)))
    return {number: interest(number) for number in numbers}


def _standing(records: Records, context: StepContext, latest: Submission) -> list[object]:
    intent = records.intent if latest.id in records.landing else None
    landing = intent and (intent.commit, bool(intent.refusal), bool(intent.cancelled))
    is_late = bool(latest.work) and tasks.is_past_detection(context, latest)
    needed = (links.latest(records, one.number) for one in links.link_of(latest).depends_on if not one.repository)
    unseen = latest.relations.restores, latest.relations.revives, bool(latest.progress.approval)
    offer, mending = links.link_of(latest).repair.offer, latest.mending
    offering = offer and (offer, bool(latest.progress.trouble), order.tested_after(records, latest))
    return [
        (mending.commit, mending.commit in context.view.repairs, len(mending.failures), offering),
        landing,
        is_late,
        latest.id in context.out_of_reach,
        unseen,
        [one and (one.state, links.link_of(one).undo) for one in needed],
    ]


def _needs_gates(records: Records, latest: Submission | None, *, is_wanted: bool) -> bool | None:
    """Whether to read its reviews and statuses. None leaves that to whether someone has asked to queue it."""
    if latest and latest.id in records.landing:
        return bool(records.intent and records.intent.refusal)
    if latest and latest.work and latest.is_unshown:
        return False
    return True if is_wanted or (latest and latest.waiting) else None


def _watch(records: Records, context: StepContext, latest: Submission | None) -> Literal["", "slowly", "closely"]:
    """Closely while the queue waits for the next reading. Slowly while it waits for a person, or a push."""
    intent = records.intent
    if not latest:
        return ""
    if intent and latest.id in intent.members:
        return "closely" if latest.id in intent.preparing else "slowly"
    if not latest.waiting:
        return "closely" if latest.is_unshown else ""
    link = links.link_of(latest)
    if link.gate is None:
        return "closely"
    is_held_back = link.gate or link.verdict or link.untrusted or trust.awaits_approval(latest)
    return "slowly" if is_held_back or latest.id in context.out_of_reach else ""
