"""Reading one pull request: its head first, then its events, and then what its gates are judged by."""

from msgspec.structs import replace

from sluice_core.model.forge import PullRequest, Seen
from sluice_core.pulls import requests
from sluiced.forges.protocol import Declined, PullRequests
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
    writers = set(filter(pulls.is_writer, requests.whose_rights_matter(events, label)))
    events = [replace(event, by_writer=event.actor in writers) for event in events]
    is_queued = gates is not None
    if gates is None:
        gates = pull.has(label) or any(event.by_writer and requests.has_command(event) for event in events)
    return Seen(
        pull=pull,
        events=tuple(events),
        readiness=pulls.readiness(pull, branch) if gates and pull.state == "open" and pull.head else None,
        merging=pulls.merging(),
        may_change_branch=is_queued and listing.router is not None and listing.router.may_change_branch(pull),
    )
