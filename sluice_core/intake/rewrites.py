"""Whether a new head is a rewrite of an earlier one, as by an amend or a rebase, and whether it still has its work.

Git keeps no link from a commit to its rewrite, so the commits that only one of the two heads has are compared.
A commit *lives on* in the new head if:

- most of the lines that it adds and removes are added and removed there too; or
- a commit there is a later version of it, and changes one of the same files.

A *later version* was made by amending the commit, or has its author, date and subject, as a rebase leaves them.
"""

from collections.abc import Sequence
from typing import NamedTuple


class Edit(NamedTuple):
    """One line that a commit adds to a file or removes from it. A file that has no lines counts as one."""

    file: bytes
    is_added: bool
    line: bytes


class Patch(NamedTuple):
    """What one commit changes."""

    edits: frozenset[Edit]
    stamps: frozenset[bytes]  # Its author, date and subject, and those of each commit that it was amended into.
    commits: frozenset[str]  # Its hash, and those of the same commits.

    @property
    def files(self) -> set[bytes]:
        return {edit.file for edit in self.edits}


def is_rewrite(old: Sequence[Patch], new: Sequence[Patch]) -> bool:
    """Whether any of the old commits was amended into a new one, or lives on in one."""
    amended_into = {commit for patch in old for commit in patch.commits}
    return any(patch.commits & amended_into for patch in new) or any(_lives_on(old, new))


def has_all_work(old: Sequence[Patch], new: Sequence[Patch]) -> bool:
    """Whether each of the old commits that changes anything lives on."""
    return all(_lives_on(old, new))


def _lives_on(old: Sequence[Patch], new: Sequence[Patch]) -> list[bool]:
    """For each old commit that changes anything. A line that one adds and another removes again is no change."""
    old_edits, new_edits = ({edit for patch in side for edit in patch.edits} for side in (old, new))
    answers = []
    for patch in old:
        if edits := {edit for edit in patch.edits if edit._replace(is_added=not edit.is_added) not in old_edits}:
            later = (other for other in new if other.stamps & patch.stamps)
            answers.append(2 * len(edits & new_edits) > len(edits) or any(other.files & patch.files for other in later))
    return answers
