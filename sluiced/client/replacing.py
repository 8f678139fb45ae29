"""Comparing a new head with the waiting ones that came from the same place, by the commits in the user's clone."""

import re
from collections.abc import Collection

from sluice_core.intake.rewrites import Difference, Edit
from sluice_core.model.reports import SubmissionReport, TargetReport
from sluiced.git.clone import Clone
from sluiced.git.patches import Patches

_OF_THE_FILE = re.compile(rb"^(?:new file|deleted file|new mode|Binary)", re.MULTILINE)
_OF_A_LINE = re.compile(rb"^[-+].*", re.MULTILINE)


class Comparison:
    def __init__(self, clone: Clone, head: str, target: TargetReport) -> None:
        self._git, self._patches = clone.git, Patches(clone)
        self._head, self._waiting = head, target["submissions"]
        self._landed = [*filter(None, [target["tip"]]), f"refs/remotes/{clone.remote_name}/{target['name']}"]
        # What an old head was stacked on may have landed as a squash.
        self._landed += [recent["head"] for recent in target["recent"] if recent["state"] == "landed"]

    def rewrites(self, old: SubmissionReport) -> bool:
        """Whether the new head is that submission's, amended or rebased. One that is only built on it is not."""
        return self._against(old).is_rewrite

    def left_out(self, ids: Collection[str]) -> list[SubmissionReport]:
        """Those of these waiting submissions that have work which the new head lacks."""
        return [old for old in self._waiting if old["id"] in ids and not self._has_work_of(old)]

    def _has_work_of(self, old: SubmissionReport) -> bool:
        if (difference := self._against(old)).has_all_work:
            return True
        diff = ("diff-tree", "-r", "--patch", "--unified=0", "--no-prefix")
        made = self._git.run(*diff, "--merge-base", self._head, old["head"], "--")
        lacking = self._git.run(*diff, self._head, old["head"], "--")
        return (
            made.ok and lacking.ok and difference.without_extended(_edits(made.out), _edits(lacking.out)).has_all_work
        )

    def _against(self, old: SubmissionReport) -> Difference:
        earlier = [other["head"] for other in self._waiting if (other["position"] or 0) < (old["position"] or 0)]
        return self._patches.between(old["head"], self._head, self._landed, earlier)


def _edits(patch: bytes) -> set[Edit]:
    edits = set()
    for section in (b"\n" + patch).split(b"\ndiff --git ")[1:]:
        name_twice, _, text = section.partition(b"\n")
        header, _, hunks = text.partition(b"\n@@")
        changes = _OF_THE_FILE.findall(header) + _OF_A_LINE.findall(hunks)
        edits |= {Edit(name_twice[: len(name_twice) // 2], change) for change in changes}
    return edits
