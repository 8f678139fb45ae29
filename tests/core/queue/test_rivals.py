"""Which waiting submissions are named as the other side of a conflict."""

from tests.support.story import Queue


def test_a_conflict_with_the_top_of_a_stack_names_only_that():
    queue = Queue(hosts=1, slots=1)
    queue.submit("bystander")
    top = queue.submit("top", files={"shared": "1"}, on=queue.submit("bottom"))
    mine = queue.submit("mine", files={"shared": "2"})
    for _ in range(10):
        queue.rounds()
        if mine.conflicts_with:
            break
        queue.hosts["host-1"].finish()
    assert (mine.state, mine.conflicts_with) == ("queued", (top.id,))
    queue.settle()
    assert (mine.state, mine.conflicts_with) == ("conflict", (top.id,))
