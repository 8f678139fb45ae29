"""A repository's first policy may land through the queue, since its branch may be closed to everyone but the peers.

It must be approved, and pass the checks that it brings. Once any branch has a policy, one that has none takes no
submission: nobody has asked for a queue there, and the peers' credentials must not open it.
"""

from sluice_core.model.context import StepContext
from sluice_core.model.facts import PolicyText, TreeOf
from sluice_core.model.records import Records


def approved(records: Records, context: StepContext) -> str | None:
    """The submission that may bring one to this branch, which has none."""
    ask = context.ask
    waiting = (one for one in context.waiting(records) if one.approval)
    first = next((one for one in waiting if not one.undoes and ask(PolicyText(ask(TreeOf(one.head))))), None)
    if first is None or records.landed:
        return None
    tips = context.view.branches.values()
    # The branch that it was submitted from may have been pushed as well.
    is_first = all(tip == first.head or ask(PolicyText(ask(TreeOf(tip)))) is None for tip in tips)
    return first.id if is_first else None
