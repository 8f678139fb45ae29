"""A host's card. As in the records, fields at their default are not stored."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.model.duties import Duty
from sluice_core.model.records import FORMAT
from sluice_core.model.runs import Attempt
from sluice_core.model.suites import Measured


class NewUrl(Struct, frozen=True):
    """The submission `id` brings a new URL in the file `path` of a submodule."""

    id: str
    path: str


class Finished(Struct, frozen=True, kw_only=True):
    """A run that has ended and may not be in the records yet."""

    check: str
    key: str
    attempt: Attempt
    duration_s: float = 0.0
    new_url: NewUrl | None = None  # Why the run did not take place, if that is why.
    measured: Measured | None = None


class StuckWrite(Struct, frozen=True):
    """A host keeps failing to write the version after `seq`. The records cannot say so, so its card does."""

    branch: str
    seq: int
    words: str


class ForgeAccess(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A host has a token for the forge."""

    account: str = ""  # Whose it is, if the forge says.
    problem: str = ""  # Why the host cannot ask the forge now.
    retry_after_s: float = 0.0  # How long the forge has told this account to stay away.
    hears_webhooks: bool = False


class SecretScope(Struct, frozen=True, omit_defaults=True):
    """The branches that a host gives its secrets to."""

    default_branch: str | None = None  # The remote's, if the host knows it.
    globs: tuple[str, ...] = ()  # Its `secret_branches`.


class Published(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a host tells the other peers about one branch, so that it need not write the records itself."""

    ended: tuple[Finished, ...] = ()
    slots: int = 0  # It is watching the branch, and may be given runs until it holds this many.
    lease_s: float = 0.0  # Of those runs.
    declined: tuple[str, ...] = ()  # Runs that it was given and cannot start.


class Abilities(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Which runs a host can take."""

    containers: bool = False
    always_networked: bool = False  # Its containers cannot be kept from the network.
    host_checks: bool = False
    labels: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    secret_scope: SecretScope = SecretScope()
    idle_runs: bool = True  # Whether it spends idle slots on audits, and on runs that only explain.


class Card(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a host says of itself. It is kept beside the records, and only that host writes it."""

    host: str
    incarnation: int
    nonce: str
    version: str
    format: int  # Of the records that it writes.
    slots: int
    renewal: int = 0
    stopped: bool = False
    started_at: float = 0.0
    stopped_at: float = 0.0
    abilities: Abilities = Abilities()
    admits: bool = False
    notified_of: tuple[str, ...] = ()  # The events that its `notify` command is called for.
    signer: str = ""  # The public key that it signs results with.
    pace: str = ""  # Commands that wait poll no faster than the peers do.
    stuck_writes: tuple[StuckWrite, ...] = ()
    forge: ForgeAccess | None = None
    trouble: str = ""  # Why it claims nothing, if it does not.
    published: dict[str, Published] = {}  # By branch.

    @property
    def duty(self) -> Duty:
        """A duty, as this incarnation of the host would hold it."""
        return Duty(self.host, self.incarnation)


def new_card(host: str, nonce: str, version: str, slots: int, abilities: Abilities) -> Card:
    """The card of a peer of this release that has just started."""
    return Card(host=host, incarnation=1, nonce=nonce, version=version, format=FORMAT, slots=slots, abilities=abilities)


def with_older_stopped(cards: Mapping[str, Card]) -> dict[str, Card]:
    """A peer of an older format cannot read records of this one, so to those it has stopped."""
    return {host: replace(card, stopped=True) if card.format < FORMAT else card for host, card in cards.items()}
