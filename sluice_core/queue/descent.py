"""Heads of one piece of work, of which only one may land.

An *heir* of a submission takes it over with `--replaces`, is a new head of such a takeover that has not landed, or has
a copy of its last commit: that commit or a rewrite. Only what a head has now counts, not what an earlier one contained.
Two heirs are *rivals* if one is a takeover, since git cannot see that their commits do the same. But a takeover of only
the first commits leaves the rest to a copy.
So are a head and its rewrite, once a repair has altered either. One that is stacked on the other lands only the rest.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import islice

from sluice_core.base.limits import MAX_AFTER
from sluice_core.model.outcomes import Replaced
from sluice_core.model.records import Records
from sluice_core.model.submissions import Claim, Submission, heir_key
from sluice_core.queue import kept_heads, lookup


def heir_of(
    records: Records, submission: Submission, copies: Sequence[tuple[Submission, str]], authored: Container[str]
) -> dict[str, Claim]:
    """`copies` are those whose last commit it has, each with its own commit for that. `authored` is of all its own."""
    copied = {old.id for old, _ in copies}
    ends = [(old, "" if commit == submission.head else commit) for old, commit in copies]
    takers = [
        (submission, ""),
        *((old, up_to) for old, up_to in ends if old.state != "landed"),
        *((old, "") for old in _replaced_by(records, submission)),
    ]
    found: dict[str, Claim] = {}
    for taker, up_to in takers:
        for old in _taken_over(records, taker):
            is_part = old.id not in copied and old.descent.first_authored in authored
            found.setdefault(old.id, Claim("part" if is_part else "takeover", up_to))
    for old, up_to in ends:
        if old.waiting or kept_heads.is_rejected(old):
            found.setdefault(old.id, Claim("copy", up_to))
    return dict(islice(found.items(), MAX_AFTER))


def _taken_over(records: Records, taker: Submission) -> Iterator[Submission]:
    """Those that it names, and in turn those that they took over."""
    due, seen = list(taker.request.replaces), {taker.id, *taker.request.leaves_out}
    for id in islice(due, MAX_AFTER):
        if id not in seen and (old := lookup.find(records, id)) and kept_heads.is_rejected(old):
            seen.add(id)
            due += [id for one in (old, *_replaced_by(records, old)) for id in one.request.replaces]
            yield old


def _replaced_by(records: Records, submission: Submission) -> list[Submission]:
    """Its source's earlier heads that were replaced as they waited, back to one whose work was left out."""
    live = records.submissions.values() if submission.request.source else ()
    replaced: dict[str, list[Submission]] = {}
    for one in live:
        if isinstance(one.stage, Replaced):
            replaced.setdefault(one.stage.by, []).append(one)
    heads = [submission]
    for head in heads:
        heads += [old for old in replaced.pop(head.id, ()) if old.id not in head.request.leaves_out]
    return heads[1:]


def contested(records: Records, one: Submission, other: Submission) -> str | None:
    """The submission that a takeover makes them rivals for."""
    ours, theirs = one.descent.heir_of, other.descent.heir_of
    for id in (id for id in ours if id in theirs and _are_apart(one, other)):
        kinds = {ours[id].kind, theirs[id].kind}
        shared = {*one.relations.builds_on} & {*other.relations.builds_on}  # Git sees to it that those land once.
        if "copy" not in kinds:  # Unless both are only built on one takeover.
            shared = {below for below in shared if (old := lookup.find(records, below)) and id in old.descent.heir_of}
        if not shared and ("takeover" in kinds or "copy" not in kinds):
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
