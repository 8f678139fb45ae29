"""The one rule of evidence. A submission, a pushed commit or a clash is named only when all of these hold:

1. It has failed with the suspect 1 + `retries` times. It takes more unless one test, not known to be flaky, failed in
   all of them: see `flakes`.
2. Without the suspect it has passed, in runs claimed after the first of those failures, and has not failed since.
3. Unless `retries` is 0, it has then failed with the suspect again, in a run claimed once that pass was recorded.
4. The failures come from two hosts, or from one that made such a pass itself. On the CI, any will do.

For a check that the suspect itself brings, the first is enough. "After" goes by the records' versions, not by clocks.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.model.context import StepContext
from sluice_core.model.records import Records
from sluice_core.model.runs import Attempt
from sluice_core.runs import sharding, wanted_runs
from sluice_core.runs.wanted_runs import WantedRun


class Case(Struct, frozen=True, kw_only=True):
    """The runs with a suspect and without it, and how they have ended so far."""

    retry: WantedRun
    last: WantedRun  # The run that must fail at the end. It may have more files than a retry.
    without: WantedRun | None
    failures: Sequence[Attempt]  # With it, oldest first.
    since: int = 0  # The version that recorded the first failure.
    passes: Sequence[Attempt] = ()  # Without it, since then.
    first_pass: Sequence[Attempt] = ()  # The earliest of those that are enough.
    asked: int  # The retries that the policy asks for.
    retries: int  # With those for flaky tests.


# The failure to name the suspect on, or the runs that are still needed.
Finding = Attempt | list[WantedRun]


def weigh(records: Records, context: StepContext, case: Case) -> Finding:
    failures = case.failures
    # The last run is itself a retry if it has the same files. The others need not wait for anything.
    is_retry_due = not failures or len(failures) + (case.last.share == case.retry.share) <= case.retries
    retry = [case.retry] if is_retry_due else []
    if case.without and not case.first_pass:
        # While a flaky test is retried, a pass is likely to make the other run needless.
        is_too_early = is_retry_due and len(failures) <= case.retries - case.asked and (failures or not case.since)
        return retry if is_too_early else [*sharding.to_pass(records, context, case.without, case.since), *retry]
    passed_in = max((one.recorded_in for one in case.first_pass), default=0) if case.retries else 0
    last = [one for one in failures if one.share == case.last.share and one.claimed_in >= passed_in]
    if len(failures) <= case.retries or not last:
        return retry or [_last_run(case)]
    if case.without and not _clears_the_host(last[-1], case):
        return [_second_opinion(records, context, last[-1].host, case.last, case.without)]
    return last[-1]


def _last_run(case: Case) -> WantedRun:
    """Once the host that failed it is cleared, a busy host is not worth waiting for."""
    if case.last.leave_to == "a host that is soon free" and _clears_the_host(case.failures[-1], case):
        return replace(case.last, leave_to="a free host")
    return case.last


def _clears_the_host(last: Attempt, case: Case) -> bool:
    is_seen_twice = any(failure.host != last.host for failure in case.failures)
    return last.on_ci or is_seen_twice or any(passed.host == last.host for passed in case.passes)


def _second_opinion(
    records: Records, context: StepContext, host: str, again: WantedRun, without: WantedRun
) -> WantedRun:
    """Either another host fails it too, or this host passes without it. Whichever is begun first will do."""
    if wanted_runs.going(records, again):
        return again
    has_begun = any(run.host == host for run in wanted_runs.going(records, without))
    return without if has_begun or context.card.host == host else again
