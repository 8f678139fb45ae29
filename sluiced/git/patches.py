"""Reading commits of the user's clone as the patches that `sluice_core.intake.rewrites` compares."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise

from sluice_core.intake.rewrites import Edit, Patch
from sluiced.git.clone import Clone

MAX_COMPARED_COMMITS = 200
MAX_REFLOG_ENTRIES = 1_000


class Patches:
    def __init__(self, clone: Clone) -> None:
        self._git = clone.git

    def of(self, head: str, without: Iterable[str]) -> list[Patch]:
        """The newest commits that `head` has and none of `without` has, less merges. Unknown commits are ignored."""
        revisions = "".join(f"{revision}\n" for revision in (head, *(f"^{other}" for other in without)))
        listing = ("rev-list", "--ignore-missing", "--no-merges", f"--max-count={MAX_COMPARED_COMMITS}", "--stdin")
        commits = self._git.run(*listing, stdin=revisions.encode()).out
        if not commits:
            return []
        stamps = self._stamps({later for commit in commits.decode().split() for later in self._versions(commit)})
        diff = ("diff-tree", "--stdin", "--root", "--patch", "--unified=0", "--full-index", "--format=%x00%H")
        patches = []
        for text in (b"\n" + self._git.run(*diff, stdin=commits).out).split(b"\n\0")[1:]:
            versions = self._versions(text.partition(b"\n")[0].decode())
            known = frozenset(stamps[version] for version in versions if version in stamps)
            patches.append(Patch(frozenset(_edits(text)), known, frozenset(versions)))
        return patches

    def _versions(self, commit: str) -> list[str]:
        """The commit, what it was amended into, what that was amended into, and so on."""
        versions = [commit]
        for before, after in self._amends:
            if before in versions:
                versions.append(after)
        return versions

    @cached_property
    def _amends(self) -> list[tuple[str, str]]:
        """The commits before and after each amend that this worktree's reflog has, oldest first."""
        walk = ("log", "--walk-reflogs", f"--max-count={MAX_REFLOG_ENTRIES}", "--no-show-signature", "--format=%H %gs")
        entries = [line.partition(" ") for line in reversed(self._git.run(*walk, "HEAD", "--").text.split("\n"))]
        return [(old[0], new[0]) for old, new in pairwise(entries) if new[2].startswith("commit (amend)")]

    def _stamps(self, commits: Iterable[str]) -> dict[str, bytes]:
        show = ("rev-list", "--ignore-missing", "--no-walk", "--no-commit-header", "--format=%H %ae %at %s", "--stdin")
        shown = self._git.run(*show, stdin="".join(f"{commit}\n" for commit in commits).encode()).out
        return {commit.decode(): stamp for commit, _, stamp in (line.partition(b" ") for line in shown.split(b"\n"))}


def _edits(diff: bytes) -> Iterator[Edit]:
    for section in diff.split(b"\ndiff --git ")[1:]:
        file, _, rest = section.partition(b"\n")
        header, _, hunks = rest.partition(b"\n@@")
        lines = [line for line in hunks.split(b"\n") if line.startswith((b"+", b"-")) and line[1:].strip()]
        yield from (Edit(file, line.startswith(b"+"), line[1:].strip()) for line in lines)
        if not lines:
            yield Edit(file, True, header.strip())
