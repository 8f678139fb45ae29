"""The pushes that follow a write of the records: moving the branch, and deleting or restoring submission refs."""

from msgspec.structs import replace
from structlog.typing import FilteringBoundLogger

from sluice_core.intake import submission_refs
from sluice_core.model.records import Records
from sluice_core.model.step_io import Decision, Move, PushRefusal, View
from sluiced.git.protocol import Refused, Unknown, Won
from sluiced.peer.keeper import Keeper
from sluiced.peer.ports import Ports

# So many pushes in a row that neither win nor lose are shown as a refusal.
LASTING_FAILURES = 3
# Git takes seconds to delete many refs among thousands, so a busy queue gives that only a share of its time.
_MANY_REFS = 50
_SWEEP_SHARE = 0.05
REFUSED_FOR_LEASES = 10  # How long a refused change of refs is left alone.


class RefPusher:
    def __init__(self, branch: str, ports: Ports, keeper: Keeper, log: FilteringBoundLogger) -> None:
        self._branch, self._ports, self._keeper, self._log = branch, ports, keeper, log
        self.refusal: PushRefusal | None = None  # Of the latest move that was refused.
        self._unknown_moves = 0
        self._refused_until = self._next_sweep_at = float("-inf")

    def move(self, move: Move) -> bool:
        """Whether the branch is known to have moved."""
        written = self._ports.remote.move(self._branch, move.old, move.new)
        self._unknown_moves = self._unknown_moves + 1 if isinstance(written, Unknown) else 0
        match written:
            case Won():
                self._log.info("moved the branch", tip=move.new)
            case Unknown(words) if self._unknown_moves < LASTING_FAILURES:
                self._log.warning("the branch may or may not have moved", why=words)
            case Refused(words) | Unknown(words):
                times = self.refusal.times if self.refusal and self.refusal.commit == move.new else 0
                self.refusal = PushRefusal(move.new, words, times + 1)
                self._log.warning("the remote refused to move the branch", why=words)
        return isinstance(written, Won)

    def keep_heads(self, records: Records, decision: Decision, view: View) -> Decision:
        """Have the remote keep the rejected heads. Gives the decision without the deletion of refs that must stay."""
        if not (decision.records or decision.delete or decision.idle):
            return decision
        going = (arrival for arrival in view.arrivals if arrival.ref in decision.delete)
        spent = {one.ref: done for one in going if (done := submission_refs.finished(records, one))}
        stay, is_pending = self._keeper.take_in(records, spent)
        delete = {ref: pin for ref, pin in decision.delete.items() if ref not in stay}
        return replace(decision, delete=delete, idle=decision.idle and not is_pending)

    def tend_submission_refs(self, decision: Decision) -> bool:
        """Delete and restore them. False if some are left for later, so as not to hold up the queue."""
        remote, now = self._ports.remote, self._ports.clock.monotonic()
        if now < self._refused_until:
            return False
        delete = {ref: pin for ref, pin in decision.delete.items() if ref not in decision.delete_with_write}
        is_put_off = len(delete) >= _MANY_REFS and not decision.idle and now < self._next_sweep_at
        for push, refs in ((remote.delete, {} if is_put_off else delete), (remote.create, decision.repin)):
            if refs and isinstance(written := push(refs), Refused):
                self._log.warning("the remote refused to change submission refs", why=written.words)
                self._refused_until = now + REFUSED_FOR_LEASES * self._ports.pace().lease_s
                return False
        if len(delete) >= _MANY_REFS and not is_put_off:
            self._next_sweep_at = now + (self._ports.clock.monotonic() - now) / _SWEEP_SHARE
        return not is_put_off
