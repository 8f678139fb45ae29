"""A head that rewrites one which has landed as repaired, as `git commit --amend` or a rebase does.

Git sees that the branch has the same change already, unless a repair has altered it. Then it would land a second time,
as a migration would beside its renumbered self.
"""

from itertools import chain

from sluice_core.base.text import short, some
from sluice_core.checks.keys import Tip
from sluice_core.model.facts import Contains, Describe, Diverge, Facts, Own, TreeOf, WordsIn
from sluice_core.model.outcomes import Refused
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import lookup, same_work


def refusal(records: Records, ask: Facts, tip: Tip, submission: Submission) -> Refused | None:
    if not tip.policy.repairs:
        return None
    head, landing = submission.head, map(records.submissions.__getitem__, records.landing)
    landed = (one for one in lookup.latest_finished(records) if one.mending.steps and one.state == "landed")
    for old in chain(landing, landed):
        if not old.mending.changes or not _rewrites(ask, tip, submission, old):
            continue
        repaired = {path for step in old.mending.changes for path in step.result.paths}
        repaired &= ask(Diverge(head, tip.commit)).paths
        why = f"it rewrites {old.id}, which landed as repaired, so that work would land twice"
        if not old.work or not ask(Contains(head, old.work.commit)):
            if repaired:
                return Refused(reason=f"{why}; to send only the rest: git reset --soft {short(old.head)}, and commit")
        elif back := sorted(path for path in repaired if _is_in_none(ask, path, old.work.commit, tip.commit)):
            return Refused(reason=f"{why}; take out {some(back)}, which the repair had moved or removed")
    return None


def _rewrites(ask: Facts, tip: Tip, submission: Submission, old: Submission) -> bool:
    """Whether it is the same work, and has that one's head as another commit."""
    if not same_work.are_tied(submission, old) or ask(Contains(submission.head, old.head)):
        return False
    return any(
        ask(Describe(one)).authored == old.mending.authored for one in ask(Own(submission.head, tip.commit)).commits
    )


def _is_in_none(ask: Facts, path: str, *commits: str) -> bool:
    return all(ask(WordsIn(ask(TreeOf(commit)), path)) is None for commit in commits)
