"""A pull request's timeline on GitHub: its events, and what each reviewer was really shown.

GitHub moves an approval's `commit_id` to a new head that has the same diff, so that field alone proves nothing.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from sluice_core.model.forge import Event, PullRequest, Review, Rewrite
from sluice_core.pulls.events import commands
from sluiced.forges.github import nodes, replies

RETARGETINGS = ("base_ref_changed", "automatic_base_change_succeeded")
FORCED = "head_ref_force_pushed"


def events(
    entries: Sequence[replies.TimelineEntry],
    bases: Sequence[tuple[str, ...]],
    is_edited: Callable[[int, str], bool],
) -> Iterator[Event]:
    """`bases` are those of each retargeting in turn, if they are known. `is_edited` takes a review's id and text."""
    next_bases, is_merged, reviews_at = iter(bases), False, Counter[int]()
    for entry in entries:
        id, actor = entry.id or 0, entry.actor.login if entry.actor else ""
        match entry.event:
            case "commented":
                edited = entry.updated_at != entry.created_at
                yield Event(id=id, kind="comment", actor=actor, text=entry.body or "", edited=edited)
            case "reviewed" if second := int(_seconds(entry.submitted_at, 0.0)):
                reviews_at[second] += 1  # Its own id is that of its draft, so those do not rise.
                by, text = entry.user.login if entry.user else "", entry.body or ""
                if commands(said := Event(id=second * 1000 + reviews_at[second], kind="review", actor=by, text=text)):
                    yield replace(said, edited=is_edited(id, text))
            case "labeled" if entry.label:
                yield Event(id=id, kind="labelled", actor=actor, text=entry.label.name)
            case "unlabeled" if entry.label:
                yield Event(id=id, kind="unlabelled", actor=actor, text=entry.label.name)
            case "head_ref_force_pushed":  # A head can come back to an earlier commit in no other way.
                yield Event(id=id, kind="pushed", actor=actor)
            case "closed" | "merged" if not is_merged:  # A merge is followed by a closing of its own.
                is_merged = entry.event == "merged"
                yield Event(id=id, kind="closed", actor=actor)
            case kind if kind in RETARGETINGS:
                yield Event(id=id, kind="retargeted", actor=actor, bases=next(next_bases, ()))


class History(NamedTuple):
    entries: Sequence[replies.TimelineEntry]
    forced: Sequence[nodes.ForcedPush | None]  # The first of the forced pushes, as GraphQL has them.
    pull: PullRequest

    def review(self, review: replies.Review, *, by_writer: bool) -> Review:
        return Review(
            author=review.user.login if review.user else "",
            approves=review.state == "APPROVED",
            commit=self._shown(review),
            by_writer=by_writer,
            counts=by_writer,
            retargetings=sum(entry.event in RETARGETINGS for entry in self._before(review)),
            at=_seconds(review.submitted_at, 0.0),
        )

    def rewrites(self, opened_at: str | None) -> list[Rewrite]:
        """Times are in whole seconds. A review is taken to precede a push of its second, and to follow the opening."""
        pushes = [entry for entry in self.entries if entry.event == FORCED]
        told = self.forced if len(self.forced) == len(pushes) else [None] * len(pushes)  # Or they cannot be matched.
        forced = (
            Rewrite(_seconds(entry.created_at, math.inf), one.before_commit.oid if one and one.before_commit else "")
            for entry, one in zip(pushes, told, strict=True)
        )
        reopened = (Rewrite(_seconds(one.created_at, math.inf)) for one in self.entries if one.event == "reopened")
        return [Rewrite(_seconds(opened_at, math.inf) - 1), *forced, *reopened]

    def _before(self, review: replies.Review) -> Sequence[replies.TimelineEntry]:
        """Those known to have come before it. Times are in whole seconds, so its own place tells more."""
        for index, entry in enumerate(self.entries):
            if entry.event == "reviewed" and entry.id == review.id:
                return self.entries[:index]
        return [entry for entry in self.entries if _is_earlier(entry.created_at, review.submitted_at)]

    def _shown(self, review: replies.Review) -> str:
        commit = self._without_later_merges(review)
        listed = [entry.commit_id for entry in self.entries if entry.event == FORCED]
        told = [one.after_commit.oid if one and one.after_commit else None for one in self.forced]
        heads = [one or other for one, other in zip_longest(told, listed)]
        earlier = sum(entry.event == FORCED for entry in self._before(review))
        if all(head and head != commit for head in heads[earlier:]):
            return commit
        first = self.forced[earlier] if earlier < len(self.forced) else None
        replaced = first.before_commit.oid if first and first.before_commit else ""
        # It may have been moved once before that push. That is no ground on which to run a fork's head.
        return "" if replaced == self.pull.head and not self.pull.branch else replaced

    def _without_later_merges(self, review: replies.Review) -> str:
        """Its commit, or the one under the merges that "Update branch" has made since."""
        later = {
            entry.sha: entry.parents[0].sha
            for entry in self.entries
            if len(entry.parents) > 1 and entry.committer and _is_earlier(review.submitted_at, entry.committer.date)
        }
        commit = review.commit_id or ""
        while commit in later:
            commit = later.pop(commit)
        return commit


def _seconds(time: str | None, unknown: float) -> float:
    try:
        return datetime.fromisoformat(time or "").timestamp()
    except ValueError:
        return unknown


def _is_earlier(one: str | None, other: str | None) -> bool:
    return _seconds(one, math.inf) < _seconds(other, -math.inf)
