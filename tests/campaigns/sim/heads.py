"""The remote goes on holding the head of a rejected submission, and lets go of one that is withdrawn.

No world lasts 14 days, so here a head never grows too old, whatever a host's clock says.
"""

from tests.campaigns.sim.promises import require

REJECTED = ("conflict", "failed", "refused")


class Heads:
    """Of one branch."""

    def __init__(self, world, branch):
        self._world, self._branch = world, branch
        self._unpinned = {}  # The heads of rejected submissions whose own refs sluice has deleted.
        self._may_go = set()  # The ids that somebody has tried to withdraw.
        self._must_go = set()  # Those for which that command has succeeded.

    def withdrawing(self, id):
        self._may_go.add(id)

    def withdrawn(self, id):
        self._must_go.add(id)

    def forget(self):
        """sluice's refs were lost or put back."""
        self._unpinned, self._must_go = {}, set()

    def ref_deleted(self, id, head, outcome):
        if outcome in REJECTED:
            self._unpinned[id] = head
        self.judge()

    def judge(self):
        held = self._held()
        for id, head in self._unpinned.items():
            is_held = held.get(id) == head or id in self._may_go or self._has_a_withdrawn_head(head)
            require(is_held, "kept heads", f"nothing holds the head of {id}")

    def _has_a_withdrawn_head(self, head):
        """It would keep that head on the remote, so it goes too."""
        offers = self._branch.audit.offers
        return any(self._world.project.git.contains(head, offers[id].head) for id in self._may_go if id in offers)

    def at_rest(self, outcomes):
        held = self._held()
        for id in sorted(held):
            require(id not in self._must_go and outcomes.get(id) != "withdrawn", "kept heads", f"{id} is still held")
        self._world.reached["a rejected head is kept"] += len(held)
        self._world.reached["a rejected head is dropped"] += sum(outcomes.get(id) in REJECTED for id in self._must_go)

    def _held(self):
        _, kept = self._world.origin.kept
        return {one.id: one.head for one in kept.heads if (one.branch, one.holder) == (self._branch.name, "shared ref")}
