"""Reading one pull request: its head first, then its events, and then what its gates are judged by."""

from msgspec.structs import replace

from sluice_core.model.forge import PullRequest, Seen
from sluice_core.pulls import requests
from sluiced.forges.protocol import Declined, PullRequests
from sluiced.peer.forge.listing import Listing


def read(forge: PullRequests, listing: Listing, number: int, branch: str, label: str, gates: bool | None) -> Seen:
    """`gates` is as in `Interest`."""
    try:
        pull = forge.pull_request(number)
    except Declined as declined:
        if declined.status != 404 or number in listing.listed:
            raise
        listing.note(
            gone := PullRequest(number=number, url="", title="", author="", state="closed", base="", branch="", head="")
        )
        return Seen(pull=gone, is_deleted=True)
    listing.note(pull)
    events = forge.events(number)
    writers = set(filter(forge.is_writer, requests.whose_rights_matter(events, label)))
    events = [replace(event, by_writer=event.actor in writers) for event in events]
    is_queued = gates is not None
    if gates is None:
        gates = pull.has(label) or any(event.by_writer and requests.has_command(event) for event in events)
    return Seen(
        pull=pull,
        events=tuple(events),
        readiness=forge.readiness(pull, branch) if gates and pull.state == "open" and pull.head else None,
        merging=forge.merging(),
        may_change_branch=is_queued and listing.router is not None and listing.router.may_change_branch(pull),
    )
