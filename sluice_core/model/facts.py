"""What the core may ask of git, lists of tests or time zones. A query has one answer for ever, so it may be cached."""

import re
from collections.abc import Mapping
from typing import Generic, Protocol, TypeVar

from msgspec import Struct

from sluice_core.model.history import LandedChange
from sluice_core.model.lineage import OutsideChange
from sluice_core.model.lists import Difference, ListedRun, LostTest, Unread
from sluice_core.model.ownership import Ownership
from sluice_core.model.pushed import Pushed
from sluice_core.model.trailers import Trailers
from sluice_core.policy.model import MergeMode

A = TypeVar("A")
Answer = object


class Query(Struct, Generic[A], frozen=True):
    """A question whose answer is an `A`."""


class Part(Struct, frozen=True, cache_hash=True):
    """How the submission `id` enters a candidate: with the own commits of its `head`, or by reverting `undoes`.

    If it has a `repair`, that commit's change from its first parent stands for the change of those commits.
    """

    head: str | None
    undoes: tuple[LandedChange, ...] = ()
    id: str = ""
    repair: str = ""


class Stage(Struct, frozen=True):
    """One side of a conflicted file, as git's index has it."""

    path: str
    number: int
    mode: str
    oid: str


class Merge(Struct, frozen=True):
    """A merge that may have conflicts. The tree of `commit` has their markers. With no commit, git gave up."""

    commit: str = ""
    conflicts: tuple[str, ...] = ()
    stages: tuple[Stage, ...] = ()

    @property
    def conflict_paths(self) -> list[str]:
        """The conflicts as a user knows them. `conflicts` and `stages` have the names that are in the tree."""
        return sorted({*map(original_path, self.conflicts)})


def original_path(conflict: str) -> str:
    """Git adds a suffix to a file that it has moved out of the way, as of a folder."""
    return re.sub(r"~[0-9a-f]{40,64}(_\d+)?$", "", conflict)


class Formed(Struct, frozen=True):
    """A candidate: a commit to check out, the same on every host; the tree after each part; and what each brought."""

    commit: str
    trees: tuple[str, ...]
    owned: tuple[Ownership | None, ...]


class Conflicted(Struct, frozen=True):
    """The part at `index` does not merge with what is before it. With no `paths`, git gave up on the merge."""

    index: int
    paths: tuple[str, ...]


class Divergence(Struct, frozen=True):
    """How a head stands to a tip."""

    fork: str | None  # The newest first-parent commit of the tip that the head contains.
    related: bool  # Whether they share any history.
    commits: frozenset[str]  # In the head and not in the fork; cut off one past MAX_COMMITS.
    paths: frozenset[str]  # What the head changed since its merge base with the tip.


class Entry(Struct, frozen=True):
    """One submission of a landing. The builder fills in the mark's `before`, `restores` and `commits`."""

    part: Part
    mark: Trailers
    message: str = ""  # As the submitter gave it.


class Built(Struct, frozen=True):
    """The commits of a landing: its last, and the one that ends each entry."""

    commit: str
    ends: tuple[str, ...]
    signatures: tuple[str, ...] = ()  # Of each commit that was made, oldest first.
    signer: str = ""  # The public key that signed them all.


class TreeOf(Query[str], frozen=True):
    commit: str


class PolicyText(Query[bytes | None], frozen=True):
    """The policy file in a tree, or too many bytes if it is over its limit; None if it is absent or not a file."""

    tree: str


class BesidesPolicy(Query[str], frozen=True):
    """A digest of all that is in a tree but the policy file."""

    tree: str


class Urls(Query[frozenset[tuple[str, str]]], frozen=True):
    """The submodule and LFS URLs that a tree names, as they are written, each after the file that names it."""

    tree: str


class Submodules(Query[frozenset[tuple[str, str, str]]], frozen=True):
    """The path, URL and commit of each submodule that a recursive clone of a tree would check out."""

    tree: str


class Contents(Query[str], frozen=True):
    """A digest of the entries of a tree that match `paths`, or "" if none does."""

    tree: str
    paths: tuple[str, ...]


class Files(Query[tuple[str, ...]], frozen=True):
    """The sorted paths of the files in a tree that match `paths`."""

    tree: str
    paths: tuple[str, ...]


class ChangedPaths(Query[frozenset[str]], frozen=True):
    """The files in which two trees differ."""

    before: str
    after: str


class WordsIn(Query[frozenset[str] | None], frozen=True):
    """The words of a file in a tree. None if there is no such file."""

    tree: str
    path: str


class LinesIn(Query[tuple[str, ...]], frozen=True):
    """The lines of a file in a tree that are not blank."""

    tree: str
    path: str


