"""The log lines for what this peer's own writes changed."""

from itertools import islice

from structlog.typing import FilteringBoundLogger

from sluice_core.model.records import Records
from sluice_core.queue import lookup


def changes(log: FilteringBoundLogger, before: Records, after: Records) -> None:
    # Some of a large landing may have been archived by the same write, behind older ones that are still live.
    count = max(after.counters.outcomes - before.counters.outcomes, 0)
    near = islice(lookup.finished(after), len(after.submissions) + count)
    new = islice((one for one in near if one.outcome.number > before.counters.outcomes), count)
    for submission in sorted(new, key=lambda one: one.outcome.number):
        log.info(submission.state, id=submission.id, subject=submission.subject, why=submission.reason)
    if after.intent and not before.intent:
        log.info("landing", ids=" ".join(after.intent.members), commit=after.intent.commit)
    if after.hold and after.hold != before.hold:
        log.warning("held", kind=after.hold.kind, why=after.hold.reason)
    elif before.hold and not after.hold:
        log.info("no longer held", kind=before.hold.kind)
