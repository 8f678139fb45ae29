"""The runs that the queue needs now. A claim on any other run is dropped."""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal

from msgspec import Struct

from sluice_core.base import shares
from sluice_core.checks import verdict
from sluice_core.checks.keys import Tip
from sluice_core.model.history import LandedChange
from sluice_core.model.records import Records
from sluice_core.model.runs import Requirement, Run, RunPurpose, Trial
from sluice_core.plan.board import ReadySubmission
from sluice_core.runs import trials

LeaveTo = Literal["a free host", "a host that is soon free", "any other host"]


class WantedRun(Struct, frozen=True, kw_only=True):
    """A run of one check on `base` plus `members`."""

    check: str
    key: str
    base: str
    members: tuple[str, ...] = ()
    reverts: LandedChange | None = None  # A change that is taken back from the base, in place of members.
    share: str = shares.WHOLE
    avoid: frozenset[str] = frozenset()  # Hosts that should leave it to another, if there is one.
    only_on: str = ""  # The one host whose run is of use.
    leave_to: LeaveTo = "a host that is soon free"
    claimable: bool = True  # If not, a run that is going may finish, but none is started.
    purpose: RunPurpose = "decide"


def going(records: Records, wanted: WantedRun) -> list[Run]:
    """The claims on runs that have at least its files. A firm run does not count on one that may give way."""
    return [run for run in rivals(records, wanted) if run.key == wanted.key and shares.covers(run.share, wanted.share)]


def rivals(records: Records, wanted: WantedRun) -> Collection[Run]:
    """The runs whose slots it cannot take."""
    return records.runs.values() if records.gives_way(wanted.purpose, wanted.check) else records.firm_runs


def of_trial(
    records: Records, trial: Trial, need: Requirement, share: str = shares.WHOLE, *, claimable: bool = True
) -> WantedRun:
    tried = verdict.covering(records, need.key, share)
    return WantedRun(
        check=need.check,
        key=need.key,
        base=trial.base,
        members=trial.members,
        share=share,
        avoid=frozenset(attempt.host for attempt in tried),
        leave_to="any other host" if any(one.verdict == "unjudged" for one in tried) else "a host that is soon free",
        claimable=claimable,
    )


def of_tip(
    records: Records, check: str, key: str, base: str, share: str = shares.WHOLE, *, purpose: RunPurpose = "decide"
) -> WantedRun:
    """A run of a commit of the branch. One sick host must not make that red while another could say otherwise."""
    avoid = failed_on(records, key, share)
    return WantedRun(
        check=check, key=key, base=base, share=share, avoid=avoid, leave_to="any other host", purpose=purpose
    )


def failed_on(records: Records, key: str, share: str = shares.WHOLE) -> frozenset[str]:
    """The hosts that have failed it, or given no result, since it last passed."""
    tried = verdict.latest_failures(records, key, share) + verdict.latest_unjudged(records, key, share)
    return frozenset(attempt.host for attempt in tried)


def shares_left(records: Records, trial: Trial, key: str) -> list[str]:
    """The trial's shares of the key, less the files that have been judged."""
    planned = trial.shards[key].shares if key in trial.shards else (shares.WHOLE,)
    judged = [attempt.share for attempt in verdict.attempts(records, key) if attempt.verdict != "unjudged"]
    if not judged:
        return list(planned)
    if planned == (shares.WHOLE,):  # Runs of some files take nothing off one that was never cut.
        return [] if shares.WHOLE in judged else [shares.WHOLE]
    count, done = max(map(shares.total, (*planned, *judged))), shares.union(judged)
    left = (shares.bits(share) & ~done & shares.every(count or 1) for share in planned)
    return [shares.write(chosen, count) for chosen in left if chosen]


def of_open_trial(records: Records, trial: Trial, testable: Mapping[str, ReadySubmission]) -> list[WantedRun]:
    """The runs that an undecided trial needs. The quickest check is first, since one failure cancels the rest."""
    claimable = trials.can_be_formed(records, trial) and all(id in testable for id in trial.members)
    due = [need for need in trial.requirements if verdict.key_state(records, need.key) == "open"]
    due.sort(key=lambda need: records.checks.stats[need.check].typical_s if need.check in records.checks.stats else 0.0)
    return [
        of_trial(records, trial, need, share, claimable=claimable)
        for need in due
        for share in shares_left(records, trial, need.key) or [shares.WHOLE]
    ]


def of_open_trials(records: Records, testable: Mapping[str, ReadySubmission]) -> Iterator[WantedRun]:
    found = [trial for trial in records.trials.values() if verdict.trial_state(records, trial) == "open"]
    for trial in sorted(found, key=lambda trial: trial.base != records.tip):
        yield from of_open_trial(records, trial, testable)


def of_optional_checks(records: Records, tip: Tip) -> Iterator[WantedRun]:
    for name, due in records.checks.optional_runs.items():
        if any(check.name == name for check in tip.policy.checks):
            yield WantedRun(check=name, key=due.key, base=due.commit)
