"""Changing pull requests between the intent and the push, so that the forge will show them as merged.

A stacked one is retargeted to the branch, which a forge may refuse once its commits are there. Where the forge only
detects merges, a head that is squashed or rebased is first moved to the commit that it lands as. The records name each
change before it is made, so any peer can reverse it if the intent is dropped.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sluice_core.base.text import short
from sluice_core.checks import forge_gate
from sluice_core.checks.keys import Tip
from sluice_core.landing import intents
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Contains, Describe
from sluice_core.model.forge import ForgeView, MoveBranch, Retarget, Seen, Task
from sluice_core.model.intents import Intent, Preparing
from sluice_core.model.messages import is_offer
from sluice_core.model.outcomes import Refused
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.pulls import links
from sluice_core.pulls.reading import Reading
from sluice_core.queue.outcomes import conclude

MAX_PREPARING_S = 60


def begin(records: Records, context: StepContext) -> Records:
    """Name the changes that the landing needs. This step has decided it, on a fresh reading of each pull request."""
    intent, forge = records.intent, context.view.forge
    assert intent
    preparing = []
    for work in intent.works:
        submission = records.submissions[work.id]
        if not (submission.pull_request and forge and (seen := forge.seen.get(submission.pull_request.number))):
            continue
        number = seen.pull.number
        is_movable = seen.merging == "detected" and seen.may_change_branch
        is_to_move = is_movable and not context.ask(Contains(work.commit, submission.shown_head))
        is_to_retarget = seen.pull.base != records.branch
        if is_to_move:
            records = links.note_move(records, number, work.commit)
        if is_to_retarget:
            records = links.retrack(records, number, retargeted=True)
        if is_to_move or is_to_retarget:
            preparing.append(work.id)
    return _with_members_to_prepare(records, intent, preparing)


def advance(records: Records, context: StepContext, tip: Tip) -> Records:
    """Let the push go ahead once every pull request is as it should be, or cannot be made so."""
    intent, forge = records.intent, context.view.forge
    if not intent or not intent.preparing:
        return records
    if not forge_gate.able_to_talk(records, context.cards, tip.policy):
        return intents.drop(records, context.now)
    if not forge or forge_gate.talker(records, context.cards, tip.policy) != context.card:
        return records
    if context.waited(("forge", "preparing", intent.commit), MAX_PREPARING_S):
        return _with_members_to_prepare(records, intent, [])
    left = [id for id in intent.preparing if not _is_prepared(records, forge, records.submissions[id])]
    return _with_members_to_prepare(records, intent, left)


def tasks(records: Records, reading: Reading, submission: Submission) -> Iterator[Task]:
    if reading.pull.base != records.branch:
        yield Retarget(records.branch)
    if (commit := _move_to(records, reading.seen, submission)) and reading.pushed != commit:
        yield MoveBranch(reading.pull.branch, submission.shown_head, commit)


def refuse_heads_on_dropped_landings(records: Records, context: StepContext) -> Records:
    """Refuse a new head that holds a commit which its branch was moved to, and which did not land.

    An author may pull the branch while it is moved, and that commit holds the work of others. An offer holds none.
    """
    for tracked in (tracked for tracked in records.forge.pull_requests.values() if tracked.moves):
        submission = records.submissions.get(tracked.submission)
        if not submission or not submission.waiting or submission.analysis or submission.id in context.out_of_reach:
            continue
        held = (move for move in tracked.moves if context.ask(Contains(submission.head, move)))
        landings = (move for move in held if not is_offer(context.ask(Describe(move))))
        if dropped := next((move for move in landings if not context.is_on_branch(move)), None):
            why = f"it is built on {short(dropped)}, a landing that was dropped; rebase it without that commit"
            records = conclude(records, submission, Refused(reason=why), context.now)
    return records


def _with_members_to_prepare(records: Records, intent: Intent, ids: Sequence[str]) -> Records:
    return replace(records, intent=replace(intent, stage=Preparing(tuple(ids)) if ids else None))


def _is_prepared(records: Records, forge: ForgeView, submission: Submission) -> bool:
    """Whether its pull request was just seen to be ready. The forge itself must show the new head."""
    if not (seen := forge.seen.get(links.link_of(submission).number)):
        return False
    is_retargeted = seen.pull.base == records.branch or Retarget in seen.given_up
    is_moved = _move_to(records, seen, submission) in (None, seen.pull.head) or MoveBranch in seen.given_up
    return is_retargeted and is_moved


def _move_to(records: Records, seen: Seen, submission: Submission) -> str | None:
    """The commit that its branch is to be moved to for this landing, if any."""
    assert records.intent
    commit = next(work.commit for work in records.intent.works if work.id == submission.id)
    tracked = records.forge.pull_requests.get(seen.pull.number)
    return commit if tracked and commit in tracked.moves else None
