"""The commits of repairs, which every peer needs. While one is in use, it has a ref that is named by its run."""

from sluice_core.base.names import records_name
from sluice_core.checks import repair_rules, verdict
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records
from sluice_core.queue import lookup
from sluice_core.queue.outcomes import put, without_trials_of

NOT_ON_THE_REMOTE = "its commit did not reach the remote"


def folder(prefix: str, branch: str) -> str:
    return f"{prefix}/repairs/{records_name(branch)}/"


def in_use(records: Records) -> dict[str, str]:
    """The commit of each run. It is empty while the run's result is not recorded. An offer is named by itself."""
    found = {id: "" for id, run in records.runs.items() if run.purpose == "repair"}
    for submission in lookup.waiting(records):
        found |= {step.run: step.result.commit for step in submission.mending.steps}
        ended = verdict.attempts(records, planned.key) if (planned := submission.planned_repair) else ()
        found |= {one.run: one.repaired.commit for one in ended if one.repaired}
        found |= {offer.commit: offer.commit} if (offer := submission.offer) and offer.commit else {}
    return found


def is_lost(context: StepContext, commit: str) -> bool:
    """Of a commit that this peer lacks. One that has it is given two leases to push it."""
    context.followup.pending = True
    return context.waited(("missing head", commit), 2 * context.me.lease_s)


def lacking(records: Records, context: StepContext) -> list[str]:
    """The submissions whose repair this peer does not have."""
    repaired = (one for one in lookup.waiting(records) if one.mending.steps)
    return [one.id for one in repaired if one.mending.commit not in context.view.repairs]


def drop_the_lost(records: Records, context: StepContext) -> Records:
    for submission in map(records.submissions.__getitem__, lacking(records, context)):
        if submission.id not in records.landing and is_lost(context, submission.mending.commit):
            records = without_trials_of(
                put(records, repair_rules.spoiled(submission, NOT_ON_THE_REMOTE)), submission.id
            )
    return records
