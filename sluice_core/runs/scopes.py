"""Which files a case for blame is tried on, where a submission has failed a split check alone.

The files that the report named, if there are any. Failing that, or if those pass by themselves, the shard that failed.
And the whole check if the tip fails those files too, since they may be files that cannot run apart.
"""

from msgspec import Struct

from sluice_core.base import shares
from sluice_core.checks import flakes, verdict
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records, Requirement, Trial
from sluice_core.runs import claims, wanted_runs


class Scope(Struct, frozen=True, kw_only=True):
    retries: int
    share: str = shares.WHOLE
    tip_share: str = shares.WHOLE
    files: tuple[str, ...] = ()
    doubts_the_tip: bool = False


def choose(records: Records, context: StepContext, trial: Trial, need: Requirement) -> Scope:
    unlifted = verdict.unlifted(records, need.key)
    if not (failures := verdict.claimed_since(unlifted, records.submissions[trial.members[0]].admitted_in)):
        undecided = [failure.share for failure in unlifted] or verdict.stuck_shares(records, need.key)
        return Scope(retries=need.retries, share=undecided[0])
    first = failures[0]
    retries = max(need.retries, flakes.retries_for(records, need.check, first.tests))
    is_narrow = first.failed and not verdict.covering(records, need.key, first.failed, "passed")
    if (share := first.failed if is_narrow else first.share) == shares.WHOLE:
        return Scope(retries=retries)
    suite = claims.suite_of(records, context, wanted_runs.of_trial(records, trial, need))
    if shares.total(share) != len(suite) or not (files := tuple(shares.pick(shares.bits(share), suite))):
        return Scope(retries=retries)
    retries = max(retries, int(share != first.share))  # It must be seen to fail with just these files.
    if need.tip_key is None:
        return Scope(retries=retries, share=share, files=files)
    of_tip = claims.suite_of(records, context, wanted_runs.of_tip(records, need.check, need.tip_key, trial.base))
    # If all of them are new, another file of the tip's still shows that the check can pass just now.
    chosen = shares.find(files, of_tip) or 1
    since = verdict.claimed_since(verdict.attempts(records, need.tip_key), first.recorded_in)
    if any(one.share and one.verdict != "passed" and shares.bits(one.failed or one.share) & chosen for one in since):
        return Scope(retries=retries, doubts_the_tip=True)
    return Scope(retries=retries, share=share, tip_share=shares.write(chosen, len(of_tip)), files=files)
