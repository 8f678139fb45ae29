"""What happened on a merge request, as its notes and the versions of its diff tell it."""

import math
import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sluice_core.model.forge import Event, Rewrite
from sluiced.forges.gitlab import replies

_APPROVED, _OBJECTED = "approved this merge request", "requested changes"
# GitLab writes the second when it moves a merge request on from a branch that was merged.
_RETARGETED = re.compile(r"changed target branch|deleted the `.*` branch\. This merge request now targets")
_BASES = re.compile(r"`(\S+)`")


class History(NamedTuple):
    notes: list[replies.Note]
    versions: list[replies.Version]

    def pushes(self) -> Iterator[tuple[datetime, Event]]:
        """A new base makes a new version too, which is no push."""
        head = None
        for version in sorted({one.id: one for one in self.versions}.values(), key=lambda one: one.id):
            if not head or version.head_commit_sha != head:
                yield version.created_at, Event(id=version.id, kind="pushed")
            head = version.head_commit_sha

    def rewrites(self) -> list[Rewrite]:
        """GitLab does not say which pushes were forced, so each version is one. The first is its opening."""
        versions = sorted(self.versions, key=lambda one: one.id)
        replaced = ["", *(one.head_commit_sha or "" for one in versions)]
        found = [Rewrite(one.created_at.timestamp(), head) for one, head in zip(versions, replaced, strict=False)]
        return found or [Rewrite(math.inf)]

    def retargetings(self) -> Iterator[tuple[datetime, Event]]:
        for note in self.notes:
            if note.system and _RETARGETED.match(note.body):
                bases = tuple(_BASES.findall(note.body))
                yield note.created_at, Event(id=note.id, kind="retargeted", actor=note.by, bases=bases)

    def approved_at(self, account: str) -> datetime | None:
        notes = (note for note in self.notes if note.system and note.by == account)
        return max((note.created_at for note in notes if note.body.startswith(_APPROVED)), default=None)

    def objectors(self) -> list[str]:
        """Those who have requested changes and not approved since, whether or not they are still reviewers."""
        verdicts = (note for note in self.notes if note.system and note.body.startswith((_APPROVED, _OBJECTED)))
        last = {note.by: note.body for note in sorted(verdicts, key=lambda note: note.id)}
        return [account for account, body in last.items() if body.startswith(_OBJECTED)]

    def head_at(self, at: datetime | None) -> str:
        """GitLab ties no approval to a commit. It is of the version that was the newest at its time."""
        earlier = [version for version in self.versions if at and version.created_at <= at]
        newest = max(earlier, key=lambda version: version.id, default=None)
        return newest.head_commit_sha or "" if newest and newest.created_at != at else ""

    def retargetings_before(self, at: datetime | None) -> int:
        return sum(1 for when, _ in self.retargetings() if at and when < at)
