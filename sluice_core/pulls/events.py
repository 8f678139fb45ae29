"""Making out a pull request's events: which are sluice's own, which are commands, and which still stand."""

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from sluice_core.model.cards import Card
from sluice_core.model.forge import Event, Heard, Seen

COMMAND = "/sluice"
MARKER = "<!-- sluice -->"
IN_A_REVIEW = "in a review"  # Stands for a command that is not taken from there. Nobody can say it, as it is no word.

_ANY_MARKER = "<!-- sluice "
_FENCE = re.compile(r"(`{3,}|~{3,}).*")
# One that begins a line runs to its end or the text's. Any other is plain text unless it ends in its paragraph.
_HTML_COMMENT = r"^[ ]?[ ]?[ ]?<!--.*?(?:-->|\Z)|<!--(?:(?!<!--|\n[ \t\r]*\n).)*?-->"
_HIDDEN = re.compile(rf"(?P<code>^[ ]*```.*?(?:^[ ]*```|\Z)|`[^`\n]*`)|{_HTML_COMMENT}", re.DOTALL | re.MULTILINE)


class Accounts:
    """The forge's accounts that the peers use. One that a forge will not name may be any writer."""

    def __init__(self, cards: Mapping[str, Card]) -> None:
        self._names = {card.forge.account for card in cards.values() if card.forge}

    def made(self, event: Event) -> bool:
        return bool(event.actor) and event.actor in self._names

    def may_have_made(self, event: Event) -> bool:
        return self.made(event) or ("" in self._names and event.by_writer)


def own_comments(seen: Seen, accounts: Accounts, marker: str = MARKER) -> list[Event]:
    comments = (event for event in seen.events if event.kind == "comment" and event.text.startswith(marker))
    return [comment for comment in comments if accounts.may_have_made(comment)]


def whose_rights_matter(events: Sequence[Event], label: str) -> set[str]:
    """The accounts of which a peer must find out whether they are writers."""
    comments = (one for one in events if commands(one) or (one.kind == "comment" and one.text.startswith(_ANY_MARKER)))
    retargets = (event for event in events if event.kind == "retargeted")
    return {event.actor for event in (*comments, *retargets, *of_label(events, label, "labelled")[-1:])} - {""}


def with_right(event: Event, is_writer: bool | None) -> Event:
    """Someone who may or may not be a writer can only cancel, since that lands nothing."""
    if is_writer is not None:
        return replace(event, by_writer=is_writer)
    said = commands(event)
    return replace(event, by_writer=bool(said) and all(words == ["cancel"] for words in said), is_in_doubt=True)


def commands(event: Event) -> list[list[str]]:
    """The words after `/sluice`, for each line of a person's comment or review that begins so. The first is lowered.

    Another writer may have made an edit, and a review may be of an older head. So each of these gives only a cancel,
    which lands nothing.
    """
    is_spoken = event.kind in ("comment", "review") and not event.text.startswith(_ANY_MARKER)
    if not is_spoken or COMMAND not in event.text.lower():
        return []
    lines = (line.split() for line in spoken_lines(event.text))
    said = ([*map(str.lower, words[1:2]), *words[2:]] for words in lines if words and words[0].lower() == COMMAND)
    found = (["cancel"] if words[:1] == ["cancel"] else words for words in said)  # It may be said with a reason.
    kept = (words for words in found if words == ["cancel"] or not event.edited)
    return [words if words == ["cancel"] or event.kind == "comment" else [IN_A_REVIEW] for words in kept]


def refusal(words: Sequence[str], why: str) -> str:
    """With which command it was."""
    if IN_A_REVIEW in words:
        return "only cancel counts in a review, so say that in a comment"
    return why and f"{why} (you said {' '.join([COMMAND, *words[:1]])})"


def is_request(event: Event, label: str) -> bool:
    """Whether it asks for the pull request to be queued, with the right to or not."""
    is_by_command = any(words[:1] in (["queue"], ["retry"]) for words in commands(event))
    return is_by_command or bool(of_label([event], label, "labelled"))


def cancels(event: Event) -> bool:
    return event.by_writer and ["cancel"] in commands(event)


def late_cancels(events: Sequence[Event], heard: Heard, asking: Sequence[Event]) -> list[Event]:
    """The new ones in texts that are not new. They count as the last that was said.

    Nothing tells when an edit was made. Any other was listed late, and counts unless one of those `asking` follows it.
    """
    last = set(after_last(events, asking))
    new = (event for event in events if cancels(event) and event.id not in heard.cancels)
    return [event for event in new if event.edited or (event in last and not heard.lacks(event))]


def new_commands(events: Sequence[Event], heard: Heard) -> list[Event]:
    """But for the `late_cancels`."""
    return [event for event in events if is_command(event) and heard.lacks(event) and not event.edited]


def hearing(heard: Heard, events: Sequence[Event]) -> Heard:
    """With the commands among these as spent. So is an outsider's, who may be made a writer later."""
    said = list(filter(commands, events))
    comments, reviews = ([one.id for one in said if one.kind == kind] for kind in ("comment", "review"))
    edited_away = {one.id for one in events if one.edited and ["cancel"] not in commands(one)}
    cancelling = {*(set(heard.cancels) - edited_away), *(one.id for one in said if ["cancel"] in commands(one))}
    return Heard(max([heard.comment, *comments]), max([heard.review or 0, *reviews]), tuple(sorted(cancelling)))


def is_command(event: Event) -> bool:
    return event.by_writer and bool(commands(event))


def without_hidden(text: str) -> str:
    """Markdown without its HTML comments, which a forge does not show."""
    return _HIDDEN.sub(lambda found: found["code"] or "", text)


def spoken_lines(text: str) -> Iterator[str]:
    """The lines of Markdown that are neither hidden nor quoted as code."""
    return (line for line in unfenced_lines(text) if not is_code(line))


def is_code(line: str) -> bool:
    return line.startswith(("    ", "\t"))


def unfenced_lines(text: str) -> Iterator[str]:
    """With the indented ones, which in a list are not code."""
    fence = ""
    for line in without_hidden(text.removeprefix("\ufeff")).splitlines():
        if fence:
            fence = "" if line.strip().startswith(fence) else fence
        elif opening := _FENCE.fullmatch(line.strip()):
            fence = opening[1]
        else:
            yield line


def is_new_base(seen: Seen, event: Event, accounts: Accounts) -> bool:
    """Whether the event gave the pull request another base, other than by sluice's retargeting of a stack."""
    return event.kind == "retargeted" and (event.id in seen.between_queues or not accounts.may_have_made(event))


def label_adding(seen: Seen, label: str) -> Event | None:
    """The event that put the label on, if it is on. The forge may list that a moment late."""
    events = of_label(seen.events, label)
    return events[-1] if seen.pull.has(label) and events and events[-1].kind == "labelled" else None


def of_label(events: Sequence[Event], label: str, *kinds: str) -> list[Event]:
    named = (event for event in events if event.kind in (kinds or ("labelled", "unlabelled")))
    return [event for event in named if event.text.casefold() == label.casefold()]


def after_last(events: Sequence[Event], some: Sequence[Event]) -> Sequence[Event]:
    return events[events.index(some[-1]) + 1 :] if some else events
