"""Comparing a new head with the waiting ones that came from the same place, by the commits in the user's clone."""

from collections.abc import Collection

from sluice_core.intake.rewrites import Patch, has_all_work, is_rewrite
from sluice_core.model.reports import SubmissionReport, TargetReport
from sluiced.git.clone import Clone
from sluiced.git.patches import Patches


class Comparison:
    def __init__(self, clone: Clone, head: str, target: TargetReport) -> None:
        self._patches, self._head, self._waiting = Patches(clone), head, target["submissions"]
        self._landed = [*filter(None, [target["tip"]]), f"refs/remotes/{clone.remote_name}/{target['name']}"]

    def rewrites(self, old: SubmissionReport) -> bool:
        """Whether the new head is that submission's, amended or rebased. One that is only built on it is not."""
        theirs = self._only_in(old)
        return bool(theirs) and is_rewrite(theirs, self._patches.of(self._head, [old["head"], *self._landed]))

    def left_out(self, ids: Collection[str]) -> list[SubmissionReport]:
        """Those of these waiting submissions that have work which the new head lacks."""
        return [
            old
            for old in self._waiting
            if old["id"] in ids and (theirs := self._only_in(old))
            # The branch's commits count here: what the old head was stacked on may have landed as a squash.
            if not has_all_work(theirs, self._patches.of(self._head, [old["head"]]))
        ]

    def _only_in(self, old: SubmissionReport) -> list[Patch]:
        """Its commits that are not in the new head, the branch, or a waiting submission that it is stacked on."""
        earlier = [other["head"] for other in self._waiting if (other["position"] or 0) < (old["position"] or 0)]
        return self._patches.of(old["head"], [self._head, *self._landed, *earlier])
