"""Earlier versions of the records hold landings, so they go when one of those is no longer wanted, and not before."""

import pytest

from sluice_core.commands import Accept
from tests.core.landing.test_faults import intend
from tests.core.landing.test_lost_work import filtered, two_commits
from tests.support.story import POLICY, Queue


def test_a_rewind_cuts_nothing_until_it_is_accepted(queue):
    queue.submit("first")
    queue.settle()
    intend(queue)
    queue.tip = queue.root
    queue.settle()
    assert (queue.records.hold.kind, queue.records.position.cut_in) == ("rewound", 0)
    queue.command(Accept(at=0))
    assert queue.records.position.cut_in == queue.records.seq


def test_a_landing_that_was_never_made_is_not_kept(queue):
    a = intend(queue)
    decided_in = queue.records.seq
    queue.push({"other": "good"})
    queue.settle()
    assert a.state == "landed" and queue.records.position.cut_in > decided_in


@pytest.mark.parametrize("merge", ["merge", "squash", "rebase"])
def test_a_head_whose_landing_was_rewritten_is_not_said_to_be_on_the_branch(merge):
    queue = Queue(f'merge = "{merge}"\n' + POLICY)
    _, landed = two_commits(queue)
    queue.tip = filtered(queue, "password")
    queue.settle()
    queue.command(Accept(at=0))
    again = queue.submit("again", head=landed.head)
    queue.settle()
    assert (again.state, landed.state) == ("refused", "landed")
