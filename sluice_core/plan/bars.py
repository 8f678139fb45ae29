"""What keeps each waiting submission out of trials. The planner tests those that nothing does.

Some bars are a submission's own. The others come from its place: it is behind one that it lands after and that is
barred, behind one that it conflicts with, or behind one that must land alone. On a red branch only the first of those
counts, since those ahead may never be decided.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property

from sluice_core.checks import forge_gate, guard_rules, trust
from sluice_core.model.blockers import (
    Bar,
    BehindBarred,
    BehindPolicy,
    BehindTurnedAway,
    BehindUndo,
    DropsUnapproved,
    ForgeBar,
    ForgeUnasked,
    InRepair,
    LandsAlone,
    NeedsApproval,
    NotLookedFor,
    OwnBar,
    PutOff,
    Rivals,
    Suspected,
    Unadmitted,
    UnknownAfter,
    Untouched,
)
from sluice_core.model.cards import Card
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import Policy
from sluice_core.queue import hosts, order
from sluice_core.undo import undoing


class Bars:
    """`passed_over` are submissions that this peer cannot take up, for a reason that the records do not show."""

    def __init__(
        self, records: Records, cards: Mapping[str, Card], policy: Policy, passed_over: Container[str] = ()
    ) -> None:
        self._records, self._policy, self._passed_over = records, policy, passed_over
        self.forge_problem = forge_gate.why_nobody_asks(records, cards, policy) if policy.pull_requests else ""
        self._has_a_token = any(card.forge for card in hosts.present(records, cards))
        self._admitters = [card for _, card in sorted(cards.items()) if card.admits]
        self._behind_undos = undoing.held_back(records)

    def own(self, submission: Submission) -> Iterator[OwnBar]:
        progress = submission.progress
        if self._policy.pull_requests and (bar := self._of_the_forge(submission)):
            yield bar
        if self._admitters and progress.not_yet:
            yield PutOff(progress.not_yet)
        if progress.analysis and trust.awaits_approval(submission):
            yield NeedsApproval(progress.analysis.guarded)
        if guard_rules.awaits_approval(self._policy, submission):
            yield DropsUnapproved(submission.drops_tests)
        if self._admitters and progress.allowed_to == "wait" and not progress.not_yet:
            yield self.unadmitted
        if submission.after:
            yield from map(UnknownAfter, order.unknown_afters(self._records, submission))
        if submission.id in self._behind_undos:
            yield BehindUndo()
        if not progress.analysis or submission.id in self._passed_over:
            yield Untouched()
        if trouble := progress.trouble:
            yield InRepair(trouble.planned.name if trouble.planned else "", trouble.behind)
        if progress.suspicion:
            yield Suspected()

    def may_be_tried_alone(self, submission: Submission) -> bool:
        return all(isinstance(bar, Suspected) for bar in self.own(submission))

    @property
    def unadmitted(self) -> Unadmitted:
        is_any_running = any(not card.stopped for card in self._admitters)
        return Unadmitted(() if is_any_running else tuple(card.host for card in self._admitters))

    @cached_property
    def ranks(self) -> dict[str, int]:
        return order.ranks(self._records)

    @cached_property
    def of_each(self) -> dict[str, list[Bar]]:
        """For every waiting submission, in the queue's order."""
        is_red = bool(self._records.hold and self._records.hold.check)
        found: dict[str, list[Bar]] = {}
        in_line: set[str] = set()  # Those so far that only their place could bar.
        behind: Bar | None = None  # What bars all the rest, once one in line must land without them.
        for id in self.ranks:
            submission = self._records.submissions[id]
            bars: list[Bar] = [*self.own(submission), *self._behind_barred(submission, found)]
            found[id] = bars
            if bars or is_red:
                continue
            bars += [behind] if behind else _rivals(submission, in_line)
            if not bars and submission.progress.turned_away:
                behind = BehindTurnedAway(id)
                bars += [LandsAlone(was_turned_away=True)] if in_line else []
            elif not bars and submission.analysis and submission.analysis.changes_policy:
                behind = BehindPolicy(id)
                bars += [LandsAlone()] if in_line and submission.analysis.policy_change == "alone" else []
            in_line.add(id)
        return found

    def _of_the_forge(self, submission: Submission) -> ForgeBar | None:
        rules = self._policy.pull_requests
        if not rules:
            return None
        may_have_one = self._has_a_token and forge_gate.is_to_be_looked_for(self._records, self._policy, submission)
        needs_one = rules.required and not submission.undoes
        if self.forge_problem and (
            may_have_one or needs_one or forge_gate.rests_on_the_forge(self._records, self._policy, submission)
        ):
            return ForgeUnasked(self.forge_problem)
        return NotLookedFor() if may_have_one else forge_gate.unmet(self._records, self._policy, submission)

    def _behind_barred(self, submission: Submission, ahead: Mapping[str, Sequence[Bar]]) -> list[BehindBarred]:
        """It names the submission whose bar it is, however far down a stack that lies."""
        for id in order.tested_after(self._records, submission):
            if bars := ahead.get(id, [Untouched()]):  # Only in a cycle is one not ahead.
                return [bars[0] if isinstance(bars[0], BehindBarred) else BehindBarred(id, bars[0])]
        return []


def _rivals(submission: Submission, ahead: Container[str]) -> list[Bar]:
    progress = submission.progress
    if not (ids := tuple(id for id in order.rivals(submission) if id in ahead)):
        return []
    if conflicting := tuple(id for id in ids if id in progress.conflicts_with):
        return [Rivals(conflicting, progress.conflict_paths)]
    return [Rivals(ids, None)]
