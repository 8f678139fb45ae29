"""A peer's part in keeping rejected heads on the remote. `sluice_core.queue.kept_heads` has the rules.

An ordinary round reads nothing. Whatever goes wrong here, a head stays on its own ref and the queue goes on.
"""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from sluice_core.model.context import backoff_s
from sluice_core.model.facts import Describe, Facts
from sluice_core.model.kept import Holder, Kept, KeptHead
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import kept_heads
from sluice_core.queue.kept_heads import Name
from sluiced.git.protocol import Lost, Refused, Unknown, Won, Written
from sluiced.peer.ports import Ports
from sluiced.system.errors import Damaged, SluiceError

_LOOK_EVERY_S = 3_600
_TRIES = 3
_LONGEST_WAIT_LEASES = 10


class Keeper:
    def __init__(self, ports: Ports, ask: Facts) -> None:
        self._ports, self._ask = ports, ask
        self._holders: dict[Name, Holder] = {}  # As last read or written.
        self._in_sight: dict[str, set[Name]] = {}  # By branch: those that `take_in` last found.
        self._unfit: set[str] = set()  # Heads that are no commit, or that this peer lacks.
        self._was_refused = False
        self._failures, self._try_at = 0, float("-inf")
        self._has_looked, self._look_at = False, ports.clock.monotonic() + _LOOK_EVERY_S
        self._watched: tuple[tuple[int, float], float] | None = None  # A count, and since when it has been seen.

    def take_in(self, records: Records, spent: Mapping[str, Submission]) -> tuple[set[str], bool]:
        """Keep the heads of the rejected. `spent` are the refs that are due to be deleted, with their submissions.

        Gives those refs that must stay, and whether another try is to come soon.
        """
        branch = records.branch
        on_branches = (one for one in records.submissions.values() if not one.request.ref or one.is_head_dropped)
        rejected = {(branch, one.id): one for one in (*on_branches, *spent.values()) if kept_heads.is_rejected(one)}
        self._in_sight[branch] = set(rejected)
        self._unfit -= {one.head for one in spent.values() if one.head in self._unfit and self._is_commit(one.head)}
        if (due := self._due(rejected)) and self._ports.clock.monotonic() >= self._try_at:
            self._note(self._add(due))
        left = {one.id for one in self._due(rejected)}
        stay = {ref for ref, one in spent.items() if one.id in left or self._holders.get((branch, one.id)) == "own ref"}
        return stay, bool(left) and not self._was_refused

    def count_days(self, *, is_idle: bool) -> None:
        """Look at the count now and then, and add a day if one has passed. A new peer first sees to its queues."""
        clock = self._ports.clock
        if clock.monotonic() >= self._look_at or (is_idle and not self._has_looked):
            self._has_looked = True
            self._look_at = clock.monotonic() + _LOOK_EVERY_S
            self._change(self._with_the_day_counted)

    def _with_the_day_counted(self, kept: Kept) -> Kept:
        clock, count = self._ports.clock, (kept.day, kept.counted_at)
        is_first_look = self._watched is None
        if not self._watched or self._watched[0] != count:
            self._watched = count, clock.monotonic()
        host, watched_s = self._ports.describe().host, clock.monotonic() - self._watched[1]
        in_sight = set[Name]().union(*self._in_sight.values())
        has_passed = kept_heads.has_a_day_passed(kept, watched_s, host, clock.time() if is_first_look else None)
        if not has_passed or not kept_heads.needs_counting(kept, in_sight):
            return kept
        return kept_heads.next_day(kept, host, clock.time(), in_sight)

    def _due(self, rejected: Mapping[Name, Submission]) -> list[KeptHead]:
        due = {name: one for name, one in rejected.items() if kept_heads.is_due(one, self._holders.get(name))}
        new = (one.head for one in due.values() if not one.is_head_dropped and one.head not in self._unfit)
        self._unfit |= {head for head in new if not self._is_commit(head)}
        return [
            KeptHead(*name, one.head, "nothing" if one.is_head_dropped else "shared ref")
            for name, one in due.items()
            if one.is_head_dropped or one.head not in self._unfit
        ]

    def _is_commit(self, oid: str) -> bool:
        return self._ports.remote.has(oid) and self._ask(Describe(oid)).kind == "commit"

    def _add(self, heads: Sequence[KeptHead]) -> Written:
        """If the remote refuses them, halve them until it takes some. One that it refuses alone keeps its own ref."""
        host, now = self._ports.describe().host, self._ports.clock.time()
        written = self._change(lambda kept: kept_heads.with_heads(kept, heads, host, now))
        if isinstance(written, Refused) and len(heads) > 1:
            return self._add(heads[: len(heads) // 2])
        if isinstance(written, Refused) and heads[0].holder == "shared ref":
            return self._add([replace(heads[0], holder="own ref")])
        return written

    def _change(self, change: Callable[[Kept], Kept]) -> Written:
        remote = self._ports.remote
        written: Written = Lost()
        try:
            for _ in range(_TRIES):
                version, kept = remote.read_kept()
                self._holders, changed = kept_heads.holders(kept), change(kept)
                written = Won(version or "") if changed == kept else remote.write_kept(version, changed)
                if isinstance(written, Won):
                    self._holders = kept_heads.holders(changed)
                if not isinstance(written, Lost):
                    break
        except Damaged as damage:  # A head may lack some of its objects, and no repair would bring them.
            return Refused(damage.message)
        except SluiceError as error:
            return Unknown(error.message)
        return written

    def _note(self, written: Written) -> None:
        self._was_refused = isinstance(written, Refused)
        self._failures = 0 if isinstance(written, Won) else self._failures + 1
        if isinstance(written, Refused | Unknown):
            self._ports.log.warning("rejected heads stay on their own refs for now", why=written.words)
            pace = self._ports.pace()
            wait_s = backoff_s(pace.poll_s / 4, self._failures, _LONGEST_WAIT_LEASES * pace.lease_s)
            self._try_at = self._ports.clock.monotonic() + wait_s
