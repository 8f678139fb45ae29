"""Reusing a decision to do nothing, until its inputs change or one of its timers runs out.

So a poll that finds nothing new does not call `step`, however many submissions wait.
"""

from msgspec.structs import replace

from sluice_core.model.records import Records
from sluice_core.model.step_io import Decision, Peer, View


class DecisionCache:
    def __init__(self) -> None:
        self._last: tuple[Records, View, Peer, Decision] | None = None

    def note(self, records: Records, view: View, me: Peer, decision: Decision) -> None:
        does_something = decision.pushes or decision.renew or decision.jobs or decision.again
        self._last = None if does_something else (records, view, me, decision)

    def recall(self, records: Records, view: View, me: Peer) -> Decision | None:
        """The cached decision, if it still holds. `view.now` is ignored: `step` uses it only for timestamps."""
        if self._last is None:
            return None
        same_records, then, same_me, decision = self._last
        if records is not same_records or me != same_me or replace(view, now=then.now, waited_s=then.waited_s) != then:
            return None
        timers = {
            name: left_s - (view.waited_s.get(name, 0.0) - then.waited_s.get(name, 0.0))
            for name, left_s in decision.timers.items()
        }
        has_one_run_out = any((left_s > 0) != (decision.timers[name] > 0) for name, left_s in timers.items())
        return None if has_one_run_out else replace(decision, timers=timers)
