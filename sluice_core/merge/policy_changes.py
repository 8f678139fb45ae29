"""An approved submission that changes only the policy lands alone, so that nothing else escapes the tip's checks."""

from sluice_core.checks import keys
from sluice_core.checks.keys import Tip
from sluice_core.merge import candidates
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Formed
from sluice_core.model.records import Records


def landing_alone(records: Records, context: StepContext, tip: Tip) -> set[str]:
    return {
        submission.id
        for submission in context.waiting(records)
        if submission.approval and submission.shape and submission.shape.changes_policy
        if isinstance(formed := context.ask(candidates.form_query(records, tip.commit, [submission.id])), Formed)
        and keys.changes_only_policy(context.ask, tip.tree, formed.trees[-1])
    }
