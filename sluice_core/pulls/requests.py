"""What writers have asked for on an open pull request, by its label and by commands. Each request is acted on once.

Only someone who may merge can queue it. A request is for one base: it is void if the pull request has since been
closed, or given another base by anyone but sluice. A cancel outlives both, and overrules every request before it, in
whichever order the forge shows them. sluice's own label may arrive late, so that overrules nothing.

A label names no commit and outlives a push. So the head of a fork is *trusted* only after one of these:

- a writer approves that very commit;
- a writer comments `/sluice queue SHA`. A short SHA will do only if the head was recorded before the comment;
- a writer adds the label after the head was recorded, and nothing has been pushed since.
"""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base.limits import MAX_AFTER, MAX_PRIORITY
from sluice_core.base.names import ID_PATTERN
from sluice_core.base.text import short
from sluice_core.model.forge import Event, Seen
from sluice_core.model.records import TrackedPullRequest
from sluice_core.pulls import events, stops
from sluice_core.pulls.answers import NOT_A_WRITER
from sluice_core.pulls.events import COMMAND, Accounts

NO_RIGHT_TO_MERGE = "only someone who may merge into its branch may ask for that"

_SHA = re.compile(r"[0-9a-fA-F]{7,64}")
_NUMBER = re.compile(r"[+-]?[0-9]{1,18}")
_NAMES = re.compile(rf"{ID_PATTERN.pattern}(,{ID_PATTERN.pattern}){{0,{MAX_AFTER - 1}}}")
_ONCE_LANDED = (["undo"], ["approve"])
_USAGE = "the commands are queue, queue SHA, cancel, retry, priority N, approve and undo REASON"


class Asked(Struct, frozen=True, kw_only=True):
    tracked: TrackedPullRequest  # With the requests marked as acted on, and the trust and priority that they give.
    action: Literal["", "queue", "cancel", "new base", "closed", "unlabelled"] = ""
    request: Event | None = None  # The last that asked for it to be queued.
    including: tuple[str, ...] = ()  # The lost work that is meant to land with it.
    sets_priority: bool = False
    approval: Event | None = None  # Someone other than its author has approved this head by that command.
    refusals: tuple[tuple[Event, str], ...] = ()  # The requests that are not carried out, each with why.
    had_label: bool = True  # False if it waited without one until it got a new base, which leaves no trace of that.
    label_stands: bool = False  # The label is on, and whoever put it there had the right to.


def place_in_line(seen: Seen, label: str) -> tuple[int, int]:
    """Pull requests that are read together join the queue in the order in which they were asked for."""
    asking = [events.label_adding(seen, label), *filter(events.is_command, seen.events)]
    return max((event.id for event in asking if event), default=0), seen.pull.number


def read(
    seen: Seen,
    before: TrackedPullRequest,
    head: str,
    label: str,
    accounts: Accounts,
    *,
    is_known: bool,
    has_landed: bool,
) -> Asked:
    """The requests that are new since `before`, taken in their order. Once it `has_landed`, `undos` takes some.

    It `is_known` if it was tracked until now.
    """
    tracked = before
    if head != tracked.head:
        tracked = replace(tracked, head=head, trusted=False, label_event_at_head=None)
    adding, (standing, new_bases) = events.label_adding(seen, label), _standing(seen, accounts, is_known=is_known)
    is_stale = adding is None or adding not in standing or _is_late(seen, adding, label, accounts, new_bases)
    is_by_merger = adding is not None and not is_stale and adding.by_writer and adding.actor in seen.mergers
    asked = Asked(tracked=tracked, label_stands=is_by_merger or bool(adding and not is_stale and accounts.made(adding)))
    # If the records were lost, or it came from another queue, a command may have been carried out already.
    unheard = standing if is_known else events.after_last(standing, events.of_label(standing, label, "unlabelled"))
    missed = (one for one in events.new_commands(seen.events, tracked.command) if one not in unheard)
    if any(events.cancels(one) and one.id not in tracked.command.cancels for one in missed):
        asked = replace(_cancel(asked), action="cancel" if is_known else "")
    asked = _after_voiding(asked, seen, new_bases)
    was_recorded = is_known and before.head == head
    since_the_push = set(events.after_last(standing, [event for event in standing if event.kind == "pushed"]))
    new = events.new_commands(unheard, tracked.command)
    for event in standing:
        is_this_head = was_recorded and event in since_the_push
        if event is adding and event.id > tracked.label_event:
            asked = _labelled(asked, seen, event, accounts, is_this_head=is_this_head)
        elif event in new:
            for words in (one for one in events.commands(event) if not has_landed or one[:1] not in _ONCE_LANDED):
                asked, why = _command(asked, seen, event, words, is_this_head=is_this_head)
                asked = _refused(asked, event, events.refusal(words, why))
        elif asked.action == "queue" and events.cancels(event):
            asked = _cancel(asked)
    if events.late_cancels(seen.events, tracked.command, [one for one in seen.events if events.is_request(one, label)]):
        asked = _cancel(asked)
    reviews = seen.readiness.reviews if seen.readiness else ()
    is_approved = any(review.approves and review.by_writer and review.commit == head for review in reviews)
    tracked = replace(asked.tracked, trusted=asked.tracked.trusted or is_approved)
    if (request := asked.request) and request.kind == "comment" and not (seen.pull.branch or tracked.trusted):
        why = f"a fork runs only once a writer vouches for its head; read it, and say {COMMAND} queue {head}"
        asked = _refused(asked, request, why if asked.action == "queue" else "")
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


