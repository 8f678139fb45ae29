"""Who talks to the forge, and that peer's part of a step.

The records name one host, the *talker*. Only it brings what it reads into the records, changes pull requests, and
decides their landings. It keeps the role while idle, with no write. Other peers with a token look now and then. One
takes the role when there is work, and the talker has stopped, cannot reach the forge, or has been silent for a lease.
"""

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line
from sluice_core.checks import forge_gate
from sluice_core.checks.keys import Tip
from sluice_core.landing import last_word
from sluice_core.model.context import StepContext
from sluice_core.model.forge import Comment, FetchHead, ForgeView, ForgeWork, Task
from sluice_core.model.outcomes import Refused
from sluice_core.model.records import Records
from sluice_core.model.step_io import Timer
from sluice_core.pulls import answers, intake, judging, links, preparing, requests, stops, tasks, undos
from sluice_core.pulls.interests import interests
from sluice_core.pulls.reading import Reading, rules_of
from sluice_core.pulls.withdrawing import withdraw
from sluice_core.queue import hosts, lookup, takeover
from sluice_core.queue.outcomes import conclude


def take_in(records: Records, context: StepContext, tip: Tip) -> Records:
    """Before planning: take in what the talker has read."""
    if not _is_in_use(records, tip):
        return records
    forge, rules = context.view.forge, tip.policy.pull_requests
    if not rules:
        for submission in (one for one in lookup.waiting(records) if one.pull_request):
            why = "the policy no longer takes pull requests"
            records = withdraw(records, submission, why, context.now, is_unasked=True)
    elif forge and forge.listed is not None and _is_talker(records, context, tip):
        for reading in sorted(_readings(context, tip), key=lambda one: requests.place_in_line(one.seen, rules.label)):
            records = intake.take_in(records, reading)
        records = _note_listing(_note_trouble(records, context, forge), tip, forge)
        records = undos.note_the_forge(judging.pass_over_the_undecided(records, context), forge, rules)
    records = preparing.refuse_heads_on_dropped_landings(records, context.without_heads(out_of_reach(records, context)))
    return preparing.advance(records, context, tip)


def out_of_reach(records: Records, context: StepContext) -> set[str]:
    """Those whose head may not be looked at yet, or was submitted in this very step and may not have been fetched."""
    found = set()
    for submission in lookup.waiting(records):
        if (link := submission.pull_request) and submission.id not in records.landing:
            is_new = submission.admitted_in > records.seq and submission.request.pin == submission.head
            if link.untrusted or link.under or (is_new and context.view.branches.get(link.branch) != submission.head):
                found.add(submission.id)
    return found


def serve(records: Records, context: StepContext, tip: Tip) -> tuple[Records, ForgeWork | None]:
    """After planning: say what is to be read and done, and take the role if that is due."""
    if not _is_in_use(records, tip):
        return records, None
    records, about_to_land = undos.tell_pull_requests(records), _about_to_land(records, context, tip)
    due: dict[int, tuple[Task, ...]] = {}
    if _is_talker(records, context, tip):
        for reading in _readings(context, tip):
            records, found = _settle(records, reading)
            if found:
                due[reading.number] = found
        if due or about_to_land or _has_work_on_record(records, tip):
            silence = _silence(records, context, context.card.host)
            context.followup.renew |= context.waited(silence, context.me.lease_s / 3)
    else:
        due = {reading.number: () for reading in _readings(context, tip) if _has_work(records, reading)}
        if due or about_to_land or _has_work_on_record(records, tip):
            records = _stand_by(records, context, tip)
    if not (forge := context.view.forge):
        return records, None
    return records, ForgeWork(
        label=rules_of(tip).label,
        is_talker=_is_talker(records, context, tip),
        has_talker=forge_gate.talker(records, context.cards, tip.policy) is not None,
        interests=interests(records, context, tip, forge),
        tasks=due,
        about_to_land=about_to_land,
        relist=_has_unlisted(records, forge),
        asks_reviews_needed=any(
            forge_gate.rests_on_the_forge(records, tip.policy, one) for one in undos.waiting(records)
        ),
    )


def _is_in_use(records: Records, tip: Tip) -> bool:
    if tip.policy.pull_requests or records.forge.pull_requests or records.forge.answers:
        return True
    return bool(records.forge.talker) and any(one.is_unshown for one in records.submissions.values())


def _readings(context: StepContext, tip: Tip) -> list[Reading]:
    """What this peer has read. None of it counts until the open pull requests have been listed."""
    forge = context.view.forge
    if not forge or forge.listed is None:
        return []
    return [Reading(context, tip, forge, seen) for seen in forge.seen.values()]


def _is_talker(records: Records, context: StepContext, tip: Tip) -> bool:
    return forge_gate.talker(records, context.cards, tip.policy) == context.card


