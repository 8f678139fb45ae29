"""The log lines for what this peer's own writes changed."""

from structlog.typing import FilteringBoundLogger

from sluice_core.model.records import Records


def changes(log: FilteringBoundLogger, before: Records, after: Records) -> None:
    for submission in after.submissions.values():
        if submission.outcome_number > before.outcomes:
            log.info(submission.state, id=submission.id, subject=submission.subject, why=submission.reason)
    if after.intent and not before.intent:
        log.info("landing", ids=" ".join(after.intent.members), commit=after.intent.commit)
    if after.hold and after.hold != before.hold:
        log.warning("held", kind=after.hold.kind, why=after.hold.reason)
    elif before.hold and not after.hold:
        log.info("no longer held", kind=before.hold.kind)
