"""An id stands for one head, and a head that was admitted under a short id keeps it."""

from sluice_core.base.names import digest
from sluice_core.queue import lookup
from tests.support.story import Queue

FOR = "refs/sluice/for/main/"


def outcomes(queue):
    return {submission.id: submission.state for submission in queue.records.submissions.values()}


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
    refs = [f"{FOR}{name}" for name in ("0-479783", "1-1399555")]  # Found by trying a million names.
    assert digest(refs[0], heads[0])[:10] == digest(refs[1], heads[1])[:10]
    for ref, head in zip(refs, heads, strict=True):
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
