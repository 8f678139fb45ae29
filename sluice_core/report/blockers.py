"""Why each waiting submission has no outcome yet. `status`, estimates, the timeline and pull requests all ask here."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal

from sluice_core.checks import verdict
from sluice_core.model.blockers import (
    After,
    BehindPaused,
    BeingLanded,
    Blocker,
    ForgeUndecided,
    Held,
    Moving,
    NoBranch,
    NoPeer,
    NoSlot,
    Running,
    Tried,
    Untouched,
    WithdrawalPending,
    awaits_someone,
)
from sluice_core.model.callbacks import Admit
from sluice_core.model.cards import Card
from sluice_core.model.forge import Undecided
from sluice_core.model.records import Records
from sluice_core.model.runs import Run
from sluice_core.model.submissions import Submission
from sluice_core.plan.bars import Bars
from sluice_core.policy.model import Policy
from sluice_core.queue import hosts, lookup, order


class Blockers:
    """`hold` is the kind of hold that readers are shown, if any."""

    def __init__(
        self, records: Records, cards: Mapping[str, Card], policy: Policy, tip: str | None, hold: str | None
    ) -> None:
        self._records, self._tip, self._hold = records, tip, hold
        self._peers = hosts.present(records, cards)
        self.bars = Bars(records, cards, policy)
        self.capacity = hosts.capacity(self._peers, [check for check in policy.checks if check.required])

    def of(self, submission: Submission) -> list[Blocker]:
        """There is always at least one, and the first is the one to tell of."""
        if self._records.moved_to:
            return [Moving(self._records.moved_to)]
        if submission.id in self._records.landing:
            return [*self._while_landing(submission), *self._of_the_branch(submission), BeingLanded()]
        bars, after = self.bars.of_each[submission.id], order.tested_after(self._records, submission)
        return [
            *filter(awaits_someone, bars),
            *self._while_running(submission),
            *self._of_the_branch(submission),
            *(bar for bar in bars if not awaits_someone(bar)),
            *self._before_landing(submission),
            *([After(tuple(after))] if after else []),
            *map(Tried, self._trial_states(submission)),
            self._while_idle,
        ]

    def runs_of(self, submission: Submission) -> tuple[Run, ...]:
        """The runs that bear on it."""
        return tuple(self._runs.get(submission.id, {}).values()) if submission.waiting else ()

    def _while_landing(self, submission: Submission) -> Iterator[Blocker]:
        if self._records.intent and submission.id in self._records.intent.withdrawn:
            yield WithdrawalPending()
        elif not self._hold:
            yield BeingLanded()

    def _while_running(self, submission: Submission) -> Iterator[Blocker]:
        if not (runs := self.runs_of(submission)):
            return
        if all(run.purpose == "explain" for run in runs):
            yield Running(runs, "own base")
        else:
            yield Running(runs, "narrowing" if "red" in self._trial_states(submission) else "to land")

    def _of_the_branch(self, submission: Submission) -> Iterator[Blocker]:
        records = self._records
        allowed = records.pause.allow if records.pause and self._hold == "paused" else ()
        if self._tip is None:
            yield NoBranch()
        if self._hold and submission.id not in allowed:
            yield Held(self._hold, self._hold == "red" and self._fails_with(submission))
        elif self._hold and (paused := [id for id in order.waits_for(records, submission) if id not in allowed]):
            yield BehindPaused(tuple(paused))
        if not self._peers:
            yield NoPeer()

    def _fails_with(self, submission: Submission) -> bool:
        """Whether the tip has failed with it. An undo may need the others that wait, so they must have been there."""
        records = self._records
        if (submission.id, "red") not in self._tried:
            return False
        ids = {one.id for one in lookup.waiting(records) if one.undoes} if submission.undoes else {submission.id}
        trials = (one for one in records.trials.values() if one.base == records.tip and ids <= set(one.members))
        return any(verdict.trial_state(records, trial) == "red" for trial in trials)

    def _before_landing(self, submission: Submission) -> Iterator[Blocker]:
        if Admit(submission.id, is_for_landing=True).id in self._records.callbacks:
            yield self.bars.unadmitted
        if submission.pull_request and isinstance(submission.pull_request.verdict, Undecided):
            yield ForgeUndecided()

    def _trial_states(self, submission: Submission) -> list[Literal["red", "green", "stuck"]]:
        told: tuple[Literal["red", "green", "stuck"], ...] = ("red", "green", "stuck")
        return [state for state in told if (submission.id, state) in self._tried]

    @cached_property
    def _tried(self) -> set[tuple[str, str]]:
        """A red trial on an earlier tip still makes its members suspects, but only a green one on the tip can land."""
        records = self._records
        states = ((trial, verdict.trial_state(records, trial)) for trial in records.trials.values())
        return {
            (id, state)
            for trial, state in states
            if trial.base == records.tip or state == "red"
            for id in trial.members
        }

    @cached_property
    def _while_idle(self) -> Blocker:
        runs = self._records.firm_runs
        return NoSlot(any(run.on_ci for run in runs)) if len(runs) >= self.capacity else Untouched()

    @cached_property
    def _runs(self) -> dict[str, dict[str, Run]]:
        found: dict[str, dict[str, Run]] = {}
        for run in self._records.runs.values():
            users = lookup.trials_needing(self._records, run.key)
            for id in (*run.members, *(id for trial in users for id in trial.members)):
                found.setdefault(id, {})[run.id] = run
        return found
