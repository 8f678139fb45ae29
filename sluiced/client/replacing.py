"""Comparing a new head with the waiting ones that came from the same place, by the commits in the user's clone."""

from collections.abc import Collection

from sluice_core.intake.rewrites import Difference
from sluice_core.model.reports import SubmissionReport, TargetReport
from sluiced.git.clone import Clone
from sluiced.git.patches import Patches


class Comparison:
    def __init__(self, clone: Clone, head: str, target: TargetReport) -> None:
        self._patches, self._head, self._waiting = Patches(clone), head, target["submissions"]
        self._landed = [*filter(None, [target["tip"]]), f"refs/remotes/{clone.remote_name}/{target['name']}"]
        # What an old head was stacked on may have landed as a squash.
        self._landed += [recent["head"] for recent in target["recent"] if recent["state"] == "landed"]

    def rewrites(self, old: SubmissionReport) -> bool:
        """Whether the new head is that submission's, amended or rebased. One that is only built on it is not."""
        return self._against(old).is_rewrite

    def left_out(self, ids: Collection[str]) -> list[SubmissionReport]:
        """Those of these waiting submissions that have work which the new head lacks."""
        return [old for old in self._waiting if old["id"] in ids and not self._against(old).has_all_work]

    def _against(self, old: SubmissionReport) -> Difference:
        earlier = [other["head"] for other in self._waiting if (other["position"] or 0) < (old["position"] or 0)]
        return self._patches.between(old["head"], self._head, self._landed, earlier)
