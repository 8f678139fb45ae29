"""A repository's first policy may land through the queue, since its branch may be closed to everyone but the peers.

It must be approved, and pass the checks that it brings. Once any branch has a policy, one that has none takes no
submission: nobody has asked for a queue there, and the peers' credentials must not open it.
"""

from collections.abc import Iterable, Sequence

from sluice_core.model.context import StepContext
from sluice_core.model.facts import Facts, PolicyText, TreeOf
from sluice_core.model.records import Records
from sluice_core.model.snapshots import FirstPolicy
from sluice_core.model.submissions import Submission


def approved(records: Records, context: StepContext) -> str | None:
    """The submission that may bring one to this branch, which has none."""
    waiting = [one for one in context.waiting(records) if one.progress.approval]
    first = expected(records, context.ask, waiting, context.view.branches.values()) if waiting else None
    return first.brought_by if first else None


def expected(records: Records, ask: Facts, waiting: Sequence[Submission], tips: Iterable[str]) -> FirstPolicy | None:
    """Where the first policy stands, or None if this branch cannot get it. `tips` are those of all branches."""
    if records.counters.landed:
        return None
    bringers = (one for one in waiting if not one.undoes and ask(PolicyText(ask(TreeOf(one.head)))))
    first = min(bringers, key=lambda one: not one.progress.approval, default=None)
    # The branch that it was submitted from may have been pushed as well.
    others = (tip for tip in tips if first is None or tip != first.head)
    if any(ask(PolicyText(ask(TreeOf(tip)))) is not None for tip in others):
        return None
    return FirstPolicy(first.id if first else None)
