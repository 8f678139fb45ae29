"""A head that rewrites one which has landed as repaired, as `git commit --amend` does.

Git sees that the branch has the same change twice, unless a repair has altered it. Another repair would then land it
a second time, under the next number, say.
"""

from itertools import chain

from sluice_core.base.text import short
from sluice_core.merge import examine
from sluice_core.model.facts import Contains, Facts
from sluice_core.model.outcomes import Refused
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import lookup, same_work


def refusal(records: Records, ask: Facts, submission: Submission) -> Refused | None:
    landing = (records.submissions[id] for id in records.landing)
    landed = (one for one in lookup.latest_finished(records) if one.state == "landed")
    for old in (one for one in chain(landing, landed) if one.mending.changes and same_work.rewrites(submission, one)):
        repaired = {path for step in old.mending.changes for path in step.result.paths}
        is_built_on_it = any(
            ask(Contains(submission.head, one)) for one in (old.head, old.work and old.work.commit) if one
        )
        if not is_built_on_it and not repaired.isdisjoint(examine.touched(ask, submission)):
            why = f"it rewrites {old.id}, which lands as repaired, so that work would land twice"
            return Refused(reason=f"{why}; to send only the rest: git reset --soft {short(old.head)}, and commit")
    return None
