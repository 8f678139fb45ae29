"""All that one peer keeps of one repository's forge between rounds."""

from collections.abc import Collection, Mapping

from sluice_core.base.names import USUAL_DEFAULTS
from sluice_core.model.forge import ForgeWork
from sluice_core.model.records import Records
from sluiced.peer.forge.branch import BranchPulls
from sluiced.peer.forge.connection import Connection
from sluiced.peer.forge.listing import Listing
from sluiced.peer.next import Next
from sluiced.peer.ports import ForgePort, Ports


class ForgeSession:
    def __init__(self, ports: Ports, port: ForgePort) -> None:
        self.port, self._ports = port, ports
        self.connection = Connection(ports, port)
        self.listing = Listing(ports, self.connection)
        self._branches: dict[str, BranchPulls] = {}

    def of(self, branch: str) -> BranchPulls:
        if branch not in self._branches:
            self._branches[branch] = BranchPulls(branch, self._ports, self.connection, self.listing)
        return self._branches[branch]

    def begin_round(self, queues: Mapping[str, Records], targets: Collection[str]) -> list[str]:
        """List the pull requests if that is due, and name those of the `targets` that have any."""
        self.connection.begin_round(self._ports.store.cards())
        works = self._works()
        self.listing.targets = targets
        self.listing.teller = min(targets, key=lambda name: _seniority(name, queues), default="")
        if targets or works:
            self.listing.refresh(
                queues,
                is_talker=any(work.is_talker for work in works),
                has_talker=any(work.has_talker for work in works),
                at_once=any(work.relist for work in works),
            )
        else:
            self.listing.is_woken = False
            self.connection.try_again()
        served = [route.branch for route in (self.listing.routes or {}).values() if route.branch in targets]
        return [*served, self.listing.teller] if targets and self.listing.unserved() else served

    def next_round(self) -> Next:
        if self.connection.has_problem:
            return Next(within_s=self.connection.wait_s, idle=not self.connection.may_recover_soon)
        is_to_relist = self.listing.is_leading and any(work.relist for work in self._works())
        is_unlisted = not self.listing.edition and bool(self._works())
        self.listing.is_woken |= is_to_relist or is_unlisted
        return Next(within_s=self.listing.wake_in_s, idle=not self.listing.is_woken)

    def _works(self) -> list[ForgeWork]:
        return [pulls.work for pulls in self._branches.values() if pulls.work]


def _seniority(branch: str, queues: Mapping[str, Records]) -> tuple[bool, bool, str]:
    """Every peer must choose the same branch, and no short-lived one."""
    return branch not in USUAL_DEFAULTS, branch not in queues or not queues[branch].counters.landed, branch