def _is_late(seen: Seen, adding: Event, label: str, accounts: Accounts, new_bases: Sequence[Event]) -> bool:
    """Whether it is sluice's own label, and the last request before it had been taken back by then."""
    earlier = seen.events[: seen.events.index(adding)] if accounts.made(adding) else ()
    others = [one for one in earlier if not accounts.made(one) or events.commands(one) or one in new_bases]
    asking = [one for one in others if events.is_request(one, label) and one.actor in seen.mergers]
    since = events.after_last(others, asking)
    is_void = any(one.kind == "closed" or one in new_bases or events.cancels(one) for one in since)
    return is_void or bool(events.of_label(since, label, "unlabelled"))


def _after_voiding(asked: Asked, seen: Seen, new_bases: Sequence[Event]) -> Asked:
    """Act once on each closing and each new base, unless it has been labelled since."""
    before = asked.tracked
    closing = max([before.closing, *(event.id for event in seen.events if event.kind == "closed")])
    retargeting = max([before.retargeting, *(event.id for event in new_bases)])
    asked = replace(asked, tracked=replace(before, closing=closing, retargeting=retargeting))
    if asked.label_stands or asked.tracked == before:
        return asked
    if retargeting == before.retargeting:
        return replace(asked, action=asked.action or "closed")
    had_label = before.asked_by != "auto" and not before.labelling
    asked_by: Literal["", "stop"] = "stop" if before.is_stopped else ""
    tracked = replace(asked.tracked, labelling=False, asked_by=asked_by)
    return replace(asked, tracked=tracked, action="new base", had_label=had_label)


def _labelled(asked: Asked, seen: Seen, event: Event, accounts: Accounts, *, is_this_head: bool) -> Asked:
    tracked, is_own = asked.tracked, accounts.made(event)
    if tracked.labelling and accounts.may_have_made(event):
        return asked
    if not event.by_writer:
        why = "" if is_own else NOT_A_WRITER
    elif event.actor not in seen.mergers:
        why = NO_RIGHT_TO_MERGE
    elif not asked.label_stands:
        why = f"a label from sluice's own account does not overrule what took it out; say {COMMAND} queue"
    else:
        floor = tracked.label_event_at_head
        return _to_queue(asked, event, vouches=is_this_head and floor is not None and event.id > floor and not is_own)
    if tracked.label_event and not (tracked.labelling or asked.action):  # The label that counted must have come off.
        asked = replace(asked, action="unlabelled")
    return _refused(asked, event, why)


def _command(asked: Asked, seen: Seen, event: Event, words: Sequence[str], *, is_this_head: bool) -> tuple[Asked, str]:
    """With why it is not carried out."""
    if words[:1] in (["queue"], ["retry"]) and words[-2:-1] == ["--including"] and _NAMES.fullmatch(words[-1]):
        asked, why = _command(asked, seen, event, words[:-2], is_this_head=is_this_head)
        return (asked if why else replace(asked, including=tuple(words[-1].split(",")))), why
    head, sha = asked.tracked.head, words[1].lower() if len(words) == 2 and _SHA.fullmatch(words[1]) else ""
    if words[:1] in (["queue"], ["retry"], ["approve"]) and sha and not head.startswith(sha):
        return asked, f"{sha} is not its head, which is now {short(head)}"
    why = ""
    match words:
        case ["queue" | "retry", *rest] if (sha or not rest) and event.actor in seen.mergers:
            asked = _to_queue(asked, event, vouches=bool(sha) and (sha == head or is_this_head))
        case ["queue" | "retry", *rest] if sha or not rest:
            why = NO_RIGHT_TO_MERGE
        case ["approve", *rest] if sha or not rest:
            why = _why_no_approval(seen, event, head, is_this_head=sha == head or is_this_head)
            asked = asked if why else replace(asked, approval=event)
        case ["cancel"]:
            asked = _cancel(asked)
        case ["undo", *_]:
            why = "it has not landed, so there is nothing to undo"
        case ["priority", number] if _NUMBER.fullmatch(number) and abs(int(number)) <= MAX_PRIORITY:
            asked = replace(asked, tracked=replace(asked.tracked, priority=int(number)), sets_priority=True)
        case ["priority", _]:
            why = f"a priority must be a number between {-MAX_PRIORITY} and {MAX_PRIORITY}"
        case _:
            why = f"sluice has no such command: {_USAGE}"
    return asked, why


def _cancel(asked: Asked) -> Asked:
    return replace(asked, tracked=stops.made(asked.tracked), action="cancel", including=())


def _to_queue(asked: Asked, event: Event, *, vouches: bool) -> Asked:
    tracked = replace(asked.tracked, trusted=asked.tracked.trusted or vouches, asked_by="a merger", stopped_at="")
    return replace(asked, tracked=tracked, action="queue", request=event)


def _why_no_approval(seen: Seen, event: Event, head: str, *, is_this_head: bool) -> str:
    if event.actor == seen.pull.author:
        return "someone other than its author must approve it"
    return "" if is_this_head else f"that may have been meant for another head; say {COMMAND} approve {head}"


def _refused(asked: Asked, event: Event, why: str) -> Asked:
    return replace(asked, refusals=(*asked.refusals, (event, why))) if why else asked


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
