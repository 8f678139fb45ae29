"""Undos that were stored with no note of whose work they moved, as the first release stored them."""

import pytest
from msgspec.structs import replace

from tests.core.undo.test_effects import tangle, undone
from tests.core.undo.test_undo import land, on_branch, undo
from tests.support.story import POLICY, Queue, states


@pytest.fixture(params=["merge", "squash", "rebase"])
def queue(request):
    return Queue(f'merge = "{request.param}"\n{POLICY}')


def forget_the_notes(queue):
    submissions = {id: one.with_arrived(moved=None) for id, one in queue.records.submissions.items()}
    queue.write(replace(queue.records, submissions=submissions))


def test_one_in_a_tangle_is_not_undone(queue):
    a, b, only_of_b = tangle(queue)
    forget_the_notes(queue)
    assert undo(queue, only_of_b) == "has_dependents"
    undone(queue, a)
    assert (states(a, b), on_branch(queue)) == ("undone landed", "b")


@pytest.mark.parametrize(("depth", "after"), [(1, "landed"), (2, "undone"), (3, "landed")])
def test_the_last_of_a_plain_row_is_undone(queue, depth, after):
    (last,) = (a,) = land(queue, "a")
    for _ in range(depth):
        last = undone(queue, last)
    forget_the_notes(queue)
    undone(queue, last)
    assert (a.state, on_branch(queue)) == (after, "a" * (after == "landed"))
