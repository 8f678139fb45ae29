"""What a source's new head means for the queue. `submit`, the hooks and `submit_from` all go by this rule.

A *source* is where heads come from: a branch of one clone, a branch of the remote, or a line of work in one worktree
that has no branch of its own. It has at most one head waiting.

| the source now has                    | action                                                       |
|---------------------------------------|--------------------------------------------------------------|
| a head that is not waiting            | `submit`, or `replace` if an earlier head of it still waits  |
| a head that waits, from this source   | `nothing`                                                    |
| a head that waits, from elsewhere     | `withdraw` its earlier head, if one waits                    |
| no head, since the branch was deleted | `withdraw` its earlier head, if one waits                    |
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple


class Queued(NamedTuple):
    """A waiting submission. Leave out undos, which have no head, and any whose withdrawal is pending."""

    id: str
    head: str
    source: str


class Effect(NamedTuple):
    action: Literal["submit", "replace", "withdraw", "nothing"]
    earlier: tuple[str, ...]  # The waiting submissions of this source that have another head.
    same: str | None  # The waiting submission that has this head.


def effect(source: str, head: str | None, queue: Iterable[Queued]) -> Effect:
    queue = list(queue)
    earlier = tuple(queued.id for queued in queue if source and queued.source == source and queued.head != head)
    same = next((queued for queued in queue if queued.head == head), None)
    if head and not same:
        return Effect("replace" if earlier else "submit", earlier, None)
    is_in_hand = same and same.source == source  # Peers replace the earlier ones when they admit that one.
    return Effect("withdraw" if earlier and not is_in_hand else "nothing", earlier, same.id if same else None)