def _note_trouble(records: Records, context: StepContext, forge: ForgeView) -> Records:
    """A submission waits while its pull request cannot be read, and is refused if its head cannot be fetched."""
    for submission in lookup.waiting(records):
        number = submission.pull_request.number if submission.pull_request else None
        if number is None or submission.id in records.landing or links.latest(records, number) is not submission:
            continue
        seen = forge.seen.get(number)
        if seen and FetchHead in seen.given_up and submission.id in context.view.missing:
            records = conclude(records, submission, Refused(reason="the forge does not serve its head"), context.now)
        elif number in forge.unread:
            why = one_line(f"the forge to answer about it ({forge.unread[number]})", MAX_REASON_CHARS)
            records = links.relink(records, submission.id, gate=why)
    return records


def _note_listing(records: Records, tip: Tip, forge: ForgeView) -> Records:
    """Let new submissions go on without a pull request, up to the first whose head is that of an unread one."""
    new = [one for one in lookup.waiting(records) if forge_gate.is_to_be_looked_for(records, tip.policy, one)]
    queued = {one.head for one in lookup.waiting(records) if one.pull_request}
    to_read = (pull for number, pull in (forge.listed or {}).items() if number not in (*forge.unread, *forge.seen))
    to_link = {pull.head for pull in to_read if pull.branch} - queued
    listed_in = min([forge.listed_in, *(one.admitted_in - 1 for one in new if one.head in to_link)])
    if any(one.admitted_in <= listed_in for one in new):
        return records.with_forge(listed_in=listed_in)
    return records


def _has_unlisted(records: Records, forge: ForgeView) -> bool:
    """Whether a submission with no pull request has come since the last listing."""
    waiting = lookup.waiting(records)
    return any(not one.pull_request and not one.undoes and one.admitted_in > forge.listed_in for one in waiting)


def _about_to_land(records: Records, context: StepContext, tip: Tip) -> tuple[int, ...]:
    submissions = [one for one in lookup.waiting(records) if one.id in context.followup.about_to_land]
    if records.intent or last_word.awaits_admit(context, submissions):
        return ()
    return tuple(number for one in submissions for number in forge_gate.to_be_read(records, tip.policy, one))


def _settle(records: Records, reading: Reading) -> tuple[Records, tuple[Task, ...]]:
    """Its tasks. If it has none, it shows its outcomes, and is forgotten unless it is still open."""
    if due := tasks.due(records, reading):
        return records, due
    records = answers.forget(records, reading.number)
    if tasks.awaits_the_forge(records, reading):
        return records, ()
    number, own = reading.number, links.by_number(records).get(reading.number, [])
    for submission in (one for one in own if one.is_unshown):
        records = links.relink(records, submission.id, shown=submission.state, is_amended=False)
    is_open = number in reading.listed and reading.tip.policy.pull_requests
    if is_open or any(one.waiting for one in own) or tasks.may_still_be_moved(records, reading.context, number):
        return records, ()
    is_tracked = number in records.forge.pull_requests
    return links.forget(stops.keep(records, reading), number) if is_tracked else records, ()


def _has_work(records: Records, reading: Reading) -> bool:
    """Whether the talker would change anything for this reading."""
    taken_in = intake.take_in(records, reading) if reading.tip.policy.pull_requests else records
    changed, due = _settle(taken_in, reading)
    # A review does not show in the listing, so the talker learns of trust only once something waits for that.
    before = records.forge.pull_requests.get(reading.number)
    if before and reading.number in changed.forge.pull_requests:
        changed = links.retrack(changed, reading.number, trusted=before.trusted)
    return changed != records or any(not (isinstance(task, Comment) and task.is_minor) for task in due)


def _has_work_on_record(records: Records, tip: Tip) -> bool:
    if records.intent and records.intent.preparing:
        return True
    # Only the talker decides the landing of an undo that the forge has a say in.
    reviewed = (undo for undo in undos.waiting(records) if forge_gate.rests_on_the_forge(records, tip.policy, undo))
    if any(
        undo.progress.reviews.needed is None or not forge_gate.unmet(records, tip.policy, undo) for undo in reviewed
    ):
        return True
    return any(
        one.is_unshown or (one.waiting and forge_gate.is_to_be_looked_for(records, tip.policy, one))
        for one in records.submissions.values()
    )


def _stand_by(records: Records, context: StepContext, tip: Tip) -> Records:
    """Take the role if that is due, since there is work. A peer that cannot may still find the talker silent."""
    if not (able := forge_gate.able_to_talk(records, context.cards, tip.policy)):
        return records
    talker, lease_s = forge_gate.talker(records, context.cards, tip.policy), context.me.lease_s
    awaited = talker or able[0]
    silence = _silence(records, context, awaited.host)
    context.followup.pending = True
    if context.card in able:
        if takeover.may_take(context, talker.duty if talker else None, silence, lease_s):
            return records.with_forge(talker=context.card.duty)
    elif context.waited(silence, 2 * lease_s):
        return hosts.with_host_state(records, awaited, silent_at_renewal=awaited.renewal)
    return records


def _silence(records: Records, context: StepContext, host: str) -> Timer:
    """A timer of the host's silence. Unlike that for its runs, it goes only while there is work for the forge."""
    return "forge", *takeover.silence(records, context, host)
