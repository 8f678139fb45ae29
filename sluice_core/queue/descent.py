"""Heads of one piece of work, of which only one may land.

An *heir* of a submission takes it over with `--replaces`, rewrites its head, or contains that head; or is an heir of an
heir. Two heirs are *rivals* if one of them comes by a takeover, since git cannot see that their commits do the same.
So are a head and its rewrite, once a repair has altered either. One that is stacked on the other lands only the rest.
"""

from collections.abc import Iterable, Iterator, Sequence

from sluice_core.base.limits import MAX_AFTER
from sluice_core.model.outcomes import Replaced
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission, heir_key
from sluice_core.queue import kept_heads, lookup


def heir_of(records: Records, submission: Submission, in_its_commits: Iterable[Submission]) -> dict[str, bool]:
    """As in `Descent`, nearest first."""
    due = [*_named_by(records, submission), *((old, False) for old in in_its_commits)]
    found, seen = dict[str, bool](), {(submission.id, False), (submission.id, True)}
    for old, is_takeover in due:
        if (old.id, is_takeover) in seen or len(found) >= MAX_AFTER:
            continue
        seen.add((old.id, is_takeover))
        if old.waiting or kept_heads.is_rejected(old):
            found[old.id] = is_takeover or found.get(old.id, False)
        earlier = ((lookup.find(records, id), how) for id, how in old.descent.heir_of.items())
        due += [(one, is_takeover or how) for one, how in (*earlier, *_named_by(records, old)) if one]
    return found


def _named_by(records: Records, submission: Submission) -> Iterator[tuple[Submission, bool]]:
    """Those that it takes over, and those that it replaced as they waited, unless it lacks their work."""
    request, live = submission.request, records.submissions.values() if submission.request.source else ()
    replaced = (one for one in live if isinstance(one.stage, Replaced) and one.stage.by == submission.id)
    for old in (*filter(None, (lookup.find(records, id) for id in request.replaces)), *replaced):
        if old.id not in request.leaves_out and (kept_heads.is_rejected(old) or old.state == "replaced"):
            yield old, kept_heads.is_rejected(old)


def contested(records: Records, one: Submission, other: Submission) -> str | None:
    """The submission that a takeover makes them rivals for."""
    ours, theirs = one.descent.heir_of, other.descent.heir_of
    for id in (id for id in ours if id in theirs and (ours[id] or theirs[id]) and _are_apart(one, other)):
        shared = {*one.relations.builds_on} & {*other.relations.builds_on}  # Git sees to it that those land once.
        if ours[id] and theirs[id]:  # Unless both are only built on one takeover.
            shared = {below for below in shared if (old := lookup.find(records, below)) and id in old.descent.heir_of}
        if not shared:
            return id
    return None


def are_rewrites(one: Submission, other: Submission) -> bool:
    return (one.id in other.descent.rewrites or other.id in one.descent.rewrites) and _are_apart(one, other)


def rivals_among(records: Records, submission: Submission, ids: Sequence[str]) -> tuple[str, ...]:
    return tuple(
        other.id
        for other in map(records.submissions.__getitem__, ids)
        if contested(records, submission, other)
        or (are_rewrites(submission, other) and (submission.mending.changes or other.mending.changes))
    )


def first_rival(records: Records, members: Sequence[str]) -> tuple[str, tuple[str, ...]] | None:
    """The first member of a batch that has rivals before it, and those."""
    descents = {id: records.submissions[id].descent for id in members}
    named = {id for one in descents.values() for id in one.rewrites}
    related = [id for id, one in descents.items() if one.heir_of or one.rewrites or id in named]
    found = ((id, rivals_among(records, records.submissions[id], related[:at])) for at, id in enumerate(related))
    return next((pair for pair in found if pair[1]), None)


def landed_heirs(records: Records, ids: Iterable[str]) -> dict[str, list[Submission]]:
    keys = {heir_key(id): id for id in ids}
    return {keys[key]: heirs for key, heirs in lookup.by_descent(records, keys).items()}


def forestalled(records: Records, submissions: Iterable[Submission]) -> dict[str, tuple[Submission, str]]:
    """Those of them whose rival by a takeover has landed: each with that rival, and what they are heirs of."""
    heirs = [one for one in submissions if one.descent.heir_of and not one.arrived]
    landed = landed_heirs(records, {id for one in heirs for id in one.descent.heir_of})
    pairs = ((one, other) for one in heirs for id in one.descent.heir_of for other in landed.get(id, ()))
    return {one.id: (other, id) for one, other in pairs if (id := contested(records, one, other))}


def _are_apart(one: Submission, other: Submission) -> bool:
    return one.id not in other.relations.stacked_on and other.id not in one.relations.stacked_on
