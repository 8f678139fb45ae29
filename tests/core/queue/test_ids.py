"""An id stands for one head, and a head that was admitted under a short id keeps it."""

from sluice_core.base.names import digest
from sluice_core.queue import lookup
from tests.support.story import Queue

FOR = "refs/sluice/for/main/"


def outcomes(queue):
    return {submission.id: submission.state for submission in queue.records.submissions.values()}


def colliding_names(first, second):
    """Two refs on which these heads have the same short id."""
    seen = ({}, {})
    for number in range(2**23):
        for side, head in enumerate((first, second)):
            name = f"{FOR}{side}-{number}"
            seen[side][short := digest(name, head)[:10]] = name
            if short in seen[1 - side]:
                return seen[0][short], seen[1][short]
    raise AssertionError("no two collide")


def test_a_bare_head_gets_a_hundred_bits(queue):
    sent = queue.push_ref(f"{FOR}a", queue.git.commit(queue.tip, {"a": "good"}))
    queue.settle()
    assert (len(sent.id), sent.state) == (20, "landed")


def test_a_ref_that_was_admitted_under_a_short_id_keeps_it():
    queue = Queue(hosts=0)
    old = queue.start("old", long_ids=False)
    sent = queue.push_ref(f"{FOR}a", queue.git.commit(queue.tip, {"a": "good"}))
    old.round()
    old.change_card(stopped=True)
    old.alive = False
    queue.start("new")
    queue.settle()
    assert outcomes(queue) == {sent.id[:8]: "landed"}


def test_two_heads_with_one_short_id_both_land():
    queue = Queue(hosts=0)
    queue.start("old", long_ids=False)
    heads = [queue.git.commit(queue.tip, {name: "good"}) for name in "ab"]
    for ref, head in zip(colliding_names(*heads), heads, strict=True):
        queue.push_ref(ref, head)
    queue.settle()
    assert [(len(id), state) for id, state in outcomes(queue).items()] == [(8, "landed"), (20, "landed")]


def test_a_known_id_with_another_head_is_refused(queue):
    first = queue.submit("a", id="taken")
    queue.settle()
    second = queue.submit("b", id="taken")
    queue.settle()
    [refused] = [each for each in lookup.finished(queue.records) if each.head == second.head]
    assert (refused.state, "taken is that of another head" in refused.reason) == ("refused", True)
    assert (lookup.find(queue.records, "taken").head, queue.refs) == (first.head, {})
