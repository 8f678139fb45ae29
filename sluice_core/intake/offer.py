"""What a submitter decides before it sends a head, from the waiting submissions as `status` reports them.

A head that is already waiting is not queued twice. A new head replaces those that wait from the same source,
unless it is to land after one of them. One whose withdrawal is pending counts as gone.

Every `submit` imports this, so it works on plain JSON and needs no msgspec.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sluice_core.base.limits import MAX_AFTER
from sluice_core.base.names import digest

HEADING = b"sluice envelope 1\n\n"

Fields = Mapping[str, Any]


class Succession(NamedTuple):
    """The fields of an envelope that say whose place it takes, and who may later take its own."""

    source: str
    replaces: tuple[str, ...]


def duplicate_of(head: str, waiting: Iterable[Fields]) -> Fields | None:
    """An undo names the head that it takes back, and is no submission of it."""
    return next((each for each in _staying(waiting) if each["head"] == head and not each.get("undoes")), None)


def is_amended(duplicate: Fields, message: str, including: Iterable[str]) -> bool:
    """Whether a head that is waiting is to be queued anew, since it would now land differently."""
    is_same = message in ("", duplicate.get("message")) and set(including) <= set(duplicate.get("including", ()))
    return not is_same and duplicate["state"] != "landing"


def asks_more(duplicate: Fields, priority: int, after: Iterable[str]) -> bool:
    """Whether a submit that is a duplicate asked for a priority or an order that the waiting one lacks."""
    return priority not in (0, duplicate["priority"]) or not set(after) <= set(duplicate["after"])


def not_carried_over(new: Fields, waiting: Sequence[Fields]) -> str:
    """The options that gave a replaced submission a priority or an order, where the new one names none."""
    old = next((submission for submission in reversed(waiting) if submission["id"] in new.get("replaces", ())), None)
    if old is None:
        return ""
    priority = [f"--priority {old['priority']}"] if old["priority"] and not new["priority"] else []
    after = [f"--after {id}" for id in old["waits_for"]] if old["after"] and not new["after"] else []
    return " ".join(priority + after)


def too_late_to_replace(ids: Sequence[str], waiting: Iterable[Fields]) -> dict[str, str]:
    """Those of `ids` that are landing, each with a warning. One that the remote refuses is called off."""
    return {
        submission["id"]: f"{submission['id']} is landing already, so this does not replace it"
        for submission in waiting
        if submission["id"] in ids
        and submission["state"] == "landing"
        and (submission["held"] or {}).get("kind") != "push_refused"
    }


def succession(source: str, after: Sequence[str], waiting: Iterable[Fields]) -> Succession:
    replaces = [each["id"] for each in _staying(waiting) if source and each["source"] == source]
    if set(replaces) & set(after):
        return Succession("", ())  # Peers replace by source too, so that must go as well.
    return Succession(source, tuple(replaces[-MAX_AFTER:]))


def is_source(ref: str, target: str, remote: str) -> bool:
    """Whether heads that are taken from this ref replace each other. Those of the target branch do not."""
    return ref not in (f"refs/heads/{target}", f"refs/remotes/{remote}/{target}")


def source_name(submitter: str, clone: str, ref: str) -> str:
    return digest(submitter, clone, ref)[:24]


def write_fields(envelope: Fields) -> bytes:
    """An envelope's message. Fields that are empty are left out, but for the three that it must have."""
    given = {name: value for name, value in envelope.items() if value or name in ("id", "submitter", "time")}
    return HEADING + json.dumps(given, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"


def _staying(waiting: Iterable[Fields]) -> list[Fields]:
    return [submission for submission in waiting if not submission["withdrawal_pending"]]
