"""What a peer or a command needs of the git remote. The simulator stands in for it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct

from sluice_core.model.envelope import Arrival
from sluice_core.model.kept import Kept

if TYPE_CHECKING:  # Every `submit` imports this file, and asks git no such question.
    from sluice_core.model.facts import Answer, Query


class Fetched(Struct, frozen=True):
    """What one fetch showed."""

    branches: Mapping[str, str]  # Tips by branch name, less sluice's own refs if its prefix is among them.
    arrivals: Mapping[str, tuple[Arrival, ...]]  # By the branch that they are offered to.
    ci_branches: Mapping[str, str] = {}  # Those of runs on the CI, which are not among `branches`.
    repairs: Mapping[str, str] = {}  # The refs that hold the commits of repairs.


class Won(Struct, frozen=True):
    version: str


class Lost(Struct, frozen=True):
    """Someone else wrote first."""


class Refused(Struct, frozen=True):
    """The other side would not take the write, and said why."""

    words: str


class Unknown(Struct, frozen=True):
    """The write may have landed, or may yet, so read before acting."""

    words: str


Written = Won | Lost | Refused | Unknown


class Remote(Protocol):
    """Any method may raise `Damaged`, which `repair` mends."""

    prefix: str

    def fetch(self) -> Fetched:
        """Fetch the branches, the tags and all of sluice's refs but the logs and the kept heads, at once.

        Raises `Unreachable`.
        """

    def answer(self, query: "Query[Any]") -> "Answer": ...

    def has(self, oid: str) -> bool:
        """Whether the object is here now."""

    def move(self, branch: str, old: str, new: str) -> Written:
        """Push a branch, leased on `old`. A `new` that does not descend from `old` is a broken invariant."""

    def swap(self, ref: str, old: str | None, new: str | None) -> Written:
        """Push any ref, leased on `old`. None is an absent ref."""

    def fetch_commit(self, name: str) -> None:
        """Ask for one commit, by its id or by a ref that `fetch` leaves out. The remote may decline: `has` tells."""

    def delete(self, refs: Mapping[str, str]) -> Written:
        """Delete refs in one push, each leased on the value given."""

    def create(self, refs: Mapping[str, str]) -> Written:
        """Create refs in one push, each leased on being absent."""

    def keep(self, group: str, oids: frozenset[str]) -> None:
        """Keep these objects here past any prune, in place of those last kept under `group`."""

    def read_kept(self) -> tuple[str | None, Kept]:
        """Fetch the kept heads with their commits, and give their version too. Raises `Unreachable`."""

    def write_kept(self, version: str | None, kept: Kept) -> Written:
        """Replace the kept heads, leased on `version`."""

    def repair(self) -> None:
        """Forget what was cached, and build the private repository again if it is unsound."""
