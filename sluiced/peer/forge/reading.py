"""Reading one pull request: its head first, then its events, and then what its gates are judged by."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from sluice_core.base.names import OID_PATTERN
from sluice_core.model.forge import (
    Dependency,
    Event,
    PullRequest,
    Readiness,
    Reference,
    Review,
    Rewrite,
    Seen,
)
from sluice_core.pulls import dependencies
from sluice_core.pulls.events import MARKER, is_command, of_label, whose_rights_matter, with_right
from sluiced.forges.protocol import Declined, PullRequests, unless
from sluiced.peer.forge.listing import Listing


def read(pulls: PullRequests, listing: Listing, number: int, branch: str, label: str, gates: bool | None) -> Seen:
    """Read it, and note it in the listing. `gates` is whether to read its reviews and statuses, as in `Interest`."""
    try:
        pull = pulls.pull_request(number)
    except Declined as declined:
        if declined.status != 404 or number in listing.listed:
            raise
        gone = PullRequest(number=number, url="", title="", author="", state="closed", base="", branch="", head="")
        listing.note(gone)
        return Seen(pull=gone, is_deleted=True)
    listing.note(pull)
    events = pulls.events(number)
    rights = {account: pulls.is_writer(account) for account in whose_rights_matter(events, label)}
    events = [with_right(event, rights.get(event.actor, False)) for event in events]
    is_queued, router = gates is not None, listing.router
    if gates is None:
        gates = pull.has(label) or any(map(is_command, events))
    readiness = pulls.readiness(pull, branch) if gates and pull.state == "open" and pull.head else None
    commanding = {event.actor for event in events if is_command(event)}
    asking = commanding | {event.actor for event in of_label(events, label, "labelled")[-1:] if event.by_writer}
    approving = {one.author for one in (readiness.reviews if readiness else ()) if one.approves and one.by_writer}
    moves = (event for event in events if len(event.bases) > 1)
    last_head = pulls.last_head(pull) if is_queued or readiness or pull.state == "merged" else ""
    return Seen(
        pull=pull,
        events=tuple(events),
        readiness=readiness,
        dependencies=_dependencies(pulls, pull) if readiness else {},
        rewrites=_rewrites(pulls, listing, pull, events) if _approvals(readiness) else {},
        status=pulls.own_status(replace(pull, head=last_head)) if last_head else None,
        last_head=last_head,
        mergers=frozenset(account for account in asking | approving if pulls.may_merge(account, branch)),
        reviewers=frozenset(account for account in commanding if pulls.may_review(account, branch)),
        between_queues=frozenset(
            one.id
            for one in moves
            if router and len({*one.bases}) == len(one.bases) and all(map(router.is_target, one.bases))
        ),
        merging=pulls.merging(),
        may_change_branch=is_queued and router is not None and router.may_change_branch(pull),
    )


def earlier_heads(seen: Seen) -> set[str]:
    """Its own that have an approval which the forge still counts, and those under it that were replaced since one."""
    approvals = _approvals(seen.readiness)
    first_at = min((one.at for one in approvals), default=math.inf)
    replaced = (one.replaced for rewrites in seen.rewrites.values() for one in rewrites if one.at >= first_at)
    heads = {*(one.commit for one in approvals if one.counts), *replaced}
    return set(filter(OID_PATTERN.fullmatch, heads)) - {seen.pull.head}


def _approvals(readiness: Readiness | None) -> list[Review]:
    return [one for one in readiness.reviews if one.approves] if readiness else []


def _rewrites(
    pulls: PullRequests, listing: Listing, pull: PullRequest, events: Sequence[Event]
) -> dict[str, tuple[Rewrite, ...]]:
    """Those of each pull request whose branch is or was its base. An open one may be pushed to before this is used."""
    bases, router = {pull.base, *(base for event in events for base in event.bases)}, listing.router
    found: dict[str, tuple[Rewrite, ...]] = {}
    for lower in (listing.closed | listing.pulls).values():
        if lower.branch in bases and router and not router.is_target(lower.branch):
            to_come = [Rewrite(math.inf, lower.head)] if lower.state == "open" else []
            found[lower.branch] = (*found.get(lower.branch, ()), *pulls.rewrites(lower), *to_come)
    return found


def _dependencies(pulls: PullRequests, pull: PullRequest) -> dict[Reference, Dependency]:
    """Those that it names, and then those that the open ones name."""
    found: dict[Reference, Dependency] = {}
    due = list(dependencies.references(pull, pull.repository))
    for reference in due:
        if reference not in found and len(found) < dependencies.MAX_DEPENDENCIES:
            found[reference] = read_dependency(pulls, reference, pull.repository)
            due += found[reference].needs
    return found


def read_dependency(pulls: PullRequests, reference: Reference, home: str) -> Dependency:
    pulls = pulls.of_repository(reference.repository) if reference.repository else pulls
    with unless(403, 404, 410):
        other = pulls.pull_request(reference.number)
        if other.state == "open":
            return Dependency("open", dependencies.references(other, home))
        if head := pulls.last_head(other):
            status = pulls.own_status(replace(other, head=head))
            events = pulls.events(other.number) if dependencies.needs_comments(status) else []
            found = (one for one in events if one.kind == "comment" and one.text.startswith(MARKER))
            comments = tuple(replace(one, by_writer=_is_known_to_write(pulls, one.actor)) for one in found)
            return Dependency(other.state, status=status, base=other.base, comments=comments)
    return Dependency("unreadable")


def _is_known_to_write(pulls: PullRequests, account: str) -> bool:
    """A token may read another repository, and not who can write to it."""
    with unless(403):
        return bool(pulls.is_writer(account))
    return False
