"""What writers have asked for on an open pull request, by its label and by commands. Each request is acted on once.

Only someone who may merge can queue it. A request is for one base: it is void if the pull request has since been
closed, or given another base by anyone but sluice. A cancel outlives both. A forge may list a push later than what
followed it, so only a head that is first seen after a cancel ends that.

A label names no commit and outlives a push. So the head of a fork is *trusted* only after one of these:

- a writer approves that very commit;
- a writer comments `/sluice queue SHA`. A short SHA will do only if the head was recorded before the comment;
- a writer adds the label after the head was recorded, and nothing has been pushed since.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base.limits import MAX_PRIORITY, MAX_REASON_CHARS
from sluice_core.base.text import one_line, short
from sluice_core.model.forge import Event, Seen
from sluice_core.model.records import TrackedPullRequest
from sluice_core.pulls import events
from sluice_core.pulls.events import COMMAND, Accounts

NO_RIGHT_TO_MERGE = "only someone who may merge into its branch may ask for that"

_SHA = re.compile(r"[0-9a-fA-F]{7,64}")
_NUMBER = re.compile(r"[+-]?[0-9]{1,18}")
_ONCE_LANDED = (["undo"], ["approve"])
_USAGE = "the commands are queue, queue SHA, cancel, retry, priority N, approve and undo REASON"


class Asked(Struct, frozen=True, kw_only=True):
    tracked: TrackedPullRequest  # With the requests marked as acted on, and the trust and priority that they give.
    action: Literal["", "queue", "cancel", "new base"] = ""
    sets_priority: bool = False
    approves: bool = False  # Someone other than its author has approved this head by a command.
    refusals: tuple[str, ...] = ()  # Of this reading's requests, since the last that queued or cancelled it.
    label_stands: bool = False  # The label is on, and whoever put it there had the right to.


def joined(notes: Iterable[str]) -> str:
    return one_line("; and ".join(dict.fromkeys(filter(None, notes))), MAX_REASON_CHARS)


def place_in_line(seen: Seen, label: str) -> tuple[int, int]:
    """Pull requests that are read together join the queue in the order in which they were asked for."""
    asking = [events.label_adding(seen, label), *filter(events.is_command, seen.events)]
    return max((event.id for event in asking if event), default=0), seen.pull.number


def read(
    seen: Seen,
    before: TrackedPullRequest | None,
    head: str,
    label: str,
    accounts: Accounts,
    *,
    has_landed: bool = False,
) -> Asked:
    """The requests that are new since `before`, taken in their order. Once it `has_landed`, `undos` takes some."""
    tracked = before or TrackedPullRequest(head=head, base=seen.pull.base)
    if head != tracked.head:
        asked_by = "" if tracked.asked_by == "cancel" else tracked.asked_by
        tracked = replace(tracked, head=head, trusted=False, label_event_at_head=None, note="", asked_by=asked_by)
    adding, (standing, new_bases) = events.label_adding(seen, label), _standing(seen, accounts, is_known=bool(before))
    is_by_merger = adding is not None and adding in standing and adding.by_writer and adding.actor in seen.mergers
    stands = is_by_merger or (adding is not None and adding in standing and accounts.made(adding))
    asked = Asked(tracked=tracked, label_stands=stands)
    # If the records were lost, or it came from another queue, a command may have been carried out already.
    unheard = standing if before else events.after_last(standing, events.of_label(standing, label, "unlabelled"))
    missed = (one for one in events.new_commands(seen.events, tracked.command) if one not in unheard)
    if any(map(events.cancels, missed)):
        asked = replace(asked, tracked=replace(tracked, asked_by="cancel"), action="cancel" if before else "")
    if new_bases and new_bases[-1].id > tracked.retargeting:
        asked = _after_new_base(asked, new_bases[-1], is_labelled=adding is not None)
    was_recorded = before is not None and before.head == head
    since_the_push = set(events.after_last(standing, [event for event in standing if event.kind == "pushed"]))
    new, late = events.new_commands(unheard, tracked.command), events.late_cancels(seen.events, tracked.command)
    for event in standing:
        is_this_head = was_recorded and event in since_the_push
        if event is adding and event.id > tracked.label_event:
            asked = _labelled(asked, seen, event, accounts, is_this_head=is_this_head)
        elif event in new:
            for words in (one for one in events.commands(event) if not has_landed or one[:1] not in _ONCE_LANDED):
                answered = _command(asked, seen, event, words, is_this_head=is_this_head)
                if len(answered.refusals) > len(asked.refusals):
                    why = events.refusal(event, words, answered.refusals[-1])
                    answered = _noted(replace(answered, refusals=asked.refusals), why)
                asked = answered
    if late:
        asked = _cancel(asked, late[-1])
    reviews = seen.readiness.reviews if seen.readiness else ()
    is_approved = any(review.approves and review.by_writer and review.commit == head for review in reviews)
    tracked = replace(asked.tracked, trusted=asked.tracked.trusted or is_approved)
    if adding and is_by_merger and not accounts.made(adding) and not tracked.asked_by:
        tracked = replace(tracked, asked_by="a merger")
    return replace(asked, tracked=_acted_on(tracked, seen, label))


def _standing(seen: Seen, accounts: Accounts, *, is_known: bool) -> tuple[Sequence[Event], list[Event]]:
    """The events since the last that voids all requests, and the changes of base that do so.

    sluice retargets no pull request that has been asked for without knowing of it.
    """
    retargetings = [event for event in seen.events if event.kind == "retargeted"]
    new_bases = [event for event in retargetings if not is_known or events.is_new_base(seen, event, accounts)]
    voiding = [event for event in seen.events if event.kind == "closed" or event in new_bases]
    return events.after_last(seen.events, voiding), new_bases


def _after_new_base(asked: Asked, event: Event, *, is_labelled: bool) -> Asked:
    asked = replace(asked, tracked=replace(asked.tracked, retargeting=event.id))
    if asked.label_stands:
        return asked
    note = "its base has been changed since; ask again if it is meant for this one" if is_labelled else ""
    tracked = replace(asked.tracked, asked_by="cancel" if asked.tracked.asked_by == "cancel" else "")
    return replace(asked, tracked=replace(tracked, labelling=False, note=note), action="new base")


def _labelled(asked: Asked, seen: Seen, event: Event, accounts: Accounts, *, is_this_head: bool) -> Asked:
    tracked = asked.tracked
    if tracked.labelling and accounts.may_have_made(event):
        return asked
    if not event.by_writer:
        return _noted(asked, "only someone who can write to the repository may queue it")
    floor = tracked.label_event_at_head
    vouches = is_this_head and floor is not None and event.id > floor and not accounts.made(event)
    return _to_queue(asked, seen, event.actor, vouches=vouches)


def _command(asked: Asked, seen: Seen, event: Event, words: Sequence[str], *, is_this_head: bool) -> Asked:
    head, sha = asked.tracked.head, words[1].lower() if len(words) == 2 and _SHA.fullmatch(words[1]) else ""
    if words[:1] in (["queue"], ["retry"], ["approve"]) and sha and not head.startswith(sha):
        return _noted(asked, f"{sha} is not its head, which is now {short(head)}")
    match words:
        case ["queue" | "retry", *rest] if sha or not rest:
            return _to_queue(asked, seen, event.actor, vouches=bool(sha) and (sha == head or is_this_head))
        case ["approve", *rest] if sha or not rest:
            is_author = event.actor == seen.pull.author
            return _approve(asked, is_author=is_author, is_this_head=sha == head or is_this_head)
        case ["cancel"]:
            return _cancel(asked, event)
        case ["undo", *_]:
            return _noted(asked, "it has not landed, so there is nothing to undo")
        case ["priority", number]:
            if not _NUMBER.fullmatch(number) or abs(int(number)) > MAX_PRIORITY:
                return _noted(asked, f"a priority must be a number between {-MAX_PRIORITY} and {MAX_PRIORITY}")
            return _noted(replace(asked, tracked=replace(asked.tracked, priority=int(number)), sets_priority=True), "")
    return _noted(asked, f"that is a command that is not known: {_USAGE}")


def _cancel(asked: Asked, event: Event) -> Asked:
    note = f"{event.actor} has cancelled it; ask again if it is meant to land" if asked.action == "queue" else ""
    return replace(asked, tracked=replace(asked.tracked, note=note, asked_by="cancel"), action="cancel", refusals=())


def _to_queue(asked: Asked, seen: Seen, actor: str, *, vouches: bool) -> Asked:
    if actor not in seen.mergers:
        return _noted(asked, NO_RIGHT_TO_MERGE)
    tracked = replace(asked.tracked, trusted=asked.tracked.trusted or vouches, note="", asked_by="a merger")
    return replace(asked, tracked=tracked, action="queue", refusals=())


def _approve(asked: Asked, *, is_author: bool, is_this_head: bool) -> Asked:
    if is_author:
        return _noted(asked, "someone other than its author must approve it")
    if not is_this_head:
        return _noted(asked, f"that may have been meant for another head; say {COMMAND} approve {asked.tracked.head}")
    return replace(_noted(asked, ""), approves=True)


def _noted(asked: Asked, note: str) -> Asked:
    """A note that has been shown gives way to the next request's. One that has not been shown stays."""
    refusals = (*asked.refusals, note)
    return replace(asked, tracked=replace(asked.tracked, note=joined(refusals)), refusals=refusals)


def _acted_on(tracked: TrackedPullRequest, seen: Seen, label: str) -> TrackedPullRequest:
    """With every command and label of this reading marked as acted on."""
    tracked = replace(tracked, command=events.hearing(tracked.command, seen.events))
    changes = events.of_label(seen.events, label)
    if seen.pull.has(label) != (bool(changes) and changes[-1].kind == "labelled"):
        return tracked  # The label changed between the two readings.
    newest = max([tracked.label_event, *(event.id for event in changes if event.kind == "labelled")])
    return replace(
        tracked,
        label_event=newest,
        labelling=tracked.labelling and newest == tracked.label_event,
        label_event_at_head=newest if tracked.label_event_at_head is None else tracked.label_event_at_head,
    )
