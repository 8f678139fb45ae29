"""Naming the other side of a conflict, so that its submitter knows whose work to read and whom to ask."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sluice_core.base.limits import MAX_REMERGED
from sluice_core.base.text import one_line
from sluice_core.model.facts import Diverge, Facts, Marks
from sluice_core.model.records import Records
from sluice_core.queue import lookup

_NAMED, _SUBJECT_CHARS = 3, 60


def overlap(ours: frozenset[str], theirs: frozenset[str]) -> bool:
    """Whether two changes meet: in one path, or where a file of one is a directory of the other."""
    return not (ours.isdisjoint(theirs) and ours.isdisjoint(_folders(theirs)) and theirs.isdisjoint(_folders(ours)))


@lru_cache(maxsize=256)
def _folders(paths: frozenset[str]) -> frozenset[str]:
    folders = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return frozenset(folders)


def landed_on(ask: Facts, tip: str, head: str, paths: Sequence[str]) -> list[str]:
    """The latest submissions that changed any of these paths since the head left the branch."""
    fork = ask(Diverge(head, tip)).fork
    marks = ask(Marks(tip, fork))[-MAX_REMERGED:] if fork else ()
    ask.gather(Diverge(mark.commit, mark.before) for mark in marks)
    clashing = frozenset(paths)
    return [mark.id for mark in marks if overlap(ask(Diverge(mark.commit, mark.before)).paths, clashing)]


def other_side(records: Records, id: str) -> dict[str, Any]:
    """The records may not know one that was read from the branch's history."""
    found = lookup.find(records, id)
    subject, submitter, state = (found.subject, found.submitter, found.state) if found else ("", "", "landed")
    return {"id": id, "subject": subject, "submitter": submitter, "state": state}


def name_others(records: Records, ids: Sequence[str]) -> str:
    """Such as `7hd42nfe (Add tax rules, agent-4)`."""
    names = []
    for id in ids[:_NAMED]:
        other = other_side(records, id)
        about = ", ".join(filter(None, (one_line(other["subject"], _SUBJECT_CHARS), other["submitter"])))
        names.append(f"{id} ({about})" if about else id)
    return ", ".join(names) + (f" and {len(ids) - _NAMED} more" if len(ids) > _NAMED else "")
