"""One round of repairs on a copy of the working tree, in a peer's order: those of the merge, then of a failure."""

from collections.abc import Callable, Sequence

from sluice_core.base.limits import MAX_LOG_TAIL_CHARS
from sluice_core.base.text import tail
from sluice_core.checks import repair_rules
from sluice_core.checks.keys import Tip
from sluice_core.model.facts import Facts, Merge
from sluice_core.model.outcomes import Failed
from sluice_core.model.reports import Report
from sluice_core.model.runs import Failure
from sluice_core.model.step_io import Ended, Job, RepairJob
from sluice_core.policy.model import Check, Repair, TroubleKind
from sluice_core.repairs import by_hand
from sluiced.terminal import output


class Round:
    def __init__(self, ask: Facts, run: Callable[[Job], Ended], tip: Tip, head: str, merge: Merge) -> None:
        self._ask, self._run, self._tip, self._head = ask, run, tip, head
        self.merge = merge  # As the repairs have left it.
        self.failed: Failed | None = None
        self.tried: list[Report] = []
        self.unjudged: list[str] = []  # Why a check gave no result.

    def mend(self, repairs: Sequence[Repair]) -> None:
        ask, tip = self._ask, self._tip
        for repair, on in by_hand.for_merge(
            ask, tip.policy, repairs, tip.commit, self._head, self.merge.conflict_paths
        ):
            if on == "overlap" or repair_rules.is_in_reach(repair, self.merge.conflict_paths):
                self.attempt(repair, on)
        if self.merge.conflicts:
            return
        checks = by_hand.checks_to_run(tip.policy, repairs)
        self._test(checks)
        for repair in repairs:
            is_due = self.failed and by_hand.for_failure(ask, [repair], tip.commit, self.merge, self.failed)
            if is_due and self.attempt(repair, "failed"):
                self._test(checks)

    def attempt(self, repair: Repair, on: TroubleKind) -> bool:
        """Whether its work was taken."""
        job = by_hand.job(self._ask, self._tip, self._head, self.merge, repair, on, self.failed)
        ended = self._perform(repair.command, job)
        if result := ended.repaired:
            stages = tuple(stage for stage in self.merge.stages if stage.path in result.conflicts)
            self.merge = Merge(result.commit, result.conflicts, stages)
        self.tried.append(
            {
                "name": repair.name,
                "on": on,
                "verdict": ended.verdict,
                "reason": ended.reason,
                "paths": list(result.paths) if result else [],
                "duration_s": round(ended.duration_s, 3),
                "log_tail": _tail(ended),
            }
        )
        return result is not None

    def _test(self, checks: Sequence[Check]) -> None:
        ends = {check.name: self._perform(check) for check in checks}
        self.unjudged = [f"{name} gave no result: {e.reason}" for name, e in ends.items() if e.verdict == "unjudged"]
        base = self._tip.commit
        failures = tuple(
            Failure(check=name, key="", base=base, host="", run="", log_tail=_tail(end), tests=end.tested.failed)
            for name, end in ends.items()
            if end.verdict == "failed"
        )
        reason = "; ".join(f"{one.check} failed: {ends[one.check].reason}" for one in failures)
        self.failed = Failed(reason=reason, failures=failures) if failures else None

    def _perform(self, check: Check, repair: RepairJob | None = None) -> Ended:
        output.say((f"==> {check.name} {f'in {check.image}' if check.image else 'on this host'}", "bold"))
        tip, commit, run = self._tip, self.merge.commit, check.name.replace(" ", "-")
        return self._run(
            Job(run=run, key="", check=check, commit=commit, branch=tip.branch, base=tip.commit, repair=repair)
        )


def _tail(ended: Ended) -> str:
    return tail(ended.log.decode(errors="replace"), MAX_LOG_TAIL_CHARS)
