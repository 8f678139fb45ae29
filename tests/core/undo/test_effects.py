"""Undoing an undo must not leave `landed` without its work."""

import pytest

from tests.core.undo.test_undo import land, on_branch, undo
from tests.support.story import POLICY, Queue, states


@pytest.fixture(params=["merge", "squash", "rebase"])
def queue(request):
    return Queue(f'merge = "{request.param}"\n{POLICY}')


def undone(queue, *submissions):
    taken = undo(queue, *submissions)
    queue.settle()
    assert taken.state == "landed"
    return taken


def test_work_is_not_landed_again_without_what_it_depends_on(queue):
    (a,) = land(queue, "a")
    (b,) = land(queue, "b", on=a)
    of_b = undone(queue, b)
    undone(queue, a)
    assert undo(queue, of_b) == "has_dependents"


def test_of_two_undos_that_are_each_sound_the_second_is_judged_after_the_first(queue):
    (a,) = land(queue, "a")
    (b,) = land(queue, "b", on=a)
    of_b = undone(queue, b)
    first, second = undo(queue, a), undo(queue, of_b)
    queue.settle()
    assert (states(first, second, b), on_branch(queue)) == ("landed refused undone", "")


def test_what_was_landed_again_is_not_taken_from_under_a_dependent(queue):
    (a,) = land(queue, "a")
    again = undone(queue, undone(queue, a))
    land(queue, "b", on=a)
    assert undo(queue, again) == "has_dependents"


def test_work_that_a_fix_brought_back_is_not_landed_again(queue):
    a, b = land(queue, "a", "b")
    both = undone(queue, a, b)
    land(queue, "fix", on=a)
    assert undo(queue, both) == "has_dependents"


def test_an_undo_gives_back_only_what_it_took(queue):
    a, b = land(queue, "a", "b")
    again = undone(queue, undone(queue, a, b))
    undone(queue, a)
    undone(queue, undone(queue, again))
    assert (states(a, b), on_branch(queue)) == ("undone landed", "b")


def test_an_old_undo_is_not_landed_again_over_a_fix(queue):
    (a,) = land(queue, "a")
    again = undone(queue, undone(queue, a))
    undone(queue, a)
    land(queue, "fix", on=a)
    assert undo(queue, again) == "has_dependents"


def tangle(queue):
    """Two landed submissions, and an undo of an undo that names both and moved only the second."""
    a, b = land(queue, "a", "b")
    again = undone(queue, undone(queue, a, b))
    of_a = undone(queue, a)
    only_of_b = undone(queue, undone(queue, again))
    undone(queue, of_a)
    return a, b, only_of_b


def test_an_undo_that_left_work_alone_is_not_taken_to_have_moved_it(queue):
    a, b, only_of_b = tangle(queue)
    assert undo(queue, only_of_b) == "has_dependents"
    assert (states(a, b), on_branch(queue)) == ("landed landed", "a b")
