"""A pull request's timeline, which each release of Gitea and Forgejo pages in its own way.

Up to Gitea 1.25 it comes whole if no page is named. Later ones always cut a page, then drop the comments on code from
it, and count only what is left. So a page may be empty though more follow. Recent Forgejo gives a true count.
"""

import math
from collections.abc import Callable, Sequence
from itertools import islice

import msgspec

from sluice_core.model.forge import Event, PullRequest, Rewrite
from sluiced.forges.api import Api
from sluiced.forges.gitea.api import PAGE_SIZE, count
from sluiced.forges.gitea.replies import Push, TimelineEntry
from sluiced.forges.protocol import ForgeError

MAX_TIMELINE_PAGES = 200
MIN_EMPTY_PAGES = 3  # In a row, to show the end of a timeline that has no count.


def read(api: Api, number: int, updated_at: Callable[[], str]) -> list[TimelineEntry]:
    """Oldest first."""
    path = f"issues/{number}/timeline"
    reply = api.call("GET", path, params={"limit": 1})
    entries = reply.read_list(TimelineEntry)
    if len(entries) <= 1:
        total = count(reply) or 0
        entries = _pages(api, path, total if total > 1 else None, updated_at)
    return sorted(entries, key=lambda entry: entry.id)


def without_drafts(entries: Sequence[TimelineEntry]) -> list[TimelineEntry]:
    """A review has an entry for each time that it was saved. Only the last has the text that was sent."""
    last = {one.review_id: one.id for one in entries if one.type == "review" and one.review_id}
    return [one for one in entries if one.type != "review" or last.get(one.review_id, one.id) == one.id]


def event(entry: TimelineEntry) -> Event | None:
    id, actor = entry.id, entry.user.login if entry.user else ""
    match entry.type:
        case "comment" | "review" as kind if entry.body or kind == "comment":
            edited = entry.updated_at != entry.created_at
            return Event(
                id=id, kind="review" if kind == "review" else "comment", actor=actor, text=entry.body, edited=edited
            )
        case "label" if entry.label:
            is_added = entry.body == "1"
            return Event(id=id, kind="labelled" if is_added else "unlabelled", actor=actor, text=entry.label.name)
        case "pull_push":
            return Event(id=id, kind="pushed", actor=actor)
        case "close" | "merge_pull":
            return Event(id=id, kind="closed", actor=actor)
        case "change_target_branch":
            bases = (entry.old_ref, entry.new_ref) if entry.old_ref and entry.new_ref else ()
            return Event(id=id, kind="retargeted", actor=actor, bases=bases)
    return None


def rewrites(entries: Sequence[TimelineEntry], pull: PullRequest) -> list[Rewrite]:
    """Ids rise across all pull requests, so they stand for times.

    A force-push may erase the entries of earlier ones, so the head that it names does not tell all that was lost. And
    the entry of a push is written a moment after the head has moved.
    """
    pushes = {one.id: _push(one) for one in entries if one.type == "pull_push"}
    forced = (id for id, push in pushes.items() if push.is_force_push)
    reopened = (one.id for one in entries if one.type == "reopen")
    found = [Rewrite(at) for at in (entries[0].id if entries else math.inf, *forced, *reopened)]
    told = [commit for push in pushes.values() for commit in push.commit_ids or ()]
    is_behind = pull.state == "open" and told and told[-1] != pull.head
    return [*found, Rewrite(math.inf, told[-1])] if is_behind else found


def _push(entry: TimelineEntry) -> Push:
    try:
        return msgspec.json.decode(entry.body, type=Push)
    except msgspec.DecodeError:
        return Push()


def _pages(api: Api, path: str, total: int | None, updated_at: Callable[[], str]) -> list[TimelineEntry]:
    """Empty pages end it only once it has what happened when the pull request last changed."""
    found, empty = dict[int, TimelineEntry](), 0
    # This is asked first. What came later could be on a page that has been read.
    since = api.call("GET", path, params={"since": updated_at(), "limit": PAGE_SIZE})
    latest = {entry.id for entry in since.read_list(TimelineEntry)}
    for reply in islice(api.pages(path, limit=PAGE_SIZE), MAX_TIMELINE_PAGES):
        news = {entry.id: entry for entry in reply.read_list(TimelineEntry) if entry.id not in found}
        found |= news
        empty = 0 if news else empty + 1
        if total and len(found) >= max(total, count(reply) or 0):
            return list(found.values())
        if empty >= MIN_EMPTY_PAGES and latest <= found.keys():
            return list(found.values())
    raise ForgeError(f"{path} has more than {MAX_TIMELINE_PAGES} pages")
