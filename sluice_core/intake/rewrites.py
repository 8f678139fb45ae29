"""Whether a new head is a rewrite of an earlier one, as by an amend or a rebase, and whether it still has its work.

Git keeps no link from a commit to its rewrite, so the commits that only one of the two heads has are compared.
Likeness counts for nothing, since unrelated work may share most of its lines. An old commit is:

- *carried over* if a new one has an equal patch, or if each of its files is the same in both heads, as after a squash;
- *revised* if a new one was made by amending it, or has its author, date and subject, as a rebase leaves them.

A file that differs still has the old head's work if none of the old head's edits to it was taken back or changed.
"""

from collections.abc import Set
from typing import NamedTuple


class Edit(NamedTuple):
    file: bytes
    change: bytes  # A line with its sign, or what a patch says of the whole file, such as its new mode.


class Commit(NamedTuple):
    files: frozenset[bytes]
    names: frozenset[bytes]  # Its hash, and its author, date and subject; and those of what it was amended into.
    has_equal_patch: bool  # In the other head.


class Difference(NamedTuple):
    """The commits that only one of two heads has, and the files in which the heads differ."""

    old: list[Commit]
    new: list[Commit]
    files: frozenset[bytes]

    @property
    def is_rewrite(self) -> bool:
        """Whether any old commit was revised, or all were carried over."""
        changes_anything = any(commit.files for commit in self.old)
        return any(map(self._is_revised, self.old)) or (changes_anything and all(map(self._is_carried, self.old)))

    @property
    def has_all_work(self) -> bool:
        """Whether each old commit was carried over, or was revised and has no file that the new ones leave alone."""
        left_alone = self.files.difference(*(commit.files for commit in self.new))
        others = (commit for commit in self.old if not self._is_carried(commit))
        return all(self._is_revised(commit) and commit.files.isdisjoint(left_alone) for commit in others)

    def without_extended(self, made: Set[Edit], lacking: Set[Edit]) -> "Difference":
        """Without the files that only gained more work. The old head `made` edits, and the new is `lacking` some."""
        extended = {edit.file for edit in made} - {edit.file for edit in made & lacking}
        return self._replace(files=self.files - extended)

    def _is_carried(self, commit: Commit) -> bool:
        return commit.has_equal_patch or commit.files.isdisjoint(self.files)

    def _is_revised(self, commit: Commit) -> bool:
        return any(commit.names & other.names for other in self.new)
