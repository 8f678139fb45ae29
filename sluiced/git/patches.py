"""Reading two heads of the user's clone as the `Difference` that `sluice_core.intake.rewrites` judges."""

from collections.abc import Container, Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from sluice_core.intake.rewrites import Commit, Difference
from sluiced.git.clone import Clone

MAX_COMPARED_COMMITS = 200
MAX_REFLOG_ENTRIES = 1_000


class Patches:
    def __init__(self, clone: Clone) -> None:
        self._git = clone.git

    def between(self, old: str, new: str, landed: Sequence[str], below: Sequence[str]) -> Difference:
        """What `landed` holds is in neither head, and what `below` holds is not the old one's."""
        if not (theirs := self._listed(old, [new, *landed, *below])):
            return Difference([], [], frozenset())
        marked = self._git.run("rev-list", "--cherry-mark", "--no-merges", f"{old}...{new}", "--").text.split()
        equal = {line[1:] for line in marked if line.startswith("=")}
        files = frozenset(self._git.run("diff-tree", "-r", "--name-only", old, new, "--").out.splitlines())
        return Difference(self._read(theirs, equal), self._read(self._listed(new, [old, *landed]), equal), files)

    def _listed(self, head: str, without: Iterable[str]) -> bytes:
        """The newest commits that `head` has and none of `without` has, less merges. Unknown commits are ignored."""
        revisions = "".join(f"{revision}\n" for revision in (head, *(f"^{other}" for other in without)))
        listing = ("rev-list", "--ignore-missing", "--no-merges", f"--max-count={MAX_COMPARED_COMMITS}", "--stdin")
        return self._git.run(*listing, stdin=revisions.encode()).out

    def _read(self, listed: bytes, equal: Container[str]) -> list[Commit]:
        stamps = self._stamps({later for commit in listed.decode().split() for later in self._versions(commit)})
        diff = ("diff-tree", "--stdin", "--root", "--always", "-r", "--name-only", "--format=%x00%H")
        commits = []
        for text in self._git.run(*diff, stdin=listed).out.split(b"\0")[1:]:
            oid, *files = filter(None, text.splitlines())
            versions = [version for version in self._versions(oid.decode()) if version in stamps]
            names = frozenset(name for version in versions for name in (version.encode(), stamps[version]))
            commits.append(Commit(frozenset(files), names, oid.decode() in equal))
        return commits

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
