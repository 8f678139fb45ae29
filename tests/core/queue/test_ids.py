"""An id stands for one head, and a head that was admitted under a short id keeps it."""

from msgspec.structs import replace

from sluice_core.base.names import digest
from sluice_core.model.envelope import read_arrival
from sluice_core.model.submissions import Request, Submission
from sluice_core.queue import lookup
from sluice_core.queue.admit import enqueue
from tests.support.story import Queue

FOR = "refs/sluice/for/main/"


def outcomes(queue):
    return {submission.id: submission.state for submission in queue.records.submissions.values()}


def test_a_bare_head_gets_a_hundred_bits(queue):
    sent = queue.push_ref(f"{FOR}a", queue.git.commit(queue.tip, {"a": "good"}))
    queue.settle()
    assert (len(sent.id), sent.state) == (20, "landed")


def admit_under_a_short_id(queue, ref, head):
    arrival = read_arrival(ref, queue.git.describe(head))
    request = Request(ref=ref, pin=head, source=ref)
    short = Submission(id=arrival.envelope.id[:8], head=head, subject="", submitter="agent-1", request=request)
    queue.write(replace(enqueue(queue.records, short, ahead=0), seq=1))
    return short.id


def test_a_ref_that_was_admitted_under_a_short_id_keeps_it(queue):
    sent = queue.push_ref(f"{FOR}a", queue.git.commit(queue.tip, {"a": "good"}))
    short = admit_under_a_short_id(queue, f"{FOR}a", sent.head)
    queue.settle()
    assert outcomes(queue) == {short: "landed"}


def test_two_heads_with_one_short_id_both_land():
    queue = Queue()
    heads = [queue.git.commit(queue.tip, {name: "good"}) for name in "ab"]
    refs = [f"{FOR}{name}" for name in ("0-479783", "1-1399555")]  # Found by trying a million names.
    assert digest(refs[0], heads[0])[:10] == digest(refs[1], heads[1])[:10]
    admit_under_a_short_id(queue, refs[0], heads[0])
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


def test_a_push_under_the_id_of_another_head_gets_an_outcome_of_its_own():
    queue = Queue()
    first = queue.submit("first", id="a" * 20)
    queue.rounds()
    head = queue.git.commit(first.head, {"first": "more"})
    queue.push_ref(f"refs/sluice/for/main/{first.id}", head)
    queue.settle()
    (second,) = (one for one in queue.records.submissions.values() if one.head == head)
    assert second.id != first.id and "push it under another name" in second.reason