class CompareLists(Query[Difference | Unread], frozen=True):
    """How the tests of the runs `after` differ from those `before`. Lists that were once unread stay so."""

    before: tuple[ListedRun, ...]
    after: tuple[ListedRun, ...]
    also_after: tuple[ListedRun, ...] = ()  # A test that passes in these has not gone. They add none.
    red: tuple[ListedRun, ...] = ()  # A failed run of a commit that lies between the two.
    unsteady: frozenset[str] = frozenset()  # The stems of names with a random part.
    dormant: frozenset[LostTest] = frozenset()  # They once passed, and have since skipped themselves.
    only: frozenset[str] = frozenset()  # The files to look at, if not all.


class Contains(Query[bool], frozen=True):
    """Whether `ancestor` is `commit` or in its history. An unknown `ancestor` is not."""

    commit: str
    ancestor: str


class IsAtHand(Query[bool], frozen=True):
    """Whether this host has a commit that no ref need hold."""

    commit: str


class Describe(Query[Pushed], frozen=True):
    """A commit's message, committer and parents."""

    commit: str


class Diverge(Query[Divergence], frozen=True):
    head: str
    tip: str


class Added(Query[Mapping[str, tuple[str, ...]]], frozen=True):
    """The commits of `commit` that `since` lacks, with their parents, oldest first.

    Of very many, it gives the MAX_COMMITS at each end, and any with no parent among them. With no `since`, it gives the
    newest MAX_FIRST_NOTED, in any order.
    """

    commit: str
    since: str | None


class Own(Query[Ownership], frozen=True):
    """What a head would bring to a tip by itself."""

    head: str
    tip: str


class FromOutside(Query[OutsideChange | None], frozen=True):
    """What a commit of `tip` brought from outside the queue. None if it also adds landings to each of its parents."""

    commit: str
    tip: str
    branch: str


class PathFlaw(Query[str], frozen=True):
    """What `checkable.first_flaw` says of the paths that `head` has added or altered since `base`."""

    base: str
    head: str


class OnlyAdds(Query[bool], frozen=True):
    """Whether `after` has every line that the text file at `path` has in `before`, in the same order."""

    before: str
    after: str
    path: str


class Edits(Query[str | None], frozen=True):
    """The lines of a file that differ between two commits, and those near them. None if it is no small text file."""

    before: str
    after: str
    path: str


class Hunks(Query[str | None], frozen=True):
    """As `Edits`, in the form of a unified diff."""

    before: str
    after: str
    path: str


class ConflictsWith(Query[tuple[str, ...]], frozen=True):
    """The paths in which `part` conflicts with the change from `before` to `after`, as against earlier ones."""

    part: Part
    before: str
    after: str


class MergeDrivers(Query[tuple[tuple[str, str], ...]], frozen=True):
    """Those of the paths for which the `.gitattributes` of `commit` name a merge driver, each with that name."""

    commit: str
    paths: frozenset[str]


class UtcOffset(Query[int | None], frozen=True):
    """The seconds by which a time zone is ahead, at this quarter of an hour since 1970. None for an unknown zone."""

    zone: str
    quarter: int


class Marks(Query[tuple[Trailers, ...]], frozen=True):
    """Sluice's own first-parent commits of `tip` that `since` does not contain, oldest first.

    With no `since`, or an unknown one, it looks back MAX_HISTORY_COMMITS, and never further.
    """

    tip: str
    since: str | None


class Form(Query[Formed | Conflicted], frozen=True):
    """Merge one or more parts onto `base` in order, as `git merge` would with the base's attributes."""

    base: str
    parts: tuple[Part, ...]


class Merging(Query[Merge], frozen=True):
    """Merge one head onto a commit as `Form` would, and go on past conflicts, unless they are too many."""

    onto: str
    part: Part


class Build(Query[Built | Conflicted], frozen=True):
    """Make a landing's commits, the same on every host. Each entry ends on the tree that `Form` gives it.

    With no entries it makes the empty commit that voids a cancelled intent. A `preview` has no marks.
    """

    base: str
    mode: MergeMode
    entries: tuple[Entry, ...]
    time: int
    preview: bool = False
    committer: str = ""
    sign: bool = False  # With this host's key. Only then does the answer differ from host to host.
    signatures: tuple[str, ...] = ()  # Those that another host made. One that does not hold is left out.
    is_an_inquiry: bool = False  # The empty commit is to show whether the remote takes any push.


class CiCommit(Query[str], frozen=True):
    """The commit that the CI is given for one run: `tree` on `base`, with no submitted text."""

    tree: str
    base: str
    run: str


class OfferCommit(Query[str], frozen=True):
    """The commit in which a repair is put before reviewers, the same on every host."""

    tree: str
    parents: tuple[str, ...]
    message: str


class Facts(Protocol):
    """Answers queries. Since each has one answer for ever, a rule that asks is still a function of its arguments."""

    def __call__(self, query: Query[A], /) -> A: ...
