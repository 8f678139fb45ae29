"""What writers have asked for on a pull request, by its label and by comments. Each request is acted on once.

A request is void if the pull request has since been closed, or given another base by someone who is no writer.

A label names no commit and outlives a push. So the head of a fork is *trusted* only after one of these:

- a writer approves that very commit;
- a writer comments `/sluice queue SHA`. A short SHA will do only if the head was recorded before the comment;
- a writer adds the label after the head was recorded, and nothing has been pushed since.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base.limits import MAX_PRIORITY
from sluice_core.base.text import short
from sluice_core.model.cards import Card
from sluice_core.model.forge import Event, Seen
from sluice_core.model.records import TrackedPullRequest

MARKER = "<!-- sluice -->"
COMMAND = "/sluice"

_FENCE = re.compile(r"(`{3,}|~{3,}).*")
_SHA = re.compile(r"[0-9a-f]{7,64}")
_NUMBER = re.compile(r"[+-]?[0-9]{1,18}")
_USAGE = "the commands are queue, queue SHA, cancel, retry and priority N"


class Asked(Struct, frozen=True, kw_only=True):
    tracked: TrackedPullRequest  # With the requests marked as acted on, and the trust and priority that they give.
    action: Literal["", "queue", "cancel"] = ""
    sets_priority: bool = False
    label_stands: bool = False  # The label is on, and whoever put it there had the right to.


class Accounts:
    """The forge's accounts that the peers use. One that a forge will not name may be any writer."""

    def __init__(self, cards: Mapping[str, Card]) -> None:
        self._names = {card.forge.account for card in cards.values() if card.forge}

    def made(self, event: Event) -> bool:
        return bool(event.actor) and event.actor in self._names

    def may_have_made(self, event: Event) -> bool:
        return self.made(event) or ("" in self._names and event.by_writer)


def own_comments(seen: Seen, accounts: Accounts) -> list[Event]:
    comments = (event for event in seen.events if event.kind == "comment" and event.text.startswith(MARKER))
    return [comment for comment in comments if accounts.may_have_made(comment)]


def label_adding(seen: Seen, label: str) -> Event | None:
    """The event that put the label on, if it is on. The forge may list that a moment late."""
    events = _label_events(seen.events, label)
    return events[-1] if seen.pull.has(label) and events and events[-1].kind == "labelled" else None


def place_in_line(seen: Seen, label: str) -> tuple[int, int]:
    """Pull requests that are read together join the queue in the order in which they were asked for."""
    asking = [label_adding(seen, label), *filter(_is_command, seen.events)]
    return max((event.id for event in asking if event), default=0), seen.pull.number


def whose_rights_matter(events: Sequence[Event], label: str) -> set[str]:
    """The accounts of which a peer must find out whether they are writers."""
    comments = (one for one in events if one.kind == "comment" and (one.text.startswith(MARKER) or has_command(one)))
    retargets = (event for event in events if event.kind == "retargeted")
    return {event.actor for event in (*comments, *retargets, *_label_events(events, label, "labelled")[-1:])} - {""}


def has_command(event: Event) -> bool:
    is_a_persons = event.kind == "comment" and not event.edited and not event.text.startswith(MARKER)
    return is_a_persons and any(True for _ in _commands(event.text))


def read(seen: Seen, before: TrackedPullRequest | None, head: str, label: str, accounts: Accounts) -> Asked:
    """The requests that are new since `before`, taken in their order."""
    tracked = before or TrackedPullRequest(head=head, base=seen.pull.base)
    if head != tracked.head:
        tracked = replace(tracked, head=head, trusted=False, label_event_at_head=None, note="")
    adding, standing = label_adding(seen, label), _standing(seen.events)
    # If the records were lost, or it came from another queue, a command may have been carried out already.
    unheard = standing if before else _after_last(standing, _label_events(standing, label, "unlabelled"))
    was_recorded = before is not None and before.head == head
    since_the_push = set(_after_last(standing, [event for event in standing if event.kind == "pushed"]))
    asked = Asked(tracked=tracked)
    for event in standing:
        is_this_head = was_recorded and event in since_the_push
        if event is adding and event.id > tracked.label_event:
            asked = _labelled(asked, event, accounts, is_this_head=is_this_head)
        elif _is_command(event) and event.id > tracked.command and event in unheard:
            for words in _commands(event.text):
                asked = _command(asked, words, is_this_head=is_this_head)
    reviews = seen.readiness.reviews if seen.readiness else ()
    is_approved = any(review.approves and review.by_writer and review.commit == head for review in reviews)
    tracked = replace(asked.tracked, trusted=asked.tracked.trusted or is_approved)
    stands = adding is not None and adding in standing and (adding.by_writer or accounts.made(adding))
    return replace(asked, tracked=_acted_on(tracked, seen, label), label_stands=stands)


def _labelled(asked: Asked, event: Event, accounts: Accounts, *, is_this_head: bool) -> Asked:
    tracked = asked.tracked
    if tracked.labelling and accounts.may_have_made(event):
        return asked
    if not event.by_writer:
        return _noted(asked, "only someone who can write to the repository may queue it")
    floor = tracked.label_event_at_head
    vouches = is_this_head and floor is not None and event.id > floor and not accounts.made(event)
    return _to_queue(asked, vouches=vouches)


def _command(asked: Asked, words: Sequence[str], *, is_this_head: bool) -> Asked:
    head = asked.tracked.head
    match words:
        case ["queue" | "retry"]:
            return _to_queue(asked, vouches=False)
        case ["queue" | "retry", sha] if _SHA.fullmatch(sha):
            if not head.startswith(sha):
                return _noted(asked, f"{sha} is not its head, which is now {short(head)}")
            return _to_queue(asked, vouches=sha == head or is_this_head)
        case ["cancel"]:
            return replace(_noted(asked, ""), action="cancel")
        case ["priority", number] if _NUMBER.fullmatch(number):
            if abs(int(number)) > MAX_PRIORITY:
                return _noted(asked, f"a priority must be between {-MAX_PRIORITY} and {MAX_PRIORITY}")
            return replace(asked, tracked=replace(asked.tracked, priority=int(number), note=""), sets_priority=True)
    return _noted(asked, f"that command is not known: {_USAGE}")


def _to_queue(asked: Asked, *, vouches: bool) -> Asked:
    tracked = replace(asked.tracked, trusted=asked.tracked.trusted or vouches, note="")
    return replace(asked, tracked=tracked, action="queue")


def _noted(asked: Asked, note: str) -> Asked:
    return replace(asked, tracked=replace(asked.tracked, note=note))


def _acted_on(tracked: TrackedPullRequest, seen: Seen, label: str) -> TrackedPullRequest:
    """With every command and label of this reading marked as acted on."""
    commands = (event.id for event in seen.events if _is_command(event))
    tracked = replace(tracked, command=max([tracked.command, *commands]))
    events = _label_events(seen.events, label)
    if seen.pull.has(label) != (bool(events) and events[-1].kind == "labelled"):
        return tracked  # The label changed between the two readings.
    newest = max([tracked.label_event, *(event.id for event in events if event.kind == "labelled")])
    return replace(
        tracked,
        label_event=newest,
        labelling=tracked.labelling and newest == tracked.label_event,
        label_event_at_head=newest if tracked.label_event_at_head is None else tracked.label_event_at_head,
    )


def _is_command(event: Event) -> bool:
    return event.by_writer and has_command(event)


def _commands(text: str) -> Iterator[list[str]]:
    """The words after `/sluice`, for each line that begins with that and is not quoted as code."""
    fence = ""
    for line in text.removeprefix("\ufeff").splitlines() if COMMAND in text.lower() else ():
        words = line.lower().split()
        if fence:
            fence = "" if line.strip().startswith(fence) else fence
        elif opening := _FENCE.fullmatch(line.strip()):
            fence = opening[1]
        elif words[:1] == [COMMAND] and not line.startswith(("    ", "\t")):
            yield words[1:]


def _standing(events: Sequence[Event]) -> Sequence[Event]:
    """Those since the last that voids all requests."""
    voiding = [one for one in events if one.kind == "closed" or (one.kind == "retargeted" and not one.by_writer)]
    return _after_last(events, voiding)


def _after_last(events: Sequence[Event], some: Sequence[Event]) -> Sequence[Event]:
    return events[events.index(some[-1]) + 1 :] if some else events


def _label_events(events: Sequence[Event], label: str, *kinds: str) -> list[Event]:
    named = (event for event in events if event.kind in (kinds or ("labelled", "unlabelled")))
    return [event for event in named if event.text.casefold() == label.casefold()]
